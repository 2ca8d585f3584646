"""Reading a client's JSON, in a payload or a transcript. Any field may be missing or mistyped."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from ldd_mcp.diff.change import Replacement
from ldd_mcp.files import decode, unix_lines
from ldd_mcp.text import Json

#: Bytes. A longer line is skipped, which bounds the memory that reading takes.
_LONGEST_LINE = 8_000_000
#: How much is read of a saved output.
_OUTPUT_BYTES = 1_000_000


class Entry(NamedTuple):
    """One thing that happened in a transcript, in the same terms for every client."""

    kind: Literal["user", "agent", "call", "result"]
    """`user` is only what a person typed. `agent` is the agent's prose."""
    text: str = ""
    """The words, a shell call's command, or a result's output."""
    time: str = ""
    tool: str = ""
    """For a call, the client's name for the tool. An MCP tool's name ends with its own."""
    call_id: str = ""
    """Pairs a result with its call."""
    arguments: Mapping[str, Any] = MappingProxyType({})
    paths: tuple[str, ...] = ()
    """The files that a call edits, as the client names them."""
    failed: bool = False


def parse_object(data: str | bytes) -> Json:
    """The JSON object in `data`, or an empty one."""
    if isinstance(data, bytes):
        data = decode(data)
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def text_at(data: Json, *keys: str) -> str:
    """The first of these fields that holds text, or an empty string."""
    return next((value for key in keys if isinstance(value := data.get(key), str) and value), "")


def texts_at(data: Json, key: str) -> list[str]:
    """The texts of a message's content: one string, or parts that each have a `text`."""
    if text := text_at(data, key):
        return [text]
    return [text for part in objects_at(data, key) if (text := text_at(part, "text"))]


def object_at(data: Json, key: str) -> Json:
    """An object field. Some clients send one as a string of JSON."""
    value = data.get(key)
    if isinstance(value, str):
        return parse_object(value)
    return value if isinstance(value, dict) else {}


def objects_at(data: Json, key: str) -> list[Json]:
    value = data.get(key)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def replacements(given: Json) -> list[Replacement]:
    """Those that an edit tool was given: its `edits`, or else its own old and new text."""
    return list(map(_replacement, objects_at(given, "edits") or [given]))


def locate(cwd: str, name: str) -> Path:
    return Path(cwd, name).absolute()


def without_tags(text: str, tags: Sequence[str]) -> str:
    """`text` less each `<tag>…</tag>` block, which is how clients wrap what they inject."""
    for tag in tags:
        kept, at = [], 0
        while (start := text.find(f"<{tag}", at)) >= 0:
            end = text.find(f"</{tag}>", start)
            if end < 0:
                break
            kept.append(text[at:start])
            at = end + len(f"</{tag}>")
        text = "".join([*kept, text[at:]])
    return text.strip()


def read_records(
    path: str | Path, last_bytes: int | None = None, mentioning: Sequence[str] = ()
) -> Iterator[Json]:
    """Each line that is a JSON object. A torn line is skipped."""
    words = [word.encode() for word in mentioning]
    for line in read_lines(path, last_bytes):
        if (not words or any(word in line for word in words)) and (record := parse_object(line)):
            yield record


def read_end(path: str) -> tuple[str, bool]:
    """The end of a file in which a client saved a long output, and whether more came before."""
    text = decode(b"".join(read_lines(path, _OUTPUT_BYTES)))
    return text, not text or Path(path).expanduser().stat().st_size > _OUTPUT_BYTES


def read_lines(path: str | Path, last_bytes: int | None = None) -> Iterator[bytes]:
    """Each line, or those that start in the last bytes. An unreadable file has none."""
    try:
        file = Path(path).expanduser()
        # Opening a named pipe would wait for ever.
        if not file.is_file():
            return
        with file.open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            skipping = last_bytes is not None and size > last_bytes
            if skipping:
                stream.seek(size - (last_bytes or 0) - 1)
            while line := stream.readline(_LONGEST_LINE):
                is_cut = len(line) == _LONGEST_LINE and not line.endswith(b"\n")
                if not skipping and not is_cut:
                    yield line
                skipping = is_cut
    except (OSError, ValueError, RuntimeError):
        return


def _replacement(step: Json) -> Replacement:
    old = text_at(step, "old_string", "oldString", "old_str")
    new = text_at(step, "new_string", "newString", "new_str")
    everywhere = any(map(step.get, ("replace_all", "replaceAll", "allow_multiple")))
    return Replacement(unix_lines(old), unix_lines(new), everywhere)
