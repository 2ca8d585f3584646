"""Backups: making one while agents go on writing, and opening one as a store."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ldd_mcp.errors import LddError
from ldd_mcp.project import Project
from ldd_mcp.store.copies import replace_with_copy, write_copy
from ldd_mcp.store.database import SQLITE_SUFFIXES
from ldd_mcp.store.store import Store


def back_up(store: Store, target: Path) -> None:
    """Write `target` as one self-contained file, or leave nothing behind."""
    if os.path.lexists(target):
        raise _exists_error(target)
    if target.resolve() in (Path(f"{store.path.resolve()}{end}") for end in SQLITE_SUFFIXES):
        raise LddError(f"{target} is a name that the store itself uses. Name another file.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        # The copy gets its name only once it is complete, so a kill leaves no partial backup.
        with TemporaryDirectory(prefix=".ldd-backup-", dir=target.parent) as folder:
            draft = Path(folder, "draft")
            with store.read() as source:
                write_copy(source, draft)
            publish(draft, target)
    except OSError as error:
        raise LddError(f"Cannot write {target}: {error.strerror}. Name another file.") from error


def publish(draft: Path, target: Path) -> None:
    """Give a finished file its name, unless something already has that name."""
    try:
        try:
            # Unlike a rename, a link overwrites nothing, even in a race.
            target.hardlink_to(draft)
        except OSError:
            target.touch(mode=0o600, exist_ok=False)
            draft.replace(target)
    except FileExistsError as error:
        raise _exists_error(target) from error


def _exists_error(target: Path) -> LddError:
    return LddError(f"{target} exists, and is left alone. Name another file.")


@contextmanager
def scratch_store(backup: Path) -> Iterator[Store]:
    """The backup's contents, in a temporary project that is deleted afterwards."""
    with TemporaryDirectory(prefix="ldd-") as name:
        project = Project(Path(name), Path(name, ".ldd"))
        path = Path(name, "backup.db")
        try:
            shutil.copyfile(backup, path)
        except OSError as error:
            raise LddError(
                f"Cannot copy {backup} to {name}: {error.strerror}. "
                "Free some space, or set TMPDIR to a folder that has it."
            ) from error
        with closing(Store(project, path=path)) as store:
            yield store


@contextmanager
def editing_backup(backup: Path) -> Iterator[Store]:
    """`scratch_store`, and then the backup is replaced by what that holds."""
    with scratch_store(backup) as store:
        yield store
        try:
            with store.read() as db:
                replace_with_copy(db, backup, mode_of=backup)
        except OSError as error:
            raise LddError(
                f"Cannot rewrite {backup}: {error.strerror}. Make its folder writable."
            ) from error
