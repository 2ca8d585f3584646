"""Transactions on the SQLite file that servers, commands and hooks share.

Hooks import this module, so it imports little.
"""

import os
import sqlite3
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from ldd_mcp.errors import LddError, StoreError
from ldd_mcp.project import Project
from ldd_mcp.store import copies, database, migrations
from ldd_mcp.store.database import Db, execute_when_free

#: One attempt on a lock. SQLite's longer waits let newcomers overtake a writer again and again.
_ATTEMPT_SECONDS = 0.02
_OPTIONAL_SECONDS = 0.2
#: Checking every page takes a few milliseconds a megabyte.
_CHECKED_BYTES = 4 * 2**20
_KEPT_LOG_BYTES = 16 * 2**20
#: A client kills a hook after 8 s.
_HOOK_MIGRATION_SECONDS = 5.0
_MIGRATE = """
import sys
sys.path.insert(0, sys.argv[1])
from ldd_mcp.store.store import migrate_for_hook
migrate_for_hook(*sys.argv[2:])
"""

#: A file's device and inode.
_FileId = tuple[int, int]

T = TypeVar("T")
R = TypeVar("R")

_TRANSACTION_SECONDS = 0.5
# SQLite has no queue. A waiting writer tries again within 100 ms, and must find the lock free.
_PAUSE_SECONDS = 0.11


