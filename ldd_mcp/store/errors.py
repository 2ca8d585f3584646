"""What to tell the caller when the store fails."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ldd_mcp.errors import StoreError
from ldd_mcp.store.migrations import FORMAT
from ldd_mcp.text import one_line

BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
_FULL = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
_DENIED = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM)
_NO_SHARED_MEMORY = (sqlite3.SQLITE_IOERR_SHMMAP, sqlite3.SQLITE_IOERR_SHMLOCK)
_RECOVER = "Run `ldd-mcp doctor` for the way to recover"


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
