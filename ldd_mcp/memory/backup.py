"""A consistent copy of the store, made while agents go on writing."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from ldd_mcp.errors import LddError, StoreError
from ldd_mcp.memory.store import Store


def back_up(store: Store, target: Path) -> None:
    """Write `target` as one self-contained file, or leave nothing behind."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        # Claims the name, so that nothing is overwritten even in a race.
        target.touch(mode=0o600, exist_ok=False)
    except FileExistsError as error:
        raise LddError(f"{target} exists, and is left alone. Name another file.") from error
    except OSError as error:
        raise LddError(f"Cannot write {target}: {error.strerror}. Name another file.") from error
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        draft.touch(mode=0o600)
        _copy(store, draft)
        draft.replace(target)
    except BaseException:
        draft.unlink(missing_ok=True)
        target.unlink()
        raise


def _copy(store: Store, path: Path) -> None:
    with store.read() as source, closing(sqlite3.connect(path)) as copy:
        try:
            source.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
        except sqlite3.OperationalError as error:
            raise LddError(
                f"Cannot write the copy in {path.parent} ({error}). Free some space there, or "
                "name a file on another disk."
            ) from error
        (finding,) = copy.execute("PRAGMA quick_check(1)").fetchone()
    if finding != "ok":
        raise StoreError(
            f"The store {store.path} is damaged ({finding}), so no backup was made. "
            "Run `ldd-mcp doctor` for the way to recover."
        )
