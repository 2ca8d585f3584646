"""Commands that were run as evidence."""

from sqlite_utils import Database


def up(db: Database) -> None:
    pass
