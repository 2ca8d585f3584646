"""Reading files as people save them, and writing files without losing any."""

from __future__ import annotations

import codecs
import os
from contextlib import contextmanager
from pathlib import Path

from ldd_mcp.errors import LddError

# Hooks import this module, and `typing` is slow to import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import TextIO

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def encoding_of(start: bytes) -> str:
    """The codec for a file that begins with these bytes."""
    for mark, name in _BYTE_ORDER_MARKS:
        if start.startswith(mark):
            return name
    # Our formats all open with an ASCII character, so a zero byte means UTF-16 with no BOM.
    if start[1:2] == b"\0":
        return "utf-16-le"
    return "utf-16-be" if start[:1] == b"\0" else "utf-8-sig"


def read_text(path: Path) -> str:
    """A text file in UTF-8, -16 or -32, with or without a BOM, with its line ends as `\\n`."""
    try:
        data = path.read_bytes()
        text = data.decode(encoding_of(data))
    except OSError as error:
        raise LddError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise LddError(f"{path}, line {line}, is not UTF-8 or UTF-16. Save it as UTF-8.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def replacing(path: Path, *, is_ours: Callable[[Path], bool]) -> Iterator[TextIO]:
    """Write `path` whole or not at all. An existing file goes only if `is_ours` says so."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        exists = target.exists()
        if exists and not (target.is_file() and (not target.stat().st_size or is_ours(target))):
            raise LddError(
                f"{path} exists and ldd-mcp did not write it, so it is left alone. "
                "Move it away, or name another file."
            )
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("w", encoding="utf-8", newline="") as stream:
                if exists:
                    draft.chmod(target.stat().st_mode)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise LddError(
            f"Cannot write {path}: {error.strerror}. Check its folder's space and permissions."
        ) from error


def inside(root: Path, name: str) -> Path | None:
    """Where `name` leads, links followed, or None if that is outside `root`."""
    try:
        path = (root / name).resolve()
    except (OSError, RuntimeError, ValueError):
        return None
    return path if path.is_relative_to(root.resolve()) else None
