"""Format 5."""

from sqlite_utils import Database

from ldd_mcp.store.migrations.m005 import chains, debates, deliveries, lessons


def up(db: Database) -> None:
    for part in (lessons, chains, debates, deliveries):
        part.up(db)
