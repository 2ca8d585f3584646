"""Lessons: what chains saw, what people decided, and the index derived from both."""

from sqlite_utils import Database


def up(db: Database) -> None:
    # A row has no body while an import awaits its chain, or after its lesson was deleted.
    db.execute("""
        CREATE TABLE lesson_sightings (
            chain_id TEXT NOT NULL,
            slot TEXT NOT NULL,
            digest TEXT NOT NULL,
            lesson_id TEXT NOT NULL,
            state TEXT NOT NULL CHECK (state IN ('live', 'awaited', 'deleted')),
            task_type TEXT NOT NULL,
            at TEXT,
            body TEXT,
            PRIMARY KEY (chain_id, slot)
        )""")
    db.execute(
        "CREATE INDEX lesson_sightings_by_lesson "
        "ON lesson_sightings (lesson_id, state, at, chain_id, slot)"
    )
    db.execute("""
        CREATE TABLE lesson_ratings (
            chain_id TEXT NOT NULL,
            lesson_id TEXT NOT NULL,
            confirmed INTEGER NOT NULL,
            refuted INTEGER NOT NULL,
            PRIMARY KEY (chain_id, lesson_id)
        ) WITHOUT ROWID""")
    db.execute("CREATE INDEX lesson_ratings_by_lesson ON lesson_ratings (lesson_id)")
    db.execute("""
        CREATE TABLE lesson_curation (
            id TEXT PRIMARY KEY,
            task_type TEXT NOT NULL,
            team_file TEXT,
            body TEXT NOT NULL
        )""")
    db.execute("""
        CREATE TABLE lesson_team_files (
            path TEXT PRIMARY KEY,
            stamp TEXT NOT NULL,
            note TEXT
        )""")
    db.execute("""
        CREATE TABLE lessons (
            key INTEGER PRIMARY KEY,
            id TEXT NOT NULL UNIQUE,
            task_type TEXT NOT NULL,
            seen INTEGER NOT NULL,
            confirmed INTEGER NOT NULL,
            refuted INTEGER NOT NULL,
            retired INTEGER NOT NULL,
            only_chain TEXT,
            cues TEXT NOT NULL,
            thesis TEXT NOT NULL,
            text TEXT NOT NULL,
            failure_mode TEXT,
            files TEXT NOT NULL
        )""")
    db.execute("CREATE INDEX lessons_by_type ON lessons (task_type, retired)")
    db.execute("""
        CREATE TABLE lesson_terms (
            term TEXT NOT NULL,
            task_type TEXT NOT NULL,
            retired INTEGER NOT NULL,
            lessons INTEGER NOT NULL,
            PRIMARY KEY (term, task_type, retired)
        ) WITHOUT ROWID""")
    # `columnsize=0` would save a write, but then tools that dump a database fail on this table.
    db.execute(
        "CREATE VIRTUAL TABLE lesson_index USING "
        "fts5(terms, content='', detail=none, tokenize='ascii')"
    )
    # Ids only grow, so a process can fetch just the vectors that it has not yet seen.
    db.execute("""
        CREATE TABLE lesson_vectors (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            key INTEGER NOT NULL REFERENCES lessons (key) ON DELETE CASCADE,
            model TEXT NOT NULL,
            vector BLOB NOT NULL,
            UNIQUE (key, model)
        )""")
