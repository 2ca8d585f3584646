"""Making other people's text safe to store, show and compare.

Hooks import this module, so it compiles each pattern on first use.
"""

import json
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeVar

Json = dict[str, Any]

MAX_TEXT = 20_000
MAX_LABEL = 200
#: A result stays under 12,000 characters, even if a client adds a space after each comma and colon.
RESULT_ROOM = 11_000

# A lone surrogate kills the SDK's writer, and SQLite's text functions stop at NUL.
_UNSTORABLE = "[\x00\ud800-\udfff]"
ESCAPE_SEQUENCE = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[@-~]"
_CONTROL = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
# More than 30 combining marks in a row, which no real script uses. `\w` matches no mark.
_PILED_MARKS = r"([^\x00-\u02ff\w\s]{30})[^\x00-\u02ff\w\s]+"
_COMPACT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False)
_SEPARATORS = r"[\s_\-\u2010-\u2015]+"

T = TypeVar("T")


def clean(text: str) -> str:
    """Replace the characters that cannot be stored or sent."""
    if text.isascii():
        return text.replace("\0", "\ufffd")
    return re.sub(_UNSTORABLE, "\ufffd", text)


def printable(text: str) -> str:
    """Drop escape sequences and control characters, except newlines and tabs."""
    return re.sub(_CONTROL, "", re.sub(ESCAPE_SEQUENCE, "", clean(text)))


def normalized(form: Literal["NFC", "NFD", "NFKC", "NFKD"], text: str) -> str:
    """Unicode normalisation, which by itself is quadratic in a run of combining marks."""
    if text.isascii():
        return text
    return unicodedata.normalize(form, re.sub(_PILED_MARKS, r"\1", text))


def label(text: str) -> str:
    """The canonical spelling of a task type, step type or failure mode."""
    return re.sub(_SEPARATORS, "_", normalized("NFKC", text).casefold()).strip("_")


def clip(text: str, limit: int) -> str:
    """At most `limit` characters, ending in an ellipsis if any were dropped."""
    return text if len(text) <= limit else text[: max(limit - 1, 0)].rstrip() + "…"


def one_line(text: str, limit: int = MAX_TEXT) -> str:
    return clip(" ".join(text.split()), limit)


def quoted(text: str, limit: int = MAX_TEXT) -> str:
    """Text as a one-line JSON string, which it cannot break out of to pose as an instruction."""
    return json.dumps(one_line(text, limit), ensure_ascii=False)


def escape_markdown(text: str) -> str:
    """Text that a Markdown viewer will not run as HTML or fetch as an image."""
    return re.sub("<(?=[A-Za-z/!?])", "&lt;", printable(text)).replace("![", "!\\[")


def pluralize(n: int, noun: str) -> str:
    return f"{n:,} {noun}" if n == 1 else f"{n:,} {noun}s"


def checksum(text: str) -> int:
    """Tells texts apart without keeping them. Some are stored, so it must not change."""
    return zlib.crc32(text.encode(errors="replace"))


def compact_json(value: Any) -> str:
    return _COMPACT.encode(value)


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of JSON-shaped data with `change` applied to every string value."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_strings(item, change) for item in value]
    return value


def first_that_fits(versions: Iterable[T], fits: Callable[[T], bool]) -> T:
    """The first version that fits, else the last. Give them fullest first, and at least one."""
    remaining = iter(versions)
    version = next(remaining)
    while not fits(version):
        try:
            version = next(remaining)
        except StopIteration:
            break
    return version


def take_within(items: Iterable[T], room: int, size: Callable[[T], int]) -> list[T]:
    """The leading items whose sizes add up to at most `room`."""
    taken = []
    for item in items:
        room -= size(item)
        if room < 0:
            break
        taken.append(item)
    return taken


def ends(text: str, length: int) -> str:
    """The start and the end of a long text, which is where tasks and errors are stated."""
    return text if len(text) <= 2 * length else f"{text[:length]}\n{text[-length:]}"
