"""Calls, tokens and memory of the feedback loop on AFL's LastFM test, beside the authors' code.

    python benchmarks/afl.py path/to/afl-lastfm

A mock accepts every second offer. Its answers say nothing of any model's quality.
"""

import itertools
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

AUTHORS = {"calls": 473, "prompt tokens": 250_000, "peak MiB": 625}
"""Their code on the same 122 cases, with at most 5 iterations, 16 processes and SmolLM2's tokenizer."""


def main(source):
    from checks import COMMAND
    from huggingface_hub import hf_hub_download
    from loopback import Loopback, at_random
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json"))
    verdicts = itertools.cycle(["no", "yes"])

    def answer(call):
        return at_random(call) | ({"verdict": next(verdicts)} if call.purpose == "afl_judge" else {})

    with Loopback(answer, delay=lambda call: 0.2) as server, tempfile.TemporaryDirectory() as folder:
        changes = ["arms={}", "protocol.iterations=5", "protocol.simulated=0", f"mind.api_base={server.url}"]
        command = [COMMAND, "run", "afl", "--data", source, "--model", "openai/mock", "--out", f"{folder}/run"]
        subprocess.run([*command, *(f"--set={change}" for change in changes)], check=True, stdout=subprocess.DEVNULL)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    ours = {
        "calls": len(server.calls),
        "prompt tokens": sum(len(tokenizer.encode(call.prompt)) for call in server.calls),
        "peak MiB": used.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10),
    }
    for name, theirs in AUTHORS.items():
        print(f"{name:<14}{ours[name]:>9,.0f} against {theirs:>7,}: {ours[name] / theirs:.2f} of the authors'")
    print(f"{used.ru_utime + used.ru_stime:.1f} CPU-seconds, with the report")


if __name__ == "__main__":
    main(*sys.argv[1:])
