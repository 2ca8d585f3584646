"""Streaming a transcript of JSON lines, and the entries that every client's is turned into."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from ldd_mcp.clients.fields import Json, parse_object
from ldd_mcp.files import decode

#: Bytes. A longer line is skipped, which bounds the memory that reading takes.
LONGEST_LINE = 8_000_000
_OUTPUT_BYTES = 1_000_000


class Entry(NamedTuple):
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
            while line := stream.readline(LONGEST_LINE):
                is_cut = len(line) == LONGEST_LINE and not line.endswith(b"\n")
                if not skipping and not is_cut:
                    yield line
                skipping = is_cut
    except (OSError, ValueError, RuntimeError):
        return


def read_end(path: str) -> tuple[str, bool]:
    """The end of a file in which a client saved a long output, and whether more came before."""
    text = decode(b"".join(read_lines(path, _OUTPUT_BYTES)))
    return text, not text or Path(path).expanduser().stat().st_size > _OUTPUT_BYTES


def read_records(
    path: str | Path, last_bytes: int | None = None, mentioning: Sequence[str] = ()
) -> Iterator[Json]:
    """Each line that is a JSON object. A torn line is skipped."""
    words = [word.encode() for word in mentioning]
    for line in read_lines(path, last_bytes):
        if (not words or any(word in line for word in words)) and (record := parse_object(line)):
            yield record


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
