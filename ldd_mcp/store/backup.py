"""A consistent copy of the store, made while agents go on writing."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from ldd_mcp.errors import LddError, StoreError
from ldd_mcp.store.store import Store

_COMPANIONS = ("-wal", "-shm", "-journal")


def back_up(store: Store, target: Path) -> None:
    """Write `target` as one self-contained file, or leave nothing behind."""
    if os.path.lexists(target):
        raise _taken(target)
    if target.resolve() in (Path(f"{store.path.resolve()}{end}") for end in _COMPANIONS):
        raise LddError(f"{target} is a name that the store itself uses. Name another file.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        # The name appears only with the whole copy, so a kill leaves nothing to take for a backup.
        with TemporaryDirectory(prefix=".ldd-backup-", dir=target.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(mode=0o600)
            _copy(store, draft, target)
            _publish(draft, target)
    except OSError as error:
        raise LddError(f"Cannot write {target}: {error.strerror}. Name another file.") from error


def _publish(draft: Path, target: Path) -> None:
    try:
        try:
            # Unlike a rename, a link overwrites nothing, even in a race.
            target.hardlink_to(draft)
        except OSError:
            target.touch(mode=0o600, exist_ok=False)
            draft.replace(target)
    except FileExistsError as error:
        raise _taken(target) from error


def _taken(target: Path) -> LddError:
    return LddError(f"{target} exists, and is left alone. Name another file.")


def _copy(store: Store, path: Path, target: Path) -> None:
    with store.read() as source, closing(sqlite3.connect(path)) as copy:
        try:
            source.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
        except sqlite3.OperationalError as error:
            raise LddError(
                f"Cannot write the copy in {target.parent} ({error}). Free some space there, or "
                "name a file on another disk."
            ) from error
        (finding,) = copy.execute("PRAGMA quick_check(1)").fetchone()
    if finding != "ok":
        raise StoreError(
            f"The store {store.path} is damaged ({finding}), so no backup was made. "
            "Run `ldd-mcp doctor` for the way to recover."
        )
