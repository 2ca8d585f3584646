"""Reading files as people save them, and writing files without losing any."""

import codecs
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from ldd_mcp.errors import LddError

#: The most that is read of one source, instruction or settings file.
MAX_BYTES = 16 * 2**20


def encoding_of(data: bytes) -> str:
    """UTF-8, -16 or -32, with or without a BOM, by the first four bytes.

    Not charset-normalizer: it takes some valid UTF-8 source files, and short lines in Windows-1252,
    for other encodings.
    """
    return json.detect_encoding(data)


def _as_western(error: UnicodeError) -> tuple[str, int]:
    """Windows saves accents and quotes as single bytes. Four in a row are some other script."""
    assert isinstance(error, UnicodeDecodeError)
    ahead = error.object[error.start : error.start + 4]
    if error.encoding != "utf-8" or (len(ahead) == 4 and min(ahead) >= 0x80):
        raise error
    return ahead[:1].decode("cp1252"), error.start + 1


codecs.register_error("ldd-western", _as_western)


def decode(data: bytes, name: str = "") -> str:
    """Text as people save it. What cannot be read is replaced, or with a `name` refused."""
    try:
        return data.decode(encoding_of(data), "ldd-western")
    except UnicodeDecodeError as error:
        if name:
            raise LddError(f"{name} is not UTF-8 or UTF-16. Save it as UTF-8.") from error
        return data.decode(encoding_of(data), "replace")


def read_text(path: Path) -> str:
    """A text file, with its line ends as `\\n`."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise LddError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    return universal_lines(decode(data, str(path)))


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n")


def universal_lines(text: str) -> str:
    """As `unix_lines`, and a carriage return alone ends a line too."""
    return unix_lines(text).replace("\r", "\n")


def as_text(data: bytes) -> str | None:
    """None if it is binary."""
    text = decode(data)
    return None if "\0" in text else text


def text_on_disk(path: Path) -> str | None:
    """A file that an agent works on. None if it is missing or too large."""
    with suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size <= MAX_BYTES:
            return decode(path.read_bytes())
    return None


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
