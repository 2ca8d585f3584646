"""Lessons' topics, triggers and sources."""

from sqlite_utils import Database


def up(db: Database) -> None:
    pass
