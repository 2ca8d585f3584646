"""Format 5 keeps deliveries, batch attempts and dismissals in tables, where 4 had three files."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sqlite_utils import Database

from ldd_mcp.errors import LddError
from ldd_mcp.files import decode

_SCHEMA = (
    # `lessons` is JSON: times told, by id. A `summed` row stands for many texts since `at`.
    """CREATE TABLE deliveries (
        id TEXT PRIMARY KEY,
        at TEXT NOT NULL,
        route TEXT NOT NULL,
        characters INTEGER NOT NULL,
        lessons TEXT NOT NULL,
        conversation TEXT NOT NULL DEFAULT '',
        summed INTEGER NOT NULL DEFAULT 0
    )""",
    # Running sums, so that asking costs the same in an old store as in a new one.
    """CREATE TABLE route_sums (
        route TEXT PRIMARY KEY,
        characters INTEGER NOT NULL,
        since TEXT NOT NULL
    ) WITHOUT ROWID""",
    """CREATE TABLE lesson_sums (
        lesson_id TEXT NOT NULL,
        route TEXT NOT NULL,
        times INTEGER NOT NULL,
        characters REAL NOT NULL,
        last_told TEXT NOT NULL,
        PRIMARY KEY (lesson_id, route)
    ) WITHOUT ROWID""",
    """CREATE TABLE conversation_sums (
        conversation TEXT PRIMARY KEY,
        characters INTEGER NOT NULL,
        since TEXT NOT NULL
    ) WITHOUT ROWID""",
    "CREATE INDEX conversations_by_time ON conversation_sums (since)",
    # The lessons of one text share its characters equally.
    """CREATE TRIGGER add_up_delivery AFTER INSERT ON deliveries BEGIN
        INSERT INTO route_sums VALUES (new.route, new.characters, new.at)
        ON CONFLICT DO UPDATE SET
            characters = characters + excluded.characters, since = min(since, excluded.since);
        INSERT INTO conversation_sums
        SELECT new.conversation, new.characters, new.at WHERE new.conversation != ''
        ON CONFLICT DO UPDATE SET
            characters = characters + excluded.characters, since = min(since, excluded.since);
        INSERT INTO lesson_sums
        SELECT key, new.route, value,
            new.characters * value / (SELECT total(value) FROM json_each(new.lessons)),
            iif(new.summed, '', new.at)
        FROM json_each(new.lessons) WHERE value > 0
        ON CONFLICT DO UPDATE SET
            times = times + excluded.times,
            characters = characters + excluded.characters,
            last_told = max(last_told, excluded.last_told);
    END""",
    """CREATE TABLE catches (
        id TEXT PRIMARY KEY,
        at TEXT NOT NULL,
        route TEXT NOT NULL,
        lesson_id TEXT NOT NULL,
        text TEXT NOT NULL,
        path TEXT NOT NULL,
        line INTEGER NOT NULL,
        outcome TEXT NOT NULL,
        times INTEGER NOT NULL,
        trigger TEXT NOT NULL,
        conversation TEXT NOT NULL,
        root TEXT NOT NULL,
        copies INTEGER NOT NULL,
        others INTEGER NOT NULL,
        complying INTEGER NOT NULL
    )""",
    "CREATE INDEX catches_by_time ON catches (at)",
    "CREATE INDEX catches_by_lesson ON catches (lesson_id, trigger, outcome, times)",
    """CREATE TABLE interruptions (
        id TEXT PRIMARY KEY,
        at TEXT NOT NULL,
        kind TEXT NOT NULL,
        outcome TEXT NOT NULL,
        conversation TEXT NOT NULL,
        work TEXT NOT NULL
    )""",
    "CREATE INDEX interruptions_by_kind ON interruptions (kind, outcome, conversation)",
    """CREATE TABLE cut_offs (
        lesson_id TEXT PRIMARY KEY,
        at TEXT NOT NULL,
        reason TEXT NOT NULL,
        trigger TEXT NOT NULL
    ) WITHOUT ROWID""",
    "CREATE TABLE batch_attempts (key TEXT PRIMARY KEY, result TEXT NOT NULL) WITHOUT ROWID",
    # `key` is the candidate's id less its path, which changes when a rule moves to another file.
    "CREATE TABLE dismissals (key TEXT PRIMARY KEY, id TEXT NOT NULL) WITHOUT ROWID",
)


def up(db: Database) -> None:
    for statement in _SCHEMA:
        db.execute(statement)
    readers = {
        "deliveries.jsonl": _read_deliveries,
        "batch_results.jsonl": _read_batch_attempts,
        "dismissed.txt": _read_dismissals,
    }
    if db["attachments"].exists():
        for name, content in db.execute("SELECT name, content FROM attachments").fetchall():
            if name in readers and isinstance(content, bytes):
                readers[name](db.conn, content)


def _read_deliveries(db: sqlite3.Connection, content: bytes) -> None:
    from ldd_mcp.lessons.deliveries import transfer

    # A later line replaced an earlier one with its id.
    for entry in {str(each.get("id")): each for each in _objects(content)}.values():
        with suppress(LddError):
            transfer.restore(db, entry)


def _read_batch_attempts(db: sqlite3.Connection, content: bytes) -> None:
    for line in _objects(content):
        for key, result in line.items():
            if result is None:
                db.execute("DELETE FROM batch_attempts WHERE key = ?", (key,))
            elif isinstance(result, dict):
                db.execute("REPLACE INTO batch_attempts VALUES (?, ?)", (key, json.dumps(result)))


def _read_dismissals(db: sqlite3.Connection, content: bytes) -> None:
    for line in decode(content).splitlines():
        candidate_id = line.strip().strip("[]")
        if key := candidate_id.rpartition("#")[2]:
            db.execute("INSERT OR IGNORE INTO dismissals VALUES (?, ?)", (key, candidate_id))


def _objects(content: bytes) -> Iterator[dict[str, Any]]:
    for line in content.splitlines():
        # A writer that was killed may have left half a line.
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(line), dict):
                yield value
