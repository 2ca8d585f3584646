"""Time and memory of `learn --conversations`. Run: python -m benchmarks.learn [MEGABYTES [FILES]]

It writes Claude Code transcripts in a temporary home folder. Each turn has a message from the user
and ten tool calls, whose results are this project's source. One message in twenty is a correction.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from itertools import count, cycle
from pathlib import Path

SOURCES = sorted((Path(__file__).parents[1] / "ldd_mcp").rglob("*.py"))


def line(role: str, content: object, cwd: Path) -> str:
    return json.dumps({"type": role, "cwd": str(cwd), "message": {"content": content}}) + "\n"


def write_transcripts(home: Path, root: Path, size: int, files: int) -> None:
    folder = home / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(root))
    folder.mkdir(parents=True)
    call = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "cat a.py"}}
    steps = cycle(
        line("assistant", [call], root)
        + line("user", [{"tool_use_id": "1", "content": path.read_text("utf-8")}], root)
        for path in SOURCES
    )
    turns = count()
    for number in range(files):
        with (folder / f"{number}.jsonl").open("w", encoding="utf-8") as stream:
            while stream.tell() < size / files:
                n = next(turns)
                typed = f"Add a page for report {n}." if n % 20 else f"No, we never drop table {n}."
                stream.write(line("user", typed, root) + "".join(next(steps) for _ in range(10)))


def measure(home: Path, root: Path) -> None:
    command = [sys.executable, "-m", "ldd_mcp", "learn", "--conversations", "--json"]
    start = time.perf_counter()
    with subprocess.Popen(
        [*command, "--project", root],
        env={"HOME": str(home), "PATH": os.environ["PATH"]},
        stdout=subprocess.PIPE,
    ) as process:
        total = json.load(process.stdout)["total"]
        usage = os.wait4(process.pid, 0)[2]
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(
        f"{time.perf_counter() - start:.2f} s, {usage.ru_utime + usage.ru_stime:.2f} s of "
        f"CPU, {megabytes:.0f} MB at most, {total:,} candidates"
    )


def main(megabytes: int = 1000, files: int = 1) -> None:
    with tempfile.TemporaryDirectory() as folder:
        home, root = Path(folder).resolve() / "home", Path(folder).resolve() / "project"
        root.mkdir()
        write_transcripts(home, root, megabytes * 10**6, files)
        measure(home, root)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
