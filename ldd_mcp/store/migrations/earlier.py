"""Formats 1 to 4, which change only tables."""

from sqlite_utils import Database


def m001_records(db: Database) -> None:
    """Chains, debates and dialogues, their events, and the counts derived from chains."""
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


def m002_calibration(db: Database) -> None:
    """What calibration learns from, and snapshots of what it has learned. Both are derived."""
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


def m003_lessons(db: Database) -> None:
    """Lessons: what chains saw, what people decided, and the index derived from both."""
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


def m004(db: Database) -> None:
    _lesson_details(db)
    _runs(db)


def _lesson_details(db: Database) -> None:
    """Lessons' topics, triggers and authors."""
    db.execute("ALTER TABLE lessons ADD COLUMN details TEXT NOT NULL DEFAULT '{}'")
    db.execute(
        "CREATE INDEX lessons_with_details ON lessons (key) "
        "WHERE details != '{}' OR task_type = '*'"
    )
    db.execute("CREATE INDEX lesson_curation_by_file ON lesson_curation (team_file)")
    # Cyrillic, Arabic and Korean words now lose their endings. Only the lessons that hold such
    # words need new search terms, and they get them in batches after the store has opened.
    db.execute("CREATE TABLE lessons_to_reindex (id TEXT PRIMARY KEY) WITHOUT ROWID")
    db.execute(
        "INSERT INTO lessons_to_reindex SELECT id FROM lessons "
        "WHERE cues GLOB '*[\u0400-\u04ff\u0600-\u06ff\uac00-\ud7a3]*'"
    )


def _runs(db: Database) -> None:
    """Runs, the bugs that chains left open, and calibration's backlog."""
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
