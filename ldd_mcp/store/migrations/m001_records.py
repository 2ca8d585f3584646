"""Chains, debates and dialogues, their events, and the counts derived from chains."""

from sqlite_utils import Database


def up(db: Database) -> None:
    db.execute("""
        CREATE TABLE records (
            id TEXT PRIMARY KEY,
            kind TEXT NOT NULL,
            title TEXT NOT NULL,
            task_type TEXT,
            state TEXT NOT NULL,
            opened_at TEXT NOT NULL,
            updated_at TEXT NOT NULL,
            head TEXT NOT NULL,
            last_call TEXT,
            last_result TEXT
        )""")
    db.execute("CREATE INDEX records_by_kind ON records (kind, opened_at)")
    db.execute("CREATE INDEX records_open ON records (opened_at) WHERE state = 'open'")
    db.execute(
        "CREATE INDEX records_open_by_type ON records (task_type, opened_at) WHERE state = 'open'"
    )
    db.execute("""
        CREATE TABLE events (
            id INTEGER PRIMARY KEY,
            record_id TEXT NOT NULL REFERENCES records (id) ON DELETE CASCADE,
            kind TEXT NOT NULL,
            at TEXT NOT NULL,
            body TEXT NOT NULL
        )""")
    db.execute("CREATE INDEX events_by_record ON events (record_id)")
    db.execute("""
        CREATE TABLE tallies (
            task_type TEXT NOT NULL,
            name TEXT NOT NULL,
            key TEXT NOT NULL,
            value INTEGER NOT NULL,
            PRIMARY KEY (task_type, name, key)
        ) WITHOUT ROWID""")
    db.execute(
        "CREATE INDEX tallies_top_failures ON tallies (task_type, value DESC, key) "
        "WHERE name = 'failure_mode'"
    )
