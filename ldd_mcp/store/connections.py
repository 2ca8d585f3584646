"""Opening the store's file, and closing it without writing to a damaged or replaced one."""

import os
import sqlite3
import threading
import time
from contextlib import ExitStack, closing, suppress

from ldd_mcp.errors import LddError, StoreError
from ldd_mcp.project import Project
from ldd_mcp.store import attachments, errors
from ldd_mcp.store.database import COPY_CACHE_PAGES, Db, connect, format_of, require_sqlite
from ldd_mcp.store.file_watch import Stamp, open_or_create, stamp_of
from ldd_mcp.store.lock_wait import ATTEMPT_SECONDS, LockDeadline
from ldd_mcp.store.migrations import FORMAT, migrate

# Checking every page takes a few milliseconds a megabyte. So only a small store gets it, and
# after the first free seconds only for a small share of the time.
_CHECKED_BYTES = 8 * 2**20
_FREE_SECONDS = 0.5
_CHECKING_SHARE = 0.01
_KEPT_LOG_BYTES = 16 * 2**20


class Connections:
    """A writer and two readers on one file.

    The last connection to close copies the log into the file. A read-only one cannot, so closing
    the reader last leaves the file as it is.
    """

    def __init__(self, project: Project, deadline: LockDeadline) -> None:
        self.path = path = project.store_path
        self.users = 0
        #: Set by each write to a lesson, and cleared by the store.
        self.lessons_changed = False
        self._checking_files = threading.Lock()
        self._opened_at, self._check_seconds = time.monotonic(), 0.0
        self._checked = False
        require_sqlite()
        if not path.exists():
            project.private_file(f"{path.name}*")
        elif not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
            # SQLite would leave read-only log files behind, which outlast the repair.
            raise errors.inaccessible(path, "no permission to write")
        with ExitStack() as undo:
            self.file = undo.enter_context(closing(open_or_create(path, deadline)))
            self.writer = undo.enter_context(closing(connect(path, "mode=rw", ATTEMPT_SECONDS)))
            self.reader = undo.enter_context(closing(connect(path, "mode=ro", deadline.timeout)))
            #: For the automatic copy.
            self.spare = connect(path, "mode=ro", deadline.timeout)
            undo.pop_all()
        self.may_checkpoint, restored = not self.file.had_log, self.file.is_backup
        try:
            self._prepare(project, deadline)
            self._checked_stamp = self.file.check()
        except BaseException:
            with suppress(sqlite3.Error):
                self.reader.execute("PRAGMA busy_timeout = 0")
                self.reader.execute("PRAGMA user_version")
            self._close()
            raise
        self.may_checkpoint = True
        if restored:
            # A backup may have been copied into a fresh clone, where git does not ignore it yet.
            with suppress(LddError):
                project.private_file(f"{path.name}*")

    def _prepare(self, project: Project, deadline: LockDeadline) -> None:
        db = self.writer
        # Checked first, since even switching to WAL would alter a file that is not ours.
        db.execute("BEGIN")
        deadline.execute(db, "PRAGMA user_version")
        version = format_of(db, self.path)
        #: Whether an earlier release wrote the store, which therefore has no automatic copy.
        self.upgraded = 0 < version < FORMAT
        if self.file.is_shorter_than_header:
            self._check_pages(deadline)
        current = version == FORMAT and not attachments.any_in(db)
        db.execute("COMMIT")
        if deadline.execute(db, "PRAGMA journal_mode = WAL") != [("wal",)]:
            raise errors.no_wal(self.path)
        deadline.execute(db, "PRAGMA synchronous = FULL")
        deadline.execute(db, f"PRAGMA journal_size_limit = {_KEPT_LOG_BYTES}")
        if not current:
            deadline.execute(db, "BEGIN IMMEDIATE")
            if format_of(db, self.path) < FORMAT:
                migrate(db)
            attachments.unpack(db, project)
            db.execute("COMMIT")
        # From its first read, a connection holds the log open.
        for each in (db, self.reader, self.spare):
            deadline.execute(each, "PRAGMA user_version")
        self.spare.execute(f"PRAGMA cache_size = {COPY_CACHE_PAGES}")
        self.file.remember_files()
        self._watch_lessons()

    def _watch_lessons(self) -> None:
        def changed() -> None:
            self.lessons_changed = True

        self.writer.create_function("lessons_changed", 0, changed)
        for table in ("lesson_curation", "lesson_sightings"):
            for action in ("INSERT", "UPDATE"):
                self.writer.execute(
                    f"CREATE TEMP TRIGGER {table}_{action} AFTER {action} ON {table} "
                    "BEGIN SELECT lessons_changed(); END"
                )

    def require_format(self, db: Db) -> None:
        """A newer release may have migrated the store since we opened it."""
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise errors.newer(self.path, version)

    def check_files(self) -> Stamp:
        """Raise unless these connections still lead to the store."""
        with self._checking_files:
            stamp = self.file.check()
        if not self.file.logs_are_ours():
            raise errors.log_removed(self.path)
        return stamp

    def check_pages_if_changed(self, stamp: Stamp, deadline: LockDeadline) -> None:
        """Before a write, check the file's pages if another process has changed it."""
        if self._checked and stamp == self._checked_stamp:
            return
        # Drop cached pages, which would hide damage on the disk.
        self.writer.execute("PRAGMA shrink_memory")
        if stamp.size <= _CHECKED_BYTES:
            age = time.monotonic() - self._opened_at
            if self._check_seconds > _FREE_SECONDS + _CHECKING_SHARE * age:
                return
            started = time.thread_time()
            self._check_pages(deadline)
            self._check_seconds += time.thread_time() - started
        self._checked, self._checked_stamp = True, stamp

    def commit(self) -> None:
        before = self.check_files()
        self.writer.execute("COMMIT")
        # A fault from now on is the next call's to report.
        try:
            if before == self._checked_stamp != stamp_of(self.file.name):
                # Our own checkpoint needs no check.
                self._checked_stamp = self.check_files()
        except StoreError:
            return

    def close(self, deadline: LockDeadline) -> None:
        try:
            stamp = self.file.check()
            if self.file.log_is_lost():
                # What it held can now be reached only through our open descriptor.
                self.writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            if not self.file.logs_are_ours():
                self.may_checkpoint = False
            elif self.may_checkpoint and stamp != self._checked_stamp:
                self.check_pages_if_changed(stamp, deadline)
        except errors.Replaced:
            self.may_checkpoint = False
            with suppress(StoreError, OSError):
                self.file.detach_log(deadline)
        except (StoreError, sqlite3.Error, OSError):
            self.may_checkpoint = False
        finally:
            self._close()

    def _close(self) -> None:
        self.spare.close()
        if self.may_checkpoint:
            self.reader.close()
        self.writer.close()
        self.reader.close()
        self.file.close()

    def _check_pages(self, deadline: LockDeadline) -> None:
        finding = deadline.execute(self.writer, "PRAGMA quick_check(1)")[0][0]
        if finding != "ok":
            raise errors.damaged(self.path, finding.removeprefix("*** in database main ***"))
