"""A project's proven triggers on its own commits. Run: python -m benchmarks.replay PROJECT...

Prints how often each fired, and writes a random sample of the findings, each with its rule and the
code around it, for a reader to judge. `--seed` fixes the sample.
"""

import argparse
import random
from collections import Counter
from pathlib import Path

from ldd_mcp.diff import changes
from ldd_mcp.diff.change import split_lines
from ldd_mcp.lessons.sources import active_lessons
from ldd_mcp.lessons.triggers.firing import scan
from ldd_mcp.lessons.unchecked import describe
from ldd_mcp.project import find_project

CONTEXT = 12


def replay(root: Path, count: int) -> list[tuple]:
    """Each finding, with its lesson, its commit and its change."""
    in_use = active_lessons(find_project(root).without_personal())
    triggers = {each.id: each for each in in_use if each.has_trigger and each.on == "edit"}
    proven = [each for each in triggers.values() if each.proven]
    found, commits = [], 0
    history = changes.in_commits(root, changes.recent_commits(root, count), timeout=3600)
    for commit, its_changes in history:
        commits += 1
        for change in its_changes:
            result = scan(proven, [change])
            found += [(each, triggers[each.lesson_id], commit, change) for each in result.findings]
            for line in describe(result.unchecked):
                print(line)
    print(
        f"{root.name}: {len(in_use)} lessons, {len(proven)} proven triggers on edits. "
        f"{len(found):,} findings, in {len({each[2] for each in found})} of {commits} commits."
    )
    for lesson, times in Counter(each[1] for each in found).most_common():
        print(f"{times:6,}  {lesson.id}  {lesson.text[:80]}")
    return found


def entry(number: int, found: tuple) -> str:
    finding, lesson, commit, change = found
    added = {line for line, _ in change.added}
    code = [
        f"{'>' if line == finding.line else ' '}{'+' if line in added else ' '} {text[:200]}"
        for line, text in enumerate(split_lines(change.text() or ""), 1)
        if abs(line - finding.line) <= CONTEXT
    ]
    heading = f"## {number}. {finding.path}:{finding.line} in {commit[:10]}"
    return "\n".join([heading, "", f"Rule: {lesson.text}", "", *(f"    {x}" for x in code), ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", type=Path, nargs="+")
    parser.add_argument("--commits", type=int, default=100)
    parser.add_argument("--sample", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, required=True)
    options = parser.parse_args()
    found = [each for root in options.projects for each in replay(root.resolve(), options.commits)]
    sample = random.Random(options.seed).sample(found, min(options.sample, len(found)))
    legend = "`>` marks the flagged line, and `+` the lines that the commit added.\n"
    entries = [entry(number, each) for number, each in enumerate(sample, 1)]
    options.output.write_text("\n".join([legend, *entries]), "utf-8")


if __name__ == "__main__":
    main()
