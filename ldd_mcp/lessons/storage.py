"""Storing lessons: what their sources taught, and what people then changed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ldd_mcp.errors import RuleViolation
from ldd_mcp.lessons import identity, index
from ldd_mcp.lessons.columns import COLUMNS, as_lesson
from ldd_mcp.lessons.curation import Curation
from ldd_mcp.lessons.duplicates import id_for
from ldd_mcp.lessons.fields import read_id, read_label, read_object, read_text, storable
from ldd_mcp.lessons.lesson import TRIGGER_FIELDS, Lesson, LessonFields, Rating, Sighting
from ldd_mcp.lessons.overlay import curation_of, stored_lesson
from ldd_mcp.lessons.proving import may_block
from ldd_mcp.lessons.rows import as_body, as_sighting, curate, recount, refresh, task_type_of
from ldd_mcp.store.database import Db
from ldd_mcp.text import Json, clean, map_strings


def sync_source(
    db: Db,
    source_id: str,
    task_type: str,
    sightings: Sequence[Sighting],
    ratings: Mapping[str, Rating],
) -> None:
    """Replace a source's sightings and ratings with these. The same values again change nothing.

    A source is any record that can show a failure. Its id is stored in the column `chain_id`.
    """
    rows = db.execute(
        "SELECT slot, digest, lesson_id, state, task_type, at, body FROM lesson_sightings "
        "WHERE chain_id = ?",
        (source_id,),
    )
    before = {slot: rest for slot, *rest in rows}
    wanted = {s.slot: s for s in map(_masked, sightings) if s.text or s.thesis}
    for slot, (digest, lesson_id, state, old_type, at, body) in list(before.items()):
        if slot not in wanted or identity.lesson_id(task_type, wanted[slot]) != digest:
            del before[slot]
            db.execute(
                "DELETE FROM lesson_sightings WHERE chain_id = ? AND slot = ?", (source_id, slot)
            )
            if state == "live":
                _withdraw(db, lesson_id, old_type, as_sighting(slot, at, body))
    for slot, sighting in wanted.items():
        digest, body = identity.lesson_id(task_type, sighting), as_body(sighting)
        if slot in before:
            _, lesson_id, state, _, *stored = before[slot]
            if state == "deleted" or stored == [sighting.at, body]:
                continue
        else:
            lesson_id = id_for(db, task_type, sighting)
        db.execute(
            "INSERT OR REPLACE INTO lesson_sightings VALUES (?, ?, ?, ?, 'live', ?, ?, ?)",
            (source_id, slot, digest, lesson_id, task_type, sighting.at, body),
        )
        refresh(db, lesson_id, task_type)
    _sync_ratings(db, source_id, ratings)


def get(db: Db, lesson_id: str) -> Lesson | None:
    """The lesson with this id, whatever its task type, retired or not."""
    return stored_lesson(db, clean(lesson_id))


def listing(
    db: Db, *, task_type: str | None = None, retired: bool | None = None
) -> Iterator[Lesson]:
    """Lessons by task type, the most often seen first."""
    rows = db.execute(
        f"SELECT {COLUMNS} FROM lessons WHERE coalesce(task_type = ?, 1) "
        "AND coalesce(retired = ?, 1) ORDER BY task_type, seen DESC, id",
        (task_type, retired),
    )
    return map(as_lesson, rows)


def task_types(db: Db) -> list[str]:
    return [name for (name,) in db.execute("SELECT DISTINCT task_type FROM lessons")]


def sources_of(db: Db, lesson_id: str) -> list[str]:
    """Ids of the records that taught a lesson, and so hold its words. The first comes first."""
    rows = db.execute(
        "SELECT chain_id FROM lesson_sightings WHERE lesson_id = ? AND state = 'live' "
        "GROUP BY chain_id ORDER BY min(at), chain_id",
        (clean(lesson_id),),
    )
    return [source_id for (source_id,) in rows]


def add(db: Db, lesson_id: str, task_type: str, wording: LessonFields) -> None:
    """Keep a lesson even if it has no sightings. One that was already added stays as it is."""
    curation = curation_of(db, lesson_id)
    curate(db, lesson_id, task_type, replace(curation, added=curation.added or wording))


def edit(db: Db, lesson: Lesson, values: Json) -> None:
    """Replace some of a lesson's fields. Its id, counts and sightings stay."""
    changes = {name: value for name, value in values.items() if getattr(lesson, name) != value}
    if not changes.keys().isdisjoint(TRIGGER_FIELDS):
        changes = {name: getattr(lesson, name) for name in TRIGGER_FIELDS} | changes
    if changes:
        curate(db, lesson.id, lesson.task_type, curation_of(db, lesson.id).edited(changes))


