"""Whether a quote is in the project file that it is said to come from."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

from ldd_mcp.masking import MASK, mask
from ldd_mcp.verify.sources import Sources, Unreadable, is_url
from ldd_mcp.verify.spacing import without_idle_spaces

_RUN_OF_MARKS = re.compile(r"[^\x00-\u02ff\w\s]{30}")


@dataclass(frozen=True)
class Finding:
    status: Literal["verified", "not_found", "unchecked"]
    line: int | None = None
    reason: str | None = None


def check_citation(sources: Sources, source: str | None, quote: str | None) -> Finding:
    """A line in `source` only says where to look first: code moves, and the quote decides."""
    if not source:
        return Finding("unchecked", reason="no source")
    if is_url(source):
        return Finding("unchecked", reason="a URL is never fetched")
    wanted = _squeezed(quote or "")
    if not wanted:
        return Finding("unchecked", reason="no quote")
    try:
        text, hint = sources.open(source)
    except Unreadable as error:
        return Finding("not_found", reason=str(error))
    line = _line_of(wanted, text, hint)
    if line is None and MASK in wanted:
        # A debater that read the file through us saw its secrets masked.
        line = _line_of(wanted, mask(text), hint)
    if line is None:
        return Finding("not_found", reason="the file does not hold this quote")
    return Finding("verified", line)


def _spaced(text: str) -> list[str]:
    # Normalising is quadratic in a run of combining marks, so a long run is broken up meanwhile.
    # `text.normalised` would shorten it instead, and let a quote pass that the file does not hold.
    if not text.isascii():
        text = _RUN_OF_MARKS.sub("\\g<0>\ufeff", text)
    return unicodedata.normalize("NFC", text).replace("\ufeff", "").split()


def _squeezed(text: str) -> str:
    return without_idle_spaces(" ".join(_spaced(text)))


def _line_of(wanted: str, text: str, hint: int | None) -> int | None:
    whole = _squeezed(text)
    first = whole.find(wanted)
    if first < 0:
        return None
    lines = text.split("\n")
    at = whole.find(wanted, len(_squeezed("\n".join(lines[: hint - 1])))) if hint else first
    before = whole[: first if at < 0 else at]
    left = len(before) - before.count(" ")
    for number, line in enumerate(lines, 1):
        left -= sum(map(len, _spaced(line)))
        if left < 0:
            return number
    return len(lines)
