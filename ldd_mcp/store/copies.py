"""Where the automatic copies of a store are: in the git folder, which `git clean` leaves alone.

A copy is named after the time at which its store was created. So a new store never overwrites the
copy of a lost one, and a restored store goes on updating its own copy.
"""

import os
import sqlite3
import time
from pathlib import Path
from zlib import crc32

from ldd_mcp.errors import StoreError
from ldd_mcp.project import Project

_NOTICE_SECONDS = 24 * 3600


def folder_of(project: Project) -> Path | None:
    """None outside git."""
    git = project.git_folder
    if git is None:
        return None
    # A repository may hold several projects. A relative path survives moving the repository.
    place = project.path_in_worktree.as_posix()
    return git / "ldd-mcp" / f"{crc32(os.fsencode(place)):08x}"


def name_for(db: sqlite3.Connection) -> str:
    (created,) = db.execute("SELECT min(applied_at) FROM _sqlite_migrations").fetchone()
    return _name(str(created))


def all_copies(project: Project) -> list[Path]:
    """Oldest store first."""
    folder = folder_of(project)
    try:
        names = os.listdir(folder) if folder else []  # noqa: PTH208 - quicker than a glob
    except OSError:
        return []
    return sorted(folder / name for name in names if folder and name.startswith("memory-"))


def lost_copies(project: Project) -> list[Path]:
    """The copies of stores that the project no longer has."""
    return _lost(project)[0]


def loss_notice(project: Project, *, always: bool = False) -> str | None:
    """Says that a lost store can be restored.

    Unless `always`, it says nothing once the user has gone on with a new store for a day.
    """
    lost, current = _lost(project)
    day_ago = time.strftime("%Y%m%d%H%M%S", time.gmtime(time.time() - _NOTICE_SECONDS))
    if not lost or (current and current < _name(day_ago) and not always):
        return None
    return (
        "This project's store was deleted, as by `git clean`, and an automatic copy of its "
        f"lessons and records survives. Run `{restore_command(project)}` to bring them back."
    )


def restore_command(project: Project) -> str:
    """Works from any folder, since a server's may not be the user's."""
    import shlex

    return f"ldd-mcp restore --project {shlex.quote(str(project.root))}"


def _lost(project: Project) -> tuple[list[Path], str | None]:
    """The lost copies, and the name of the current store's."""
    found = all_copies(project)
    if not found or not os.path.exists(project.store_path):  # noqa: PTH110 - never raises
        return found, None
    from ldd_mcp.store.read_only import read_file

    try:
        with read_file(project.store_path, 0.1) as db:
            current = name_for(db)
    except StoreError:
        return [], None
    return [path for path in found if path.name != current], current


def _name(created: str) -> str:
    return f"memory-{''.join(filter(str.isdecimal, created))[:20]}.db"
