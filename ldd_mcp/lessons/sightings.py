"""What each source taught: its sightings of failures, and its ratings of lessons."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ldd_mcp.lessons.field_checks import storable
from ldd_mcp.lessons.lesson import Lesson, Rating, Sighting
from ldd_mcp.lessons.lesson import lesson_id as id_from_words
from ldd_mcp.lessons.sources import Curation
from ldd_mcp.lessons.storage import (
    as_body,
    as_sighting,
    curate,
    curation_of,
    get,
    id_for,
    recount,
    refresh,
)
from ldd_mcp.store.database import Db


def sync_source(
    db: Db,
    source_id: str,
    task_type: str,
    sightings: Sequence[Sighting],
    ratings: Mapping[str, Rating],
) -> None:
    """Replace a source's sightings and ratings with these. The same values again change nothing.

    A source is any record that can show a failure.
    """
    rows = db.execute(
        "SELECT slot, digest, lesson_id, state, task_type, at, body FROM lesson_sightings "
        "WHERE source_id = ?",
        (source_id,),
    )
    before = {slot: rest for slot, *rest in rows}
    wanted = {s.slot: s for s in map(masked, sightings) if s.text or s.thesis}
    for slot, (digest, lesson_id, state, old_type, at, body) in list(before.items()):
        if slot not in wanted or id_from_words(task_type, wanted[slot]) != digest:
            del before[slot]
            db.execute(
                "DELETE FROM lesson_sightings WHERE source_id = ? AND slot = ?", (source_id, slot)
            )
            if state == "live":
                _withdraw(db, lesson_id, old_type, as_sighting(slot, at, body))
    for slot, sighting in wanted.items():
        digest, body = id_from_words(task_type, sighting), as_body(sighting)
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


def masked(sighting: Sighting) -> Sighting:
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
        lesson, sent = get(db, lesson_id), curation.line == "ours"
        if lesson and lesson.severity == "block" and (sent or not left):
            curation = _adopted(curation, lesson)
        if left or curation.added:
            lost = _parts(gone).difference(*map(_parts, filter(None, [*left, curation.added])))
            if sent and lesson and lost & _parts(lesson):
                curation = replace(curation, line="withdrawn")
        elif curation.line != "theirs":
            curation = curation.erased("withdrawn" if sent else curation.line)
    curate(db, lesson_id, task_type, curation)


def _adopted(curation: Curation, lesson: Lesson) -> Curation:
    """A lesson that a person set to block outlives its chain, which an agent can amend."""
    own = curation.added or Lesson()
    kept = replace(Lesson(**lesson.values()), failure_mode=own.failure_mode, files=own.files)
    return replace(curation, added=replace(kept, thesis=own.thesis) if kept.text else kept)


def _parts(fields: Lesson | Sighting) -> set[str | None]:
    return {fields.thesis, fields.text, fields.failure_mode, *fields.files} - {"", None}


def _sync_ratings(db: Db, source_id: str, ratings: Mapping[str, Rating]) -> None:
    rows = db.execute(
        "SELECT lesson_id, confirmed, refuted FROM lesson_ratings WHERE source_id = ?", (source_id,)
    )
    before = {lesson_id: Rating(confirmed, refuted) for lesson_id, confirmed, refuted in rows}
    for lesson_id in before.keys() | ratings.keys():
        rating = ratings.get(lesson_id, Rating())
        if rating == before.get(lesson_id, Rating()):
            continue
        db.execute(
            "DELETE FROM lesson_ratings WHERE source_id = ? AND lesson_id = ?",
            (source_id, lesson_id),
        )
        if rating != Rating():
            db.execute(
                "INSERT INTO lesson_ratings VALUES (?, ?, ?, ?)",
                (source_id, lesson_id, rating.confirmed, rating.refuted),
            )
        recount(db, lesson_id)
