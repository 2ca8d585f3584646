"""Transactions on the SQLite file that several agents share."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from ldd_mcp.errors import StoreError
from ldd_mcp.project import Project
from ldd_mcp.store import errors
from ldd_mcp.store.connections import Connections, in_memory, without_writing
from ldd_mcp.store.file_watch import Stamp, stamp_of
from ldd_mcp.store.lock_wait import LockDeadline, Traffic

Db = sqlite3.Connection


class Store:
    """Opens on first use. Reads have their own connection, so no writer holds them up."""

    def __init__(self, project: Project, *, lock_timeout: float = 15.0) -> None:
        self.project = project
        self.path = project.store_path
        self._timeout, self._traffic = lock_timeout, Traffic()
        # A thread has its connection for a whole transaction.
        self._reading, self._writing = threading.Lock(), threading.Lock()
        self._opening = threading.Lock()
        self._open: Connections | None = None
        self._damage: tuple[Stamp, str] | None = None

    def exists(self) -> bool:
        return stamp_of(self.path) is not None

    @contextmanager
    def write(self) -> Iterator[Db]:
        """One transaction, on disk when the block ends and undone if it raises."""
        deadline = self._deadline()
        with self._using(self._writing, deadline) as connections:
            db = connections.writer
            connections.check_if_changed(connections.look(), deadline)
            deadline.execute(db, "BEGIN IMMEDIATE")
            try:
                connections.require_format(db)
                yield db
                connections.commit()
                self._traffic.last_commit = time.monotonic()
            finally:
                db.rollback()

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
                try:
                    with without_writing(self.path, self._timeout) as db:
                        yield db
                except sqlite3.Error as error:
                    raise self._explained(error) from error
                return
            connections.look()
            db = connections.reader
            db.execute("BEGIN")
            try:
                connections.require_format(db)
                yield db
            finally:
                db.rollback()

    def scrub(self) -> None:
        """Rewrite the file and empty its log, so that deleted text is gone from the disk."""
        deadline = self._deadline()
        with self._using(self._writing, deadline) as connections:
            db = connections.writer
            connections.check_if_changed(connections.look(), deadline)
            deadline.execute(db, "VACUUM")
            while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if not deadline.should_retry():
                    raise StoreError(
                        f"The record is deleted, but a reader keeps old pages in {self.path}-wal. "
                        "They go when every process has closed the store."
                    )

    def close(self) -> None:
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
            connections = self._enter(deadline)
            yield connections
        except errors.Unsafe as fault:
            self._heed(fault, connections)
            raise
        except sqlite3.Error as error:
            explained = self._explained(error)
            self._heed(explained, connections)
            raise explained from error
        finally:
            try:
                if connections is not None:
                    self._leave(connections)
            finally:
                lock.release()

    def _enter(self, deadline: LockDeadline) -> Connections:
        if not deadline.acquire(self._opening):
            raise errors.locked(self.path, self._timeout)
        try:
            if self._open is None:
                if self._damage and self._damage[0] == stamp_of(self.path):
                    raise errors.Damaged(self._damage[1])
                self._open, self._damage = Connections(self.project, deadline), None
            self._open.users += 1
            return self._open
        except OSError as error:
            raise errors.from_system(self.path, error) from error
        finally:
            self._opening.release()

    def _leave(self, connections: Connections) -> None:
        with self._opening:
            connections.users -= 1
            if connections is not self._open and not connections.users:
                connections.close(self._deadline())

    def _heed(self, fault: StoreError, connections: Connections | None) -> None:
        """Give up connections that are unsafe, and write no more to a file seen to be damaged."""
        if connections is None or not isinstance(fault, errors.Unsafe):
            return
        with self._opening:
            connections.may_checkpoint = False
            if connections is self._open:
                self._open = None
                if isinstance(fault, errors.Damaged) and (stamp := stamp_of(self.path)):
                    self._damage = stamp, str(fault)

    def _deadline(self) -> LockDeadline:
        return LockDeadline(self._timeout, self._traffic)

    def _explained(self, error: sqlite3.Error) -> StoreError:
        return errors.explained(self.path, error, self._timeout)


def empty_database() -> Db:
    """A store that lives only in memory. The caller closes it."""
    return in_memory()
