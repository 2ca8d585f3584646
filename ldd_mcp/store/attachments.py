"""The files beside the store that a backup carries inside it, so that it is one file."""

from contextlib import suppress

from ldd_mcp.file_lock import open_private
from ldd_mcp.project import Project
from ldd_mcp.store.database import Db

_NAMES = ("deliveries.jsonl", "batch_results.jsonl")


def pack(copy: Db, project: Project) -> None:
    for name in _NAMES:
        path = project.folder / name
        with suppress(OSError):
            # A repository could commit a link of that name, to any file.
            if path.is_file() and not path.is_symlink():
                copy.execute("CREATE TABLE IF NOT EXISTS attachments (name PRIMARY KEY, content)")
                copy.execute("REPLACE INTO attachments VALUES (?, ?)", (name, path.read_bytes()))


def any_in(db: Db) -> bool:
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = 'attachments'").fetchone())


def contents(db: Db) -> dict[str, bytes]:
    rows = db.execute("SELECT name, content FROM attachments") if any_in(db) else ()
    return {name: data for name, data in rows if name in _NAMES and isinstance(data, bytes)}


def unpack(db: Db, project: Project) -> None:
    """Move them out of a backup that has become the store. An existing file is kept."""
    for name, content in contents(db).items():
        project.private_file(f"{name}*")
        path = project.folder / name
        with suppress(FileExistsError), open(path, "xb", opener=open_private) as stream:
            stream.write(content)
    db.execute("DROP TABLE IF EXISTS attachments")
