"""Ruling out a pattern without compiling it, by the plain text that any match must hold.

Compiling takes about half a millisecond, which a hook cannot spend on each of 1,000 triggers.
Syntax that is not understood here rules nothing out, so `re` decides.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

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
    def __init__(self, pattern: str) -> None:
        self._ignores_case = "(?" in pattern and bool(_IGNORES_CASE.search(pattern))
        # Only for ASCII is it simple to say which letters `re` takes to be the same.
        known = pattern.isascii() or not self._ignores_case
        self._need = _need(pattern, self._ignores_case) if known else None

    def clues(self) -> tuple[tuple[str, ...], bool]:
        """Strings of which any match holds one, and whether they are for text in lower case."""
        return _clues(self._need) if self._need else ("",), self._ignores_case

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


def _clues(need: Need) -> tuple[str, ...]:
    found: list[str] = []
    for branch in need:
        choices = [(item,) if isinstance(item, str) else _clues(item) for item in branch]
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
