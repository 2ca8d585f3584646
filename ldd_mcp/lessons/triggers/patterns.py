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
from itertools import accumulate, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar, cast

from ldd_mcp.project import cache_folder

if TYPE_CHECKING:
    import regex

DEFAULT_TIMEOUT = 0.25
RUNAWAY_REPAIR = "Remove any repeat inside a repeat, such as (a+)+, and any run of several .*"
#: A pattern gets its time limit again for each this many characters.
_CHARACTERS_A_LIMIT = 100_000
_MAX_IN_A_LINE = 50

_MAX_PATTERN = 2000
#: `regex` writes out each required repeat when it compiles, at some 300 bytes a part.
_MAX_PARTS = 50_000
_PART = r"(?s)\\.|\[\^?\]?(?:\\.|[^]\\])*\]|\{([0-9]+)(?:,[0-9]*)?\}|."
#: An escape, or a brace that `re` reads as text. To `regex`, `x{e}` is a fuzzy match of anything.
_BRACE = r"(?s)(\\N\{|\\.)|\{(?![0-9]*,[0-9]*\}|[0-9]+\})"
#: Warning filters belong to the whole process.
_WARNINGS = threading.Lock()

#: Any one branch must be met. A branch is met if its strings and nested needs all are.
Need = list[list["str | Need"]]
# The parts of a pattern, as verbose regular expressions. A hook seldom needs them compiled.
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
_IGNORES_CASE = r"\(\?[amsu]*i"
# `re` takes these for ASCII letters when it ignores case, and `str.lower` does not.
_ODD_CASES = {0x130: "i", 0x131: "i", 0x17F: "s"}
_MAX_DEPTH = 20
_MANY_STRINGS, _PIECE, _MOST_PIECES = 300, 4, 200_000

