"""Deliveries, catches and cut-offs as the entries of an export, and forgetting a lesson's."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from ldd_mcp.errors import LddError
from ldd_mcp.lessons.deliveries.counting import Catch, insert_catch, select_catches
from ldd_mcp.masking.mask import mask
from ldd_mcp.store.database import Db
from ldd_mcp.text import Json

_Count = Annotated[int, Field(ge=0, lt=2**40, strict=True)]


class _Entry(BaseModel, str_max_length=100_000):
    id: str
    at: str


class _Message(_Entry):
    kind: Literal["message"]
    route: str
    characters: _Count
    lessons: list[str] | dict[str, _Count]
    """Ids, or where many texts were summed, the times that each was told."""
    conversation: str = ""


class _Catch(_Entry):
    kind: Literal["catch"]
    route: str
    lesson_id: str
    text: str
    path: str = ""
    line: _Count = 0
    outcome: Literal["mended", "kept", "unknown", "upheld", "dismissed"] = "unknown"
    times: _Count = 1
    trigger: str = ""


class _Interruption(_Entry):
    kind: Literal["interruption"]
    of: Literal["commit", "push", "stop", "sent_back"]
    outcome: Literal["open", "helped", "in_vain"]


class _CutOff(_Entry):
    """Its id is the lesson's."""

    kind: Literal["cut_off"]
    reason: str
    trigger: str


class _Totals(_Entry):
    """All that format 4 kept of its older entries."""

    kind: Literal["totals"]
    since: str
    characters: dict[str, _Count]
    """By route."""
    told: dict[str, _Count]
    """By `LESSON_ID ROUTE`."""
    outcomes: dict[str, _Count]
    """By `LESSON_ID OUTCOME`."""


_Any = _Message | _Catch | _Interruption | _CutOff | _Totals
_ENTRY: TypeAdapter[_Any] = TypeAdapter(Annotated[_Any, Field(discriminator="kind")])


def dump(db: Db) -> Iterator[Json]:
    """Without this machine's paths."""
    rows = db.execute("SELECT * FROM deliveries ORDER BY at, id")
    for id_, at, route, characters, told, conversation, summed in rows:
        times = json.loads(told)
        yield {
            "kind": "message",
            "id": id_,
            "at": at,
            "route": route,
            "characters": characters,
            "lessons": times if summed else list(Counter(times).elements()),
            "conversation": conversation,
        }
    exported = _Catch.model_fields
    for catch in select_catches(db, "ORDER BY at, id"):
        yield {"kind": "catch"} | {k: v for k, v in catch._asdict().items() if k in exported}
    query = "SELECT id, at, kind, outcome FROM interruptions ORDER BY at, id"
    for id_, at, kind, outcome in db.execute(query):
        yield {"kind": "interruption", "id": id_, "at": at, "of": kind, "outcome": outcome}
    for id_, at, reason, trigger in db.execute("SELECT * FROM cut_offs ORDER BY lesson_id"):
        yield {"kind": "cut_off", "id": id_, "at": at, "reason": reason, "trigger": trigger}


def restore(db: Db, data: object) -> bool:
    """Add one entry, and say if it was new. A catch keeps the outcome that it has."""
    try:
        entry = _ENTRY.validate_python(data)
    except ValidationError:
        raise LddError("entry is not a record of a delivery") from None
    if isinstance(entry, _Message):
        return _add_message(db, entry)
    if isinstance(entry, _Totals):
        return _add_totals(db, entry)
    if isinstance(entry, _Interruption):
        query = "INSERT OR IGNORE INTO interruptions VALUES (?, ?, ?, ?, '', '')"
        return bool(db.execute(query, (entry.id, entry.at, entry.of, entry.outcome)).rowcount)
    if isinstance(entry, _CutOff):
        row = entry.id, entry.at, entry.reason, entry.trigger
        return bool(db.execute("INSERT OR IGNORE INTO cut_offs VALUES (?, ?, ?, ?)", row).rowcount)
    catch = Catch(**entry.model_dump(exclude={"kind"}))
    return insert_catch(db, catch._replace(text=mask(catch.text)))


def forget(db: Db, lesson_ids: Collection[str]) -> None:
    """Remove every trace of these lessons, with the lines at which they were told."""
    for lesson_id in lesson_ids:
        for table in ("catches", "cut_offs", "lesson_sums"):
            db.execute(f"DELETE FROM {table} WHERE lesson_id = ?", (lesson_id,))
        db.execute(
            "UPDATE deliveries SET lessons = json_patch(lessons, json_object(:id, NULL)) "
            "WHERE instr(lessons, json_quote(:id))",
            {"id": lesson_id},
        )


def _add_message(db: Db, message: _Message) -> bool:
    told, summed = json.dumps(Counter(message.lessons)), isinstance(message.lessons, dict)
    row = message.id, message.at, message.route, message.characters, told, message.conversation
    query = "INSERT OR IGNORE INTO deliveries VALUES (?, ?, ?, ?, ?, ?, ?)"
    return bool(db.execute(query, (*row, summed)).rowcount)


def _add_totals(db: Db, totals: _Totals) -> bool:
    """As one summed message a route, and one summed catch for each lesson and outcome."""
    since = totals.since or totals.at
    told: dict[str, dict[str, int]] = {route: {} for route in totals.characters}
    for key, times in totals.told.items():
        lesson_id, _, route = key.partition(" ")
        told.setdefault(route, {})[lesson_id] = times
    added = False
    for route, lessons in told.items():
        message = _Message(
            kind="message",
            id=f"{totals.id} {route}",
            at=since,
            route=route,
            characters=totals.characters.get(route, 0),
            lessons=lessons,
        )
        added |= _add_message(db, message)
    for key, times in totals.outcomes.items():
        lesson_id, _, outcome = key.partition(" ")
        catch = Catch(f"{totals.id} {key}", since, "", lesson_id, "", outcome=outcome, times=times)
        added |= insert_catch(db, catch)
    return added
