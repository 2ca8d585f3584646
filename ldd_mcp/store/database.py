"""Making an SQLite connection, and reading which format a database has."""

import sqlite3
from pathlib import Path

from ldd_mcp.store import errors
from ldd_mcp.store.migrations import APPLICATION_ID, FORMAT, migrate

Db = sqlite3.Connection

#: A copy reads each page once, so a larger cache would only hold memory.
COPY_CACHE_PAGES = 50
#: The first release with `ON CONFLICT DO UPDATE` that names no column.
_OLDEST_SQLITE = (3, 35)


def connect(path: Path, access: str, timeout: float) -> Db:
    """`access` is the query of an SQLite URI, such as `mode=ro`."""
    # A network share's host belongs in the path, where SQLite accepts it.
    address = path.absolute().as_uri().removeprefix("file://")
    return _open(f"file://{'' if address[0] == '/' else '//'}{address}?{access}", timeout)


def empty_database() -> Db:
    """An empty store in memory. The caller closes it."""
    return migrated_in_memory(None)


def migrated_in_memory(source: Db | None) -> Db:
    db = _open(":memory:", 0)
    try:
        if source is not None:
            source.backup(db)
        db.execute("BEGIN")
        migrate(db)
        db.execute("COMMIT")
    except BaseException:
        db.close()
        raise
    return db


def format_of(db: Db, path: Path) -> int:
    """Raises if the database is another program's, or a newer release's."""
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    ours = db.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID
    if not ours and (version or db.execute("SELECT 1 FROM sqlite_master").fetchone()):
        raise errors.foreign(path)
    if version > FORMAT:
        raise errors.newer(path, version)
    return version


def require_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        needed, found = (
            ".".join(map(str, v)) for v in (_OLDEST_SQLITE, sqlite3.sqlite_version_info)
        )
        raise errors.unsuitable_sqlite(f"SQLite {needed} or newer", f"is {found}")


def _open(uri: str, timeout: float) -> Db:
    require_sqlite()
    db = sqlite3.connect(
        uri, uri=True, timeout=timeout, isolation_level=None, check_same_thread=False
    )
    db.execute("PRAGMA foreign_keys = ON")
    return db
