"""What a person can do with lessons: read, search, add, edit, retire and share them."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from ldd_mcp.errors import LddError, RuleViolation
from ldd_mcp.lessons import storage as lessons
from ldd_mcp.lessons import team_export
from ldd_mcp.lessons.fields import read_fields, read_label, read_text, read_wording
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.store.store import Db
from ldd_mcp.text import Json, quoted
from ldd_mcp.workspace import Workspace


def listed(
    workspace: Workspace, *, task_type: str | None, retired: bool | None, limit: int | None
) -> list[Lesson]:
    with workspace.lessons.read() as db:
        found = lessons.listing(db, task_type=_task_type(task_type), retired=retired)
        return list(islice(found, limit))


def search(workspace: Workspace, words: str, *, task_type: str | None, limit: int) -> list[Lesson]:
    """The lessons in use that are nearest to `words`, best first."""
    if not (words := read_text(words, "words")):
        raise RuleViolation("words", "is blank", "Say what to look for")
    return workspace.recaller.browse(words, task_type=_task_type(task_type), limit=limit)


def add(workspace: Workspace, task_type: str, fields: Json) -> tuple[Lesson, bool]:
    """The lesson, and whether it is new rather than a repeat of one that was there."""
    task_type, wording = read_label(task_type, "task_type"), read_wording(fields)
    if not wording.text:
        raise RuleViolation("text", "is blank", "Write the lesson out")
    workspace.recaller.take_in_team_file()
    with workspace.store.write() as db:
        lesson_id, is_new = lessons.add(db, task_type, wording)
        return _find(db, lesson_id), is_new


def edit(workspace: Workspace, lesson_id: str, fields: Json) -> Lesson:
    changes = read_fields(fields)
    if changes.get("text") == "":
        raise RuleViolation("text", "is blank", "Write the lesson out, or retire it")
    with _changing(workspace, lesson_id) as (db, lesson):
        read_wording(vars(lesson) | changes)
        lessons.edit(db, lesson, changes)
        return _find(db, lesson.id)


def set_retired(workspace: Workspace, lesson_ids: list[str], retired: bool) -> list[Lesson]:
    """Changes all of them, or none if an id is unknown."""
    with _changing(workspace, lesson_ids[0]) as (db, _):
        for lesson_id in lesson_ids:
            lessons.set_retired(db, _find(db, lesson_id), retired)
        return [_find(db, lesson_id) for lesson_id in lesson_ids]


def export_team_file(workspace: Workspace, path: Path | None = None) -> tuple[Path, int]:
    """Merge this store's lessons into the team file. Gives its path and how many it now holds."""
    return team_export.export_team_file(workspace.lessons, path)


def _task_type(name: str | None) -> str | None:
    return None if name is None else read_label(name, "task_type")


@contextmanager
def _changing(workspace: Workspace, lesson_id: str) -> Iterator[tuple[Db, Lesson]]:
    workspace.recaller.take_in_team_file()
    # Looked up first, so that a mistyped id creates no store.
    with workspace.store.read() as db:
        _find(db, lesson_id)
    with workspace.store.write() as db:
        yield db, _find(db, lesson_id)


def _find(db: Db, lesson_id: str) -> Lesson:
    lesson = lessons.get(db, lesson_id.strip())
    if lesson is None:
        raise LddError(
            f"This project has no lesson {quoted(lesson_id, 40)}. "
            "Run `ldd-mcp lessons list --all` to see the ids."
        )
    return lesson