def set_retired(db: Db, lesson: Lesson, retired: bool) -> None:
    curation = curation_of(db, lesson.id)
    if curation.retired != retired:
        curate(db, lesson.id, lesson.task_type, replace(curation, flips=curation.flips + 1))


def delete(db: Db, lesson_id: str) -> bool:
    """Remove a lesson for good. Only a new failure, or a person, can teach it again."""
    lesson = get(db, lesson_id)
    if lesson is None:
        return False
    db.execute(
        "UPDATE lesson_sightings SET state = 'deleted', at = NULL, body = NULL WHERE lesson_id = ?",
        (lesson_id,),
    )
    curate(db, lesson_id, lesson.task_type, curation_of(db, lesson_id).erased())
    return True


def purge(db: Db) -> None:
    """Rewrite the index, whose segments keep the words of deleted lessons until then."""
    index.rebuild(db)


def reindex(db: Db) -> None:
    """Rebuild every count and the index from the sightings, ratings and people's decisions."""
    db.execute("DELETE FROM lessons")
    index.rebuild(db)
    pairs = all_ids(db)
    # Each lesson needs its row before any is split, since a part may repeat one of them.
    for lesson_id, task_type in pairs:
        refresh(db, lesson_id, task_type)
    for lesson_id, task_type in pairs:
        _split_if_merged_wrongly(db, lesson_id, task_type)


def rebuild(db: Db, pairs: Iterable[tuple[str, str]]) -> None:
    """`reindex` for some of `all_ids`, so that a long rebuild can let other writers in."""
    for lesson_id, task_type in pairs:
        refresh(db, lesson_id, task_type)
        _split_if_merged_wrongly(db, lesson_id, task_type)


def _split_if_merged_wrongly(db: Db, lesson_id: str, task_type: str) -> None:
    """Release 0.1.0 merged lessons that only resembled each other. Give each its own id again."""
    rows = db.execute(
        "SELECT chain_id, slot, at, body FROM lesson_sightings WHERE lesson_id = ? "
        "AND state = 'live' ORDER BY at, chain_id, slot",
        (lesson_id,),
    ).fetchall()
    curation = curation_of(db, lesson_id)
    # A person who reworded the lesson may have meant it to cover them all.
    if len(rows) + bool(curation.added) < 2 or curation.latest_revision:
        return
    sightings = [(source_id, as_sighting(*rest)) for source_id, *rest in rows]
    kept = list(filter(None, (curation.team, curation.added or sightings[0][1])))
    for source_id, sighting in sightings:
        if any(identity.repeats(sighting, wording) for wording in kept):
            continue
        own_id = id_for(db, task_type, sighting)
        is_new = get(db, own_id) is None
        db.execute(
            "UPDATE lesson_sightings SET lesson_id = ? WHERE chain_id = ? AND slot = ?",
            (own_id, source_id, sighting.slot),
        )
        # It was out of use as part of a retired lesson, and stays so until a person restores it.
        own = curation_of(db, own_id)
        curate(db, own_id, task_type, replace(own, flips=1) if is_new and curation.retired else own)
        refresh(db, lesson_id, task_type)


def dump(db: Db) -> Iterator[Json]:
    """What `restore` needs, beside each lesson as it reads. Sightings' text stays with chains."""
    for lesson_id, task_type in all_ids(db):
        rows = db.execute(
            "SELECT chain_id, slot, digest, state = 'deleted' FROM lesson_sightings "
            "WHERE lesson_id = ? ORDER BY chain_id, slot",
            (lesson_id,),
        )
        sightings = [
            {"chain_id": chain_id, "slot": slot, "digest": digest, "deleted": bool(deleted)}
            for chain_id, slot, digest, deleted in rows
        ]
        lesson = get(db, lesson_id)
        yield {
            "id": lesson_id,
            "task_type": task_type,
            **(map_strings(vars(lesson), str) if lesson else {}),
            "curation": curation_of(db, lesson_id).dump(),
            "sightings": sightings,
        }


