"""Deliveries, catches and cut-offs as the entries of an export, and forgetting a lesson's."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from ldd_mcp.errors import LddError
from ldd_mcp.lessons.deliveries.counting import Catch, insert_catch, select_catches
from ldd_mcp.lessons.lesson import value_digest
from ldd_mcp.masking.mask import mask
from ldd_mcp.store.database import Db
from ldd_mcp.text import Json

_Count = Annotated[int, Field(ge=0, lt=2**40, strict=True)]
_NEVER = "9999"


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


class _Tally(NamedTuple):
    """What an entry adds to the counts."""

    kind: str
    id: str
    at: str
    summed: bool
    counts: dict[tuple[str, str], int]
    """By a field of `_Totals`, and a key of that."""
    until: str = ""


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


def less_counted(db: Db, numbered: Sequence[tuple[int, object]]) -> list[tuple[int, object]]:
    """One file's entries, by line, less what the store has counted in another form.

    Format 4 summed the start of its log from time to time, and a sum does not name its entries.
    So the store and the file may each hold that start, summed up to a different point.
    """
    by_entry = [_tallies(data) for _, data in numbered]
    theirs = list(chain.from_iterable(by_entry))
    has_sums = db.execute("SELECT 1 FROM deliveries WHERE summed").fetchone()
    if not theirs or not (has_sums or any(each.summed for each in theirs)):
        return list(numbered)
    start = min(each.at for each in theirs)
    ours = [each for data in dump(db) for each in _tallies(data) if each.at >= start]
    # Two copies of one log begin in the same second. A teammate's is another log.
    if all(each.at != start for each in ours):
        return list(numbered)
    counted: set[str] = set()
    rest: list[tuple[int, object]] = []
    for kind in ("message", "catch"):
        here, there = ([each for each in side if each.kind == kind] for side in (ours, theirs))
        ids, missing = _compared(here, there)
        counted |= ids
        rest += [(0, missing)] if missing else []
    pairs = zip(numbered, by_entry, strict=True)
    return [entry for entry, own in pairs if counted.isdisjoint(x.id for x in own)] + rest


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


def _tallies(data: object) -> list[_Tally]:
    try:
        entry = _ENTRY.validate_python(data)
    except ValidationError:
        return []
    if isinstance(entry, _Message):
        counts = {("told", f"{id_} {entry.route}"): n for id_, n in Counter(entry.lessons).items()}
        counts["characters", entry.route] = entry.characters
        return [_Tally("message", entry.id, entry.at, isinstance(entry.lessons, dict), counts)]
    if isinstance(entry, _Catch):
        counts = {("outcomes", f"{entry.lesson_id} {entry.outcome}"): entry.times}
        return [_Tally("catch", entry.id, entry.at, not entry.route, counts)]
    if not isinstance(entry, _Totals):
        return []
    return [
        _Tally(kind, entry.id, entry.since or entry.at, True, counts, entry.at)
        for kind, names in (("message", ("characters", "told")), ("catch", ("outcomes",)))
        if (counts := {(name, k): n for name in names for k, n in getattr(entry, name).items()})
    ]


def _compared(ours: list[_Tally], theirs: list[_Tally]) -> tuple[set[str], Json | None]:
    """The ids of theirs up to where either side has summed, and totals of what ours lacks there."""
    if not (end := max(_end_of_sums(ours), _end_of_sums(theirs))):
        return set(), None
    shared = set.intersection(*({x.id for x in side if not x.summed} for side in (ours, theirs)))

    def summed_part(side: list[_Tally]) -> list[_Tally]:
        # Within that second, only the side that has summed knows what came after.
        last = end if _end_of_sums(side) < end else ""
        return [x for x in side if x.id not in shared and (x.summed or x.at < end or x.at == last)]

    here, there = summed_part(ours), summed_part(theirs)
    more: Counter[tuple[str, str]] = Counter()
    for sign, side in ((1, there), (-1, here)):
        for each in side:
            more.update({key: sign * n for key, n in each.counts.items()})
    # A catch may have had another outcome when it was counted here.
    for name, key in [each for each in -more if each[0] == "outcomes"]:
        for other in [x for x in +more if x[1].partition(" ")[0] == key.partition(" ")[0]]:
            moved = min(more[other], -more[name, key])
            more.update({other: -moved, (name, key): moved})
    at = end if end != _NEVER else max(each.at for each in here + there)
    totals: Json = {"characters": {}, "told": {}, "outcomes": {}}
    for (name, key), n in (+more).items():
        totals[name][key] = n
    heading = {"kind": "totals", "id": f"t_{value_digest([at, totals])}", "at": at, "since": at}
    return {each.id for each in there}, heading | totals if +more else None


def _end_of_sums(side: list[_Tally]) -> str:
    """The time of the first entry that was left as it was. Empty if none was summed."""
    if not (sums := [each for each in side if each.summed]):
        return ""
    last = max(sums, key=lambda each: each.at)
    later = (each.at for each in side if not each.summed and each.at >= last.at)
    return min(later, default=last.until or _NEVER)
