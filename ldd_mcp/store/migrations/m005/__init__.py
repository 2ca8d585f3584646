"""Format 5."""

from sqlite_utils import Database

from ldd_mcp.store.migrations.m005 import chains, deliveries, lessons, runs


def up(db: Database) -> None:
    for part in (lessons, runs, chains, deliveries):
        part.up(db)
