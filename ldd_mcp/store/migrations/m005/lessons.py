"""Lessons: the store no longer holds a copy of the team file, and every row is derived again."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from ldd_mcp.errors import RuleViolation
from ldd_mcp.lessons import lesson, sightings, storage, team_file
from ldd_mcp.lessons.field_checks import read_field, relative_files, storable
from ldd_mcp.lessons.lesson import FIELDS
from ldd_mcp.lessons.sources import Curation
from ldd_mcp.lessons.transfer import from_format_4
from ldd_mcp.project import Project
from ldd_mcp.store.database import Db
from ldd_mcp.text import Json, map_strings

_SCHEMA = """
    DROP TABLE lesson_team_files;
    DROP TABLE lessons_to_reindex;
    DROP TABLE lesson_curation;
    DELETE FROM lesson_vectors;
    DELETE FROM lesson_terms;
    INSERT INTO lesson_index (lesson_index) VALUES ('delete-all');
    DROP TABLE lessons;
    ALTER TABLE lesson_sightings RENAME COLUMN chain_id TO source_id;
    ALTER TABLE lesson_ratings RENAME COLUMN chain_id TO source_id;
    CREATE TABLE lesson_curation (
        id TEXT PRIMARY KEY,
        task_type TEXT NOT NULL,
        overrides INTEGER NOT NULL,
        matched INTEGER NOT NULL,
        body TEXT NOT NULL
    );
    CREATE TABLE lessons (
        key INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        task_type TEXT NOT NULL,
        source TEXT NOT NULL,
        seen INTEGER NOT NULL,
        confirmed INTEGER NOT NULL,
        refuted INTEGER NOT NULL,
        retired INTEGER NOT NULL,
        deliberate INTEGER NOT NULL,
        only_source TEXT,
        thesis TEXT NOT NULL,
        text TEXT NOT NULL,
        details TEXT NOT NULL,
        terms TEXT NOT NULL
    );
    CREATE INDEX lessons_by_type ON lessons (task_type, retired);
    CREATE INDEX lessons_deliberate ON lessons (key) WHERE deliberate
"""


def up(database: Database) -> None:
    db: Db = database.conn
    # What was stored in clear must not stay behind in free pages.
    (was_secure,) = db.execute("PRAGMA secure_delete").fetchone()
    db.execute("PRAGMA secure_delete = ON")
    curations = db.execute("SELECT id, task_type, team_file, body FROM lesson_curation").fetchall()
    oldest_first = db.execute("SELECT id, task_type FROM lessons ORDER BY key").fetchall()
    for statement in _SCHEMA.split(";"):
        db.execute(statement)
    project = _project_of(db)
    lines = team_file.read(project.team_lessons_path).lines if project and curations else {}
    _clean_sightings(db, project)
    for lesson_id, task_type, path, body in curations:
        old = json.loads(body)
        for name in old.keys() & {"added", "team", "edits"}:
            old[name] = _cleaned(old[name], project)
        is_taught = bool(storage.sources_of(db, lesson_id))
        curation = from_format_4(
            old, lines.get(lesson_id), is_taught=is_taught, elsewhere=path is not None
        )
        if not (is_taught or curation.added or curation.unexported or curation.deleted_at):
            curation = Curation()
        storage.save_curation(db, lesson_id, task_type, curation)
    every = dict([*oldest_first, *storage.all_ids(db)])
    for lesson_id, task_type in every.items():
        storage.refresh(db, lesson_id, task_type)
    for lesson_id in _seen_in_other_words(db):
        _split_lookalikes(db, lesson_id, every[lesson_id], lines)
    db.execute(f"PRAGMA secure_delete = {was_secure}")


def _project_of(db: Db) -> Project | None:
    """None for a store in memory."""
    (_, _, file), *_ = db.execute("PRAGMA database_list").fetchall()
    return Project(Path(file).parents[1], Path(file).parent) if file else None


def _cleaned(fields: Json, project: Project | None) -> Json:
    """Without the absolute paths, and the secrets, that earlier releases did not know."""

    def clean(name: str, value: Any) -> Any:
        try:
            return read_field(name, value)
        except RuleViolation:
            # A pattern or example with a secret is refused today, but this one must open.
            return map_strings(value, storable)

    values = {name: clean(name, value) for name, value in fields.items() if name in FIELDS}
    if project and "files" in values:
        values["files"] = relative_files(project, values["files"])
    if any(values[name] != fields[name] for name in values.keys() & {"when", "bad", "good"}):
        values |= {"proven": False, "severity": "warn"}
    return values


def _clean_sightings(db: Db, project: Project | None) -> None:
    rows = db.execute(
        "SELECT rowid, task_type, slot, at, body FROM lesson_sightings WHERE state = 'live'"
    )
    for rowid, task_type, *stored in rows.fetchall():
        old = storage.as_sighting(*stored)
        new = sightings.masked(old)
        if project:
            new = new._replace(files=relative_files(project, new.files))
        if new != old:
            db.execute(
                "UPDATE lesson_sightings SET body = ?, digest = ? WHERE rowid = ?",
                (storage.as_body(new), lesson.lesson_id(task_type, new), rowid),
            )


def _seen_in_other_words(db: Db) -> list[str]:
    rows = db.execute(
        "SELECT DISTINCT lesson_id FROM lesson_sightings "
        "WHERE state = 'live' AND digest != lesson_id"
    )
    return [lesson_id for (lesson_id,) in rows]


def _split_lookalikes(
    db: Db, lesson_id: str, task_type: str, lines: Mapping[str, team_file.Line]
) -> None:
    """Release 0.1.0 merged lessons that only resembled each other. Give each its own id again."""
    rows = db.execute(
        "SELECT source_id, slot, at, body FROM lesson_sightings WHERE lesson_id = ? "
        "AND state = 'live' ORDER BY at, source_id, slot",
        (lesson_id,),
    ).fetchall()
    curation, line = storage.curation_of(db, lesson_id), lines.get(lesson_id)
    # A person who reworded the lesson may have meant it to cover them all.
    if len(rows) + bool(curation.added) < 2 or curation.edits or (line and line.revision):
        return
    seen = [(source_id, storage.as_sighting(*rest)) for source_id, *rest in rows]
    kept = [curation.added or seen[0][1], *([line.lesson] if line else [])]
    for source_id, sighting in seen:
        if any(lesson.repeats(sighting, fields) for fields in kept):
            continue
        own_id = storage.id_for(db, task_type, sighting)
        own = storage.curation_of(db, own_id)
        if curation.retired and storage.get(db, own_id) is None:
            # It was out of use as part of a retired lesson, and stays so until it is restored.
            own = replace(own, retired=True, revision=own.revision + 1)
        db.execute(
            "UPDATE lesson_sightings SET lesson_id = ? WHERE source_id = ? AND slot = ?",
            (own_id, source_id, sighting.slot),
        )
        storage.curate(db, own_id, task_type, own)
    storage.refresh(db, lesson_id, task_type)
