"""Sorting a failed command's lines by what they can say about the cause.

Most of a test runner's output is the same whatever went wrong: banners, counts, stack frames, and
the source around the failing line. Two failures in one file share nearly all of it.
"""

import re
from typing import NamedTuple

from ldd_mcp.runners.output import pattern_for

_LONGEST = 400

_OTHER_ERROR = re.compile(r"(?:E +)?[\w.]*(?<!Assertion)(?<!AssertionFailed)(?:Error|Exception):")


class RunnerLines(NamedTuple):
    prose: list[str]
    """What the program itself said."""
    tests: list[str]
    """The names of the tests that failed."""
    comparisons: list[str]
    """Values that an assertion found unequal. They show that something is wrong, and not what."""
    code: list[str]
    """Stack frames and quoted source."""


def sort_lines(output: str) -> RunnerLines:
    found = RunnerLines([], [], [], [])
    marks_errors = "\nE   " in output
    asserts = bool(pattern_for("asserts").search(output))
    previous = ""
    for whole in output.splitlines():
        # Python quotes the source under each frame. A runner that marks errors quotes whole tests.
        quoted = whole.startswith(("    ", ">")) and (marks_errors or previous.startswith('File "'))
        previous = whole = whole.strip()
        for start in range(0, len(whole), _LONGEST):
            _sort(whole[start : start + _LONGEST], quoted, asserts, found)
    # Some runners print a test's name again on a line of its own.
    tests = set(found.tests)
    found.prose[:] = [line for line in found.prose if line not in tests]
    return RunnerLines(*(list(dict.fromkeys(lines)) for lines in found))


def _sort(line: str, quoted: bool, asserts: bool, found: RunnerLines) -> None:
    if pattern_for("noise").search(line):
        return
    if quoted or pattern_for("code").search(line):
        found.code.append(line)
    elif test := pattern_for("heading").search(line):
        found.tests.append(next(filter(None, test.groups())))
        if test["reason"]:
            _sort(test["reason"], False, asserts, found)
    elif rest := pattern_for("stock_phrase").sub(" ", line).strip(" :"):
        if asserts and pattern_for("comparison").search(line) and not _OTHER_ERROR.match(line):
            found.comparisons.append(rest)
        else:
            # Keeps the sign by which a runner marks an error's text.
            found.prose.append(f"E {rest}" if line.startswith("E ") else rest)
