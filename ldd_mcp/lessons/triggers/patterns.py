"""Searching lines with an untrusted pattern, under a time limit.

Patterns are in the dialect of `re`. They are run by `regex`, which can be cut off on any thread.
"""

import re
import threading
import time
import warnings
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, islice, pairwise
from typing import TYPE_CHECKING, NamedTuple

from ldd_mcp.lessons.triggers.literals import Lines, Prefilter
from ldd_mcp.lessons.triggers.memo import kept

if TYPE_CHECKING:
    import regex

DEFAULT_TIMEOUT = 0.25
_MAX_PATTERN = 2000
_MAX_IN_A_LINE = 50
RUNAWAY_REPAIR = "Remove any repeat inside a repeat, such as (a+)+, and any run of several .*"

#: A pattern is ruled out for this many lines at a time. More lines hold more text by chance.
_BLOCK_LINES = 40
#: A pattern gets its time limit again for each this many characters.
_CHARACTERS_A_LIMIT = 100_000
#: An escape, or a brace that `re` reads as text. To `regex`, `x{e}` is a fuzzy match of anything.
_BRACE = re.compile(r"(\\N\{|\\.)|\{(?![0-9]*,[0-9]*\}|[0-9]+\})", re.DOTALL)
#: `regex` writes out each required repeat when it compiles, at some 300 bytes a part.
_MAX_PARTS = 50_000
_PART = re.compile(r"\\.|\[\^?\]?(?:\\.|[^]\\])*\]|\{([0-9]+)(?:,[0-9]*)?\}|.", re.DOTALL)
#: Warning filters belong to the whole process.
_WARNINGS = threading.Lock()


class CutOff(Exception):
    """The search used up its time."""


class InvalidPattern(Exception):
    """The pattern does not compile. The text says why."""


class Limit(NamedTuple):
    timeout: float = DEFAULT_TIMEOUT
    """For one pattern on one text. In CPU time, so that a busy machine cuts off no sound one."""
    deadline: float = float("inf")
    """For the whole scan, by `time.monotonic`."""

    def check(self) -> None:
        if time.monotonic() >= self.deadline:
            raise CutOff


