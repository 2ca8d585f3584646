"""Changes to files, held in memory until all of a client's are known to be possible."""

import codecs
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ldd_mcp.clients.settings import Scope, Syntax
from ldd_mcp.errors import LddError
from ldd_mcp.files import encoding_of, replacing
from ldd_mcp.install.jsonc import JsonText
from ldd_mcp.install.toml_text import TomlText

Document = JsonText | TomlText

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


@dataclass(frozen=True)
class PendingEdit:
    path: Path
    before: bytes | None
    after: bytes | None
    """None where there is no file."""
    secret: bool = False
    """Only its owner may read the file."""


def decode(data: bytes) -> tuple[str, bytes, str]:
    """The text, and the BOM and codec that turn it back into the same bytes."""
    mark = next((mark for mark in _MARKS if data.startswith(mark)), b"")
    codec = _MARKS[mark] if mark else encoding_of(data).removesuffix("-sig")
    return data.removeprefix(mark).decode(codec), mark, codec


class PendingEdits:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._files: dict[Path, bytes | None] = {}
        self._changes: dict[Path, PendingEdit] = {}

    def read(self, path: Path) -> bytes | None:
        try:
            real = _real(path)
            if real in self._changes:
                return self._changes[real].after
            if real in self._files:
                return self._files[real]
            if real.exists() and not real.is_file():
                raise LddError(f"{path} is not a file, so it is left alone. Move it away.")
            return real.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise LddError(f"Cannot read {path}: {error.strerror}. Correct that.") from error

    def write(self, path: Path, data: bytes | None, *, secret: bool = False) -> None:
        current = self.read(path)
        if data == current:
            return
        real = _real(path)
        # A repository is not trusted to point our writes at the rest of the machine.
        if not self.scope.user and not self._stays_in_place(path, real):
            raise LddError(
                f"{path} is a link that leads out of the project, so it is left alone. "
                "Replace the link, or use --user."
            )
        if current is not None and real.exists() and not os.access(real, os.W_OK):
            raise LddError(f"{path} is read-only, so it is left alone. Make it writable.")
        earlier = self._changes.get(real)
        self._changes[real] = PendingEdit(
            real, earlier.before if earlier else current, data, secret
        )

    def _stays_in_place(self, path: Path, real: Path) -> bool:
        """Whether links leave a project's file in the project, and git's own in git's folder."""
        git_folder = self.scope.git_folder
        if git_folder and git_folder in (*path.parents, *real.parents):
            return git_folder in path.parents and git_folder in real.parents
        return real.is_relative_to(self.scope.root)

    @contextmanager
    def editing(
        self, path: Path, syntax: Syntax, empties: dict[str, str] | None = None
    ) -> Iterator[Document]:
        """A settings file. `empties` remembers what was blank before we wrote in it."""
        empties = {} if empties is None else empties
        data = self.read(path)
        try:
            text, mark, codec = decode(data or b"")
            strict = syntax == "json"
            document = (
                TomlText(text) if syntax == "toml" else JsonText(text, empties, strict=strict)
            )
            yield document
            if document.text == text:
                return
            result: bytes | None = mark + document.text.encode(codec)
        except ValueError as error:
            raise LddError(
                f"{path} is left alone, since it cannot be read as {syntax.upper()} settings: "
                f"{error}. Correct it and run this again."
            ) from error
        if data is not None and not text.strip():
            empties["file"] = ""
        if not document.text.strip() and empties.pop("file", None) is None:
            result = result if path.is_symlink() else None
        self.write(path, result)

    def take(self) -> list[PendingEdit]:
        """The changes since the last call. Later reads see them, applied or not."""
        changes = [change for change in self._changes.values() if change.before != change.after]
        self._files |= {change.path: change.after for change in changes}
        self._changes = {}
        return changes

    def discard(self) -> None:
        self._changes = {}


def _real(path: Path) -> Path:
    # Unlike Path.resolve, this leaves a loop of links for the read to report.
    return Path(os.path.realpath(path))


def apply(changes: list[PendingEdit]) -> None:
    """Make every change, or undo those made and raise."""
    for done, change in enumerate(changes):
        try:
            _make(change)
        except LddError:
            for made in reversed(changes[:done]):
                with suppress(LddError):
                    _make(PendingEdit(made.path, made.after, made.before))
            raise


def _make(change: PendingEdit) -> None:
    path = change.path
    try:
        # A running client rewrites its own settings.
        if (path.read_bytes() if path.exists() else None) != change.before:
            raise LddError(f"{path} changed meanwhile, so it is left alone. Run this again.")
        if change.after is None:
            path.unlink()
            return
    except OSError as error:
        raise LddError(f"Cannot change {path}: {error.strerror}. Correct that.") from error
    with replacing(path, is_ours=lambda _: True) as stream:
        if change.secret:
            Path(stream.name).chmod(0o600)
        stream.buffer.write(change.after)
