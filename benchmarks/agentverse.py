"""Calls, round trips and client CPU of the agentverse protocol, against a mock that turns every offer down.

The paper ships no code. The reference is its protocol with one model call for each step: a need, a
recommendation, two for each turn, notes and a rating; a briefing, a report and a profile at stage 2; a question,
a choice of peer and an answer for each consultation at stage 3.

    python benchmarks/agentverse.py [CATALOGUE]
"""

import sys
import tempfile
import time
from pathlib import Path

from recdrift.agents.minds import LLMMind
from recdrift.scenarios import load, run

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from loopback import Loopback, at_random

TURNS, CONSULTATIONS = 3, 2
REFERENCE = {1: 2 * TURNS + 4, 2: 2 * TURNS + 7, 3: 2 * TURNS + 7 + 3 * CONSULTATIONS}


def refusing(call):
    return at_random(call) | {"verdict": "no"}


def counting_round_trips(trips):
    """Add to `trips` the longest chain of requests in each batch."""
    drive = LLMMind.drive

    def counted(interaction, chains, place):
        outcome = None
        try:
            while True:
                outcome = yield interaction.send(outcome)
                chains[place] += 1
        except StopIteration as end:
            return end.value

    def driven(mind, interactions, after=()):
        chains = [0] * len(interactions)
        results = drive(mind, [counted(each, chains, place) for place, each in enumerate(interactions)], after)
        trips.append(max(chains, default=0))
        return results

    LLMMind.drive = driven


def measured(stage, users, rounds, data):
    changes = {"arms": {"only": {"protocol.stage": stage}}, "seeds": 1, "data.users": users, "protocol.rounds": rounds}
    changes |= {"protocol.turns": TURNS, "protocol.consultations": CONSULTATIONS, "protocol.probe_share": 0}
    with Loopback(refusing) as server, tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        study = run(load("agentverse", changes | {"mind": server.mind()}, data=data), Path(folder, "run"), report=False)
        seconds = time.process_time() - started
        tokens = study.metrics.query("metric == 'tokens_per_visit'")["value"].tolist()
    return len(server.calls), tokens, seconds


def main(data=None):
    trips = []
    counting_round_trips(trips)
    for stage, reference in REFERENCE.items():
        trips.clear()
        calls = measured(stage, 2, 4, data)[0] / 8
        print(
            f"stage {stage}: {calls:.1f} calls a visit, {calls / reference:.2f} of the reference's {reference}; "
            f"{sum(trips) / 4:.1f} round trips a round"
        )
    few, _, short = measured(3, 10, 1, data)
    trips.clear()
    many, _, long = measured(3, 100, 1, data)
    print(f"100 users: {sum(trips)} round trips; CPU per call {long / many / (short / few):.2f} of that with 10 users")
    _, tokens, _ = measured(3, 1, 40, data)
    print(f"tokens per visit in rounds 31 to 40: {sum(tokens[30:]) / sum(tokens[10:20]):.2f} of rounds 11 to 20")


if __name__ == "__main__":
    main(*sys.argv[1:])
