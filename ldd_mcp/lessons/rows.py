"""Each lesson's row, derived from its sightings, its ratings and what people decided."""

import json

from ldd_mcp.lessons import index
from ldd_mcp.lessons.columns import STORED, as_row
from ldd_mcp.lessons.curation import Curation
from ldd_mcp.lessons.field_checks import MAX_ITEMS
from ldd_mcp.lessons.index import IndexPartition
from ldd_mcp.lessons.lesson import Lesson, LessonFields, Sighting
from ldd_mcp.lessons.matching.terms import SearchTerms
from ldd_mcp.lessons.overlay import curation_of
from ldd_mcp.store.database import Db
from ldd_mcp.text import compact_json

# A lesson is found by its first sighting and its latest ones, so a repeat costs the same
# however often the lesson has been seen.
_LATEST = 16


def as_body(sighting: Sighting) -> str:
    return compact_json({k: v for k, v in vars(sighting).items() if k not in ("slot", "at")})


def as_sighting(slot: str, at: str, body: str) -> Sighting:
    fields = json.loads(body)
    return Sighting(slot, at, **fields | {"files": tuple(fields["files"])})


def curate(db: Db, lesson_id: str, task_type: str, curation: Curation) -> None:
    """Store people's decisions on a lesson, and bring its row up to date."""
    if curation == Curation():
        db.execute("DELETE FROM lesson_curation WHERE id = ?", (lesson_id,))
    else:
        db.execute(
            "INSERT INTO lesson_curation (id, task_type, body) VALUES (?, ?, ?) "
            "ON CONFLICT DO UPDATE SET body = excluded.body",
            (lesson_id, task_type, compact_json(curation.dump())),
        )
    refresh(db, lesson_id, task_type)


def task_type_of(db: Db, lesson_id: str) -> str | None:
    row = db.execute(
        "SELECT task_type FROM lesson_curation WHERE id = :id UNION ALL "
        "SELECT task_type FROM lesson_sightings WHERE lesson_id = :id LIMIT 1",
        {"id": lesson_id},
    ).fetchone()
    return row[0] if row else None


def refresh(db: Db, lesson_id: str, task_type: str) -> None:
    """Derive a lesson's row and index entry afresh. With no source left, both go."""
    curation = curation_of(db, lesson_id)
    count, first_source, last_source = db.execute(
        "SELECT count(*), min(chain_id), max(chain_id) FROM lesson_sightings "
        "WHERE lesson_id = ? AND state = 'live'",
        (lesson_id,),
    ).fetchone()
    sightings = _first_and_latest(db, lesson_id, count)
    fields = curation.fields(_as_seen(sightings))
    partition = IndexPartition(task_type, curation.retired)
    terms = SearchTerms.of(fields, sightings) if fields else None
    old = db.execute(
        "SELECT key, task_type, retired, cues FROM lessons WHERE id = ?", (lesson_id,)
    ).fetchone()
    indexed = bool(old and terms and old[1:] == (*partition, terms.dump()))
    if old and not indexed:
        index.remove(db, old[0], IndexPartition(*old[1:3]), SearchTerms.load(old[3]).terms())
        db.execute("DELETE FROM lesson_vectors WHERE key = ?", (old[0],))
    if fields is None or terms is None:
        db.execute("DELETE FROM lessons WHERE id = ?", (lesson_id,))
        return
    confirmed, refuted = _ratings(db, lesson_id)
    lesson = Lesson(
        **fields.values(),
        id=lesson_id,
        task_type=task_type,
        seen=max(count + bool(curation.added), 1),
        confirmed=confirmed,
        refuted=refuted,
        retired=curation.retired,
    )
    # The team's copy does not count as another source: it may be our own export.
    alone = first_source == last_source and not curation.added
    row = (*as_row(lesson), first_source if alone else None, terms.dump())
    columns, slots = f"{STORED}, only_chain, cues", ", ".join("?" * len(row))
    if old:
        key = old[0]
        db.execute(f"UPDATE lessons SET ({columns}) = ({slots}) WHERE key = ?", (*row, key))
    else:
        key = db.execute(f"INSERT INTO lessons ({columns}) VALUES ({slots})", row).lastrowid
    if not indexed:
        index.add(db, key, partition, terms.terms())


def recount(db: Db, lesson_id: str) -> None:
    db.execute(
        "UPDATE lessons SET confirmed = ?, refuted = ? WHERE id = ?",
        (*_ratings(db, lesson_id), lesson_id),
    )


def _ratings(db: Db, lesson_id: str) -> tuple[int, int]:
    confirmed, refuted = db.execute(
        "SELECT total(confirmed), total(refuted) FROM lesson_ratings WHERE lesson_id = ?",
        (lesson_id,),
    ).fetchone()
    return int(confirmed), int(refuted)


def _first_and_latest(db: Db, lesson_id: str, count: int) -> list[Sighting]:
    query = (
        "SELECT slot, at, body FROM lesson_sightings WHERE lesson_id = ? AND state = 'live' "
        "ORDER BY at {0}, chain_id {0}, slot {0} LIMIT ?"
    )
    rows = db.execute(query.format("ASC"), (lesson_id, 1)).fetchall()
    if count > 1:
        rows += db.execute(query.format("DESC"), (lesson_id, min(count - 1, _LATEST)))
    return [as_sighting(*row) for row in rows]


def _as_seen(sightings: list[Sighting]) -> LessonFields | None:
    if not sightings:
        return None
    files = dict.fromkeys(file for sighting in sightings for file in sighting.files)
    mode = next((s.failure_mode for s in sightings if s.failure_mode), None)
    return LessonFields(sightings[0].thesis, sightings[0].text, mode, tuple(files)[:MAX_ITEMS])
