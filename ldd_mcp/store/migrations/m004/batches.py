"""The state from which a batch resumes."""

from sqlite_utils import Database


def up(db: Database) -> None:
    pass
