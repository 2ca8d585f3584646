"""The store as lessons need it. This is the one place where the team file is taken in."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from ldd_mcp.lessons import team_file, team_state
from ldd_mcp.lessons.overlay import curation_of, overlay, removed_from
from ldd_mcp.lessons.rows import curate, refresh, task_type_of
from ldd_mcp.lessons.team_file import Contents
from ldd_mcp.lessons.view import LessonView
from ldd_mcp.store.database import Db, empty_database
from ldd_mcp.store.store import Store

#: Lessons that one call reindexes after a migration, so that no call waits long.
_REINDEX_BATCH = 500


class LessonStore:
    def __init__(self, store: Store) -> None:
        self.store, self.project = store, store.project
        #: What was skipped in the team file, if anything.
        self.note: str | None = None
        #: The team file's stamp when `update` last found nothing to do.
        self._idle_at: str | None = None

    @contextmanager
    def read(self) -> Iterator[Db]:
        """A view that includes the team file. Where there is no store, none is created."""
        if self.store.exists():
            self.update()
            with self.store.read() as db:
                yield db
            return
        with closing(empty_database()) as db:
            self._take_in(db, self._read_files(team_state.changed_files(db, self.project)))
            yield db

    @contextmanager
    def write(self) -> Iterator[Db]:
        self.update()
        with self.store.write() as db:
            yield db

    def update(self) -> None:
        """Bring the store up to date with the team files. Call it outside any transaction."""
        stamp = team_state.stamp(self.project.team_lessons_path)
        if self.store.exists():
            with self.store.read() as db:
                changed = team_state.changed_files(db, self.project)
                has_backlog = db.execute("SELECT 1 FROM lessons_to_reindex LIMIT 1").fetchone()
                self.note = team_state.note(db, self.project)
        else:
            changed, has_backlog = team_state.changed_files(None, self.project), False
        self._idle_at = None if changed or has_backlog else stamp
        if changed or has_backlog:
            files = self._read_files(changed)
            with self.store.write() as db:
                self._take_in(db, files)
                _reindex_some(db)

    def update_if_due(self) -> None:
        """`update`, unless the last one had nothing to do and our own team file is unchanged.

        This saves a transaction, but misses other worktrees' files. So search through `view`.
        """
        if self._idle_at != team_state.stamp(self.project.team_lessons_path):
            self.update()

    def view(self, db: Db) -> LessonView:
        """What a search sees, including whatever the store has yet to take in."""
        if not (changed := team_state.changed_files(db, self.project)):
            return LessonView(db)
        self._idle_at = None
        newer = overlay(db, self.project.team_lessons_path, changed)
        self.note = newer.note or self.note
        return LessonView(db, newer)

    def _read_files(self, changed: Mapping[Path, str]) -> dict[Path, tuple[str, Contents]]:
        return {
            path: (stamp, team_file.read(path) if stamp else Contents())
            for path, stamp in changed.items()
        }

    def _take_in(self, db: Db, files: Mapping[Path, tuple[str, Contents]]) -> None:
        for path, (_, contents) in files.items():
            _add_lines(db, path, contents)
        # An unreadable line may be a stored lesson's, so a file with faults removes no lesson.
        dropped = [
            _drop_removed(db, path, contents)
            for path, (_, contents) in files.items()
            if not contents.faults
        ]
        if any(dropped):
            # Another worktree's file may still hold what was dropped.
            db.execute("UPDATE lesson_team_files SET stamp = 'stale'")
        for path, (stamp, contents) in files.items():
            key = team_state.key(path)
            db.execute("DELETE FROM lesson_team_files WHERE path = ?", (key,))
            if stamp:
                row = (key, stamp, contents.note(path))
                db.execute("INSERT INTO lesson_team_files VALUES (?, ?, ?)", row)
        self.note = team_state.note(db, self.project)


def _add_lines(db: Db, path: Path, contents: Contents) -> None:
    for line in contents.lessons.values():
        if task_type_of(db, line.id) not in (None, line.task_type):
            contents.faults.append(f"{line.id}, whose task_type changed. Remove the line's id.")
            continue
        ours = curation_of(db, line.id)
        if (merged := ours.with_team(line)) != ours:
            curate(db, line.id, line.task_type, merged)
        db.execute(
            "UPDATE lesson_curation SET team_file = :key WHERE id = :id AND team_file IS NOT :key",
            {"key": team_state.key(path), "id": line.id},
        )


def _drop_removed(db: Db, path: Path, contents: Contents) -> bool:
    dropped = False
    for lesson_id in removed_from(db, path, contents.lessons):
        curation, task_type = curation_of(db, lesson_id), task_type_of(db, lesson_id)
        db.execute("UPDATE lesson_curation SET team_file = NULL WHERE id = ?", (lesson_id,))
        if task_type and curation.follows_team_file:
            curate(db, lesson_id, task_type, replace(curation, team=None, team_revision=0))
            dropped = True
    return dropped


def _reindex_some(db: Db) -> None:
    rows = db.execute("SELECT id FROM lessons_to_reindex LIMIT ?", (_REINDEX_BATCH,)).fetchall()
    for (lesson_id,) in rows:
        if task_type := task_type_of(db, lesson_id):
            refresh(db, lesson_id, task_type)
    db.executemany("DELETE FROM lessons_to_reindex WHERE id = ?", rows)
