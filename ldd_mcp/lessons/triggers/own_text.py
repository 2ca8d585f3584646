"""Text that ldd-mcp wrote. It quotes lessons and their bad examples, so it must fire no trigger."""

import re
from itertools import pairwise

from ldd_mcp.diff.change import NumberedLine, split_lines

BRIEF_START = "<!-- ldd-mcp brief: start -->"
BRIEF_END = "<!-- ldd-mcp brief: end -->"

#: Listed here, since hooks have no time to look them up.
OWN_SKILLS = (
    "dialectic",
    "dialectical-cot",
    "learning-lessons",
    "recording-lessons",
    "reviewing-changes",
    "socratic-dialogue",
)

#: Only a mark on a line of its own counts, and a lesson never has a line to itself.
_MARK = rf"(?<![^\r\n\ufeff])({BRIEF_START}|{BRIEF_END})[ \t]*(?![^\r\n])"
_ALLOWED = r"\s*allow\s+([\w-]+(?:[,\s]+[\w-]+)*)"


def allowed_ids(line: str) -> list[str]:
    """The words after each `ldd: allow` in a line."""
    found = (re.match(_ALLOWED, part) for part in line.split("ldd:")[1:])
    return [name for each in found if each for name in re.sub(",|--", " ", each[1]).split()]


def is_own_file(path: str) -> bool:
    """Our own folder, and our skills where `install` put them."""
    skill = path.partition("/skills/")[2].partition("/")[0]
    return "/.ldd/" in f"/{path}" or (path.startswith(".") and skill in OWN_SKILLS)


def brief_marks(text: str) -> list[re.Match[str]]:
    """The brief's marks in a file. Group 1 is the mark."""
    return list(re.finditer(_MARK, text)) if BRIEF_START in text or BRIEF_END in text else []


def brief_span(text: str) -> tuple[int, int] | None:
    """Where the brief's block starts and ends, with its marks. None unless there is a whole one."""
    for first, second in pairwise(brief_marks(text)):
        if (first[1], second[1]) == (BRIEF_START, BRIEF_END):
            return first.start(1), second.end(1)
    return None


class Brief:
    """The lines of a file that are in its brief."""

    def __init__(self, text: str) -> None:
        start, end = brief_span(text) or (0, 0)
        lines = split_lines(text[start:end])
        self._numbered = set(enumerate(lines, text.count("\n", 0, start) + 1))
        outside = split_lines(text[:start] + text[end:]) if lines else []
        self._only_here = set(lines).difference(outside)

    def holds(self, line: NumberedLine) -> bool:
        # A line's number may be unknown, or be that of another version of the file.
        return line in self._numbered or line[1] in self._only_here
