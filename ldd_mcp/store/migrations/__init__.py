"""Numbered migrations. A released one is never edited: add the next number instead."""

import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

NAMES = ("m001_records", "m002_calibration", "m003_lessons", "m004", "m005")
#: Kept in `PRAGMA user_version`, so that opening a current store imports none of this.
FORMAT = len(NAMES)
#: "LDDm", kept in `PRAGMA application_id` to tell our store from someone else's database.
APPLICATION_ID = 0x4C44446D
#: Format 4 kept these beside the store, and its backups in the table `attachments`.
#: Each name is given with how the file began.
_SIDE_FILES = {
    "deliveries.jsonl": b"",
    "batch_results.jsonl": b'{"format": "ldd-mcp batch results"',
    "dismissed.txt": b"",
}


def side_files(folder: Path) -> list[Path]:
    return [folder / name for name, start in _SIDE_FILES.items() if _is_ours(folder / name, start)]


def _is_ours(path: Path, start: bytes) -> bool:
    # A repository could commit a link of that name, to any file.
    if not path.is_file() or path.is_symlink():
        return False
    with suppress(FileNotFoundError), path.open("rb") as stream:
        return stream.read(len(start)) == start
    return False


def migrate(connection: sqlite3.Connection, attachments: Iterable[Path] = ()) -> None:
    """Apply what is missing, inside the caller's transaction."""
    # Imported late: it takes 200 ms wherever numpy is installed.
    from sqlite_utils import Database, Migrations

    from ldd_mcp.store.migrations import earlier, m005

    # Secrets that a migration masks must not stay in free pages.
    connection.execute("PRAGMA secure_delete = ON")
    connection.execute("CREATE TABLE IF NOT EXISTS attachments (name PRIMARY KEY, content)")
    for path in attachments:
        connection.execute("REPLACE INTO attachments VALUES (?, ?)", (path.name, path.read_bytes()))
    migrations = Migrations("ldd")
    steps = (earlier.m001_records, earlier.m002_calibration, earlier.m003_lessons, earlier.m004)
    for name, step in zip(NAMES, (*steps, m005.up), strict=False):
        migrations(name=name)(step)
    migrations.apply(Database(connection, execute_plugins=False, recursive_triggers=False))
    connection.execute("DROP TABLE IF EXISTS attachments")
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {FORMAT}")
