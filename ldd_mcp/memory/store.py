"""Transactions on the SQLite file that several agents share."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field

from ldd_mcp.errors import StoreError
from ldd_mcp.memory.migrations import APPLICATION_ID, FORMAT, migrate
from ldd_mcp.project import Project

Db = sqlite3.Connection

_RECOVER = "Run `ldd-mcp doctor` for the way to recover"


@dataclass
class _Lane:
    """One connection, which one thread uses for a whole transaction at a time."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    db: Db | None = None
    inode: int = 0

    def close(self) -> None:
        if self.db is not None:
            self.db.close()
        self.db = None


class Store:
    """Opens on first use. Reads have their own connection, so no writer holds them up."""

    def __init__(self, project: Project, *, lock_timeout: float = 15.0) -> None:
        self.project = project
        self.path = project.store_path
        self._timeout = lock_timeout
        self._reader, self._writer = _Lane(), _Lane()

    def exists(self) -> bool:
        return self.path.exists()

    def write(self) -> AbstractContextManager[Db]:
        """One transaction, on disk when the block ends and undone if it raises."""
        return self._transaction(self._writer, "BEGIN IMMEDIATE")

    @contextmanager
    def read(self) -> Iterator[Db]:
        """A consistent view. Where there is no store it is an empty one, and none is made."""
        if self._reader.db is None and self._writer.db is None and not self.exists():
            with closing(empty_database()) as db:
                yield db
        else:
            with self._transaction(self._reader, "BEGIN") as db:
                yield db

    def scrub(self) -> None:
        """Rewrite the file and empty its log, so that deleted text is gone from the disk."""
        with self._connection(self._writer) as db:
            db.execute("VACUUM")
            if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise StoreError(
                    f"The record is deleted, but a reader keeps old pages in {self.path}-wal. "
                    "They go when every process has closed the store."
                )

    def close(self) -> None:
        for lane in (self._reader, self._writer):
            with lane.lock:
                lane.close()

    @contextmanager
    def _transaction(self, lane: _Lane, begin: str) -> Iterator[Db]:
        with self._connection(lane) as db:
            db.execute(begin)
            try:
                # A newer release may have migrated the store since we opened it.
                self._format(db)
                yield db
                db.execute("COMMIT")
            finally:
                if db.in_transaction:
                    db.execute("ROLLBACK")

    @contextmanager
    def _connection(self, lane: _Lane) -> Iterator[Db]:
        if not lane.lock.acquire(timeout=self._timeout):
            raise self._locked()
        try:
            if lane.db is not None and lane.inode != self._inode():
                lane.close()
                if not self.exists():
                    raise StoreError(
                        f"The store {self.path} was deleted while in use, and this call changed "
                        "nothing. Put a backup in its place, or call again to start a new store."
                    )
            if lane.db is None:
                lane.db = self._open()
                lane.inode = self._inode()
            yield lane.db
        except sqlite3.Error as error:
            raise self._explained(error) from error
        finally:
            lane.lock.release()

    def _inode(self) -> int:
        try:
            return self.path.stat().st_ino
        except OSError:
            return 0

    def _open(self) -> Db:
        if not self.exists():
            self.project.private_file(f"{self.path.name}*")
        db = _connect(str(self.path), self._timeout)
        try:
            self._prepare(db)
        except BaseException:
            db.close()
            raise
        return db

    def _prepare(self, db: Db) -> None:
        # Judged first, since even switching to WAL would alter a file that is not ours.
        db.execute("BEGIN")
        current = self._format(db) == FORMAT
        db.execute("COMMIT")
        self._enable_wal(db)
        db.execute("PRAGMA synchronous = FULL")
        if not current:
            db.execute("BEGIN IMMEDIATE")
            if self._format(db) < FORMAT:
                migrate(db)
            db.execute("COMMIT")

    def _enable_wal(self, db: Db) -> None:
        # The switch ignores the busy time-out when several processes race to a new store.
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                db.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _format(self, db: Db) -> int:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT:
            raise StoreError(
                f"The store {self.path} has format {version}, from a newer release; this one "
                f"reads up to {FORMAT}. It is untouched. Upgrade ldd-mcp."
            )
        ours = db.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID
        if not ours and db.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise StoreError(
                f"{self.path} is a database that ldd-mcp did not write. It is untouched. "
                "Move it away, or name another project with --project."
            )
        return version

    def _locked(self) -> StoreError:
        return StoreError(
            f"The store {self.path} stayed locked by another writer for {self._timeout:g} s, and "
            "this call changed nothing. Call again, or end the process that holds the lock."
        )

    def _explained(self, error: sqlite3.Error) -> StoreError:
        code = _code(error)
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            return self._locked()
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            fault, repair = "is on a full or failing disk", "Free some space and call again"
        elif code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM):
            fault, repair = "is read-only or out of reach", "Make it and its folder writable"
        elif code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            fault, repair = "is damaged", _RECOVER
        else:
            fault, repair = "failed", _RECOVER
        return StoreError(
            f"The store {self.path} {fault} ({error}), and this call changed nothing. {repair}."
        )


def empty_database() -> Db:
    """A store that lives only in memory. The caller closes it."""
    db = _connect(":memory:", 0)
    db.execute("BEGIN")
    migrate(db)
    db.execute("COMMIT")
    return db


def _connect(path: str, timeout: float) -> Db:
    db = sqlite3.connect(path, timeout=timeout, isolation_level=None, check_same_thread=False)
    db.execute("PRAGMA foreign_keys = ON")
    return db


def _code(error: sqlite3.Error) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF
