"""Numbered migrations. A released one is never edited: add the next number instead."""

import sqlite3
from importlib import import_module

NAMES = ("m001_records", "m002_calibration", "m003_lessons", "m004", "m005")
#: Kept in `PRAGMA user_version`, so that opening a current store imports none of this.
FORMAT = len(NAMES)
#: "LDDm", kept in `PRAGMA application_id` to tell our store from someone else's database.
APPLICATION_ID = 0x4C44446D


def migrate(connection: sqlite3.Connection) -> None:
    """Apply what is missing, inside the caller's transaction."""
    # Imported late: it takes 200 ms wherever numpy is installed.
    from sqlite_utils import Database, Migrations

    migrations = Migrations("ldd")
    for name in NAMES:
        migrations(name=name)(import_module(f"{__name__}.{name}").up)
    migrations.apply(Database(connection, execute_plugins=False, recursive_triggers=False))
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {FORMAT}")
