"""Blocks that were retired or weakened. An agent or a pull request can do that, so it is shown."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ldd_mcp.errors import LddError
from ldd_mcp.files import read_text, replacing
from ldd_mcp.lessons import sources, team_file
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.sources import Curation
from ldd_mcp.project import Project
from ldd_mcp.store.database import Db

#: A change to a block that no team file has may never be exported, so it is shown for this long.
_SHOWN_FOR = timedelta(days=7)
#: Beside the personal file: by id, how and when each of its blocks was weakened.
_PERSONAL_NOTES = "weakened.json"
_DECIDING = ("when", "unless", "paths", "reads", "on", "must_pass", "also_change", "before")


def blocks(lesson: Lesson | None) -> bool:
    return lesson is not None and lesson.severity == "block" and not lesson.retired


def how_weakened(old: Lesson, new: Lesson | None) -> str | None:
    """Words to follow "The block ID", if it may now let through what it did not."""
    if not blocks(old):
        return None
    if new is None:
        return "was removed"
    if not blocks(new):
        return "was retired" if new.retired else "was turned into a warning"
    stricter = {"unless": "", "reads": "text", "paths": ()}
    changed = [
        name
        for name in _DECIDING
        if getattr(new, name) not in (getattr(old, name), stricter.get(name))
    ]
    return f"had its {', '.join(changed)} changed" if changed else None


def weakened(path: Path, before: str, after: str) -> list[tuple[Lesson, str]]:
    """Between two texts of the team file: each block as it was, and what happened to it."""
    old, new = (team_file.parse(text.encode(errors="replace")).lines for text in (before, after))
    # A line that joins another may be a revert, which only the file's commits show.
    joined = {id_ for id_ in old.keys() & new.keys() if len(new[id_].sides) > len(old[id_].sides)}
    new |= {
        id_: line
        for id_, line in team_file.read(path).lines.items()
        if id_ in joined and line.sides
    }
    found = (
        (line.lesson, how_weakened(line.lesson, new[id_].lesson if id_ in new else None))
        for id_, line in old.items()
    )
    return [(lesson, how) for lesson, how in found if how]


def weakened_here(db: Db | None, project: Project) -> list[tuple[Lesson, str]]:
    """In this store, and not yet exported. A forgotten lesson has only its id."""
    query = "SELECT id, body FROM lesson_curation WHERE json_type(body, '$.weakened') IS NOT NULL"
    lines = team_file.read(project.team_lessons_path).lines
    since = (datetime.now(UTC) - _SHOWN_FOR).isoformat()
    found = []
    for id_, body in db.execute(query).fetchall() if db else ():
        how, at = Curation.load(body).weakened
        now, line = sources.find(db, project, id_), lines.get(id_)
        if line and blocks(line.lesson):
            if still := how_weakened(line.lesson, now):
                found.append((line.lesson, still))
        elif at > since:
            found.append((now or Lesson(id=id_), how))
    return found


def note_personal_change(file: Path, old: Lesson, new: Lesson | None) -> None:
    """The personal file has no store and no history, which would show a weakening."""
    notes = _personal_notes(file)
    if how := how_weakened(old, new):
        notes[old.id] = (how, datetime.now(UTC).isoformat())
    elif blocks(old) or not blocks(new) or not notes.pop(old.id, None):
        return
    with replacing(file.with_name(_PERSONAL_NOTES), is_ours=lambda _: True) as stream:
        json.dump(notes, stream)


def weakened_personal(project: Project) -> list[tuple[Lesson, str]]:
    return [
        (sources.find(None, project, id_) or Lesson(id=id_), how)
        for file in sources.user_files(project)
        for id_, (how, _) in _personal_notes(file).items()
    ]


def _personal_notes(file: Path) -> dict[str, tuple[str, str]]:
    since = (datetime.now(UTC) - _SHOWN_FOR).isoformat()
    try:
        notes = json.loads(read_text(file.with_name(_PERSONAL_NOTES)))
        return {id_: (how, at) for id_, (how, at) in notes.items() if at > since}
    except (LddError, ValueError):
        return {}
