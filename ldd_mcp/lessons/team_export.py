"""Writing the store's lessons into the team file."""

from dataclasses import replace
from pathlib import Path

from ldd_mcp.errors import LddError
from ldd_mcp.files import replacing
from ldd_mcp.lessons import storage, team_file, team_state
from ldd_mcp.lessons.curation import TeamLine
from ldd_mcp.lessons.lesson import LessonFields
from ldd_mcp.lessons.lesson_store import LessonStore
from ldd_mcp.lessons.overlay import curation_of, is_only_in_a_team_file, resolve
from ldd_mcp.lessons.paths import relative_files
from ldd_mcp.lessons.rows import curate
from ldd_mcp.lessons.team_file import Contents
from ldd_mcp.project import Project
from ldd_mcp.store.database import Db
from ldd_mcp.text import clean


def export_team_file(lessons: LessonStore, path: Path | None = None) -> tuple[Path, int]:
    """Merge this store's lessons into the team file. Gives its path and how many it now holds."""
    own = lessons.project.team_lessons_path
    path = path or own
    if path == own and not path.resolve().is_relative_to(path.parent.resolve()):
        raise LddError(f"{path} is a link to elsewhere, so it is left alone. Name a file instead.")
    with replacing(path, is_ours=lambda existing: team_file.read(existing).ours) as stream:
        contents = team_file.read(path)
        if any(clean(line) != line for line in contents.unread):
            raise LddError(f"{path} is not all UTF-8, so it is left alone. Save it as UTF-8.")
        with lessons.read() as db:
            lines = _merged_lines(db, lessons.project, contents)
        for lesson_id, line in sorted(lines.items()):
            shared = replace(line, fields=_fit_to_share(lessons.project, line.fields))
            print(team_file.render(shared, contents.extras.get(lesson_id, {})), file=stream)
        stream.writelines(f"{line}\n" for line in contents.unread)
    written = [
        line
        for line in lines.values()
        if (old := contents.lessons.get(line.id)) is None or line.revision > old.revision
    ]
    if path.resolve() == own.resolve() and written:
        # Marked before the new file is taken in, or these would pass for a teammate's lines.
        with lessons.store.write() as db:
            for line in written:
                if (curation := curation_of(db, line.id)).team is None:
                    sent = replace(curation.with_team(line), sent=True)
                    curate(db, line.id, line.task_type, sent)
    return path, len(lines)


def count_unshared(lessons: LessonStore) -> int:
    """How many lessons an export would add to the team file, or change in it."""
    contents = team_file.read(lessons.project.team_lessons_path)
    with lessons.read() as db:
        lines = _merged_lines(db, lessons.project, contents)
    return sum(line != contents.lessons.get(line.id) for line in lines.values())


def _fit_to_share(project: Project, fields: LessonFields) -> LessonFields:
    """An earlier release may have stored an absolute path, or a secret that it did not know."""
    checked, _ = team_file.usable_fields(fields.filled_in())
    return replace(checked, files=relative_files(project, checked.files))


def _merged_lines(db: Db, project: Project, contents: Contents) -> dict[str, TeamLine]:
    stored = {lesson.id: lesson for lesson in storage.listing(db)}
    # What only another worktree's file holds comes with that branch, when it is merged.
    rows = db.execute(
        "SELECT id FROM lesson_curation WHERE team_file != ?",
        (team_state.key(project.team_lessons_path),),
    )
    elsewhere = {id_ for (id_,) in rows if is_only_in_a_team_file(db, id_)}
    lines = {
        lesson.id: curation_of(db, lesson.id).shared(lesson.id, lesson.task_type, lesson.fields())
        for lesson in stored.values()
        if lesson.id not in contents.lessons and lesson.id not in elsewhere
    }
    for line in contents.lessons.values():
        if resolved := resolve(db, line, stored.get(line.id)):
            lines[line.id] = resolved
    return lines