class Store:
    """Opens, and migrates, on first use. Threads may share it: each transaction has a connection.

    With `in_hook`, commits are not synced, so a power cut can undo the last of them. A store at
    another `path` than the project's has no automatic copy.
    """

    def __init__(
        self,
        project: Project,
        *,
        lock_timeout: float = 15.0,
        in_hook: bool = False,
        path: Path | None = None,
    ) -> None:
        self.project = project
        self.path = path or project.store_path
        self._is_projects = self.path == project.store_path
        self._timeout, self._in_hook = lock_timeout, in_hook
        self._idle: list[tuple[Db, _FileId]] = []
        #: The size and time of change that the file had when its pages were last checked.
        self._checked: tuple[int, int] | None = None
        keeps_copy = self._is_projects and not in_hook
        self._keeper = copies.Keeper(project, self._read_open) if keeps_copy else None

    def exists(self) -> bool:
        """Also true where only files of format 4 wait to be moved into a store."""
        with database.explained(self.path, self._timeout):
            return self._file_id() is not None or bool(self._side_files())

    @contextmanager
    def read(self) -> Iterator[Db]:
        """A consistent view. Where there is no store it is an empty one, and none is made."""
        with ExitStack() as stack:
            if not self._idle and not self.exists():
                db = stack.enter_context(closing(database.empty_database()))
            else:
                try:
                    db = stack.enter_context(self._read_open())
                except database.Unwritable:
                    db = stack.enter_context(database.read_file(self.path, self._timeout))
            yield db

    @contextmanager
    def write(self, *, optional: bool = False) -> Iterator[Db]:
        """One transaction, stored when the block ends and undone if it raises.

        An `optional` one, such as a count, hardly waits for the lock, and is not synced or copied.
        """
        timeout = min(self._timeout, _OPTIONAL_SECONDS) if optional else self._timeout
        with self._connection() as (db, file):
            # Not OFF, with which a power cut could damage what others have written.
            level = "NORMAL" if optional or self._in_hook else "FULL"
            execute_when_free(db, f"PRAGMA synchronous = {level}", timeout)
            self._begin(db, "BEGIN IMMEDIATE", timeout)
            self._check_if_changed(db)
            changes = db.total_changes
            yield db
            # SQLite would acknowledge a write to a file that `git clean` has deleted.
            self._require_file(db, file)
            db.execute("COMMIT")
            changed = db.total_changes != changes
        if changed and self._keeper and not optional:
            self._keeper.note_write()

    def scrub(self) -> None:
        """Rewrite the file, its log and its copy, so that deleted text is gone from the disk."""
        try:
            with self._connection() as (db, _):
                # A migration that was killed just after its commit leaves these.
                for path in self._side_files():
                    path.unlink(missing_ok=True)
                execute_when_free(db, "VACUUM", self._timeout)
                db.execute(f"PRAGMA busy_timeout = {int(self._timeout * 1000)}")
                (busy, *_) = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
                db.execute(f"PRAGMA busy_timeout = {int(_ATTEMPT_SECONDS * 1000)}")
        finally:
            self.renew_copy()
        if busy:
            raise StoreError(
                f"The record is deleted, but a reader keeps old pages in {self.path}-wal. "
                "They go when every process has closed the store."
            )

    def renew_copy(self) -> None:
        """Bring the automatic copy up to date now, or raise."""
        if self._keeper:
            self._keeper.renew()

    def close(self) -> None:
        if self._keeper:
            self._keeper.finish()
        if self._idle and self._checked:
            # Closing copies the log into the file, unless this finds it damaged.
            with suppress(StoreError), self._read_open() as db:
                self._check_if_changed(db)
        self._close_idle()

    @contextmanager
    def _read_open(self) -> Iterator[Db]:
        with self._connection(create=False) as (db, _):
            self._begin(db, "BEGIN")
            yield db

    def _begin(self, db: Db, statement: str, timeout: float | None = None) -> None:
        execute_when_free(db, statement, timeout or self._timeout)
        # A newer release may have migrated the store since we opened it.
        (version,) = execute_when_free(db, "PRAGMA user_version", self._timeout).fetchone()
        if version > migrations.FORMAT:
            raise database.newer(self.path, version)

    @contextmanager
    def _connection(self, *, create: bool = True) -> Iterator[tuple[Db, _FileId]]:
        db = None
        try:
            with database.explained(self.path, self._timeout):
                try:
                    db, file = self._idle.pop()
                except IndexError:
                    db, file = self._connect(create=create)
                    self._prepare(db)
                self._require_file(db, file)
                try:
                    yield db, file
                finally:
                    db.rollback()
                    self._idle.append((db, file))
                    db = None
        except database.Unsafe:
            self._abandon(db)
            raise
        finally:
            if db is not None:
                db.close()

    def _connect(self, *, create: bool) -> tuple[Db, _FileId]:
        database.require_sqlite()
        if self._file_id() is None and (create or self._side_files()):
            self._create()
        file = self._file_id()
        if file is None:
            raise self._deleted()
        database.require_whole(self.path)
        if not (os.access(self.path, os.W_OK) and os.access(self.path.parent, os.W_OK)):
            # SQLite would leave read-only log files behind, which outlast the repair.
            raise database.inaccessible(self.path, "no permission to write")
        return database.connect(self.path, "mode=rw", _ATTEMPT_SECONDS), file

    def _create(self) -> None:
        folder = self.path.parent
        if self._is_projects:
            self.project.private_file(f"{self.path.name}*")
        else:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with database.folder_lock(folder):
            if not self.path.exists():
                database.set_log_aside(self.path)
                # Whoever may write in the folder could replace the store anyway. SQLite gives
                # its other files the same mode.
                writers = folder.stat().st_mode & 0o022
                self.path.touch(mode=0o600 | writers | writers << 1)

    def _prepare(self, db: Db) -> None:
        # The format comes first, since even switching to WAL would alter a file that is not ours.
        self._begin(db, "BEGIN")
        version = database.format_of(db, self.path)
        (mode,) = db.execute("PRAGMA journal_mode").fetchone()
        db.execute("COMMIT")
        if mode != "wal":
            switched = execute_when_free(db, "PRAGMA journal_mode = WAL", self._timeout)
            if switched.fetchall() != [("wal",)]:
                raise database.no_wal(self.path)
            if self._is_projects:
                # A backup may have been copied into a fresh clone, where git does not ignore it.
                with suppress(LddError):
                    self.project.private_file(f"{self.path.name}*")
        execute_when_free(db, f"PRAGMA journal_size_limit = {_KEPT_LOG_BYTES}", self._timeout)
        if version < migrations.FORMAT:
            if self._in_hook and version:
                self._migrate_detached()
            else:
                self._migrate(db)
        if self._keeper:
            self._keeper.watch(db)

    def _migrate(self, db: Db) -> None:
        self._begin(db, "BEGIN IMMEDIATE")
        version = database.format_of(db, self.path)
        side_files = self._side_files() if version < migrations.FORMAT else []
        if version < migrations.FORMAT:
            migrations.migrate(db, side_files)
        db.execute("COMMIT")
        for path in side_files:
            path.unlink(missing_ok=True)
        if self._keeper and 0 < version < migrations.FORMAT:
            self._keeper.note_upgrade()

    def _migrate_detached(self) -> None:
        """In a process that outlives the hook, or a large store would never be finished."""
        import subprocess

        places = (Path(__file__).parents[2], self.project.root, self.project.folder, self.path)
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _MIGRATE, *places],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        with suppress(subprocess.TimeoutExpired):
            process.wait(_HOOK_MIGRATION_SECONDS)
        if process.returncode != 0:
            raise database.not_migrated(self.path, running=process.returncode is None)

    def _check_if_changed(self, db: Db) -> None:
        """SQLite finds damage only in the pages that it reads, and would write around it."""
        found = self.path.stat()
        stamp = found.st_size, found.st_mtime_ns
        if stamp != self._checked and not self._in_hook:
            database.require_whole(self.path)
            # Cached pages would hide damage on the disk.
            db.execute("PRAGMA shrink_memory")
            if found.st_size <= _CHECKED_BYTES:
                database.check_pages(db, self.path)
            self._checked = stamp

    def _side_files(self) -> list[Path]:
        return migrations.side_files(self.path.parent) if self._is_projects else []

    def _file_id(self) -> _FileId | None:
        try:
            found = self.path.stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        return found.st_dev, found.st_ino

    def _require_file(self, db: Db, opened: _FileId) -> None:
        found = self._file_id()
        if found == opened:
            return
        if found is not None:
            raise database.replaced(self.path)
        if self._keeper:
            db.rollback()
            self._keeper.rescue(db)
        raise self._deleted()

    def _deleted(self) -> StoreError:
        copied = self._is_projects and copies.all_copies(self.project)
        return database.deleted(self.path, copies.restore_command(self.project) if copied else None)

    def _abandon(self, db: Db | None) -> None:
        """Close every connection, and write nothing more to the file."""
        with ExitStack() as stack:
            # The last connection to close copies the log into the file, unless it is read-only.
            with suppress(sqlite3.Error, OSError):
                if database.has_log(self.path) and self.path.stat().st_size:
                    last = database.connect_to_read(self.path, 0)
                    stack.enter_context(closing(last)).execute("PRAGMA user_version")
            if db is not None:
                db.close()
            self._close_idle()

    def _close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop()[0].close()


def migrate_for_hook(root: str, folder: str, path: str) -> None:
    # The wait is long, since another process may be migrating the same store.
    store = Store(Project(Path(root), Path(folder)), lock_timeout=600, path=Path(path))
    with closing(store), store.write():
        pass


def write_in_batches(
    store: Store,
    items: Iterable[T],
    write: Callable[[Db, T], R],
    on_commit: Callable[[list[R]], None] | None = None,
) -> None:
    """Call `write` on each item. `on_commit` gets the results of each transaction."""
    remaining = iter(items)
    for first in remaining:
        with store.write() as db:
            until = time.monotonic() + _TRANSACTION_SECONDS
            results = [write(db, first)]
            more = False
            for item in remaining:
                results.append(write(db, item))
                if more := time.monotonic() > until:
                    break
        if on_commit:
            on_commit(results)
        if more:
            time.sleep(_PAUSE_SECONDS)
