"""What a person can do with lessons that are on record: list, edit, move and retire them."""

from collections.abc import Sequence
from itertools import islice

from ldd_mcp.errors import RuleViolation
from ldd_mcp.lessons import storage
from ldd_mcp.lessons.duplicates import id_for
from ldd_mcp.lessons.field_checks import read_given_task_type
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.lesson_store import LessonStore
from ldd_mcp.lessons.recording import checked_fields, find, with_changes
from ldd_mcp.store.database import Db
from ldd_mcp.text import Json


def listed(
    lessons: LessonStore, *, task_type: str | None, retired: bool | None, limit: int | None
) -> list[Lesson]:
    task_type = None if task_type is None else read_given_task_type(task_type)
    with lessons.read() as db:
        return list(islice(storage.listing(db, task_type=task_type, retired=retired), limit))


def edit(
    lessons: LessonStore,
    lesson_id: str,
    fields: Json,
    *,
    timeout: float,
    task_type: str | None = None,
    replaces: str | None = None,
) -> Lesson:
    """A task type is part of a lesson's id, so a change of type retires it and gives a new one."""
    changes = checked_fields(lessons.project, fields)
    if changes.get("text") == "":
        raise RuleViolation("text", "is blank", "Write the lesson out, or retire it")
    if changes.get("when") == "":
        changes = dict.fromkeys(("unless", "bad", "good"), "") | {"on": "edit"} | changes

    def check(db: Db) -> tuple[Lesson, Json, Lesson | None]:
        lesson = find(db, lesson_id)
        replaced = find(db, replaces, "replaces") if replaces else None
        if replaced == lesson:
            raise RuleViolation("replaces", "names the lesson itself", "Name the one it corrects")
        edited = with_changes(lesson, changes, timeout)
        if not edited.text and not edited.thesis:
            raise RuleViolation("thesis", "is all that this lesson says", "Give --text too")
        return lesson, edited.values(), replaced

    # Checked first without the write lock, so that a refusal creates no store.
    with lessons.read() as db:
        check(db)
    with lessons.write() as db:
        lesson, values, replaced = check(db)
        storage.edit(db, lesson, values)
        if replaced:
            storage.set_retired(db, replaced, True)
        lesson = find(db, lesson.id)
        return (
            _move(db, lesson, task_type) if task_type and task_type != lesson.task_type else lesson
        )


def set_retired(lessons: LessonStore, lesson_ids: Sequence[str], retired: bool) -> list[Lesson]:
    """Changes all of them, or none if an id is unknown."""
    with lessons.read() as db:
        ids = [find(db, lesson_id).id for lesson_id in lesson_ids]
    with lessons.write() as db:
        for lesson_id in ids:
            storage.set_retired(db, find(db, lesson_id), retired)
        return [find(db, lesson_id) for lesson_id in ids]


def _move(db: Db, lesson: Lesson, task_type: str) -> Lesson:
    moved_id = id_for(db, task_type, lesson.fields())
    storage.add(db, moved_id, task_type, lesson.fields())
    storage.edit(db, find(db, moved_id), lesson.values())
    storage.set_retired(db, find(db, moved_id), lesson.retired)
    storage.set_retired(db, lesson, True)
    return find(db, moved_id)
