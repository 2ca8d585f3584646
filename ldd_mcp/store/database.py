"""SQLite connections and files: opening, waiting for a lock, and telling which format one has."""

import os
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from ldd_mcp.store import errors
from ldd_mcp.store.migrations import APPLICATION_ID, FORMAT, migrate

Db = sqlite3.Connection

SQLITE_SUFFIXES = ("-wal", "-shm", "-journal")
#: The first release with `ON CONFLICT DO UPDATE` that names no column.
_OLDEST_SQLITE = (3, 35)

#: Set for a server's call: when it was made, and a function that raises once it is cancelled.
caller: ContextVar[tuple[float, Callable[[], None]] | None] = ContextVar("caller", default=None)


def random_id(prefix: str) -> str:
    return f"{prefix}_{os.urandom(6).hex()}"


def connect(path: Path, access: str, timeout: float) -> Db:
    """`access` is the query of an SQLite URI, such as `mode=ro`."""
    # A network share's host belongs in the path, where SQLite accepts it.
    address = path.absolute().as_uri().removeprefix("file://")
    return _open(f"file://{'' if address[0] == '/' else '//'}{address}?{access}", timeout)


def execute_when_free(db: Db, statement: str, timeout: float) -> sqlite3.Cursor:
    """SQLite's own wait cannot be cancelled, and does not cover the switch to WAL mode."""
    since, raise_if_cancelled = caller.get() or (time.monotonic(), lambda: None)
    while True:
        try:
            return db.execute(statement)
        except sqlite3.OperationalError as error:
            if errors.code_of(error) not in errors.BUSY or time.monotonic() > since + timeout:
                raise
        raise_if_cancelled()
        time.sleep(0.001)


def connect_to_read(path: Path, timeout: float) -> Db:
    """A connection that changes no file."""
    # With no log, `immutable` keeps SQLite from trying to make one.
    return connect(path, "mode=ro" if has_log(path) else "immutable=1", timeout)


@contextmanager
def read_file(path: Path, timeout: float) -> Iterator[Db]:
    """One view of a backup or a store, which is left as it is. An old one is migrated in memory."""
    with errors.explained(path, timeout):
        require_whole(path)
        with closing(connect_to_read(path, timeout)) as db:
            db.execute("BEGIN")
            if format_of(db, path) == FORMAT:
                yield db
            else:
                with closing(_migrated_in_memory(db)) as copy:
                    yield copy


def empty_database() -> Db:
    """An empty store in memory. The caller closes it."""
    return _migrated_in_memory(None)


def format_of(db: Db, path: Path) -> int:
    """Raises if the database is another program's, or a newer release's."""
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    ours = db.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID
    if not ours and (version or db.execute("SELECT 1 FROM sqlite_master").fetchone()):
        raise errors.foreign(path)
    if version > FORMAT:
        raise errors.newer(path, version)
    return version


def check_pages(db: Db, path: Path) -> None:
    (finding,) = db.execute("PRAGMA quick_check(1)").fetchone()
    if finding != "ok":
        raise errors.damaged(path, finding.removeprefix("*** in database main ***"))


def require_whole(path: Path) -> None:
    """Refuse what SQLite would write over: a file of up to one byte, or junk behind a log."""
    logged = has_log(path)
    size = path.stat().st_size
    if not path.is_file():
        raise errors.inaccessible(path, "it is not a file")
    if size == 1 or (logged and not size):
        raise errors.damaged(path, "it was cut short")
    if logged:
        try:
            with closing(connect(path, "immutable=1", 0)) as without_log:
                without_log.execute("PRAGMA user_version")
        except sqlite3.DatabaseError as error:
            # Other faults may be those of a checkpoint that is under way.
            if errors.code_of(error) == sqlite3.SQLITE_NOTADB:
                raise


def require_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        needed, found = (
            ".".join(map(str, v)) for v in (_OLDEST_SQLITE, sqlite3.sqlite_version_info)
        )
        raise errors.unsuitable_sqlite(f"SQLite {needed} or newer", f"is {found}")


def has_log(path: Path) -> bool:
    """Whether some of the contents may be in the write-ahead log alone."""
    try:
        return Path(f"{path.resolve()}-wal").stat().st_size > 0
    except FileNotFoundError:
        return False


def set_log_aside(path: Path) -> None:
    """Keep the log of a file that is gone from being applied to the next one of that name."""
    log = Path(f"{path.resolve()}-wal")
    if has_log(path):
        # It holds the last writes to a file that may only have been moved.
        log.rename(f"{log}.orphan-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}")
    for suffix in SQLITE_SUFFIXES:
        Path(f"{path.resolve()}{suffix}").unlink(missing_ok=True)


@contextmanager
def folder_lock(folder: Path) -> Iterator[None]:
    """One process at a time makes or moves the files in a folder."""
    if sys.platform == "win32":
        # There, a file that is in use cannot be moved.
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        # Some network file systems have no such lock.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _migrated_in_memory(source: Db | None) -> Db:
    db = _open(":memory:", 0)
    if source is not None:
        source.backup(db)
    db.execute("BEGIN")
    migrate(db)
    db.execute("COMMIT")
    return db


def _open(uri: str, timeout: float) -> Db:
    require_sqlite()
    db = sqlite3.connect(
        uri, uri=True, timeout=timeout, isolation_level=None, check_same_thread=False
    )
    db.execute("PRAGMA foreign_keys = ON")
    return db
