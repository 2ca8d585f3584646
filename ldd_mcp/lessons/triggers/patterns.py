"""Searching lines with an untrusted pattern, under a time limit.

Patterns are in the dialect of `re`. They are run by `regex`, which can be cut off on any thread.
Compiling one takes about half a millisecond, which a hook cannot spend on each of 1,000 triggers.
So most are ruled out by their plain text, and what was prepared is kept between hooks.
"""

import os
import pickle
import re
import threading
import time
import warnings
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache, wraps
from itertools import accumulate, islice, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar, cast

from ldd_mcp.project import cache_folder

if TYPE_CHECKING:
    import regex

#: Any one branch must be met. A branch is met if its strings and nested needs are, in order.
Need = list[list["str | Need"]]

# The parts of a pattern, as verbose regular expressions.
_PLAIN = r"(?: [^\\.^$*+?{\[()|]+ | \\[^0-9A-Za-z] | \{ (?![0-9]*,?[0-9]*\}) )++"
_REPEAT = r"(?: [*+?] | \{ (?: [0-9]+ (?:,[0-9]*)? | ,[0-9]* ) \} ) [?+]?"
#: A class, an anchor or a back reference: it matches text that is not known in advance.
_UNKNOWN = r"""(?: \\[AbBdDsSwWZafnrtv] | \\[1-9] (?![0-9]) | [.^$]
    | \[ \^?+ \]?+ (?: [^\\\]\[] | \\. )*+ \] )"""
_OPENING = r"\( (?: \? (?: [:=!>] | <[=!] | P<\w+> | [aimsu]+[:)] ) | (?!\?) )"

_QUOTE = r"""\[ (?: "' | '" ) \]"""
# Few and long tokens are quicker to read, so each takes its repeat with it.
_TOKEN = rf"""(?xs) (?: ( {_PLAIN} )
    | \( (?:\?:)? ( [\w|]+ ) \) | ( {_QUOTE} )
    | (?: (?!{_QUOTE}) {_UNKNOWN} (?:{_REPEAT})? )++
    | ( {_OPENING} | . )
) ( {_REPEAT} )?"""
_EITHER_QUOTE: Need = [['"'], ["'"]]
_IGNORES_CASE = re.compile(r"\(\?[amsu]*i")
# `re` takes these for ASCII letters when it ignores case, and `str.lower` does not.
_ODD_CASES = {0x130: "i", 0x131: "i", 0x17F: "s"}
_MAX_DEPTH = 20

_MAX_ENTRIES = 30_000

_Entries = dict[tuple[str, ...], bytes]
_Function = TypeVar("_Function", bound=Callable[..., object])
_in_use: list[_Entries] = []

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


