"""The lessons that hooks, the brief and `review` apply: the store's and the team file's, merged.

Nothing here writes. Imports are late, so that a project with no lessons pays for none of them.
"""

from __future__ import annotations

from ldd_mcp.errors import StoreError
from ldd_mcp.lessons import team_state
from ldd_mcp.project import Project

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ldd_mcp.lessons.lesson import Lesson
    from ldd_mcp.store.database import Db

_LOCK_TIMEOUT = 1.0
# The same condition as the index `lessons_with_details`, so that other rows are never read.
_DELIBERATE = "(details != '{}' OR task_type = '*')"


def active_lessons(
    project: Project, *, others: int = 0, problems: list[str] | None = None, masked: bool = True
) -> list[Lesson]:
    """Every lesson in use that is standing, or has topics, a trigger or an author, oldest first.

    `others` adds up to that many of the newest remaining ones, which chains taught. `problems` gets
    what was skipped in the team file, and the fault of a store that cannot be read, which would
    otherwise be raised. With `masked=False` the team file is not searched for secrets: that is
    quicker, but the caller must mask what it shows.
    """
    if project.store_path.exists():
        from ldd_mcp.store.read_only import ReadOnlyStore

        try:
            with ReadOnlyStore(project, lock_timeout=_LOCK_TIMEOUT).read() as db:
                return active_in(db, project, others=others, problems=problems, masked=masked)
        except StoreError as error:
            if problems is None:
                raise
            problems.append(str(error))
    return active_in(None, project, others=others, problems=problems, masked=masked)


def active_in(
    db: Db | None,
    project: Project,
    *,
    others: int = 0,
    problems: list[str] | None = None,
    masked: bool = True,
) -> list[Lesson]:
    """`active_lessons`, for a caller that has the store open. With None, the team file's alone."""
    lessons = _stored(db, _DELIBERATE, -1) if db else []
    rest = _stored(db, f"NOT {_DELIBERATE} AND text != ''", others) if db and others else []
    note = team_state.note(db, project) if db else None
    if changed := team_state.changed_files(db, project):
        from ldd_mcp.lessons.overlay import overlay

        newer = overlay(db, project.team_lessons_path, changed, masked=masked)
        lessons = [lesson for lesson in lessons if lesson.id not in newer.hidden]
        rest = [lesson for lesson in rest if lesson.id not in newer.hidden]
        for lesson in newer.lessons:
            (lessons if _is_deliberate(lesson) else rest).append(lesson)
        note = newer.note
    if note and problems is not None:
        problems.append(note)
    lessons += [lesson for lesson in rest if lesson.text][:others]
    return sorted(lessons, key=lambda lesson: (lesson.recorded_at, lesson.id))


def _stored(db: Db, condition: str, limit: int) -> list[Lesson]:
    where = f"FROM lessons WHERE {condition} AND NOT retired"
    if not db.execute(f"SELECT 1 {where} LIMIT 1").fetchone():
        return []
    from ldd_mcp.lessons.columns import COLUMNS, as_lesson

    rows = db.execute(f"SELECT {COLUMNS} {where} ORDER BY key DESC LIMIT ?", (limit,))
    return list(map(as_lesson, rows))


def _is_deliberate(lesson: Lesson) -> bool:
    return lesson.standing or bool(lesson.has_trigger or lesson.topics or lesson.recorded_by)