class Searchable:
    """Lines made ready, once, for many patterns. Searching raises InvalidPattern or CutOff."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        self._all = Lines(lines)
        self._limits = 1 + len(self._all.exact) // _CHARACTERS_A_LIMIT

    @cached_property
    def _blocks(self) -> list[tuple[int, Lines]]:
        starts = range(0, len(self._lines), _BLOCK_LINES)
        return [(start, Lines(self._lines[start : start + _BLOCK_LINES])) for start in starts]

    def matches(self, pattern: str, limit: Limit = Limit()) -> list[int]:  # noqa: B008
        """The indexes of the lines that match."""
        return [index for index, _, _ in self.places(pattern, limit, 1)]

    def places(
        self, pattern: str, limit: Limit, most: int = _MAX_IN_A_LINE
    ) -> list[tuple[int, int, int]]:
        """The index of the line, and the start and end in it, of each match."""
        candidates = self.candidates(pattern)
        if not candidates:
            return []
        search = _compiled(pattern).finditer
        give_up = time.thread_time() + limit.timeout * self._limits
        found = []
        for index in candidates:
            left = min(give_up - time.thread_time(), limit.deadline - time.monotonic())
            if left <= 0:
                raise CutOff
            line = self._lines[index]
            left = left if "\n" in line else min(left, limit.timeout)
            try:
                in_line = islice(search(line, timeout=left, concurrent=False), most)
                found += [(index, *match.span()) for match in in_line]
            except (TimeoutError, MemoryError):
                raise CutOff from None
        return found

    def candidates(self, pattern: str) -> list[int]:
        """The indexes of the lines that cannot be ruled out without compiling the pattern."""
        clues, folded = _clues(pattern)
        if not any(map(self._all.text(folded).__contains__, clues)):
            return []
        prefilter = _prefilter(pattern)
        indexes: list[int] = []
        for start, block in self._blocks:
            if (first := prefilter.first_candidate(block)) is not None:
                text, bounds = block.text(folded), pairwise([*block.starts[first:], None])
                for index, (left, right) in enumerate(bounds, start + first):
                    if any(map(text[left:right].__contains__, clues)):
                        indexes.append(index)
        return indexes


def reads_across(pattern: str) -> bool:
    """Whether it holds a line break. One in `[^\\n]` only keeps the pattern to its line."""
    if "\\n" not in pattern and "\n" not in pattern:
        return False
    parts = (part[0] for part in _PART.finditer(pattern) if not part[0].startswith("[^"))
    return any("\n" in part or "\\n" in part.replace("\\\\", "") for part in parts)


def spans(pattern: str, text: str, limit: Limit, across: bool = False) -> list[tuple[int, int]]:
    """The start and end of each match in a text, searched whole or a line at a time."""
    lines = [text] if across else text.split("\n")
    found = Searchable(lines).places(pattern, limit, len(text) + 1 if across else _MAX_IN_A_LINE)
    starts = list(accumulate((len(line) + 1 for line in lines), initial=0)) if found else []
    return [(starts[index] + start, starts[index] + end) for index, start, end in found]


def check_syntax(pattern: str) -> None:
    """Raise InvalidPattern unless `re` takes the pattern with no warning, and it is small."""
    _check_length(pattern)
    if "\b" in pattern:
        raise InvalidPattern(r"it holds a backspace; in JSON, write a word boundary as \\b")
    try:
        # A warning marks a pattern such as `[[:alpha:]]`, which does not mean what it seems to.
        with _WARNINGS, warnings.catch_warnings(action="error"):
            re.compile(pattern)
    except Warning as warning:
        raise InvalidPattern(f"{warning}; escape that character") from None
    except (re.error, OverflowError, ValueError) as error:
        raise InvalidPattern(str(error)) from None
    except RecursionError:
        raise InvalidPattern("its groups are nested too deeply") from None
    if _parts_written_out(pattern) > _MAX_PARTS:
        raise InvalidPattern("its repeats are too large; use smaller counts")


def _parts_written_out(pattern: str) -> int:
    open_groups, last = [0], 0
    for part in _PART.finditer(pattern):
        if part[0] == "(":
            open_groups.append(0)
        elif part[1] or part[0] == "+":
            open_groups[-1] += last * int(part[1] or 1)
        else:
            last = open_groups.pop() if part[0] == ")" and open_groups[1:] else 1
            open_groups[-1] += last
    return sum(open_groups)


def _check_length(pattern: str) -> None:
    if len(pattern) > _MAX_PATTERN:
        raise InvalidPattern(f"it is longer than {_MAX_PATTERN:,} characters")


@kept
def _clues(pattern: str) -> tuple[tuple[str, ...], bool]:
    """A first sieve, which is far quicker to load and to ask than the prefilter."""
    return _prefilter(pattern).clues()


@kept
def _prefilter(pattern: str) -> Prefilter:
    _check_length(pattern)
    if "\b" in pattern:
        # No line holds a backspace, so the pattern would never get as far as being compiled.
        check_syntax(pattern)
    return Prefilter(pattern)


def _compiled(pattern: str) -> "regex.Pattern[str]":
    # Imported late: most edits reach no pattern.
    import regex

    return _compiled_by(regex.__version__, pattern)


@kept
def _compiled_by(_version: str, pattern: str) -> "regex.Pattern[str]":
    import regex

    # `regex` takes more than `re` does, and would run what `review` and `doctor` call invalid.
    check_syntax(pattern)
    try:
        escaped = _BRACE.sub(lambda found: found[1] or r"\{", pattern)
        return regex.compile(escaped, regex.VERSION0 | regex.MULTILINE)
    except (regex.error, RecursionError, OverflowError, ValueError, LookupError) as error:
        raise InvalidPattern(str(error)) from None
