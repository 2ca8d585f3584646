"""Reading the store without changing any of its files, as hooks and `doctor` do.

Hooks import this module, so it and its imports avoid `dataclasses` and `typing`.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ldd_mcp.project import Project
from ldd_mcp.store import errors
from ldd_mcp.store.database import Db, connect, format_of, migrated_in_memory
from ldd_mcp.store.file_watch import StoreFile, stamp_of
from ldd_mcp.store.migrations import FORMAT


class ReadOnlyStore:
    """Reads a store that exists. It never migrates the file or checkpoints its log."""

    def __init__(self, project: Project, *, lock_timeout: float = 15.0) -> None:
        self.project = project
        self.path = project.store_path
        self._timeout = lock_timeout

    def exists(self) -> bool:
        return stamp_of(self.path) is not None

    @contextmanager
    def read(self) -> Iterator[Db]:
        """A consistent view, with the current format's tables even if the file is older."""
        with read_file(self.path, self._timeout) as db:
            yield db


@contextmanager
def read_file(path: Path, timeout: float) -> Iterator[Db]:
    """One view of a store, or of a backup."""
    try:
        file = StoreFile(path)
    except OSError as error:
        raise errors.from_system(path, error) from error
    try:
        with closing(file):
            file.require_database()
            # With no log, `immutable` keeps SQLite from trying to make one.
            access = "mode=ro" if file.had_log and not file.is_backup else "immutable=1"
            with closing(connect(path, access, timeout)) as db:
                db.execute("PRAGMA temp_store = MEMORY")
                db.execute("BEGIN")
                with _in_current_format(db, format_of(db, path)) as view:
                    yield view
    except sqlite3.Error as error:
        raise errors.from_sqlite(path, error, timeout) from error


@contextmanager
def _in_current_format(db: Db, version: int) -> Iterator[Db]:
    if version == FORMAT:
        yield db
    elif version == 3:
        from ldd_mcp.store.migrations.preview import show_format_3_as_current

        show_format_3_as_current(db)
        yield db
    else:
        # No release wrote a format below 3, so this is a store that is still being created.
        with closing(migrated_in_memory(db)) as copy:
            yield copy
