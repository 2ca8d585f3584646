"""What a person can do with lessons that are on record: edit, move, retire and restore them."""

from collections.abc import Sequence

from ldd_mcp.errors import RuleViolation
from ldd_mcp.lessons import sources, storage
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.recording import checked_fields, find, with_changes
from ldd_mcp.project import Project
from ldd_mcp.store.database import Db
from ldd_mcp.store.store import Store
from ldd_mcp.text import Json


def edit(
    store: Store,
    lesson_id: str,
    fields: Json,
    *,
    timeout: float,
    task_type: str | None = None,
    replaces: str | None = None,
) -> Lesson:
    """A task type is part of a lesson's id, so a change of type retires it and gives a new one."""
    project = store.project
    changes = checked_fields(project, fields)
    if changes.get("text") == "":
        raise RuleViolation("text", "is blank", "Write the lesson out, or retire it")
    if changes.get("when") == "":
        changes = dict.fromkeys(("unless", "bad", "good"), "") | {"on": "edit"} | changes

    def check(db: Db) -> tuple[Lesson, Json, Lesson | None]:
        lesson = find(db, project, lesson_id)
        replaced = find(db, project, replaces, "replaces") if replaces else None
        if replaced == lesson:
            raise RuleViolation("replaces", "names the lesson itself", "Name the one it corrects")
        edited = with_changes(lesson, changes, timeout)
        if not edited.text and not edited.thesis:
            raise RuleViolation("thesis", "is all that this lesson says", "Give --text too")
        return (
            lesson,
            changes | {n: v for n, v in edited.values().items() if v != getattr(lesson, n)},
            replaced,
        )

    # Checked first without the write lock, so that a refusal creates no store.
    with store.read() as db:
        check(db)
    with store.write() as db:
        lesson, values, replaced = check(db)
        storage.change(db, project, lesson.id, values)
        if replaced:
            storage.change(db, project, replaced.id, {"retired": True})
        lesson = find(db, project, lesson.id)
        moves = task_type not in (None, lesson.task_type)
        return _move(db, project, lesson, task_type) if task_type and moves else lesson


def set_retired(store: Store, lesson_ids: Sequence[str], retired: bool) -> list[Lesson]:
    """Changes all of them, or none if an id is unknown."""
    project = store.project
    with store.read() as db:
        ids = [find(db, project, lesson_id).id for lesson_id in lesson_ids]
    with store.write() as db:
        for lesson_id in ids:
            storage.change(db, project, lesson_id, {"retired": retired})
        return [find(db, project, lesson_id) for lesson_id in ids]


def _move(db: Db, project: Project, lesson: Lesson, task_type: str) -> Lesson:
    moved_id = storage.id_for(db, task_type, lesson, sources.shared(db, project).lessons)
    storage.add(db, moved_id, task_type, lesson.fields())
    storage.change(db, project, moved_id, lesson.values() | {"retired": lesson.retired})
    storage.change(db, project, lesson.id, {"retired": True})
    return find(db, project, moved_id)
