"""Calls, prompt tokens and round trips of AgentCF's 500 training steps and 100 rankings, against the authors' code.

    python benchmarks/agentcf.py path/to/CDs-100-user-dense

The model is a loopback mock that answers in 0.2 s and fills every word limit. Its first choice is wrong half the
time, and its second 4% of the time. Tokens are SmolLM2's. A round trip is a wave: replies are held until no
further request can leave, and then all are released, so the count does not depend on the machine.
"""

import asyncio
import sys
import tempfile
from pathlib import Path

from huggingface_hub import hf_hub_download
from recdrift.agents.gateway.gateway import sender_for
from recdrift.scenarios import load
from recdrift.simulation import build_world
from recdrift.simulation.world import gateway_for
from tokenizers import Tokenizer

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from loopback import Loopback, at_random

AUTHORS = {"calls": 2619, "prompt tokens": 2_460_000, "round trips": 204}
"""Their released code against such a mock, with 20 requests in flight throughout."""
WRONG = {"agentcf_choose": 0.5, "agentcf_choose_again": 0.04}


def answer(call):
    """The negative is listed first, so the mock knows which answer is right."""
    reply = at_random(call)
    if call.purpose in WRONG:
        reply["choice"] = "A" if call.luck.random() < WRONG[call.purpose] else "B"
    return reply


class Waves:
    def __init__(self, config):
        self._sender, self._out, self._sent, self._release, self.count = sender_for(config), 0, 0, None, 0

    def __getattr__(self, name):
        return getattr(self._sender, name)

    async def send(self, request, endpoint):
        if self._release is None:
            self._release = asyncio.create_task(self._settled())
        release, self._out, self._sent = self._release, self._out + 1, self._sent + 1
        reply = await self._sender.send(request, endpoint)
        self._out -= 1
        await release
        return reply

    async def _settled(self):
        sent = None
        while self._out or sent != self._sent:
            sent = self._sent
            await asyncio.sleep(0.02)
        self._release, self.count = None, self.count + 1


def measure(data, variant, in_flight, tokens):
    with Loopback(answer, lambda call: 0.2, tokens) as server, tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "bare.yaml")
        file.write_text(f"protocol: {{kind: agentcf, variant: {variant}, pair_order: negative_first}}")
        settings = load(file, {"mind": server.mind(concurrency=in_flight)}, data=data)
        waves = Waves(settings.mind)
        gateway = gateway_for([settings], senders=lambda config: waves).open(None)
        try:
            with build_world(settings, 0, gateway=gateway) as world:
                world.run_model()
        finally:
            gateway.close()
    return {"calls": gateway.usage.calls, "prompt tokens": gateway.usage.prompt_tokens, "round trips": waves.count}


if __name__ == "__main__":
    tokenizer = Tokenizer.from_file(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json"))
    for variant, in_flight in (("lean", 20), ("paper", 64)):
        ours = measure(sys.argv[1], variant, in_flight, lambda text: len(tokenizer.encode(text).ids))
        figures = (f"{value:,} {name} ({value / AUTHORS[name]:.2f} of theirs)" for name, value in ours.items())
        print(f"{variant}, {in_flight} in flight: {', '.join(figures)}", flush=True)
