"""A consistent copy of the store, made while agents go on writing."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from ldd_mcp.errors import LddError
from ldd_mcp.project import Project
from ldd_mcp.store import attachments, errors
from ldd_mcp.store.database import COPY_CACHE_PAGES, Db
from ldd_mcp.store.read_only import ReadOnlyStore

SQLITE_SUFFIXES = ("-wal", "-shm", "-journal")


def back_up(store: ReadOnlyStore, target: Path) -> None:
    """Write `target` as one self-contained file, or leave nothing behind."""
    # Imported late, since every writer imports this module for the automatic copy.
    from tempfile import TemporaryDirectory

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
                write_copy(source, store.project, draft)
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


def write_copy(source: Db, project: Project, path: Path) -> None:
    """Write a view of the store to a new file, and check every page of it."""
    path.touch(mode=0o600)
    with closing(sqlite3.connect(path, isolation_level=None)) as copy:
        try:
            copy.execute(f"PRAGMA cache_size = {COPY_CACHE_PAGES}")
            source.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
            attachments.pack(copy, project)
        except sqlite3.OperationalError as error:
            raise LddError(
                f"Cannot write the copy ({error}). Free some space, or name a file on another disk."
            ) from error
        (finding,) = copy.execute("PRAGMA quick_check(1)").fetchone()
    if finding != "ok":
        raise errors.Damaged(
            f"The store {project.store_path} is damaged ({finding}), so no backup was made. "
            "Run `ldd-mcp doctor` for the way to recover."
        )
