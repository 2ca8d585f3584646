"""What taking in the team file would change, for readers that may not write to the store."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ldd_mcp.lessons import team_file, team_state
from ldd_mcp.lessons.columns import COLUMNS, as_lesson
from ldd_mcp.lessons.curation import Curation, TeamLine
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.text import Json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ldd_mcp.store.database import Db


@dataclass
class Overlay:
    lessons: list[Lesson] = field(default_factory=list)
    """Lessons in use that the store lacks, or holds in other words."""
    hidden: set[str] = field(default_factory=set)
    """Ids of the stored lessons that are out of date."""
    note: str | None = None
    passed_over: int = 0


def overlay(
    db: Db | None,
    own: Path,
    changed: Mapping[Path, str],
    about: Collection[str] | None = None,
    *,
    masked: bool = True,
) -> Overlay:
    """`changed` is what `team_state.changed_files` gave, and the rest is for `team_file.read`."""
    found = Overlay()
    for path, stamp in changed.items():
        contents = (
            team_file.read(path, about=about, masked=masked) if stamp else team_file.Contents()
        )
        if db and not contents.faults and not contents.passed_over:
            gone = removed_from(db, path, contents.lessons)
            found.hidden.update(id_ for id_ in gone if is_only_in_a_team_file(db, id_))
        if path != own:
            continue
        found.note, found.passed_over = contents.note(path), contents.passed_over
        for line in contents.lessons.values():
            stored = stored_lesson(db, line.id) if db else None
            lesson = _merged(db, line, stored)
            if lesson == stored:
                found.hidden.discard(line.id)
                continue
            found.hidden.add(line.id)
            if lesson and not lesson.retired:
                found.lessons.append(lesson)
    return found


def resolve(db: Db | None, line: TeamLine, stored: Lesson | None) -> TeamLine | None:
    """A line with this store's edits and retirements applied. None if it was deleted here."""
    if db is None or (stored and stored.task_type != line.task_type):
        return line
    curation = curation_of(db, line.id).with_team(line)
    # A field that was removed from a teammate's line must not come back from our copy of it.
    fields = curation.fields(stored.fields() if stored and stored.source != "team" else None)
    return curation.shared(line.id, line.task_type, fields) if fields else None


def removed_from(db: Db, path: Path, kept: Collection[str]) -> list[str]:
    """Ids of the lessons that were taken in from this file and are no longer in it."""
    rows = db.execute("SELECT id FROM lesson_curation WHERE team_file = ?", (team_state.key(path),))
    return [id_ for (id_,) in rows if id_ not in kept]


def stored_lesson(db: Db, lesson_id: str) -> Lesson | None:
    row = db.execute(f"SELECT {COLUMNS} FROM lessons WHERE id = ?", (lesson_id,)).fetchone()
    return None if row is None else as_lesson(row)


def curation_of(db: Db, lesson_id: str) -> Curation:
    row = db.execute("SELECT body FROM lesson_curation WHERE id = ?", (lesson_id,)).fetchone()
    return Curation.load(json.loads(row[0])) if row else Curation()


def _merged(db: Db | None, line: TeamLine, stored: Lesson | None) -> Lesson | None:
    if (resolved := resolve(db, line, stored)) is None:
        return stored
    values: Json = vars(resolved.fields) | {"retired": resolved.retired}
    if stored:
        return replace(stored, **values) if stored.task_type == line.task_type else stored
    return Lesson(id=line.id, task_type=line.task_type, source="team", **values)


def is_only_in_a_team_file(db: Db, lesson_id: str) -> bool:
    stored = stored_lesson(db, lesson_id)
    return bool(stored and stored.source == "team" and curation_of(db, lesson_id).follows_team_file)
