"""Reading stored lessons, and storing what people decide about them."""

from collections.abc import Iterator
from dataclasses import replace

from ldd_mcp.lessons import index
from ldd_mcp.lessons.columns import COLUMNS, as_lesson
from ldd_mcp.lessons.lesson import TRIGGER_FIELDS, Lesson, LessonFields
from ldd_mcp.lessons.overlay import curation_of, stored_lesson
from ldd_mcp.lessons.rows import curate
from ldd_mcp.store.database import Db
from ldd_mcp.text import Json, clean


def get(db: Db, lesson_id: str) -> Lesson | None:
    """The lesson with this id, whatever its task type, retired or not."""
    return stored_lesson(db, clean(lesson_id))


def listing(
    db: Db, *, task_type: str | None = None, retired: bool | None = None
) -> Iterator[Lesson]:
    """Lessons by task type, the most often seen first."""
    rows = db.execute(
        f"SELECT {COLUMNS} FROM lessons WHERE coalesce(task_type = ?, 1) "
        "AND coalesce(retired = ?, 1) ORDER BY task_type, seen DESC, id",
        (task_type, retired),
    )
    return map(as_lesson, rows)


def task_types(db: Db) -> list[str]:
    return [name for (name,) in db.execute("SELECT DISTINCT task_type FROM lessons")]


def sources_of(db: Db, lesson_id: str) -> list[str]:
    """Ids of the records that taught a lesson, and so hold its words. The first comes first."""
    rows = db.execute(
        "SELECT chain_id FROM lesson_sightings WHERE lesson_id = ? AND state = 'live' "
        "GROUP BY chain_id ORDER BY min(at), chain_id",
        (clean(lesson_id),),
    )
    return [source_id for (source_id,) in rows]


def add(db: Db, lesson_id: str, task_type: str, fields: LessonFields) -> None:
    """Keep a lesson even if it has no sightings. One that was already added stays as it is."""
    curation = curation_of(db, lesson_id)
    curate(db, lesson_id, task_type, replace(curation, added=curation.added or fields))


def edit(db: Db, lesson: Lesson, values: Json) -> None:
    """Replace some of a lesson's fields. Its id, counts and sightings stay."""
    changes = {name: value for name, value in values.items() if getattr(lesson, name) != value}
    if not changes.keys().isdisjoint(TRIGGER_FIELDS):
        changes = {name: getattr(lesson, name) for name in TRIGGER_FIELDS} | changes
    if changes:
        curate(db, lesson.id, lesson.task_type, curation_of(db, lesson.id).edited(changes))


def set_retired(db: Db, lesson: Lesson, retired: bool) -> None:
    curation = curation_of(db, lesson.id)
    if curation.retired != retired:
        curate(db, lesson.id, lesson.task_type, replace(curation, flips=curation.flips + 1))


def delete(db: Db, lesson_id: str) -> bool:
    """Remove a lesson for good. Only a new failure, or a person, can teach it again."""
    lesson = get(db, lesson_id)
    if lesson is None:
        return False
    db.execute(
        "UPDATE lesson_sightings SET state = 'deleted', at = NULL, body = NULL WHERE lesson_id = ?",
        (lesson_id,),
    )
    curate(db, lesson_id, lesson.task_type, curation_of(db, lesson_id).erased())
    return True


def purge(db: Db) -> None:
    """Rewrite the index, whose segments keep the words of deleted lessons until then."""
    index.rebuild(db)


def all_ids(db: Db) -> list[tuple[str, str]]:
    return db.execute(
        "SELECT id, task_type FROM lesson_curation UNION "
        "SELECT lesson_id, task_type FROM lesson_sightings ORDER BY 1"
    ).fetchall()