def restore(db: Db, item: Json) -> bool:
    """Merge in one item of `dump`. A chain's lesson appears once its chain is synced."""
    item = read_object(item, "lesson")
    lesson_id, task_type = read_id(item.get("id")), read_label(item.get("task_type"), "task_type")
    incoming = Curation.read(item.get("curation"))
    _require_proof(incoming)
    sightings = _read_sightings(item.get("sightings"))
    if task_type_of(db, lesson_id) not in (None, task_type):
        raise RuleViolation("task_type", f"is not that of {lesson_id} here", "Put it back")
    changed = False
    for chain_id, slot, digest, state in sightings:
        # A chain that is already here has given its sightings, and may have been amended since.
        added = db.execute(
            "INSERT OR IGNORE INTO lesson_sightings SELECT ?, ?, ?, ?, ?, ?, NULL, NULL "
            "WHERE NOT EXISTS (SELECT 1 FROM records WHERE id = ?)",
            (chain_id, slot, digest, lesson_id, state, task_type, chain_id),
        ).rowcount
        changed = changed or added > 0
    ours = curation_of(db, lesson_id)
    merged = ours.merged(incoming)
    if merged != ours:
        curate(db, lesson_id, task_type, merged)
    return changed or merged != ours


def _require_proof(curation: Curation) -> None:
    for wording in (curation.added, curation.team, LessonFields(**curation.edits)):
        if wording and wording.severity == "block" and not may_block(wording):
            raise RuleViolation("severity", "only a proven trigger can block", "Set it to warn")


def _read_sightings(value: Any) -> list[tuple[str, str, str, str]]:
    if not isinstance(value, list):
        raise RuleViolation("sightings", "must be a list", "Export the lessons again")
    return [
        (
            read_text(entry.get("chain_id"), "chain_id"),
            read_text(entry.get("slot"), "slot"),
            read_id(entry.get("digest")),
            "deleted" if entry.get("deleted") else "awaited",
        )
        for entry in (read_object(entry, "sightings") for entry in value)
    ]


def all_ids(db: Db) -> list[tuple[str, str]]:
    return db.execute(
        "SELECT id, task_type FROM lesson_curation UNION "
        "SELECT lesson_id, task_type FROM lesson_sightings ORDER BY 1"
    ).fetchall()


def _masked(sighting: Sighting) -> Sighting:
    return Sighting(
        sighting.slot,
        sighting.at,
        storable(sighting.thesis),
        storable(sighting.text),
        storable(sighting.failure_mode or "") or None,
        tuple(filter(None, map(storable, sighting.files))),
        storable(sighting.evidence),
    )


def _withdraw(db: Db, lesson_id: str, task_type: str, gone: Sighting) -> None:
    """After a sighting is removed, drop the copies of its words that edits and exports made."""
    curation = curation_of(db, lesson_id)
    if curation != Curation():
        rows = db.execute(
            "SELECT slot, at, body FROM lesson_sightings WHERE lesson_id = ? AND state = 'live'",
            (lesson_id,),
        )
        left = [as_sighting(*row) for row in rows]
        lesson = get(db, lesson_id)
        if lesson and lesson.severity == "block" and (curation.sent or not left):
            curation = _adopted(curation, lesson)
        ours = curation.team if curation.sent else None
        if left or curation.added:
            lost = _parts(gone).difference(*map(_parts, filter(None, [*left, curation.added])))
            if ours and lost & _parts(ours):
                curation = curation.without_team()
        elif ours or not curation.team:
            curation = curation.erased()
    curate(db, lesson_id, task_type, curation)


def _adopted(curation: Curation, lesson: Lesson) -> Curation:
    """A lesson that a person set to block outlives its chain, which an agent can amend."""
    own = curation.added or LessonFields()
    kept = replace(lesson.wording(), failure_mode=own.failure_mode, files=own.files)
    return replace(
        curation, added=replace(kept, thesis=own.thesis) if kept.text else kept, edits={}
    )


def _parts(wording: LessonFields | Sighting) -> set[str | None]:
    return {wording.thesis, wording.text, wording.failure_mode, *wording.files} - {"", None}


def _sync_ratings(db: Db, source_id: str, ratings: Mapping[str, Rating]) -> None:
    rows = db.execute(
        "SELECT lesson_id, confirmed, refuted FROM lesson_ratings WHERE chain_id = ?", (source_id,)
    )
    before = {lesson_id: Rating(confirmed, refuted) for lesson_id, confirmed, refuted in rows}
    for lesson_id in before.keys() | ratings.keys():
        rating = ratings.get(lesson_id, Rating())
        if rating == before.get(lesson_id, Rating()):
            continue
        db.execute(
            "DELETE FROM lesson_ratings WHERE chain_id = ? AND lesson_id = ?",
            (source_id, lesson_id),
        )
        if rating != Rating():
            db.execute(
                "INSERT INTO lesson_ratings VALUES (?, ?, ?, ?)",
                (source_id, lesson_id, rating.confirmed, rating.refuted),
            )
        recount(db, lesson_id)
