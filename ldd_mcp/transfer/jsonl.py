"""Reading the JSON values in a file, so that one bad line affects no other."""

import codecs
import io
import json
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from ldd_mcp.errors import LddError
from ldd_mcp.files import encoding_of

_MAX_LINE = 256_000_000
# No decoder gives a lone surrogate, so one can stand for bytes that were not text.
_NOT_TEXT = "\udcff"
_PADDING = " \t\r\n\0\x1a\ufeff\xa0\u200b"
_SPACE = re.compile(r"\s*")
_RECORD_START = re.compile(r'\{ ?"(?:task|format)": ?"')
_RESCUE_TRIES = 8


def _mark(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return _NOT_TEXT, error.end


codecs.register_error("ldd_mcp.mark", _mark)


@dataclass(frozen=True)
class JsonLine:
    line: int
    value: Any = None
    fault: str | None = None
    """Why the line could not be read. Such an entry has no value."""


def entries(path: Path) -> Generator[JsonLine, None, None]:
    """One value a line, or else the values of an indented document or of a list."""
    lines = _lines(path)
    start: list[str] = []
    for text in lines:
        start.append(text)
        if first := text.strip(_PADDING):
            if first == "{" or first.startswith("["):
                start += lines
                if (whole := _document("".join(start))) is not None:
                    yield from whole
                    return
            break
    for number, text in enumerate(chain(start, lines), 1):
        if text := text.strip(_PADDING):
            yield from _read_line(number, text)


def _lines(path: Path) -> Iterator[str]:
    try:
        with path.open("rb") as raw:
            codec = encoding_of(raw.peek(4)[:4])
            with io.TextIOWrapper(raw, encoding=codec, errors="ldd_mcp.mark") as stream:
                while text := stream.readline(_MAX_LINE):
                    if len(text) == _MAX_LINE:
                        raise LddError(
                            f"{path} has a line of over {_MAX_LINE:,} characters, which no export "
                            "has. Check that it is the right file."
                        )
                    yield text
    except OSError as error:
        raise LddError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _read_line(number: int, text: str) -> Iterator[JsonLine]:
    entry = _parsed(number, text)
    if entry.fault is None:
        yield entry
        return
    # A writer that died mid-line leaves no line end, so the next record starts on the same line.
    for start in [match.start() for match in _RECORD_START.finditer(text, 1)][-_RESCUE_TRIES:]:
        if (last := _parsed(number, text[start:])).fault is None:
            first = _parsed(number, text[:start].strip(_PADDING))
            torn = "starts with a record that was cut short; the one after it was read"
            yield first if first.fault is None else JsonLine(number, fault=torn)
            yield last
            return
    yield entry


def _parsed(number: int, text: str) -> JsonLine:
    if _NOT_TEXT in text:
        return JsonLine(number, fault="is not UTF-8 or UTF-16; save the file as UTF-8")
    try:
        return JsonLine(number, json.loads(text))
    except json.JSONDecodeError as error:
        why = error.msg.removesuffix(" at").removesuffix(" starting").lower()
        return JsonLine(number, fault=f"is not JSON ({why} at column {error.colno})")
    except (ValueError, RecursionError):
        return JsonLine(number, fault="is nested too deeply, or holds a number that is too long")


def _document(text: str) -> list[JsonLine] | None:
    """The values of a text that is JSON throughout, each with the line on which it starts."""
    if _NOT_TEXT in text:
        return None
    body = text.rstrip(_PADDING)
    place = len(body) - len(body.lstrip(_PADDING))
    listed = body.startswith("[", place)
    if listed:
        if not body.endswith("]"):
            return None
        body, place = body[:-1], place + 1
    found, line, counted_to, decoder = [], 1, 0, json.JSONDecoder()
    while (place := _past_space(body, place)) < len(body):
        line += body.count("\n", counted_to, place)
        counted_to = place
        try:
            value, place = decoder.raw_decode(body, place)
        except (ValueError, RecursionError):
            return None
        found.append(JsonLine(line, value))
        place = _past_space(body, place)
        place += listed and body.startswith(",", place)
    return found


def _past_space(text: str, place: int) -> int:
    space = _SPACE.match(text, place)
    return space.end() if space else place
