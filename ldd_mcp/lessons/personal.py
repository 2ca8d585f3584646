"""Writing the user's own lessons, which hold in all their projects and enter none of their stores.

The file has the team file's format, and is changed in place: there is nothing to export.
"""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from ldd_mcp.clients.client import Client, all_clients
from ldd_mcp.clients.settings import Scope
from ldd_mcp.errors import LddError, RuleViolation
from ldd_mcp.files import read_text, replacing
from ldd_mcp.lessons import team_file
from ldd_mcp.lessons.lesson import Lesson, exact_id, lesson_id, repeats
from ldd_mcp.lessons.sources import user_files
from ldd_mcp.lessons.weakening import note_personal_change
from ldd_mcp.project import Project

_LOCK_SECONDS = 30


def lessons(project: Project) -> dict[str, Lesson]:
    files = (team_file.read(path, source="user") for path in user_files(project))
    return {id_: line.lesson for contents in files for id_, line in contents.lines.items()}


def id_for(project: Project, task_type: str, fields: Lesson) -> str:
    """The id of the personal lesson that this one repeats, or else one that no project's has."""
    known = lessons(project)
    for each in known.values():
        if each.task_type == task_type and repeats(each, fields):
            return each.id
    own = exact_id(task_type, fields, personal=True)
    while own in known:
        own = lesson_id(task_type, Lesson(text=own), personal=True)
    return own


@contextmanager
def locked(project: Project) -> Iterator[None]:
    """Several projects may write at once. Hold this from reading a lesson until it is saved."""
    if not project.user_lessons_paths:
        raise RuleViolation(
            "scope",
            "a shared server, or a user with no home folder, has no personal lessons",
            "Tell the user to run `ldd-mcp lessons add --user` on their own machine",
        )
    # The last file is the one that every process finds, whatever its environment.
    folder = (user_files(project) or project.user_lessons_paths[:1])[-1].parent
    with ExitStack() as stack:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # SQLite's lock works on every system, and ends with its process.
            lock = sqlite3.connect(folder / "lessons.lock", timeout=_LOCK_SECONDS)
            stack.enter_context(closing(lock)).execute("BEGIN EXCLUSIVE")
        except (OSError, sqlite3.Error) as error:
            raise LddError(f"Cannot write in {folder}: {error}. Make it writable.") from error
        yield


def save(project: Project, lesson: Lesson) -> None:
    _rewrite(project, lesson.id, lesson)


def remove(project: Project, lesson_id: str) -> None:
    _rewrite(project, lesson_id, None)


def copy_to(project: Project, path: Path | None) -> tuple[Path, int]:
    """Gives the file and how many lessons it holds. A folder, or None, gets a dated file."""
    files = [team_file.read(each, source="user") for each in user_files(project)]
    lines = {id_: line.sides or [line] for each in files for id_, line in each.lines.items()}
    if not lines:
        raise LddError("You have no personal lessons. `ldd-mcp lessons add --user` adds one.")
    if path is None or path.is_dir():
        folder = path or project.user_lessons_paths[0].parent / "backups"
        path = folder / f"personal-lessons-{datetime.now(UTC):%Y%m%d-%H%M%S}.jsonl"
    if path.parent.resolve().name == ".ldd" and path.name == project.team_lessons_path.name:
        raise LddError(f"{path} is the team's file, and these lessons are yours. Name another.")
    with replacing(path, is_ours=lambda existing: team_file.read(existing).ours) as stream:
        team_file.write(stream, lines, [text for each in files for text in each.unread])
    return path, len(lines)


def install_hint(project: Project) -> str | None:
    """How to have them told everywhere, for each client that has our hooks only in this project."""

    def has_hooks(client: Client, *, user: bool) -> bool:
        for file in client.settings(Scope(project.root, user)).hook_files:
            with suppress(LddError):
                if re.search(r"ldd[-_]mcp\W+hook\b", read_text(file.path)):
                    return True
        return False

    commands = " and ".join(
        f"`ldd-mcp install {client.name} --user`"
        for client in all_clients()
        if has_hooks(client, user=False) and not has_hooks(client, user=True)
    )
    return (
        f"The hooks are installed only in this project. For all, run {commands}."
        if commands
        else None
    )


def _rewrite(project: Project, id_: str, lesson: Lesson | None) -> None:
    files = {path: team_file.read(path, source="user") for path in user_files(project)}
    holders = [path for path, contents in files.items() if id_ in contents.lines]
    for path in holders or project.user_lessons_paths[:1]:
        contents = files.get(path, team_file.Contents())
        if path in files:
            # Refuses a file that cannot be read whole, and so could not be written back.
            read_text(path)
        lines = {each: list(line.sides or [line]) for each, line in contents.lines.items()}
        old = contents.lines.get(id_)
        lines[id_] = team_file.rewritten(old, lesson) if lesson else []
        with replacing(path, is_ours=lambda _: True) as stream:
            team_file.write(stream, lines, contents.unread)
        if path not in files:
            path.chmod(0o600)
        if old:
            note_personal_change(path, old.lesson, lesson)
