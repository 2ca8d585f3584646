"""Opening the store's file, and closing it without harm."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from ldd_mcp.errors import LddError, StoreError
from ldd_mcp.project import Project
from ldd_mcp.store import errors
from ldd_mcp.store.file_watch import Stamp, StoreFile, make_ready, stamp_of
from ldd_mcp.store.lock_wait import ATTEMPT, LockDeadline
from ldd_mcp.store.migrations import APPLICATION_ID, FORMAT, migrate

Db = sqlite3.Connection

# Checking every page takes a few milliseconds a megabyte. So only a small store gets it, and
# after the first free seconds only for a small share of the time.
_CHECKED_BYTES = 8 * 2**20
_FREE_SECONDS = 0.5
_CHECKING_SHARE = 0.01
_KEPT_LOG_BYTES = 16 * 2**20


class Connections:
    """A writer and a reader on one file.

    The last connection to close copies the log into the file. A read-only one cannot, so closing
    the reader last leaves the file as it is.
    """

    def __init__(self, project: Project, deadline: LockDeadline) -> None:
        self.path = path = project.store_path
        self.users = 0
        self._looking = threading.Lock()
        self._opened_at, self._checking = time.monotonic(), 0.0
        self._checked = False
        if not path.exists():
            project.private_file(f"{path.name}*")
        elif not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
            # SQLite would leave read-only log files behind, which outlast the repair.
            raise errors.out_of_reach(path, "no permission to write")
        with ExitStack() as undo:
            self.file = undo.enter_context(closing(make_ready(path, deadline)))
            self.writer = undo.enter_context(closing(_connect(path, "mode=rw", ATTEMPT)))
            self.reader = _connect(path, "mode=ro", deadline.timeout)
            undo.pop_all()
        self.may_checkpoint, restored = not self.file.had_log, self.file.is_backup
        try:
            self._prepare(deadline)
            self._trusted = self.file.look()
        except BaseException:
            with suppress(sqlite3.Error):
                self.reader.execute("PRAGMA busy_timeout = 0")
                self.reader.execute("PRAGMA user_version")
            self._close()
            raise
        self.may_checkpoint = True
        if restored:
            # Perhaps into a fresh clone, which does not ignore it yet.
            with suppress(LddError):
                project.private_file(f"{path.name}*")

    def _prepare(self, deadline: LockDeadline) -> None:
        db = self.writer
        # Judged first, since even switching to WAL would alter a file that is not ours.
        db.execute("BEGIN")
        deadline.execute(db, "PRAGMA user_version")
        current = _format_of(db, self.path) == FORMAT
        if self.file.is_short:
            self._check_pages(deadline)
        db.execute("COMMIT")
        deadline.execute(db, "PRAGMA journal_mode = WAL")
        deadline.execute(db, "PRAGMA synchronous = FULL")
        deadline.execute(db, f"PRAGMA journal_size_limit = {_KEPT_LOG_BYTES}")
        if not current:
            deadline.execute(db, "BEGIN IMMEDIATE")
            if _format_of(db, self.path) < FORMAT:
                migrate(db)
            db.execute("COMMIT")
        # From its first read, a connection holds the log open.
        for each in (db, self.reader):
            deadline.execute(each, "PRAGMA user_version")
        self.file.watch()

    def require_format(self, db: Db) -> None:
        """A newer release may have migrated the store since we opened it."""
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise errors.newer(self.path, version)

    def look(self) -> Stamp:
        """Raise unless these connections still lead to the store."""
        with self._looking:
            stamp = self.file.look()
        if not self.file.logs_are_ours():
            raise errors.log_removed(self.path)
        return stamp

    def check_if_changed(self, stamp: Stamp, deadline: LockDeadline) -> None:
        """Before a write, see whether what someone else did to the file has left it sound."""
        if self._checked and stamp == self._trusted:
            return
        # Damage must not hide behind a cached page.
        self.writer.execute("PRAGMA shrink_memory")
        if stamp.size <= _CHECKED_BYTES:
            age = time.monotonic() - self._opened_at
            if self._checking > _FREE_SECONDS + _CHECKING_SHARE * age:
                return
            started = time.thread_time()
            self._check_pages(deadline)
            self._checking += time.thread_time() - started
        self._checked, self._trusted = True, stamp

    def commit(self) -> None:
        before = self.look()
        self.writer.execute("COMMIT")
        # A fault from now on is the next call's to report.
        try:
            if before == self._trusted != stamp_of(self.file.name):
                # Our own checkpoint needs no check.
                self._trusted = self.look()
        except StoreError:
            return

    def close(self, deadline: LockDeadline) -> None:
        try:
            stamp = self.file.look()
            if self.file.log_is_lost():
                # What it held can now be reached only through our open descriptor.
                self.writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            if not self.file.logs_are_ours():
                self.may_checkpoint = False
            elif self.may_checkpoint and stamp != self._trusted:
                self.check_if_changed(stamp, deadline)
        except errors.Replaced:
            self.may_checkpoint = False
            with suppress(StoreError, OSError):
                self.file.disown_log(deadline)
        except (StoreError, sqlite3.Error, OSError):
            self.may_checkpoint = False
        finally:
            self._close()

    def _close(self) -> None:
        if self.may_checkpoint:
            self.reader.close()
        self.writer.close()
        self.reader.close()
        self.file.close()

    def _check_pages(self, deadline: LockDeadline) -> None:
        finding = deadline.execute(self.writer, "PRAGMA quick_check(1)")[0][0]
        if finding != "ok":
            raise errors.damaged(self.path, finding.removeprefix("*** in database main ***"))


@contextmanager
def without_writing(path: Path, timeout: float) -> Iterator[Db]:
    """One view of a store that cannot be written, or must not be."""
    try:
        file = StoreFile(path)
    except OSError as error:
        raise errors.from_system(path, error) from error
    with closing(file):
        file.require_database()
        # With no log, `immutable` keeps SQLite from trying to make one.
        access = "mode=ro" if file.had_log and not file.is_backup else "immutable=1"
        with closing(_connect(path, access, timeout)) as db:
            db.execute("BEGIN")
            if _format_of(db, path) == FORMAT:
                yield db
            else:
                with closing(in_memory(db)) as copy:
                    yield copy


def in_memory(source: Db | None = None) -> Db:
    """An empty store, or a copy of `source`, in the current format."""
    db = _configured(":memory:", 0)
    if source is not None:
        source.backup(db)
    db.execute("BEGIN")
    migrate(db)
    db.execute("COMMIT")
    return db


def _format_of(db: Db, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    ours = db.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID
    if not ours and (version or db.execute("SELECT 1 FROM sqlite_master").fetchone()):
        raise errors.foreign(path)
    if version > FORMAT:
        raise errors.newer(path, version)
    return version


def _connect(path: Path, access: str, timeout: float) -> Db:
    # A network share's host belongs in the path, where SQLite accepts it.
    address = path.absolute().as_uri().removeprefix("file://")
    return _configured(f"file://{'' if address[0] == '/' else '//'}{address}?{access}", timeout)


def _configured(uri: str, timeout: float) -> Db:
    db = sqlite3.connect(
        uri, uri=True, timeout=timeout, isolation_level=None, check_same_thread=False
    )
    db.execute("PRAGMA foreign_keys = ON")
    return db
