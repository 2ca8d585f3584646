"""Commands that were run as evidence, the bugs that chains left open, and calibration's backlog."""

from sqlite_utils import Database


def up(db: Database) -> None:
    db.execute("""
        CREATE TABLE runs (
            id TEXT PRIMARY KEY,
            at TEXT NOT NULL,
            command_key TEXT NOT NULL,
            body TEXT NOT NULL,
            output TEXT NOT NULL
        )""")
    db.execute("CREATE INDEX runs_by_time ON runs (at)")
    db.execute("CREATE INDEX runs_by_command ON runs (command_key)")
    # `record_id` is no foreign key, so that an import may bring runs and records in any order.
    db.execute("""
        CREATE TABLE run_citations (
            run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
            record_id TEXT NOT NULL,
            PRIMARY KEY (run_id, record_id)
        ) WITHOUT ROWID""")
    db.execute("""
        CREATE TABLE run_artifacts (
            worktree BLOB NOT NULL,
            path BLOB NOT NULL,
            entry BLOB NOT NULL,
            since TEXT NOT NULL,
            PRIMARY KEY (worktree, path)
        ) WITHOUT ROWID""")
    # Changes to calibration's observations that its snapshots do not reflect yet.
    db.execute("""
        CREATE TABLE calibration_backlog (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            task_type TEXT NOT NULL,
            sort_key TEXT NOT NULL,
            chain_id TEXT NOT NULL,
            deferred_at REAL
        )""")
    db.execute("CREATE INDEX calibration_backlog_by_type ON calibration_backlog (task_type)")
    # Derived from chains. No earlier release could mark a bug as open, so it starts empty.
    db.execute("""
        CREATE TABLE open_bugs (
            chain_id TEXT NOT NULL REFERENCES records (id) ON DELETE CASCADE,
            number INTEGER NOT NULL,
            at TEXT NOT NULL,
            PRIMARY KEY (chain_id, number)
        ) WITHOUT ROWID""")
