"""Reading the JSON values in a file, so that one bad line affects no other."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ldd_mcp.files import read_text, universal_lines

#: What editors, and joining two files, leave around a line.
_PADDING = " \t\n\0\x1a\ufeff\xa0\u200b"
_DECODER = json.JSONDecoder()


class JsonLine(NamedTuple):
    line: int
    value: Any = None
    fault: str | None = None
    """Why the line could not be read. Such an entry has no value."""


def entries(path: Path) -> Iterator[JsonLine]:
    """One value a line. An indented file, such as a saved dialogue, or a list counts as line 1."""
    text = read_text(path).rstrip(_PADDING)
    if (listed := _as_a_whole(text)) is not None:
        yield from (JsonLine(1, value) for value in listed)
        return
    for number, line in enumerate(text.split("\n"), 1):
        try:
            yield from (JsonLine(number, value) for value in _values(line))
        except json.JSONDecodeError as error:
            why = error.msg.removesuffix(" at").removesuffix(" starting").lower()
            yield JsonLine(number, fault=f"is not JSON ({why} at column {error.colno})")
        except (ValueError, RecursionError):
            yield JsonLine(number, fault="is nested too deeply, or holds a number that is too long")


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that hold something. A list, or an indented file, gives one for each value."""
    text = universal_lines(text)
    listed = _as_a_whole(text)
    lines = text.split("\n") if listed is None else [json.dumps(value) for value in listed]
    stripped = (line.strip(_PADDING) for line in lines)
    return ((number, line) for number, line in enumerate(stripped, 1) if line)


def _as_a_whole(text: str) -> list[Any] | None:
    if text.lstrip(_PADDING).startswith(("{\n", "[")):
        with suppress(ValueError, RecursionError):
            values = _values(text)
            return values[0] if len(values) == 1 and isinstance(values[0], list) else values
    return None


def _values(text: str) -> list[Any]:
    """There are several where `cat` has joined files, or `jq` has indented one."""
    values, end = [], 0
    while start := re.compile(f"[^{_PADDING}]").search(text, end):
        value, end = _DECODER.raw_decode(text, start.start())
        values.append(value)
    return values
