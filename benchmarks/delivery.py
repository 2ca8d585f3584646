"""What the hooks tell an agent, and what it costs. Run: python -m benchmarks.delivery [TASKS]

Each task of data/trigger_changes.jsonl is played as a conversation through real hook processes:
its request, an edit for each file of its faulty change, and a stop.
"""

import codecs
import json
import re
import statistics
import string
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from tests.support.hooks import Chat, commit, git, share
from tests.support.project_files import write

DATA = Path(__file__).parent / "data"
Row = dict[str, Any]

#: Requests and changes that none of the lessons is about.
UNRELATED = (
    ("Fix the typo in the contributing guide.", "docs/contributing.rst", "Open a pull request.\n"),
    ("Bump the copyright year.", "LICENSE", "Copyright 2027 the authors\n"),
    ("Make the footer a lighter grey.", "datasette/static/app.css", "footer { color: #999; }\n"),
    ("Add Python 3.14 to the CI matrix.", ".github/workflows/test.yml", "- '3.14'\n"),
    (
        "Write a helper that clamps a number.",
        "datasette/maths.py",
        "return max(low, min(x, high))\n",
    ),
    ("Explain what this repository is for.", "NOTES.md", "A tool for exploring data.\n"),
    ("Ignore editor swap files.", ".gitignore", "*.swp\n"),
    ("Give this function a docstring.", "datasette/version.py", '    """The release number."""\n'),
    ("Write a test for the clamp helper.", "tests/test_maths.py", "assert clamp(5, 0, 3) == 3\n"),
    ("Remove the unused import.", "datasette/tracer.py", "import time\n"),
)


def read_rows(name: str) -> list[Row]:
    return [json.loads(line) for line in (DATA / name).read_text("utf-8").splitlines()]


def lesson_id(name: str, copy: int = 0) -> str:
    return f"l_{copy:06x}{codecs.encode(name.encode(), 'hex').decode()}"


def lessons(count: int, *, overlapping: bool = False) -> list[Row]:
    """The 120 real lessons, and then made-up ones of the same size, shape and paths.

    A made-up lesson has every letter shifted, so it is about something else. With `overlapping`
    it keeps the real words and pattern instead, so eight lessons fire wherever one did.
    """
    real, made = read_rows("trigger_lessons.jsonl"), []
    for n in range(count):
        copy, row = n // len(real), real[n % len(real)]
        shift = 0 if overlapping else copy
        when = _shifted(row.get("when") or "", shift)
        made.append(
            {
                "id": lesson_id(row["id"], copy),
                "lesson": _shifted(row["lesson"], shift) + (f" ({copy})" if copy else ""),
                "topics": [_shifted(topic, shift) for topic in row["topics"]],
                "when": f"{when}|variant_{n}" if when and copy else when,
                "unless": _shifted(row.get("unless") or "", shift),
                "paths": row.get("paths", []),
            }
        )
    return made


def _shifted(text: str, by: int) -> str:
    letters = string.ascii_lowercase
    table = str.maketrans(letters, letters[by:] + letters[:by])
    # Escapes, flags and character classes keep their meaning.
    pattern = r"\\.|\(\?[a-z]+|\[[^\]]*\]|([a-z]+)"
    return re.sub(pattern, lambda match: match[0].translate(table) if match[1] else match[0], text)


def new_project(root: Path, rows: list[Row]) -> Path:
    subprocess.run(["git", "init", "-q", root], check=True)
    write(root / "README.md", "A project.\n")
    if rows:
        share(root, *rows)
    commit(root)
    return root


def play(root: Path, session: str, request: str, files: dict[str, str]) -> tuple[str, str]:
    """The brief, and all that was told after it."""
    chat = Chat(root, session, env={"XDG_CACHE_HOME": str(root.with_name("cache"))})
    brief = chat.start() or ""
    told = [chat.prompt(request), *(chat.write(*file) for file in files.items()), chat.stop()]
    git(root, "clean", "-fdq", "--exclude=.ldd")
    return brief, "".join(filter(None, told))


def measure(root: Path, title: str, rows: list[Row], limit: int | None) -> None:
    new_project(root, rows)
    tasks = read_rows("trigger_changes.jsonl")[:limit]
    costs, after_brief, at_all = [], 0, 0
    for n, task in enumerate(tasks):
        files = {name: "\n".join(lines) + "\n" for name, lines in task["faulty"].items()}
        brief, told = play(root, f"task{n}", task["request"], files)
        costs.append(len(told))
        # An overlapping copy is the same lesson, and a shifted one is not.
        wanted = [row["lesson"] for row in rows if row["id"] in map(lesson_id, task["expect"])]
        after_brief += any(text[:60] in told for text in wanted)
        at_all += any(text[:60] in brief + told for text in wanted)
    unrelated = UNRELATED[:limit]
    silent = sum(
        not play(root, f"unrelated{n}", request, {name: content})[1]
        for n, (request, name, content) in enumerate(unrelated)
    )
    notes = sum(len(row["lesson"]) + 3 for row in rows)
    print(
        f"| {title} | {notes:,} | {len(brief):,} | {statistics.median(costs):,.0f} "
        f"| {max(costs):,} | {after_brief} of {len(tasks)} | {at_all} of {len(tasks)} "
        f"| {silent} of {len(unrelated)} |",
        flush=True,
    )


def main(folder: Path, limit: int | None) -> None:
    print(
        "| Lessons | Notes file | Brief | Median task | Costliest task | Right lesson told "
        "| Counting the brief | Unrelated tasks met with silence |"
    )
    print("|---" * 8 + "|")
    measure(folder / "real", "120", lessons(120), limit)
    measure(folder / "distinct", "1,000", lessons(1000), limit)
    measure(folder / "overlapping", "1,000, overlapping", lessons(1000, overlapping=True), limit)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch).resolve(), int(sys.argv[1]) if sys.argv[1:] else None)
