"""Exporting lessons to the team file. After that, the file has the say on them."""

from dataclasses import replace
from pathlib import Path

from ldd_mcp.errors import LddError
from ldd_mcp.files import read_text, replacing
from ldd_mcp.lessons import sources, storage, team_file
from ldd_mcp.lessons.field_checks import relative_files
from ldd_mcp.lessons.sources import Curation
from ldd_mcp.lessons.team_file import Line
from ldd_mcp.project import Project
from ldd_mcp.store.database import Db
from ldd_mcp.store.store import Store


def export_team_file(store: Store, path: Path | None = None) -> tuple[Path, int]:
    """Merge this store's lessons into the team file. Gives its path and how many it now holds."""
    project = store.project.without_personal()
    own = project.team_lessons_path
    path = path or own
    if path == own and not path.resolve().is_relative_to(path.parent.resolve()):
        raise LddError(f"{path} is a link to elsewhere, so it is left alone. Name a file instead.")
    is_own = path.resolve() == own.resolve()
    # Under the write lock, so that an edit made meanwhile is not taken for exported.
    with store.write() if is_own and store.exists() else store.read() as db:
        with replacing(path, is_ours=lambda existing: team_file.read(existing).ours) as stream:
            if path.exists():
                # Refuses letters that cannot be read, and so could not be written back.
                read_text(path)
            before, target = sources.shared(db, project), team_file.read(path)
            lines = _lines(db, project)
            for id_, line in () if is_own else target.lines.items():
                merged = team_file.merge([*(line.sides or [line]), *lines.get(id_, ())])
                lines[id_] = team_file.rewritten(merged, merged.lesson)
            team_file.write(stream, lines, target.unread)
        if is_own:
            _mark_exported(db, before, written=set(lines), found=set(target.lines))
    return path, len(lines)


def count_unshared(db: Db, project: Project) -> int:
    """How many lessons an export would add to the team file, change in it or drop."""
    project = project.without_personal()
    old, new = team_file.read(project.team_lessons_path).lines, _lines(db, project)

    def differs(id_: str) -> bool:
        if id_ not in old or id_ not in new:
            return True
        unchanged = team_file.rewritten(old[id_], old[id_].lesson)
        return [line.data for line in unchanged] != [line.data for line in new[id_]]

    return sum(map(differs, old.keys() | new.keys()))


def _lines(db: Db, project: Project) -> dict[str, list[Line]]:
    contents, merged = team_file.read(project.team_lessons_path), sources.shared(db, project)
    lines = {}
    for lesson in sources.all_lessons(db, project):
        old = contents.lines.get(lesson.id) if lesson.id in merged.lines else None
        # A chain names its files as the agent did.
        shared = replace(lesson, files=relative_files(project, lesson.files))
        disputed = merged.disputed.get(lesson.id, ())
        edited = storage.curation_of(db, lesson.id).unexported if disputed else ()
        lines[lesson.id] = team_file.rewritten(old, shared, [n for n in disputed if n in edited])
    return lines


def _mark_exported(db: Db, before: sources.Shared, *, written: set[str], found: set[str]) -> None:
    """A change to a line that is only on another branch goes on waiting for it."""
    for id_, task_type in storage.all_ids(db):
        if id_ not in written and id_ not in found:
            continue
        old = storage.curation_of(db, id_)
        new = replace(old, unexported={}, by_agent=(), weakened=())
        if storage.get(db, id_) is None:
            new = Curation(revision=old.revision, deleted_at=old.deleted_at)
        else:
            was_there = id_ in before.lines and old.line == "unmatched"
            new = replace(new, line="theirs" if was_there or old.line == "theirs" else "ours")
        if new != old:
            revision = new.revision + bool(old.unexported)
            storage.save_curation(db, id_, task_type, replace(new, revision=revision))
