"""Speaking to SQLite: opening a file, waiting for a lock, and explaining each way of failing."""

import errno
import os
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path

from ldd_mcp.errors import StoreError
from ldd_mcp.store.migrations import APPLICATION_ID, FORMAT, migrate
from ldd_mcp.text import one_line

BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
_FULL = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
_DENIED = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM)
_NO_SHARED_MEMORY = (sqlite3.SQLITE_IOERR_SHMMAP, sqlite3.SQLITE_IOERR_SHMLOCK)
_RECOVER = "Run `ldd-mcp doctor` for the way to recover"

Db = sqlite3.Connection

SQLITE_SUFFIXES = ("-wal", "-shm", "-journal")
#: The first release with `ON CONFLICT DO UPDATE` that names no column.
_OLDEST_SQLITE = (3, 35)

#: Set for a server's call: when it was made, and a function that raises once it is cancelled.
caller: ContextVar[tuple[float, Callable[[], None]] | None] = ContextVar("caller", default=None)


class Unwritable(StoreError):
    """There is no room or no permission to write. Reading may still work."""


class Unsafe(StoreError):
    """Nothing more may be written through the open connections, not even on closing them."""


class Damaged(Unsafe):
    """The file is not as SQLite left it."""


@contextmanager
def explained(path: Path, timeout: float) -> Iterator[None]:
    """Turn what SQLite or the system raises into an error that names the repair."""
    try:
        yield
    except sqlite3.Error as error:
        raise _from_sqlite(path, error, timeout) from error
    except OSError as error:
        # An error about another file is the caller's own.
        if not str(error.filename).startswith(str(path.parent)):
            raise
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)
        raise (_full if full else inaccessible)(path, error.strerror or str(error)) from error


def code_of(error: sqlite3.Error) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _from_sqlite(path: Path, error: sqlite3.Error, timeout: float) -> StoreError:
    code = code_of(error)
    if code in BUSY:
        return locked(path, timeout)
    if getattr(error, "sqlite_errorcode", 0) in _NO_SHARED_MEMORY:
        return no_wal(path)
    if "no such module: fts5" in str(error):
        return unsuitable_sqlite("SQLite with FTS5", "was built without it")
    if code in _FULL:
        return _full(path, str(error))
    if code in _DENIED:
        return inaccessible(path, str(error))
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return damaged(path, str(error))
    return StoreError(_message(path, f"failed ({one_line(str(error), 120)})", _RECOVER))


def locked(path: Path, timeout: float) -> StoreError:
    fault = f"stayed locked by another writer for {timeout:g} s"
    return StoreError(_message(path, fault, "Call again, or end the process that holds the lock"))


def inaccessible(path: Path, detail: str) -> Unwritable:
    fault = f"is read-only or out of reach ({detail})"
    return Unwritable(_message(path, fault, "Make it and its folder writable"))


def damaged(path: Path, detail: str) -> Damaged:
    return Damaged(_message(path, f"is damaged ({one_line(detail, 120)})", _RECOVER))


def deleted(path: Path, restore_command: str | None = None) -> Unsafe:
    first = "Put a backup in its place"
    if restore_command:
        first = f"Run `{restore_command}` to bring back its automatic copy"
    repair = f"{first}, or call again to start a new store"
    return Unsafe(_message(path, "was deleted while in use", repair))


def no_wal(path: Path) -> Unwritable:
    fault = "needs SQLite's WAL mode, which this file system does not support"
    repair = f"Move the project to a local disk, or make {path.parent} a link to a folder on one"
    return Unwritable(_message(path, fault, repair))


def unsuitable_sqlite(needed: str, found: str) -> StoreError:
    return StoreError(
        f"ldd-mcp needs {needed}, and this Python's SQLite {found}. Install ldd-mcp with another "
        "Python, such as one from `uv python install`."
    )


def replaced(path: Path) -> Unsafe:
    repair = "Call again to go on from the file that is there now"
    return Unsafe(_message(path, "was replaced while in use", repair))


def not_migrated(path: Path, *, running: bool) -> StoreError:
    if running:
        return StoreError(f"The store {path} is being upgraded, and is back when that ends.")
    return StoreError(f"The store {path} could not be upgraded. {_RECOVER}.")


def newer(path: Path, version: int) -> Unsafe:
    return Unsafe(
        f"The store {path} has format {version}, from a newer release; this one reads up to "
        f"{FORMAT}. It is untouched. Upgrade ldd-mcp."
    )


def foreign(path: Path) -> Unsafe:
    return Unsafe(
        f"{path} is a database that ldd-mcp did not write. It is untouched. "
        "Move it away, or name another project with --project."
    )


def _full(path: Path, detail: str) -> Unwritable:
    fault = f"is on a full or failing disk ({detail})"
    return Unwritable(_message(path, fault, "Free some space and call again"))


def _message(path: Path, fault: str, repair: str) -> str:
    return f"The store {path} {fault}, and this call changed nothing. {repair}."


def random_id(prefix: str) -> str:
    return f"{prefix}_{os.urandom(6).hex()}"


def now() -> str:
    return format_time(datetime.now(UTC))


def format_time(time: datetime) -> str:
    """A time in UTC at a fixed width, so that times sort as text."""
    return time.isoformat(timespec="microseconds").replace("+00:00", "Z")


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
            if code_of(error) not in BUSY or time.monotonic() > since + timeout:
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
    with explained(path, timeout):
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
        raise foreign(path)
    if version > FORMAT:
        raise newer(path, version)
    return version


def check_pages(db: Db, path: Path) -> None:
    (finding,) = db.execute("PRAGMA quick_check(1)").fetchone()
    if finding != "ok":
        raise damaged(path, finding.removeprefix("*** in database main ***"))


def require_whole(path: Path) -> None:
    """Refuse what SQLite would write over: a file of up to one byte, or junk behind a log."""
    logged = has_log(path)
    size = path.stat().st_size
    if not path.is_file():
        raise inaccessible(path, "it is not a file")
    if size == 1 or (logged and not size):
        raise damaged(path, "it was cut short")
    if logged:
        try:
            with closing(connect(path, "immutable=1", 0)) as without_log:
                without_log.execute("PRAGMA user_version")
        except sqlite3.DatabaseError as error:
            # Other faults may be those of a checkpoint that is under way.
            if code_of(error) == sqlite3.SQLITE_NOTADB:
                raise


def require_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        needed, found = (
            ".".join(map(str, v)) for v in (_OLDEST_SQLITE, sqlite3.sqlite_version_info)
        )
        raise unsuitable_sqlite(f"SQLite {needed} or newer", f"is {found}")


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
