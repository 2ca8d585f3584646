"""What format 5 changes for lessons."""

from sqlite_utils import Database


def up(db: Database) -> None:
    pass