class Lines:
    """Lines joined for searching, with a lower-case copy that is made when first needed."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.exact = "\n".join(lines)
        self.starts = list(accumulate((len(line) + 1 for line in lines[:-1]), initial=0))
        self._folded = ""

    def text(self, folded: bool) -> str:
        if folded and not self._folded:
            self._folded = self.exact.translate(_ODD_CASES).lower()
        return self._folded if folded else self.exact


class Prefilter:
    """Rules a pattern out, without compiling it, by the plain text that any match must hold.

    Syntax that is not understood here rules nothing out.
    """

    def __init__(self, pattern: str) -> None:
        self._ignores_case = "(?" in pattern and bool(_IGNORES_CASE.search(pattern))
        # Only for ASCII is it simple to say which letters `re` takes to be the same.
        known = pattern.isascii() or not self._ignores_case
        self._need = _need(pattern, self._ignores_case) if known else None

    def clues(self) -> tuple[tuple[str, ...], bool]:
        """Strings of which any match holds one, and whether they are for text in lower case."""
        return _clues_in(self._need) if self._need else ("",), self._ignores_case

    def first_candidate(self, lines: Lines) -> int | None:
        """The index of the first line that the pattern may match. None if it matches none."""
        if self._need is None:
            return 0
        text = lines.text(self._ignores_case)
        index = 0
        while (end := _earliest_end(self._need, text, lines.starts[index])) >= 0:
            # No line before the one where the needed text ends can hold all of it.
            reached = bisect_right(lines.starts, end) - 1
            if reached == index:
                return index
            index = reached
        return None


def _clues_in(need: Need) -> tuple[str, ...]:
    found: list[str] = []
    for branch in need:
        choices = [(item,) if isinstance(item, str) else _clues_in(item) for item in branch]
        found += max(choices, key=lambda strings: min(map(len, strings)), default=("",))
    return tuple(dict.fromkeys(found))


def _unescape(plain: str) -> str:
    """The text that a `_PLAIN` part matches."""
    return "\\".join([part.replace("\\", "") for part in plain.split("\\\\")])


def _earliest_end(need: Need, text: str, start: int) -> int:
    """Where the soonest way to meet a need ends, or -1 if there is none."""
    earliest = -1
    for branch in need:
        end = start
        for item in branch:
            if not isinstance(item, str):
                end = _earliest_end(item, text, end)
            elif (end := text.find(item, end)) >= 0:
                end += len(item)
            if end < 0:
                break
        else:
            if earliest < 0 or end < earliest:
                earliest = end
    return earliest


def _need(pattern: str, fold: bool) -> Need | None:
    branch: list[str | Need] = []
    need: Need = [branch]
    outer: list[tuple[Need, str]] = []
    for plain, words, quote, sign, repeat in re.findall(_TOKEN, pattern):
        required = not repeat or repeat[0] == "+"
        if plain:
            text = _unescape(plain) if "\\" in plain else plain
            # A repeat applies to the last character only.
            text = text if required else text[:-1]
            branch.append(text.lower() if fold else text)
        elif words:
            if required:
                branch.append([[word] for word in (words.lower() if fold else words).split("|")])
        elif quote:
            if required:
                branch.append(_EITHER_QUOTE)
        elif sign == ")" and outer:
            group = need
            need, opening = outer.pop()
            branch = need[-1]
            looks_around = opening.endswith(("=", "!"))
            if required and not looks_around:
                branch.append(group)
        elif not sign and not repeat:
            continue
        elif repeat or sign[0] not in "(|" or len(outer) == _MAX_DEPTH:
            return None
        elif sign == "|":
            branch = []
            need.append(branch)
        elif not sign.endswith(")"):
            outer.append((need, sign))
            branch = []
            need = [branch]
    return None if outer else need


def kept(function: _Function) -> _Function:
    """Cache a function of strings in this process, and within `kept_on_disk` on disk too."""

    @wraps(function)
    def lookup(*arguments: str) -> object:
        if not _in_use:
            return function(*arguments)
        entries, key = _in_use[-1], (function.__name__, *arguments)
        if key in entries:
            return pickle.loads(entries[key])
        result = function(*arguments)
        entries[key] = pickle.dumps(result)
        return result

    return cast(_Function, lru_cache(maxsize=_MAX_ENTRIES)(lookup))


@contextmanager
def kept_on_disk(root: Path) -> Iterator[None]:
    """For a hook, which is a new process and has one thread.

    The file is only a cache: if it is missing or damaged, the work is redone.
    """
    entries: _Entries = {}
    with suppress(OSError, RuntimeError), cache_file(root).open("rb") as file:
        # Loading a pickle can run code, so it must not be another user's.
        is_own = not hasattr(os, "getuid") or os.fstat(file.fileno()).st_uid == os.getuid()
        saved = file.read()
        # The checksum also rejects a file that another hook is still writing.
        if is_own and saved[:4] == _checksum(saved[4:]):
            entries = pickle.loads(saved[4:])
    known = len(entries)
    _in_use.append(entries)
    try:
        yield
    finally:
        _in_use.pop()
    if len(entries) > known:
        data = pickle.dumps(entries if len(entries) <= _MAX_ENTRIES else {})
        with suppress(OSError, RuntimeError):
            cache_file(root).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            cache_file(root).touch(mode=0o600)
            cache_file(root).write_bytes(_checksum(data) + data)


def cache_file(root: Path) -> Path:
    return cache_folder() / "patterns" / f"{zlib.crc32(os.fsencode(root)):x}"


def _checksum(data: bytes) -> bytes:
    # What is kept is no use once this file has changed.
    stamp = repr(Path(__file__).stat().st_mtime_ns)
    return zlib.crc32(data, zlib.crc32(stamp.encode())).to_bytes(4)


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