_MAX_ENTRIES = 30_000
#: The entries of the cache file that is open, each pickled apart so that few are loaded.
_in_use: list[dict[tuple[str, ...], bytes]] = []
_Function = TypeVar("_Function", bound=Callable[..., object])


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
        self._text = "\n".join(lines)
        #: Where each line starts in that text, and where another would.
        self.starts = list(accumulate((len(line) + 1 for line in lines), initial=0))
        self._sought = 0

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
        give_up = time.thread_time() + limit.timeout * (1 + len(self._text) // _CHARACTERS_A_LIMIT)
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
        need, folded = _plain_text(pattern)
        return (self._folded if folded else self)._meeting(need, None)

    def _meeting(self, need: Need, among: list[int] | None) -> list[int]:
        found: set[int] = set()
        for branch in need:
            left = among
            for item in branch:
                if not isinstance(item, str):
                    left = self._meeting(item, left)
                elif left is None:
                    left = list(self._holding(item)) if self._may_hold(item) else []
                else:
                    left = [index for index in left if item in self._lines[index]]
                if not left:
                    break
            found.update(range(len(self._lines)) if left is None else left)
        return sorted(found)

    def _may_hold(self, string: str) -> bool:
        """Once many strings have been sought, a set of the text's pieces is quicker to ask."""
        self._sought += 1
        if self._sought < _MANY_STRINGS or len(string) < _PIECE or len(self._text) > _MOST_PIECES:
            return True
        return string[:_PIECE] in self._pieces

    @cached_property
    def _pieces(self) -> set[str]:
        return {self._text[at : at + _PIECE] for at in range(len(self._text))}

    def _holding(self, string: str) -> Iterator[int]:
        following = 0
        while self._lines and (at := self._text.find(string, self.starts[following])) >= 0:
            following = bisect_right(self.starts, at)
            yield following - 1

    @cached_property
    def _folded(self) -> "Searchable":
        return Searchable([line.translate(_ODD_CASES).lower() for line in self._lines])


def spans(pattern: str, text: str, limit: Limit, across: bool = False) -> list[tuple[int, int]]:
    """The start and end of each match in a text, searched whole or a line at a time."""
    lines = Searchable([text] if across else text.split("\n"))
    found = lines.places(pattern, limit, len(text) + 1 if across else _MAX_IN_A_LINE)
    return [(lines.starts[index] + start, lines.starts[index] + end) for index, start, end in found]


def reads_across(pattern: str) -> bool:
    """Whether it holds a line break. One in `[^\\n]` only keeps the pattern to its line."""
    if "\\n" not in pattern and "\n" not in pattern:
        return False
    parts = (part[0] for part in re.finditer(_PART, pattern) if not part[0].startswith("[^"))
    return any("\n" in part or "\\n" in part.replace("\\\\", "") for part in parts)


def check_syntax(pattern: str) -> None:
    """Raise InvalidPattern unless `re` takes the pattern with no warning, and it is small."""
    if len(pattern) > _MAX_PATTERN:
        raise InvalidPattern(f"it is longer than {_MAX_PATTERN:,} characters")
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
    for part in re.finditer(_PART, pattern):
        if part[0] == "(":
            open_groups.append(0)
        elif part[1] or part[0] == "+":
            open_groups[-1] += last * int(part[1] or 1)
        else:
            last = open_groups.pop() if part[0] == ")" and open_groups[1:] else 1
            open_groups[-1] += last
    return sum(open_groups)


@contextmanager
def kept_on_disk(root: Path) -> Iterator[None]:
    """For a hook, which is a new process and has one thread.

    The file is only a cache: if it is missing or damaged, the work is redone.
    """
    entries: dict[tuple[str, ...], bytes] = {}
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


def cache_file(root: Path) -> Path:
    return cache_folder() / "patterns" / f"{zlib.crc32(os.fsencode(root)):x}"


def _checksum(data: bytes) -> bytes:
    # What is kept is no use once this file has changed.
    stamp = repr(Path(__file__).stat().st_mtime_ns)
    return zlib.crc32(data, zlib.crc32(stamp.encode())).to_bytes(4)


@kept
def _plain_text(pattern: str) -> tuple[Need, bool]:
    """What any match must hold, and whether that is to be looked for in lower case."""
    if len(pattern) > _MAX_PATTERN or "\b" in pattern:
        # Such a pattern would be ruled out, and so never named as invalid.
        check_syntax(pattern)
    folded = bool(re.search(_IGNORES_CASE, pattern))
    # Only for ASCII is it simple to say which letters `re` takes to be the same.
    need = _need(pattern, folded) if pattern.isascii() or not folded else None
    return _rarest_first(need or [[]]), folded


def _rarest_first(need: Need) -> Need:
    """Only the first of a branch is sought in the whole text, and longer strings are rarer."""

    def length(item: str | Need) -> int:
        if isinstance(item, str):
            return len(item)
        return min(max(map(length, branch), default=0) for branch in item)

    inner = ([x if isinstance(x, str) else _rarest_first(x) for x in branch] for branch in need)
    return [sorted(branch, key=length, reverse=True) for branch in inner]


def _need(pattern: str, fold: bool) -> Need | None:
    """None for syntax that is not understood here, which rules nothing out."""
    branch: list[str | Need] = []
    need: Need = [branch]
    outer: list[tuple[Need, str]] = []
    for plain, words, quote, sign, repeat in re.findall(_TOKEN, pattern):
        required = not repeat or repeat[0] == "+"
        if plain:
            text = "\\".join([part.replace("\\", "") for part in plain.split("\\\\")])
            # A repeat applies to the last character only.
            text = text if required else text[:-1]
            branch += [text.lower() if fold else text] if text else []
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
        escaped = re.sub(_BRACE, lambda found: found[1] or r"\{", pattern)
        return regex.compile(escaped, regex.VERSION0 | regex.MULTILINE)
    except (regex.error, RecursionError, OverflowError, ValueError, LookupError) as error:
        raise InvalidPattern(str(error)) from None
