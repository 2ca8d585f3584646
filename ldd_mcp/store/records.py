"""Chains, debates and dialogues as stored: a fixed head, and events that only grow.

An event holds a move together with the decision on it, so loading applies no rule again.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from ldd_mcp.errors import RuleViolation
from ldd_mcp.masking.mask import mask, may_hold_secret
from ldd_mcp.store import database
from ldd_mcp.store.database import Db, random_id
from ldd_mcp.text import Json, clean, compact_json, map_strings, one_line, quoted

Kind = Literal["chain", "debate", "dialogue"]

PREFIXES: dict[Kind, str] = {"chain": "c", "debate": "d", "dialogue": "s"}
_MAX_TITLE = 120
_COLUMNS = "id, kind, title, task_type, state, opened_at, updated_at, head"


@dataclass(frozen=True)
class Event:
    kind: str
    at: str
    body: Json


@dataclass(frozen=True)
class Record:
    id: str
    kind: Kind
    title: str
    task_type: str | None
    state: str
    """`open` while unfinished; each protocol names its other states."""
    opened_at: str
    updated_at: str
    head: Json
    events: tuple[Event, ...] = ()


def new_id(kind: Kind) -> str:
    return random_id(PREFIXES[kind])


def create(db: Db, kind: Kind, title: str, head: Json, *, task_type: str | None = None) -> Record:
    at = database.now()
    record = Record(new_id(kind), kind, title, task_type, "open", at, at, head)
    insert(db, record)
    return record


def insert(db: Db, record: Record) -> None:
    """Store a whole record, events included."""
    title = one_line(_storable(record.title), _MAX_TITLE)
    row = (record.id, record.kind, title, record.task_type, record.state)
    db.execute(
        f"INSERT INTO records ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (*row, record.opened_at, record.updated_at, masked_json(record.head)),
    )
    for event in record.events:
        _insert_event(db, record.id, event)


def append(db: Db, record_id: str, event: Event, *, state: str = "open") -> None:
    _insert_event(db, record_id, event)
    db.execute(
        "UPDATE records SET state = ?, updated_at = ?, last_call = NULL, last_result = NULL "
        "WHERE id = ?",
        (state, event.at, record_id),
    )


def find(db: Db, record_id: str) -> Record | None:
    row = db.execute(f"SELECT {_COLUMNS} FROM records WHERE id = ?", (record_id,)).fetchone()
    return None if row is None else _with_events(db, row)


def load(db: Db, record_id: str, kind: Kind) -> Record:
    record = find(db, record_id)
    if record is None or record.kind != kind:
        raise RuleViolation(
            f"{kind}_id",
            f"this project has no {kind} {quoted(record_id, 40)}",
            f"Call cot_health to list what is open, or open a new {kind}",
        )
    return record


def scan(db: Db, kind: Kind, *, newest_first: bool = False) -> Iterator[Record]:
    """Every record of a kind, one at a time, in the order they were opened."""
    order = "DESC" if newest_first else "ASC"
    query = f"SELECT {_COLUMNS} FROM records WHERE kind = ? ORDER BY opened_at {order}"
    for row in db.execute(query, (kind,)):
        yield _with_events(db, row)


def unfinished(db: Db, limit: int, *, task_type: str | None = None) -> list[Json]:
    """`{id, kind, title}` of open records, newest first."""
    where, values = ("AND task_type = ?", [task_type]) if task_type else ("", [])
    rows = db.execute(
        f"SELECT id, kind, title FROM records WHERE state = 'open' {where} "
        "ORDER BY opened_at DESC LIMIT ?",
        (*values, limit),
    )
    return [{"id": id_, "kind": kind, "title": title} for id_, kind, title in rows]


def newest(db: Db, limit: int) -> list[Json]:
    """`{id, kind, title, state, opened_at}` of the records opened last."""
    names = ("id", "kind", "title", "state", "opened_at")
    query = f"SELECT {', '.join(names)} FROM records ORDER BY opened_at DESC LIMIT ?"
    return [dict(zip(names, row, strict=True)) for row in db.execute(query, (limit,))]


def delete(db: Db, record_id: str) -> None:
    db.execute("DELETE FROM records WHERE id = ?", (record_id,))


def _insert_event(db: Db, record_id: str, event: Event) -> None:
    db.execute(
        "INSERT INTO events (record_id, kind, at, body) VALUES (?, ?, ?, ?)",
        (record_id, event.kind, event.at, masked_json(event.body)),
    )


def _with_events(db: Db, row: tuple[Any, ...]) -> Record:
    record_id, kind, title, task_type, state, opened_at, updated_at, head = row
    rows = db.execute(
        "SELECT kind, at, body FROM events WHERE record_id = ? ORDER BY id", (record_id,)
    )
    events = tuple(Event(name, at, json.loads(body)) for name, at, body in rows)
    return Record(
        record_id, kind, title, task_type, state, opened_at, updated_at, json.loads(head), events
    )


def _storable(text: str) -> str:
    return mask(clean(text))


def masked_json(value: Json) -> str:
    text = compact_json(value)
    # One test of the whole text lets nearly every write skip masking string by string.
    if may_hold_secret(text) or "\\u0000" in text or clean(text) != text:
        return compact_json(map_strings(value, _storable))
    return text


def fingerprint(tool: str, arguments: Mapping[str, Any]) -> str:
    text = json.dumps([tool, arguments], sort_keys=True)
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def save_result(db: Db, record_id: str, call: str, result: Json) -> None:
    """Save the result of the write just made, for a client that sends the call again."""
    db.execute(
        "UPDATE records SET last_call = ?, last_result = ? WHERE id = ?",
        (call, masked_json(result), record_id),
    )


def saved_result(db: Db, record_id: str, call: str, *, within: float | None = None) -> Json | None:
    """The earlier result, if `call` was this record's last write (at most `within` seconds ago)."""
    row = db.execute(
        "SELECT last_result, updated_at FROM records WHERE id = ? AND last_call = ?",
        (record_id, call),
    ).fetchone()
    if row is None:
        return None
    if within is not None:
        age = datetime.now(UTC) - datetime.fromisoformat(row[1])
        if age.total_seconds() > within:
            return None
    result: Json = json.loads(row[0])
    return result


def drop_saved_results(db: Db) -> None:
    """Delete the saved results. They quote lessons and other records, which may be forgotten."""
    db.execute("UPDATE records SET last_call = NULL, last_result = NULL WHERE last_call NOT NULL")
