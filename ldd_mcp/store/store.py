"""Transactions on the SQLite file that several agents share."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from ldd_mcp.errors import StoreError
from ldd_mcp.project import Project
from ldd_mcp.store import copies, errors
from ldd_mcp.store.connections import Connections
from ldd_mcp.store.copy_keeper import CopyKeeper, Unsaved
from ldd_mcp.store.database import Db, empty_database
from ldd_mcp.store.file_watch import Stamp, stamp_of
from ldd_mcp.store.lock_wait import LockDeadline, WriterActivity
from ldd_mcp.store.read_only import ReadOnlyStore, read_file


class Store(ReadOnlyStore):
    """Opens on first use. Reads have their own connection, so no writer holds them up."""

    def __init__(
        self, project: Project, *, lock_timeout: float = 15.0, keep_copy: bool = True
    ) -> None:
        super().__init__(project, lock_timeout=lock_timeout)
        self._activity = WriterActivity()
        self._keeper = CopyKeeper(project, self._view_to_copy, lock_timeout) if keep_copy else None
        # A thread has its connection for a whole transaction.
        self._reading, self._writing = threading.Lock(), threading.Lock()
        self._opening = threading.Lock()
        self._open: Connections | None = None
        self._damage: tuple[Stamp, str] | None = None

    @contextmanager
    def write(self) -> Iterator[Db]:
        """One transaction, on disk when the block ends and undone if it raises."""
        deadline = self._deadline()
        with self._using(self._writing, deadline) as connections:
            db = connections.writer
            connections.check_pages_if_changed(connections.check_files(), deadline)
            deadline.execute(db, "BEGIN IMMEDIATE")
            try:
                connections.require_format(db)
                changes, connections.lessons_changed = db.total_changes, False
                yield db
                connections.commit()
                self._activity.last_commit = time.monotonic()
            finally:
                db.rollback()
            if self._keeper and db.total_changes != changes:
                self._keeper.note(
                    Unsaved.LESSONS if connections.lessons_changed else Unsaved.RECORDS
                )

    @contextmanager
    def read(self) -> Iterator[Db]:
        """A consistent view. Where there is no store it is an empty one, and none is made."""
        if self._open is None and not self.exists():
            with closing(empty_database()) as db:
                yield db
            return
        with ExitStack() as stack:
            try:
                using = self._using(self._reading, self._deadline())
                connections = stack.enter_context(using)
            except (errors.Unwritable, errors.Damaged):
                # What can still be read can still be exported or backed up.
                with read_file(self.path, self._timeout) as db:
                    yield db
                return
            connections.check_files()
            db = connections.reader
            db.execute("BEGIN")
            try:
                connections.require_format(db)
                yield db
            finally:
                db.rollback()

    def scrub(self) -> None:
        """Rewrite the file, its log and its copy, so that deleted text is gone from the disk."""
        deadline = self._deadline()
        with self._using(self._writing, deadline) as connections:
            db = connections.writer
            connections.check_pages_if_changed(connections.check_files(), deadline)
            try:
                deadline.execute(db, "VACUUM")
                self._empty_log(db, deadline)
            finally:
                self.renew_copy()

    def _empty_log(self, db: Db, deadline: LockDeadline) -> None:
        while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            if not deadline.should_retry():
                raise StoreError(
                    f"The record is deleted, but a reader keeps old pages in {self.path}-wal. "
                    "They go when every process has closed the store."
                )

    def renew_copy(self) -> None:
        """Bring the automatic copy up to date now."""
        if self._keeper:
            # Reading opens the connections that the copy is made from.
            with self.read():
                pass
            self._keeper.renew()

    def close(self) -> None:
        if self._keeper:
            self._keeper.finish()
        with self._writing, self._reading, self._opening:
            connections, self._open = self._open, None
            if connections is not None:
                connections.close(self._deadline())

    @contextmanager
    def _using(self, lock: threading.Lock, deadline: LockDeadline) -> Iterator[Connections]:
        if not deadline.acquire(lock):
            raise errors.locked(self.path, self._timeout)
        connections = None
        try:
            connections = self._acquire(deadline)
            yield connections
        except errors.Deleted as fault:
            raise self._after_deletion(fault, connections) from None
        except errors.Unsafe as fault:
            self._drop_if_unsafe(fault, connections)
            raise
        except sqlite3.Error as error:
            explained = errors.from_sqlite(self.path, error, self._timeout)
            self._drop_if_unsafe(explained, connections)
            raise explained from error
        finally:
            try:
                if connections is not None:
                    self._release(connections)
            finally:
                lock.release()

    def _acquire(self, deadline: LockDeadline) -> Connections:
        if not deadline.acquire(self._opening):
            raise errors.locked(self.path, self._timeout)
        try:
            if self._open is None:
                if self._damage and self._damage[0] == stamp_of(self.path):
                    raise errors.Damaged(self._damage[1])
                self._open, self._damage = Connections(self.project, deadline), None
                if self._keeper and self._open.upgraded:
                    self._keeper.note(Unsaved.LESSONS)
            self._open.users += 1
            return self._open
        except OSError as error:
            raise errors.from_system(self.path, error) from error
        finally:
            self._opening.release()

    def _release(self, connections: Connections) -> None:
        with self._opening:
            connections.users -= 1
            if connections is not self._open and not connections.users:
                connections.close(self._deadline())

    def _drop_if_unsafe(self, fault: StoreError, connections: Connections | None) -> None:
        """Give up connections that are unsafe, and write no more to a file seen to be damaged."""
        if connections is None or not isinstance(fault, errors.Unsafe):
            return
        with self._opening:
            connections.may_checkpoint = False
            if connections is self._open:
                self._open = None
                if isinstance(fault, errors.Damaged) and (stamp := stamp_of(self.path)):
                    self._damage = stamp, str(fault)

    def _after_deletion(self, fault: StoreError, connections: Connections | None) -> StoreError:
        """Bring the copy up to date while the file is still open, and name it in the error."""
        if self._keeper:
            self._keeper.flush()
        self._drop_if_unsafe(fault, connections)
        if not copies.all_copies(self.project):
            return fault
        return errors.deleted(self.path, copies.restore_command(self.project))

    @contextmanager
    def _view_to_copy(self) -> Iterator[Db]:
        """Through a connection that no call uses. It can still read a file that was deleted."""
        with self._opening:
            connections = self._open
            if connections is None:
                raise errors.replaced(self.path)
            connections.users += 1
        try:
            with suppress(errors.Deleted):
                connections.check_files()
            connections.spare.execute("BEGIN")
            try:
                yield connections.spare
            finally:
                connections.spare.rollback()
        finally:
            self._release(connections)

    def _deadline(self) -> LockDeadline:
        return LockDeadline(self._timeout, self._activity)
