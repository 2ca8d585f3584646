"""Ruling out a pattern without compiling it, by the plain text that any match must hold.

Compiling takes about half a millisecond, which a hook cannot spend on each of 1,000 triggers.
Syntax that is not understood here rules nothing out, so `re` has the last word on it.
"""

import re
from collections.abc import Iterator

#: Any one branch must be met. A branch is met if its strings and nested needs are, in order.
Need = list[list["str | Need"]]

_TOKEN = re.compile(
    r"""
      ( (?: [^\\.^$*+?{\[()|] | \\[^0-9A-Za-z] )+ )             # plain text
    | ( (?: [*+?] | \{ (?: [0-9]+ (?:,[0-9]*)? | ,[0-9]* ) \} ) [?+]? )  # a repeat
    | ( \\[AbBdDsSwWZafnrtv1-9] (?![0-9]) | \\[AbBdDsSwWZ] | [.^$]
      | \[ \^?+ \]?+ (?: [^\\\]\[] | \\. )* \] )                # matches text that is not known
    | ( \( (?: \? (?: [:=!>] | <[=!] | P<\w+> | [aimsu]+[:)] ) | (?!\?) ) | . )
    """,
    re.VERBOSE | re.DOTALL,
)
_IGNORES_CASE = re.compile(r"\(\?[amsu]*i")
# `re` takes these for ASCII letters when it ignores case, and `str.lower` does not.
_ODD_CASES = {0x130: "i", 0x131: "i", 0x17F: "s"}
_MAX_DEPTH = 20
#: The commonest class in triggers is either kind of quote.
_QUOTE_CLASSES = ("[\"']", "['\"]")
_EITHER_QUOTE: Need = [['"'], ["'"]]


class Text:
    """Text to be searched, with a lower-case copy that is made when first needed."""

    def __init__(self, text: str) -> None:
        self.exact = text
        self._folded: str | None = None

    @property
    def folded(self) -> str:
        if self._folded is None:
            self._folded = self.exact.translate(_ODD_CASES).lower()
        return self._folded


class Prefilter:
    def __init__(self, pattern: str) -> None:
        self._ignores_case = "(?" in pattern and bool(_IGNORES_CASE.search(pattern))
        # Only for ASCII is it simple to say which letters `re` takes to be the same.
        known = pattern.isascii() or not self._ignores_case
        self._need = _need(pattern, self._ignores_case) if known else None

    def may_match(self, text: Text) -> bool:
        """False only if the pattern matches nowhere in the text, nor in any line of it."""
        if self._need is None:
            return True
        return _earliest_end(self._need, text.folded if self._ignores_case else text.exact, 0) >= 0


def _earliest_end(need: Need, text: str, start: int) -> int:
    """Where the soonest way to meet a need ends, or -1 if there is none."""
    earliest = -1
    for branch in need:
        end = start
        for item in branch:
            if not isinstance(item, str):
                end = _earliest_end(item, text, end)
            elif item and (end := text.find(item, end)) >= 0:
                end += len(item)
            if end < 0:
                break
        else:
            earliest = end if earliest < 0 else min(earliest, end)
    return earliest


def tokens(pattern: str) -> Iterator[tuple[str, str, str, str]]:
    """Each token is one of: plain text, a repeat, a class or anchor, and any other sign."""
    for plain, repeat, unknown, sign in _TOKEN.findall(pattern):
        if "\\" in plain:
            plain = "\\".join([part.replace("\\", "") for part in plain.split("\\\\")])
        yield plain, repeat, unknown, sign


def _need(pattern: str, fold: bool) -> Need | None:
    branch: list[str | Need] = []
    need: Need = [branch]
    outer: list[tuple[Need, str]] = []
    can_repeat = False
    for plain, repeat, unknown, sign in tokens(pattern):
        if plain:
            branch.append(plain.lower() if fold else plain)
        elif unknown:
            branch.append(_EITHER_QUOTE if unknown in _QUOTE_CLASSES else "")
        elif repeat:
            if not can_repeat:
                return None
            if repeat[0] != "+":
                last = branch[-1]
                branch[-1] = last[:-1] if isinstance(last, str) else ""
        elif sign == "|":
            branch = []
            need.append(branch)
        elif sign == ")" and outer:
            group = need
            need, opening = outer.pop()
            branch = need[-1]
            looks_around = opening.endswith(("=", "!"))
            branch.append("" if looks_around else group)
        elif sign == "{":
            branch.append(sign)
        elif sign[0] != "(" or len(outer) == _MAX_DEPTH:
            return None
        elif not sign.endswith(")"):
            outer.append((need, sign))
            branch = []
            need = [branch]
        can_repeat = bool(plain or unknown) or sign in (")", "{")
    return None if outer else need
