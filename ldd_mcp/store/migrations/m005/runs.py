"""What format 5 changes for runs."""

from sqlite_utils import Database


def up(db: Database) -> None:
    pass
