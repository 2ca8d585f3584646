"""What a person can do with lessons: read, search, add, edit, retire and share them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ldd_mcp.errors import LddError, RuleViolation
from ldd_mcp.files import replacing
from ldd_mcp.lessons import storage as lessons
from ldd_mcp.lessons import team_file
from ldd_mcp.lessons.curation import TeamLine, read_fields, read_label, read_text, read_wording
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.rows import curate, curation_of
from ldd_mcp.store.store import Db
from ldd_mcp.text import Json, clean, quoted
from ldd_mcp.workspace import Workspace


def listed(
    workspace: Workspace, *, task_type: str | None, retired: bool | None, limit: int | None
) -> list[Lesson]:
    workspace.recaller.take_in_team_file()
    with workspace.store.read() as db:
        found = lessons.listing(db, task_type=_task_type(task_type), retired=retired)
        return list(islice(found, limit))


def search(workspace: Workspace, words: str, *, task_type: str | None, limit: int) -> list[Lesson]:
    """The lessons in use that are nearest to `words`, best first."""
    if not (words := read_text(words, "words")):
        raise RuleViolation("words", "is blank", "Say what to look for")
    recaller, task_type = workspace.recaller, _task_type(task_type)
    recaller.take_in_team_file()
    recaller.wait_for_model()
    probe = recaller.prepare(words)
    with workspace.store.read() as db:
        task_types = [task_type] if task_type else lessons.task_types(db)
        return recaller.browse(db, probe, task_types=task_types, limit=limit)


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
    own = workspace.project.team_lessons_path
    path = path or own
    if path == own and not path.resolve().is_relative_to(path.parent.resolve()):
        raise LddError(f"{path} is a link to elsewhere, so it is left alone. Name a file instead.")
    with replacing(path, is_ours=lambda existing: team_file.read(existing).ours) as stream:
        workspace.recaller.take_in_team_file()
        contents = team_file.read(path)
        if any(clean(line) != line for line in contents.unread):
            raise LddError(f"{path} is not all UTF-8, so it is left alone. Save it as UTF-8.")
        with workspace.store.read() as db:
            written = {
                lesson.id: _as_shared(db, lesson)
                for lesson in lessons.listing(db)
                if lesson.id not in contents.lessons
            }
            lines = dict(written)
            for line in contents.lessons.values():
                if resolved := team_file.resolve(db, line):
                    lines[line.id] = resolved
                    if resolved.revision > line.revision:
                        written[line.id] = resolved
        for lesson_id in sorted(lines):
            print(
                team_file.render(lines[lesson_id], contents.extras.get(lesson_id, {})), file=stream
            )
        stream.writelines(f"{line}\n" for line in contents.unread)
    if path.resolve() == own.resolve() and written:
        with workspace.store.write() as db:
            for line in written.values():
                if (curation := curation_of(db, line.id)).team is None:
                    curate(
                        db, line.id, line.task_type, replace(curation.with_team(line), sent=True)
                    )
    return path, len(lines)


def _as_shared(db: Db, lesson: Lesson) -> TeamLine:
    return curation_of(db, lesson.id).shared(lesson.id, lesson.task_type, lesson.wording())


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
