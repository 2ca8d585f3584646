"""How far the store lags behind the team files. Every hook asks this, so it imports little."""

from __future__ import annotations

from pathlib import Path

from ldd_mcp.project import Project, find_project
from ldd_mcp.text import clean

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ldd_mcp.store.database import Db

# Part of each stamp, so that a file which an older release took in is read again for new fields.
_READER = 2


def stamp(path: Path) -> str:
    """Changes whenever the file does. Empty where there is none."""
    try:
        stat = path.stat()
    except OSError:
        return ""
    return f"{_READER}:{stat.st_ino}:{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"


def key(path: Path) -> str:
    return clean(str(path))


def changed_files(db: Db | None, project: Project) -> dict[Path, str]:
    """The team files that differ from what the store took in, with their stamps now.

    Each worktree has its own. One that is gone, or is no longer this project's, has an empty stamp.
    """
    known = dict(db.execute("SELECT path, stamp FROM lesson_team_files")) if db else {}
    own = project.team_lessons_path
    own_stamp, changed = known.pop(key(own), ""), {}
    for name, taken_in in known.items():
        now = stamp(path := Path(name))
        if now and find_project(path.parent.parent).folder != project.folder:
            now = ""
        if now != taken_in:
            changed[path] = now
    # This worktree's file comes last, so that its wording wins.
    if (now := stamp(own)) != own_stamp or (changed and now):
        changed[own] = now
    return changed


def note(db: Db, project: Project) -> str | None:
    """What was skipped when this worktree's team file was last taken in."""
    query = "SELECT note FROM lesson_team_files WHERE path = ?"
    row = db.execute(query, (key(project.team_lessons_path),)).fetchone()
    return row[0] if row else None
