"""Keeps the store's automatic copy recent, in the background, so that no call waits for it.

A write only starts a timer. Copying takes a few milliseconds a megabyte, so the time between
copies grows with the store, and is shorter when a lesson is waiting.
"""

import math
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from enum import IntEnum
from functools import cached_property
from pathlib import Path

from ldd_mcp.errors import LddError, StoreError
from ldd_mcp.project import Project
from ldd_mcp.store import copies
from ldd_mcp.store.backup import write_copy
from ldd_mcp.store.database import Db
from ldd_mcp.store.file_watch import folder_lock
from ldd_mcp.store.lock_wait import LockDeadline

Source = Callable[[], AbstractContextManager[Db]]


class Unsaved(IntEnum):
    """The most valuable thing that the copy lacks."""

    NONE = 0
    RECORDS = 1
    LESSONS = 2


#: Seconds between copies, for each megabyte of the store.
_INTERVAL = {Unsaved.RECORDS: 10.0, Unsaved.LESSONS: 1.0}
#: A process that is ending copies a store of up to this many megabytes without waiting.
_AT_EXIT = {Unsaved.RECORDS: 2, Unsaved.LESSONS: 64}
#: Lets the call that wrote send its reply first.
_LEAST_DELAY = 0.2
_LOST_KEPT = 3
_FAILURES = (LddError, OSError, sqlite3.Error)


class CopyKeeper:
    def __init__(self, project: Project, source: Source, lock_timeout: float) -> None:
        self._project, self._source, self._timeout = project, source, lock_timeout
        self._pending = Unsaved.NONE
        self._timer: threading.Timer | None = None
        self._scheduling, self._copying = threading.Lock(), threading.Lock()

    @cached_property
    def _folder(self) -> Path | None:
        return copies.folder_of(self._project)

    def note(self, change: Unsaved) -> None:
        """Call after each commit."""
        with self._scheduling:
            if change <= self._pending or self._folder is None:
                return
            self._cancel_timer()
            self._pending = change
            delay = max(self._seconds_until_due(change), _LEAST_DELAY)
            self._timer = threading.Timer(delay, self.flush)
            self._timer.daemon = True
            # With no thread to spare, `finish` still makes the copy.
            with suppress(RuntimeError):
                self._timer.start()

    def flush(self) -> None:
        """Copy now, if anything is waiting. A failure must not fail the user's work."""
        with self._copying, suppress(*_FAILURES):
            if self._take_pending():
                self._copy()

    def finish(self) -> None:
        """Call before the store closes. Copies if that is quick or due."""
        with self._copying, suppress(*_FAILURES):
            change = self._take_pending()
            if change and (
                self._megabytes() <= _AT_EXIT[change] or self._seconds_until_due(change) <= 0
            ):
                self._copy()

    def renew(self) -> None:
        """Copy now, or raise. For a caller that cannot leave an older copy in place."""
        with self._copying:
            self._take_pending()
            if not copies.all_copies(self._project):
                return
            try:
                self._copy()
            except _FAILURES as error:
                raise StoreError(
                    f"The store was changed, but its automatic copy in {self._folder} could not "
                    f"be renewed ({error}). Make that folder writable, or delete it."
                ) from error

    def _take_pending(self) -> Unsaved:
        with self._scheduling:
            self._cancel_timer()
            change, self._pending = self._pending, Unsaved.NONE
            return change

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _megabytes(self) -> float:
        try:
            return max(self._project.store_path.stat().st_size / 2**20, 1)
        except OSError:
            return 1

    def _seconds_until_due(self, change: Unsaved) -> float:
        """Each copy touches the folder, so all processes share one schedule."""
        age = math.inf
        with suppress(OSError):
            if self._folder:
                age = abs(time.time() - self._folder.stat().st_mtime)
        return _INTERVAL[change] * self._megabytes() - age

    def _copy(self) -> None:
        folder = self._folder
        if folder is None:
            return
        folder.parent.mkdir(exist_ok=True)
        folder.mkdir(exist_ok=True)
        draft = folder / "draft"
        # Under the lock, so that an older view never replaces a newer one.
        with folder_lock(draft, LockDeadline(self._timeout)), self._source() as db:
            target = folder / copies.name_for(db)
            draft.unlink(missing_ok=True)
            if not _holds_anything(db):
                target.unlink(missing_ok=True)
                return
            try:
                write_copy(db, self._project, draft)
                # Whoever may use the store may restore it.
                with suppress(OSError):
                    draft.chmod(self._project.store_path.stat().st_mode)
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
            self._prune(target)

    def _prune(self, current: Path) -> None:
        """Keep the latest lost copy, and the largest others: a fresh start holds little."""
        lost = [path for path in copies.all_copies(self._project) if path != current]
        earlier = sorted(lost[:-1], key=lambda path: -path.stat().st_size)
        for path in earlier[_LOST_KEPT - 1 :]:
            path.unlink()


def _holds_anything(db: Db) -> bool:
    tables = ("records", "lesson_curation", "runs")
    return any(db.execute(f"SELECT 1 FROM {table} LIMIT 1").fetchone() for table in tables)
