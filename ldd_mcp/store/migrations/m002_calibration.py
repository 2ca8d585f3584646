"""What calibration learns from, and snapshots of what it has learned. Both derive from records."""

from sqlite_utils import Database


def up(db: Database) -> None:
    db.execute("""
        CREATE TABLE calibration_observations (
            task_type TEXT NOT NULL,
            sort_key TEXT NOT NULL,
            chain_id TEXT NOT NULL,
            agent TEXT NOT NULL,
            body TEXT NOT NULL,
            PRIMARY KEY (task_type, sort_key, chain_id)
        ) WITHOUT ROWID""")
    db.execute("CREATE UNIQUE INDEX calibration_by_chain ON calibration_observations (chain_id)")
    # A row is one learner's state just after the observation at `position`.
    db.execute("""
        CREATE TABLE calibration_snapshots (
            task_type TEXT NOT NULL,
            learner TEXT NOT NULL,
            position INTEGER NOT NULL,
            sort_key TEXT NOT NULL,
            chain_id TEXT NOT NULL,
            unchecked BLOB,
            checked BLOB,
            PRIMARY KEY (task_type, learner, position)
        )""")
    db.execute(
        "CREATE INDEX calibration_by_position ON calibration_snapshots (task_type, position)"
    )
