"""One file's change as a skeptic sees it, and where a quotation lies in it."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import NamedTuple

from ldd_mcp.diff.change import Change, split_lines
from ldd_mcp.lessons.quoting import defused
from ldd_mcp.masking.mask import MASK, mask_words
from ldd_mcp.text import clip, normalized, printable

#: Unchanged lines on each side of a change.
_CONTEXT = 8
#: Lines. The one that marks a private key may lie this far outside the excerpt.
_LONGEST_KEY = 150
LONGEST_LINE = 1000
#: What a skeptic may copy along with a line: our margin, or a diff's sign.
_MARGIN = re.compile(r"^\s*(?:\d* ?[-+ ]? ?\||[-+])", re.MULTILINE)


class Row(NamedTuple):
    number: int
    sign: str
    """`+`, `-` or a space."""
    text: str
    safe: str
    """With no secret, and nothing that could end the line or pose as a client's tag."""

    def __str__(self) -> str:
        return f"{self.number} {self.sign}|{clip(self.safe, LONGEST_LINE)}"


def rows_of(change: Change, flagged: Collection[int]) -> list[Row]:
    """The changed and the flagged lines, among their neighbours."""
    whole = None if change.deleted else change.text()
    known = dict(enumerate(split_lines(whole), 1) if whole else change.context)
    lines = {number: (number, " ", text) for number, text in known.items()}
    lines |= {number: (number, "+", text) for number, text in change.added}
    removed = [(number, "-", text) for number, text in change.removed]
    every = sorted([*removed, *lines.values()], key=lambda line: line[0])
    centres = sorted({number for number, sign, _ in every if sign != " "}.union(flagged))

    def is_within(reach: int, number: int) -> bool:
        return bisect_left(centres, number - reach) < bisect_right(centres, number + reach)

    around = [line for line in every if is_within(_LONGEST_KEY, line[0])]
    masked = _masked(around)
    return [
        Row(*line, _within_a_line(text))
        for line, text in zip(around, masked, strict=True)
        if is_within(_CONTEXT, line[0])
    ]


def _masked(lines: Sequence[tuple[int, str, str]]) -> list[str]:
    """The old text and the new are read apart, since one line may mark a secret on the next."""
    masked = [text for _, _, text in lines]
    for other in "-+" if any(sign == "-" for _, sign, _ in lines) else "-":
        side = [at for at, (_, sign, _) in enumerate(lines) if sign != other]
        for at, text in zip(side, mask_words([lines[at][2] for at in side], "\n"), strict=True):
            if text != lines[at][2]:
                masked[at] = text if masked[at] in (lines[at][2], text) else MASK
    return masked


def shown_path(path: str) -> str:
    return _within_a_line(path if path.isprintable() else json.dumps(path))


def _within_a_line(text: str) -> str:
    return re.sub("[\n\u2028\u2029]", " ", defused(text))


def places_of(quote: str, rows: Sequence[Row], flagged: Collection[int]) -> list[Sequence[Row]]:
    """Each run of rows that holds the quotation, whatever its white space.

    A run of old lines does not count, unless one of them is flagged.
    """
    new, old = ([row for row in rows if row.sign != other] for other in "-+")
    for words in (quote, _MARGIN.sub("", quote)):
        wanted = _squeezed(words).removesuffix("…")
        for side in (new, old, rows) if wanted else ():
            for texts in ([row.safe for row in side], [row.text for row in side]):
                if found := [
                    run
                    for run in _runs_holding(wanted, side, texts)
                    if any(row.sign != " " or row.number in flagged for row in run)
                ]:
                    return found
    return []


def _runs_holding(wanted: str, rows: Sequence[Row], texts: Sequence[str]) -> list[Sequence[Row]]:
    pieces = list(map(_squeezed, texts))
    starts = list(accumulate(map(len, pieces), initial=0))
    spans = (match.span() for match in re.finditer(re.escape(wanted), "".join(pieces)))
    return [rows[bisect_right(starts, a) - 1 : bisect_right(starts, b - 1)] for a, b in spans]


def _squeezed(text: str) -> str:
    return "".join(normalized("NFC", printable(text)).split())
