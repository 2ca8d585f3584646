"""Triggers on what reviewers had to repeat. Run: python -m benchmarks.repeats --data DIR

Each lesson was written from a reviewer's first comment. It catches the repeat if it fires on the
change that drew the later comment. Findings on the project's other commented changes are noise, as
far as anyone can tell without reading them.

The data is baz-scm/awesome-reviewers (Apache-2.0). Its pairs and lessons are model-labelled.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from ldd_mcp.diff.parser import parse_saved_diff
from ldd_mcp.lessons.lesson import FIELDS, Lesson, from_json
from ldd_mcp.lessons.triggers.firing import scan


def read_rows(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


def as_diff(comment: dict) -> bytes:
    """The hunk under a comment, which lacks its header and its first line's space."""
    lines = [
        line if line[:1] in ("+", "-", " ") else f" {line}" for line in comment["code"].split("\n")
    ]
    old, new = (sum(line[0] != sign for line in lines) for sign in "+-")
    header = [f"--- a/{comment['path']}", f"+++ b/{comment['path']}", f"@@ -1,{old} +1,{new} @@"]
    return "\n".join([*header, *lines, ""]).encode()


def main(data: Path) -> None:
    others: dict[str, list] = {}
    for comment in read_rows(data / "review_comments.jsonl"):
        others.setdefault(comment["repo"], []).extend(parse_saved_diff(as_diff(comment)))
    pairs, caught = Counter(), Counter()
    findings = fired = tried = 0
    for row in read_rows(data / "review_repeats.jsonl"):
        fields = {name: value for name, value in row["lesson"].items() if name in FIELDS}
        lessons = [Lesson(id="l_1", **from_json(fields))]
        pairs[row["kind"]] += 1
        caught[row["kind"]] += bool(scan(lessons, parse_saved_diff(as_diff(row["later"]))).findings)
        for change in others.get(row["repo"], []):
            found = len(scan(lessons, [change]).findings)
            findings, fired, tried = findings + found, fired + bool(found), tried + 1
    print("| The repeat needs | Pairs | Caught |\n|---|---|---|")
    for kind, count in pairs.most_common():
        print(f"| {kind} | {count} | {caught[kind]} |")
    print(f"| All | {pairs.total()} | {caught.total()} |")
    print(f"\nOn other changes: {findings} findings, in {fired} of {tried:,} trials of a lesson.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    main(parser.parse_args().data)
