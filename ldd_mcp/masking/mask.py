"""Masks keys, tokens and passwords. Agents paste logs, and logs hold secrets.

This module sees through colours and escapes. `secret_shapes` says what a secret looks like.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from ldd_mcp.masking.secret_shapes import HINTS, Span, find_secrets

MASK = "[masked]"

# The escape character: itself, and as JSON, Python, a shell, `cat -v` and XML spell it.
_ESCAPE_SPELLINGS = ("\x1b", "\\u001b", "\\x1b", "\\033", "\\e[", "^[", "&#27;", "#x1b")
_COLOUR = (
    r"(?:\x1b|\\{1,8}(?:u001[bB]|x1[bB]|033|e)|\^\[|&#27;|&?#x1[bB];?)"
    r"(?:\[[0-9;:?]{0,40}[A-Za-z]|\(B)"
)
# Escaped punctuation and white space. Letters and digits are not escaped in practice.
_ESCAPED = (
    r"\\{1,8}(?:(?P<letter>[nrtfv/])|(?:u00|x)(?P<code>0[9aAdD]|2[0267bBfF]|3[a-eA-E]|[aA]0))"
    r"|%(?:25)?(?P<percent>0[9aAdD]|2[0267bBcCfF]|3[aAdDfF]|40)"
    r"|&(?P<entity>quot|apos|amp|lt|gt|nbsp|#0?3[49]|#x2[27]);"
)
_LETTERS = {"n": "\n", "r": "\r", "t": "\t", "f": " ", "v": " ", "/": "/"}
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "nbsp": " ", "quot": '"', "#34": '"', "#034": '"'}
# A colour can fall inside a hint, as when grep marks its match.
_ANY_HINT = (*HINTS, *_ESCAPE_SPELLINGS)
_SHORTEST = 8


def may_hold_secret(text: str) -> bool:
    """A quick test that is true for any text that `mask` would change, and for its JSON."""
    return any(map(text.lower().__contains__, _ANY_HINT))


def holds_secret(text: str) -> bool:
    """Whether `mask` would change `text`."""
    return bool(_secret_spans(text))


def mask(text: str) -> str:
    """`text` with each recognised secret replaced. Masking twice changes nothing more."""
    # A second pass finds anything only where one secret ran straight into another.
    while spans := _secret_spans(text):
        text = _replace(text, spans)
    return text


def mask_words(words: Sequence[str], between: str = " ") -> list[str]:
    """Words or lines, parted by one character. Earlier ones may mark a secret: `sshpass -p x`."""
    words = [mask(word) for word in words]
    spans = _secret_spans(between.join(words))
    masked, at = [], 0
    for word in words:
        clipped = ((max(start - at, 0), min(end - at, len(word))) for start, end in spans)
        masked.append(_replace(word, [(start, end) for start, end in clipped if start < end]))
        at += len(word) + 1
    return masked


def _replace(text: str, spans: list[Span]) -> str:
    kept: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if start > position or not kept:
            kept.append(text[position:start])
        position = max(position, end)
    return MASK.join([*kept, text[position:]])


def _secret_spans(text: str) -> list[Span]:
    if len(text) < _SHORTEST or not may_hold_secret(text):
        return []
    spans = list(find_secrets(text))
    if any(mark in text for mark in "\x1b\\%&^#"):
        spans += _find_decoded(text, colour="")
        # A colour may also be all that parts a key from the word before it.
        if "[" in text and re.search(_COLOUR, text):
            spans += _find_decoded(text, colour=" ")
    return [(start, end) for start, end in spans if text[start:end] != MASK]


def _find_decoded(text: str, *, colour: str) -> Iterator[Span]:
    """The secrets that show once escapes are decoded and colours replaced, as spans of `text`."""
    pieces: list[str] = []
    # Where each piece starts in the decoded text, and in the original.
    starts, origins = [0], [0]
    for match in re.finditer(f"{_COLOUR}|{_ESCAPED}", text):
        plain = text[origins[-1] : match.start()]
        decoded = _decode(match) if match.lastgroup else colour
        pieces += (plain, decoded)
        starts += (starts[-1] + len(plain), starts[-1] + len(plain) + len(decoded))
        origins += match.span()
    if not pieces:
        return
    for start, end in find_secrets("".join(pieces) + text[origins[-1] :]):
        first, last = bisect_right(starts, start) - 1, bisect_right(starts, end - 1) - 1
        # Odd pieces are escapes, which are masked whole.
        stop = origins[last + 1] if last % 2 else origins[last] + end - starts[last]
        yield origins[first] + start - starts[first], stop


def _decode(escape: re.Match[str]) -> str:
    if escape["letter"]:
        return _LETTERS[escape["letter"]]
    if escape["entity"]:
        return _ENTITIES.get(escape["entity"], '"' if escape["entity"] == "#x22" else "'")
    return chr(int(escape["code"] or escape["percent"], 16))
