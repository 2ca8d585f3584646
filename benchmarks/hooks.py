"""Each hook's time, as a multiple of a bare Python start. Run: python -m benchmarks.hooks [ROUNDS]

Every round is a new conversation, so the edit hook always has a lesson to tell.
"""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.delivery import Row, lessons, new_project, read_rows
from ldd_mcp.project import find_project
from ldd_mcp.workspace import Workspace
from tests.support.client import cli
from tests.support.hooks import commit, git
from tests.support.project_files import record, write

TRANSCRIPT_BYTES = 2_000_000
#: -E, as installed, also ignores PYTHONDONTWRITEBYTECODE.
PYTHON = [sys.executable, "-E", "-P"]


def payloads(root: Path) -> dict[str, Row]:
    """A payload for each event, in the order of a conversation."""
    tasks = read_rows("trigger_changes.jsonl")
    # The faulty lines of all twelve tasks as one file: a large edit, on which several lessons fire.
    lines = [line for task in tasks for added in task["faulty"].values() for line in added]
    content = "\n".join(lines) + "\n"
    edit = {"file_path": str(root / "datasette/views/table.py"), "content": content}
    writing = {"tool_name": "Write", "tool_input": edit}
    shell = {"tool_name": "Bash", "tool_input": {"command": "pytest -q"}}
    return {
        "start": {"source": "startup"},
        "prompt": {"prompt": tasks[0]["request"]},
        "write": writing,
        "edit": writing,
        "command": shell,
        "failure": shell | {"error": "Exit code 1\nKeyError: 'sort_desc'"},
        "stop": {},
    }


def timed(argv: list[str], payload: Row, home: Path) -> tuple[float, float, bytes]:
    """Elapsed and processor seconds, and the output."""
    data, env = json.dumps(payload).encode(), {"PATH": os.defpath, "HOME": str(home)}
    used, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    output = subprocess.run(argv, input=data, env=env, capture_output=True, check=True).stdout
    elapsed, now = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    return elapsed, now.ru_utime + now.ru_stime - used.ru_utime - used.ru_stime, output


def prepare(root: Path, count: int, source: str) -> None:
    new_project(root, lessons(count))
    if source == "store":
        with Workspace(find_project(root)) as workspace, workspace.store.write():
            pass
        if count:
            moved = find_project(root).team_lessons_path.replace(root.parent / "lessons.jsonl")
            done = cli(root, "import", str(moved))
            assert done.exit_code == 0, done.output


def open_a_chain(root: Path, transcript: Path) -> None:
    """One that `start` describes, and of which `stop` reminds."""
    opening = {"task": "Mend the sort", "task_type": "code", "thesis": "The key is wrong."}
    result = cli(root, "call", "prime_antithesis", json.dumps(opening)).stdout
    record(transcript, "mcp__ldd__prime_antithesis", opening, json.loads(result))


def measure(root: Path, count: int, source: str, transcript: Path, rounds: int) -> None:
    prepare(root, count, source)
    if has_chain := source == "open chain":
        transcript = shutil.copy(transcript, root.parent / "with_chain.jsonl")
        open_a_chain(root, transcript)
    events = payloads(root)
    edit = events["edit"]["tool_input"]
    samples: dict[str, list[list[float]]] = {name: [] for name in ("python", *events)}
    for n in range(rounds + 1):
        common = {"cwd": str(root), "session_id": f"s{n}", "transcript_path": str(transcript)}
        for event, payload in events.items():
            if event == "edit":
                write(Path(edit["file_path"]), edit["content"])
            argv = [*PYTHON, "-m", "ldd_mcp", "hook", event]
            *times, output = timed(argv, common | payload, root.parent)
            if event in ("start", "edit"):
                speaks = count or (has_chain and event == "start")
                assert bool(output) == bool(speaks), f"{event} said {output!r}"
            samples[event].append(times)
            samples["python"].append([*timed([*PYTHON, "-c", "pass"], {}, root.parent)[:2]])
        Path(edit["file_path"]).unlink()
    print_row(f"{count:,}, {source}", samples)


def measure_idle_command(root: Path, files: int, rounds: int) -> None:
    """Both hooks of a shell command that changes nothing, with 120 lessons in a team file."""
    new_project(root, lessons(120))
    for n in range(files):
        write(root / f"src/part{n // 100}/module{n}.py", f"value = {n}\n")
    # Git would otherwise pack the objects in the background, while we measure.
    git(root, "config", "gc.auto", "0")
    commit(root)
    common = {"cwd": str(root), "session_id": "one", "tool_name": "Bash"}
    common |= {"tool_input": {"command": "ls src | head"}, "tool_response": {"stdout": "part0"}}
    samples: dict[str, list[list[float]]] = {"python": [], "before": [], "after": [], "both": []}
    for _ in range(rounds + 1):
        for name, event in (("before", "command"), ("after", "failure")):
            *times, output = timed([*PYTHON, "-m", "ldd_mcp", "hook", event], common, root.parent)
            assert not output, output
            samples[name].append(times)
        pairs = zip(samples["before"][-1], samples["after"][-1], strict=True)
        samples["both"].append(list(map(sum, pairs)))
        samples["python"].append([*timed([*PYTHON, "-c", "pass"], {}, root.parent)[:2]])
    print_row(f"{files:,}", samples)


def print_row(label: str, samples: dict[str, list[list[float]]]) -> None:
    """The first round fills caches, and is left out."""
    medians = {
        name: [statistics.median(column) for column in zip(*rows[1:], strict=True)]
        for name, rows in samples.items()
    }
    base = medians.pop("python")
    cells = [f"{wall / base[0]:.1f} ({cpu / base[1]:.1f})" for wall, cpu in medians.values()]
    print(f"| {label} | {base[0] * 1000:.0f} ms | {' | '.join(cells)} |", flush=True)


def main(folder: Path, rounds: int) -> None:
    transcript = write(folder / "transcript.jsonl", "")
    while transcript.stat().st_size < TRANSCRIPT_BYTES:
        record(transcript, "Read", {"file_path": "a.py"}, "total = price * rate\n" * 400)
    events = payloads(folder)
    print("Median elapsed time (and processor time), as a multiple of Python's own start.\n")
    print(f"| Lessons | Python | {' | '.join(events)} |\n" + "|---" * (len(events) + 2) + "|")
    cases = [(0, "no store"), (0, "store"), (0, "open chain")]
    cases += [(count, source) for count in (120, 1000) for source in ("store", "team file")]
    for n, (count, source) in enumerate(cases):
        measure(folder / f"project{n}", count, source, transcript, rounds)
    print("\nA shell command that changes nothing.\n")
    print("| Files | Python | before | after | both |\n" + "|---" * 5 + "|")
    for files in (1000, 100_000):
        measure_idle_command(folder / f"files{files}", files, rounds)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch).resolve(), int(sys.argv[1]) if sys.argv[1:] else 15)
