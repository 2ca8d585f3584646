"""Telling checks from other commands, and reading verdicts through pipes.

Run: python -m benchmarks.check_commands [COMMANDS.jsonl]

`check_commands.jsonl` is invented and model-labelled. `runner_outputs.jsonl` is what real programs
printed for tiny projects, with its paths replaced. The rules were written with both in view.
"""

import json
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from ldd_mcp import shell
from ldd_mcp.runs import endings, lines, recording
from ldd_mcp.runs.watch import Seen
from ldd_mcp.text import Json, printable

DATA = Path(__file__).parent / "data"
Filter = Callable[[list[str]], list[str]]


def _grep(pattern: str, *, keep: bool = True) -> Filter:
    return lambda rows: [row for row in rows if bool(re.search(pattern, row)) == keep]


FILTERS: dict[str, Filter] = {
    "cat": list,
    "tail -20": lambda rows: rows[-20:],
    "tail -5": lambda rows: rows[-5:],
    "tail -n 3": lambda rows: rows[-3:],
    "tail -1": lambda rows: rows[-1:],
    "head -50": lambda rows: rows[:50],
    "head -4": lambda rows: rows[:4],
    "grep -iE 'pass|ok|success'": _grep("(?i)pass|ok|success"),
    "grep -iE 'pass|fail|error|ok'": _grep("(?i)pass|fail|error|ok"),
    "grep -vi 'fail\\|error'": _grep("(?i)fail|error", keep=False),
}


def rows_of(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def is_told_apart(row: Json) -> bool:
    line = shell.parse(row["command"])
    checks = lines.checks_in(line, Path("/project"))
    kinds = {"lint" if kind == "format" else kind for c in checks for kind in c.what.kinds}
    hidden = any(c.command.index not in line.passed_if_zero or c.what.lenient for c in checks)
    return (kinds, hidden) == (set(row["checks"]), row["status_hidden"])


def verdict(text: str, status: int | None, output: str, folder: Path) -> bool | None:
    """That of a line's first check, as a hook would record it."""
    line, output = shell.parse(text), printable(output.replace("\r", "\n"))
    checks = lines.checks_in(line, folder)
    if not checks:
        return None
    command = checks[0].command
    ended = endings.endings(line, checks, status, output)[command.index]
    seen = Seen(
        command.words,
        folder,
        folder,
        ended.status,
        output,
        before=None,
        after=None,
        started=0,
        cut_short=ended.unknown,
        shown=ended.shown,
        partial=ended.partial,
    )
    return recording.judge(seen, "r_0").run.passed


def piped(row: Json, folder: Path) -> Iterator[tuple[str, bool | None]]:
    (folder / "package.json").write_text('{"scripts": {"test": "jest"}}')
    # That project sets a threshold, which its tests miss.
    threshold = "coverageThreshold" if "--coverage" in row["command"] else ""
    (folder / "jest.config.js").write_text(threshold)
    for name, keep in FILTERS.items():
        output = "".join(keep(row["output"].splitlines(keepends=True)))
        status = int("grep" in name and not output)
        yield name, verdict(f"{row['command']} 2>&1 | {name}", status, output, folder)


def main(commands: Path = DATA / "check_commands.jsonl") -> None:
    rows = rows_of(commands)
    print(f"Told apart: {sum(map(is_told_apart, rows))} of {len(rows)} commands.\n")
    counts: dict[str, Counter[str]] = {name: Counter() for name in FILTERS}
    with tempfile.TemporaryDirectory() as name:
        for row in rows_of(DATA / "runner_outputs.jsonl"):
            bare = verdict(row["command"], row["status"], row["output"], Path(name))
            for pipe, found in piped(row, Path(name)):
                counts[pipe].update(
                    known=bare is not None,
                    read=bare is not None and found == bare,
                    false_pass=found is True and row["status"] != 0,
                    false_failure=found is False and row["status"] == 0,
                )
    print("| Through | Verdicts read | Failures read as passes | Passes read as failures |")
    print("|---|---|---|---|")
    for pipe, n in counts.items():
        shown = pipe.replace("|", "\\|")
        read = f"{n['read']} of {n['known']}"
        print(f"| `{shown}` | {read} | {n['false_pass']} | {n['false_failure']} |")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
