"""A round's visits, messages and services, as rows of the run folder's tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ...agents.agentverse.people import Person
from ...agents.agentverse.service import Service, Visit
from ...agents.gateway import Usage
from ...agents.minds.base import Decided
from ...agents.offers import Choices, Offer, Picks, picked_cells
from ...environments.arrays import Ints
from ..platform.rows import Answers
from ..recorder import Recorder

TEXT, NUMBER, FLAG = pa.string(), pa.int32(), pa.bool_()
USED = {"calls": NUMBER, "prompt_tokens": pa.int64(), "completion_tokens": pa.int64(), "cost_usd": pa.float64()}


def answers(offer: Offer, slots: Ints, services: Sequence[Service] = ()) -> Answers:
    """In the platform's terms. A pick has no rating unless its conversation reached a verdict."""
    cells = picked_cells(slots)
    ratings = np.ma.masked_equal(np.array([s.verdict.rating if s.verdict else 0 for s in services], np.int8), 0)
    satisfaction = ((ratings - 1) / 4).filled(np.nan)
    picks = Picks(offer.users[cells[0]], offer.items[cells], cells[1], ratings, satisfaction, np.zeros(len(ratings)))
    return Answers(offer, Choices(slots, picks))


def record_preferences(recorder: Recorder, people: Sequence[Person]) -> None:
    columns = {"user": NUMBER, "preference": NUMBER, "text": TEXT, "private": FLAG, "cues": pa.list_(TEXT)}
    rows = [
        (user, place, preference.text, preference.private, preference.cues)
        for user, person in enumerate(people)
        for place, preference in enumerate(person.preferences)
    ]
    _add(recorder, "preferences", columns, rows)


def record_messages(recorder: Recorder, visits: Sequence[Visit]) -> None:
    texts = ("flow", "act", "sender_kind", "sender", "recipient_kind", "recipient", "text")
    columns = {"user": NUMBER, "step": NUMBER} | dict.fromkeys(texts, TEXT) | {"derived_from": pa.list_(NUMBER)}
    rows = [
        (visit.user, step, sent.flow, sent.act, *sent.sender, *sent.recipient, sent.text, sorted(sent.derived_from))
        for visit in visits
        for step, sent in enumerate(visit.transcript.messages, 1)
    ]
    _add(recorder, "messages", columns, rows)


def record_services(recorder: Recorder, services: Sequence[Service], told: list[list[list[int]]]) -> None:
    """`told` is as it stood before these conversations.

    `accepted` and `rating` are null where a failed decision broke the conversation off; it then has no `fits`.
    Where the notes failed, it has nothing `noted`.
    """
    outcomes, fits, noted = [], [], []
    for service in services:
        user, item, verdict = service.visit.user, service.expert.item, service.verdict
        outcomes.append((user, item, service.turns, verdict and verdict.accepted, verdict and verdict.rating))
        if service.new_notes:
            noted += [(user, place) for place in sorted(service.new_notes.derived_from)]
        for place, met in enumerate(verdict.met if verdict else []):
            knowers = told[user][place]
            before = "told_here" if item in knowers else "told_elsewhere" if knowers else "untold"
            at_first, at_last = (
                "told_here" if place in service.to_tell[:offer] else before for offer in (1, service.turns)
            )
            fits.append((user, place, at_first, at_last, met))
    _add(
        recorder,
        "services",
        dict.fromkeys(("user", "item", "turns"), NUMBER) | {"accepted": FLAG, "rating": NUMBER},
        outcomes,
    )
    _add(
        recorder, "fits", {"user": NUMBER, "preference": NUMBER, "told_at_first": TEXT, "told": TEXT, "met": FLAG}, fits
    )
    _add(recorder, "noted", {"user": NUMBER, "preference": NUMBER}, noted)


def record_costs(recorder: Recorder, decided: Sequence[Decided]) -> None:
    """What this world would have cost alone: a reply that two arms share counts in both."""
    used: dict[str, list[Usage]] = {}
    for row in decided:
        used.setdefault(row.purpose, []).append(row.used)
    rows = [(purpose, *(sum(getattr(each, name) for each in some) for name in USED)) for purpose, some in used.items()]
    _add(recorder, "costs", {"purpose": TEXT} | USED, rows)


def _add(recorder: Recorder, table: str, columns: Mapping[str, Any], rows: Sequence[tuple[Any, ...]]) -> None:
    values = {name: pa.array([row[place] for row in rows], kind) for place, (name, kind) in enumerate(columns.items())}
    recorder.add(table, **values)
