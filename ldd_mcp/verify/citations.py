"""Whether a quote is in the project file, or the run's output, that it is said to come from."""

import re
import unicodedata
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from ldd_mcp.masking.mask import MASK, mask
from ldd_mcp.text import printable
from ldd_mcp.verify.answers import without_optional_spaces
from ldd_mcp.verify.cited_files import Sources, Unreadable, is_url

_RUN_OF_MARKS = re.compile(r"[^\x00-\u02ff\w\s]{30}")
_RUN_SOURCE = re.compile(r"[`\"']?(?:run: ?(\w{1,80})(?::\d+)?|(?:run )?(r_[0-9a-f]{6,64}))[`\"']?")


@dataclass(frozen=True)
class QuoteCheck:
    status: Literal["verified", "not_found", "unchecked"]
    line: int | None = None
    reason: str | None = None


def check_citation(sources: Sources, source: str | None, quote: str | None) -> QuoteCheck:
    """A line number in `source` only picks the nearest occurrence, since code moves."""
    if not source:
        return QuoteCheck("unchecked", reason="no source")
    if is_url(source):
        return QuoteCheck("unchecked", reason="a URL is never fetched")
    wanted = _squeezed(quote or "")
    if not wanted:
        return QuoteCheck("unchecked", reason="no quote")
    try:
        text, hint = sources.open(source)
    except Unreadable as error:
        return QuoteCheck("not_found", reason=str(error))
    line = _line_of(wanted, text, hint)
    if line is None and MASK in wanted:
        # A debater that read the file through us saw its secrets masked.
        line = _line_of(wanted, mask(text), hint)
    if line is None:
        return QuoteCheck("not_found", reason="the file does not hold this quote")
    return QuoteCheck("verified", line)


def cited_run_id(source: str | None) -> str | None:
    """The id in a source of the form `run:ID`. `run:12` is line 12 of a file named run."""
    match = _RUN_SOURCE.fullmatch((source or "").strip().lower())
    run_id = match and (match[1] or match[2])
    return run_id if run_id and not run_id.isdigit() else None


def check_output(output: str | None, quote: str | None) -> QuoteCheck:
    """Whether a run printed `quote`. `output` is as stored, and None if there is no such run."""
    if output is None:
        return QuoteCheck("not_found", reason="this project has no such run")
    # Stored output is masked, and the debater may have seen it in colour.
    wanted = _squeezed(mask(printable(quote or "")))
    if not wanted:
        return QuoteCheck("unchecked", reason="no quote")
    if wanted not in _squeezed(printable(output.replace("\r", "\n"))):
        return QuoteCheck("not_found", reason="the stored end of the run's output lacks this quote")
    return QuoteCheck("verified")


def _spaced(text: str) -> list[str]:
    # Normalising is quadratic in a run of combining marks, so a long run is broken up meanwhile.
    # `text.normalized` would shorten it instead, and let a quote pass that the file does not hold.
    if not text.isascii():
        text = _RUN_OF_MARKS.sub("\\g<0>\ufeff", text)
    return unicodedata.normalize("NFC", text).replace("\ufeff", "").split()


def _squeezed(text: str) -> str:
    return without_optional_spaces(" ".join(_spaced(text)))


def _line_of(wanted: str, text: str, hint: int | None) -> int | None:
    """The first line of the occurrence that is nearest to line `hint`, or else of the first."""
    whole = _squeezed(text)
    if wanted not in whole:
        return None
    lines, target = text.split("\n"), hint or 1
    offset = len(_squeezed("\n".join(lines[: target - 1])))
    before, after = whole.rfind(wanted, 0, offset + len(wanted) - 1), whole.find(wanted, offset)
    # Squeezing changes only spaces, so a count of the other characters locates a line.
    line_ends = list(accumulate(sum(map(len, _spaced(line))) for line in lines))

    def line_at(index: int) -> int:
        return min(len(lines), bisect_right(line_ends, index - whole.count(" ", 0, index)) + 1)

    spans = [(line_at(at), line_at(at + len(wanted) - 1)) for at in (after, before) if at >= 0]
    return min(spans, key=lambda span: max(span[0] - target, target - span[1], 0))[0]
