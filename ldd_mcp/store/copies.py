"""The automatic copies of a store, kept in the git folder, which `git clean` leaves alone.

A copy is named after the time at which its store was created. So a new store never overwrites the
copy of a lost one, and a restored store goes on updating its own copy.
"""

import os
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path
from zlib import crc32

from ldd_mcp.errors import LddError, StoreError
from ldd_mcp.project import Project
from ldd_mcp.store.database import Db, check_pages, connect_to_read, folder_lock

_NOTICE_SECONDS = 24 * 3600
#: Lets the call reply first, and lets one copy serve many lessons.
_DELAY_SECONDS = 1.0
#: Copies begin this many times their own length apart, or a run of lessons would keep a large
#: store copying all the time.
_SPACING, _WIDEST_SECONDS = 30, 60.0
#: Copying takes a few milliseconds a megabyte, which each `run` would pay as it exits.
_LARGE_BYTES = 4 * 2**20
_LARGE_INTERVAL_SECONDS = 3600
_FAILURES = (LddError, OSError, sqlite3.Error)


class Keeper:
    """Renews the copy after a lesson and at exit. A failure never fails the user's work."""

    def __init__(self, project: Project, read: Callable[[], AbstractContextManager[Db]]) -> None:
        self._project, self._read = project, read
        self._lacks_write = self._lacks_lesson = False
        self._timer: threading.Timer | None = None
        self._copying = threading.RLock()
        #: When the latest copy began, and how long the latest finished one took.
        self._began = self._took = 0.0

    def watch(self, db: Db) -> None:
        """Have a connection tell of each lesson that it writes."""
        db.create_function("note_lesson", 0, lambda: setattr(self, "_lacks_lesson", True))
        for table in ("lessons", "lesson_curation"):
            for action in ("INSERT", "UPDATE", "DELETE"):
                db.execute(
                    f"CREATE TEMP TRIGGER {table}_{action} AFTER {action} ON {table} "
                    "BEGIN SELECT note_lesson(); END"
                )

    def note_upgrade(self) -> None:
        self._lacks_lesson = True
        self.note_write()

    def note_write(self) -> None:
        self._lacks_write = True
        if self._lacks_lesson and self._timer is None:
            due = self._began + min(_SPACING * self._took, _WIDEST_SECONDS)
            delay = max(_DELAY_SECONDS, due - time.monotonic())
            timer = self._timer = threading.Timer(delay, self._copy_if_behind)
            timer.daemon = True
            # With no thread to spare, `finish` still makes the copy.
            with suppress(RuntimeError):
                timer.start()

    def finish(self) -> None:
        if timer := self._timer:
            timer.cancel()
        with self._copying:
            if self._lacks_write and (self._lacks_lesson or self._is_due()):
                self._copy_if_behind()

    def renew(self) -> None:
        """Copy now, or raise. For a caller that cannot leave an older copy in place."""
        try:
            if all_copies(self._project):
                self._copy_now()
        except _FAILURES as error:
            raise StoreError(
                f"The store was changed, but its automatic copy in {folder_of(self._project)} "
                f"could not be renewed ({error}). Make that folder writable, or delete it."
            ) from error

    def rescue(self, db: Db) -> None:
        """Copy a deleted store, through a connection that can still read it."""
        with suppress(*_FAILURES):
            _replace_copy(db, self._project)

    def _is_due(self) -> bool:
        try:
            size = self._project.store_path.stat().st_size
            copied = max((path.stat().st_mtime for path in all_copies(self._project)), default=0)
        except OSError:
            return True
        return size <= _LARGE_BYTES or time.time() - copied > _LARGE_INTERVAL_SECONDS

    def _copy_if_behind(self) -> None:
        with self._copying, suppress(*_FAILURES):
            self._timer, self._began = None, time.monotonic()
            if self._lacks_write and folder_of(self._project):
                self._copy_now()
                self._took = time.monotonic() - self._began

    def _copy_now(self) -> None:
        with self._copying:
            self._lacks_write = self._lacks_lesson = False
            with self._read() as db:
                # The view is taken again under the folder's lock.
                db.rollback()
                _replace_copy(db, self._project)


