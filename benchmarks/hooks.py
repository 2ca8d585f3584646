"""Each hook's time beyond Python's own start. Run: python -m benchmarks.hooks [CHAINS]"""

import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anyio

from ldd_mcp.project import find_project
from ldd_mcp.workspace import Workspace
from tests.hooks.test_hooks import busy_project
from tests.support.chains import finished
from tests.support.client import connect
from tests.support.project_files import record

ROUNDS = 21
TRANSCRIPT_BYTES = 10_000_000


async def fill(workspace: Workspace, transcript: Path, chains: int) -> dict[str, object]:
    rng = random.Random(1)
    words = ["".join(rng.choices("abcdefghiklmnoprstu", k=7)) for _ in range(3000)]
    async with connect(workspace) as agent:
        for n in range(chains):
            thesis, lesson = (" ".join(rng.sample(words, 12)) for _ in range(2))
            await finished(agent, bool(n % 2), thesis, **({} if n % 2 else {"lesson": lesson}))
    _, payload = await busy_project(workspace, transcript)
    pad(transcript, rng, words)
    return payload


def pad(transcript: Path, rng: random.Random, words: list[str]) -> None:
    while transcript.stat().st_size < TRANSCRIPT_BYTES:
        record(transcript, "Read", {"file_path": "a.py"}, " ".join(rng.sample(words, 1000)))


def timed(
    argv: list[str], payload: dict[str, object], env: dict[str, str]
) -> tuple[float, float, bytes]:
    """Elapsed and processor milliseconds, and the output."""
    used, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    data = json.dumps(payload, default=str).encode()
    output = subprocess.run(argv, input=data, env=env, capture_output=True, check=True).stdout
    elapsed, now = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    processor = now.ru_utime + now.ru_stime - used.ru_utime - used.ru_stime
    return elapsed * 1000, processor * 1000, output


def main(folder: Path, chains: int) -> None:
    with Workspace(find_project(folder)) as workspace:
        payload = anyio.run(fill, workspace, folder / "transcript.jsonl", chains)
    # -E, as installed, also ignores PYTHONDONTWRITEBYTECODE.
    python = [sys.executable, "-E", "-P"]
    commands = {"python": [*python, "-c", "pass"]}
    commands |= {e: [*python, "-m", "ldd_mcp", "hook", e] for e in ("start", "failure", "stop")}
    env = {"PATH": os.defpath, "HOME": str(folder)}
    samples = {name: [] for name in commands}
    for n in range(ROUNDS + 1):
        for name, argv in commands.items():
            *times, output = timed(argv, payload | {"cwd": folder, "session_id": f"s{n}"}, env)
            assert output or name == "python", f"{name} had nothing to say"
            samples[name].append(times)
    medians = {
        name: [statistics.median(column) for column in zip(*rows[1:], strict=True)]
        for name, rows in samples.items()
    }
    base = medians.pop("python")
    print(f"Python alone: {base[0]:.0f} ms elapsed, {base[1]:.0f} ms processor. Beyond that:")
    for name, (elapsed, processor) in medians.items():
        print(f"{name}: {elapsed - base[0]:.0f} ms elapsed, {processor - base[1]:.0f} ms processor")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 1000)
