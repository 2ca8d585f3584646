"""Format 5."""

from sqlite_utils import Database

from ldd_mcp.store.migrations.m005 import chains, debates, deliveries, lessons, runs


def up(db: Database) -> None:
    for part in (lessons, runs, chains, debates, deliveries):
        part.up(db)