def write_copy(source: Db, path: Path) -> None:
    """Write a database to a new, self-contained file, and check every page of it."""
    path.touch(mode=0o600)
    with closing(sqlite3.connect(path, isolation_level=None)) as copy:
        try:
            # Each page is read once, so a larger cache would only hold memory.
            copy.execute("PRAGMA cache_size = 50")
            source.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
        except sqlite3.OperationalError as error:
            raise LddError(
                f"Cannot write the copy ({error}). Free some space, or name a file on another disk."
            ) from error
        check_pages(copy, Path(source.execute("PRAGMA database_list").fetchone()[2]))


def replace_with_copy(source: Db, target: Path, *, mode_of: Path) -> None:
    draft = target.with_name("draft")
    # Under the lock, so that an older view never replaces a newer one.
    with folder_lock(target.parent):
        draft.unlink(missing_ok=True)
        try:
            write_copy(source, draft)
            with suppress(OSError):
                draft.chmod(mode_of.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _replace_copy(db: Db, project: Project) -> None:
    if folder := folder_of(project):
        folder.parent.mkdir(exist_ok=True)
        folder.mkdir(exist_ok=True)
        # Whoever may use the store may restore it.
        replace_with_copy(db, folder / name_for(db), mode_of=project.store_path)


def folder_of(project: Project) -> Path | None:
    """None outside git."""
    git = project.git_folder
    if git is None:
        return None
    # A repository may hold several projects. A relative path survives moving the repository.
    place = project.path_in_worktree.as_posix()
    return git / "ldd-mcp" / f"{crc32(os.fsencode(place)):08x}"


def name_for(db: Db) -> str:
    (created,) = db.execute("SELECT min(applied_at) FROM _sqlite_migrations").fetchone()
    return _name(str(created))


def all_copies(project: Project) -> list[Path]:
    """Oldest store first."""
    folder = folder_of(project)
    try:
        names = os.listdir(folder) if folder else []  # noqa: PTH208 - quicker than a glob
    except OSError:
        return []
    return sorted(folder / name for name in names if folder and name.startswith("memory-"))


def lost_copies(project: Project) -> list[Path]:
    """The copies of stores that the project no longer has."""
    return _lost(project)[0]


def loss_notice(project: Project, *, always: bool = False) -> str | None:
    """Says that a lost store can be restored.

    Unless `always`, it says nothing once the user has gone on with a new store for a day.
    """
    lost, current = _lost(project)
    day_ago = time.strftime("%Y%m%d%H%M%S", time.gmtime(time.time() - _NOTICE_SECONDS))
    if not lost or (current and current < _name(day_ago) and not always):
        return None
    return (
        "This project's store was deleted, as by `git clean`, and an automatic copy of its "
        f"lessons and records survives. Run `{restore_command(project)}` to bring them back."
    )


def restore_command(project: Project) -> str:
    """Works from any folder, since a server's may not be the user's."""
    import shlex

    return f"ldd-mcp restore --project {shlex.quote(str(project.root))}"


def _lost(project: Project) -> tuple[list[Path], str | None]:
    """The lost copies, and the name of the current store's."""
    found = all_copies(project)
    if not found or not os.path.exists(project.store_path):  # noqa: PTH110 - never raises
        return found, None
    try:
        if not project.store_path.stat().st_size:
            return found, None
        with closing(connect_to_read(project.store_path, 0.1)) as db:
            current = name_for(db)
    except _FAILURES:
        return [], None
    return [path for path in found if path.name != current], current


def _name(created: str) -> str:
    return f"memory-{''.join(filter(str.isdecimal, created))[:20]}.db"
