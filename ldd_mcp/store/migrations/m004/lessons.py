"""Lessons' topics, triggers and authors."""

from sqlite_utils import Database


def up(db: Database) -> None:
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
