"""Changes to files, held in memory until all of a client's are known to be possible."""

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


@dataclass(frozen=True)
class PendingEdit:
    path: Path
    before: bytes | None
    after: bytes | None
    """None where there is no file."""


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

    def write(self, path: Path, data: bytes | None) -> None:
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
        self._changes[real] = PendingEdit(real, earlier.before if earlier else current, data)

    def _stays_in_place(self, path: Path, real: Path) -> bool:
        """Whether links leave a project's file in the project, and git's own in git's folder."""
        git_folder = self.scope.git_folder
        if git_folder and git_folder in (*path.parents, *real.parents):
            return git_folder in path.parents and git_folder in real.parents
        return real.is_relative_to(self.scope.root)

    @contextmanager
    def editing(self, path: Path, syntax: Syntax) -> Iterator[Document]:
        """A settings file. It keeps its encoding, and goes once nothing is left in it."""
        data = self.read(path) or b""
        codec = encoding_of(data)
        try:
            text = data.decode(codec)
            strict = syntax == "json"
            document = TomlText(text) if syntax == "toml" else JsonText(text, strict=strict)
            yield document
            if document.text == text:
                return
            result = document.text.encode(codec)
        except ValueError as error:
            raise LddError(
                f"{path} is left alone, since it cannot be read as {syntax.upper()} settings: "
                f"{error}. Correct it and run this again."
            ) from error
        is_spent = "".join(document.text.split()) in ("", "{}") and not path.is_symlink()
        self.write(path, None if is_spent else result)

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
        stream.buffer.write(change.after)
