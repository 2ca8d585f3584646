"""When each lesson was told, and what followed."""

from sqlite_utils import Database


def up(db: Database) -> None:
    pass
