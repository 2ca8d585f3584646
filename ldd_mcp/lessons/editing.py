"""What a person can do with lessons that are on record: edit, move, retire and restore them."""

from collections.abc import Sequence
from dataclasses import replace

from ldd_mcp.errors import RuleViolation
from ldd_mcp.lessons import personal, sources, storage
from ldd_mcp.lessons.field_checks import checked_fields
from ldd_mcp.lessons.lesson import Lesson, Scope
from ldd_mcp.lessons.recording import add, change, find, with_changes, writing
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
    scope: Scope | None = None,
) -> Lesson:
    """The task type and scope are part of a lesson's id, so a change of either gives a new one."""
    project = store.project
    changes = checked_fields(project, fields)
    if changes.get("text") == "":
        raise RuleViolation("text", "is blank", "Write the lesson out, or retire it")
    if changes.get("when") == "":
        changes = dict.fromkeys(("unless", "bad", "good"), "") | {"on": "edit"} | changes

    def check(db: Db | None) -> tuple[Lesson, Json, Lesson | None]:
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
        lesson, _, replaced = check(db)
    scopes = [lesson.scope, scope or lesson.scope, *([replaced.scope] if replaced else [])]
    with writing(store, scopes) as locked:
        lesson, values, replaced = check(locked)
        change(locked, project, lesson, values)
        if replaced:
            change(locked, project, replaced, {"retired": True})
        lesson = find(locked, project, lesson.id)
        place = task_type or lesson.task_type, scope or lesson.scope
        is_moved = place != (lesson.task_type, lesson.scope)
        return _move(locked, project, lesson, *place) if is_moved else lesson


def set_retired(store: Store, lesson_ids: Sequence[str], retired: bool) -> list[Lesson]:
    """Changes all of them, or none if an id is unknown."""
    project = store.project
    with store.read() as db:
        lessons = [find(db, project, lesson_id) for lesson_id in lesson_ids]
    with writing(store, [each.scope for each in lessons]) as locked:
        for lesson in lessons:
            change(locked, project, lesson, {"retired": retired})
        return [find(locked, project, each.id) for each in lessons]


def _move(db: Db | None, project: Project, lesson: Lesson, task_type: str, scope: Scope) -> Lesson:
    shared = sources.shared(db, project.without_personal()).lessons
    if db and scope == "project":
        moved = replace(lesson, id=storage.id_for(db, task_type, lesson, shared), source="recorded")
    else:
        moved = replace(lesson, id=personal.id_for(project, task_type, lesson), source="user")
    moved = replace(moved, task_type=task_type)
    add(db, project, moved)
    change(db, project, moved, lesson.values() | {"retired": lesson.retired})
    if lesson.scope == "user":
        personal.remove(project, lesson.id)
    elif db and scope == "user" and lesson.id not in shared:
        # A retired lesson would still be exported.
        storage.delete(db, project, lesson.id)
    else:
        change(db, project, lesson, {"retired": True})
    return find(db, project, moved.id)
