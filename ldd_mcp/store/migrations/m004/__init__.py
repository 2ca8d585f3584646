"""Format 4. Each feature's tables are in a module of their own, and all are applied together."""

from sqlite_utils import Database

from ldd_mcp.store.migrations.m004 import lessons, runs


def up(db: Database) -> None:
    for part in (lessons, runs):
        part.up(db)
