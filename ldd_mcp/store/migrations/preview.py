"""Lets a reader query a format 3 store as if it were migrated, without writing or copying it.

SQLite looks a name up among a connection's temporary tables and views first.
"""

import sqlite3

_NEW_TABLES = {
    "calibration_backlog": "id, task_type, sort_key, chain_id, deferred_at",
    "lessons_to_reindex": "id",
    "open_bugs": "chain_id, number, at",
    "run_artifacts": "worktree, path, entry, since",
    "run_citations": "run_id, record_id",
    "runs": "id, at, command_key, body, output",
}
_NEW_COLUMNS = {"lessons": "'{}' AS details"}


def show_format_3_as_current(db: sqlite3.Connection) -> None:
    for table, columns in _NEW_TABLES.items():
        db.execute(f"CREATE TEMP TABLE {table} ({columns})")
    for table, columns in _NEW_COLUMNS.items():
        db.execute(f"CREATE TEMP VIEW {table} AS SELECT *, {columns} FROM main.{table}")
