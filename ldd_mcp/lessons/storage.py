"""Lessons in the store. A row is derived from sightings, ratings and what people decided.

`sources` merges these with the team file; what is read here is the store's alone.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ldd_mcp.lessons import index, sources
from ldd_mcp.lessons.field_checks import MAX_ITEMS
from ldd_mcp.lessons.index import IndexPartition
from ldd_mcp.lessons.lesson import COLUMNS, Lesson, Sighting, exact_id, repeats
from ldd_mcp.lessons.lesson import lesson_id as id_from_words
from ldd_mcp.lessons.matching.scorer import SearchTerms, words_of
from ldd_mcp.lessons.sources import Curation
from ldd_mcp.lessons.weakening import blocks, how_weakened
from ldd_mcp.project import Project
from ldd_mcp.store.database import Db, now
from ldd_mcp.text import Json, clean, compact_json

# A lesson is found by its first sighting and its latest ones, so a repeat costs the same
# however often the lesson has been seen.
_LATEST = 16
_REPEAT_CANDIDATES = 8


def get(db: Db, lesson_id: str) -> Lesson | None:
    return next(iter(sources.select(db, "id = ?", clean(lesson_id))), None)


def listing(db: Db) -> list[Lesson]:
    """By task type, the most often seen first."""
    return sources.select(db, "true ORDER BY task_type, seen DESC, id")


def all_ids(db: Db) -> list[tuple[str, str]]:
    """With their task types. Deleted lessons, and edits of the team's, are among them."""
    return db.execute(
        "SELECT id, task_type FROM lesson_curation UNION "
        "SELECT lesson_id, task_type FROM lesson_sightings ORDER BY 1"
    ).fetchall()


def task_type_of(db: Db, lesson_id: str) -> str | None:
    row = db.execute(
        "SELECT task_type FROM lesson_curation WHERE id = :id UNION ALL "
        "SELECT task_type FROM lesson_sightings WHERE lesson_id = :id LIMIT 1",
        {"id": lesson_id},
    ).fetchone()
    return row[0] if row else None


def sources_of(db: Db, lesson_id: str) -> list[str]:
    """Ids of the records that taught a lesson, and so hold its words. The first comes first."""
    rows = db.execute(
        "SELECT source_id FROM lesson_sightings WHERE lesson_id = ? AND state = 'live' "
        "GROUP BY source_id ORDER BY min(at), source_id",
        (clean(lesson_id),),
    )
    return [source_id for (source_id,) in rows]


def taught_by(db: Db, source_id: str) -> list[str]:
    rows = db.execute("SELECT lesson_id FROM lesson_sightings WHERE source_id = ?", (source_id,))
    return [lesson_id for (lesson_id,) in rows]


def curation_of(db: Db, lesson_id: str) -> Curation:
    row = db.execute("SELECT body FROM lesson_curation WHERE id = ?", (lesson_id,)).fetchone()
    return Curation.load(row[0]) if row else Curation()


def id_for(
    db: Db,
    task_type: str,
    fields: Lesson | Sighting,
    shared: Mapping[str, Lesson] | None = None,
) -> str:
    """The id of the lesson that this one repeats, here or in `shared`, or else an id of its own."""
    shared = shared or {}
    own = id_from_words(task_type, fields)
    if isinstance(fields, Lesson):
        own = exact_id(task_type, fields)
    # The id may be taken by a lesson that was reworded, moved to another task type in the team
    # file, or differs only in the case of its code.
    while True:
        known = shared.get(own) or get(db, own)
        if (known.task_type if known else task_type_of(db, own)) in (None, task_type):
            if known is None:
                break
            if repeats(known, fields) or _is_reworded_failure(db, own, fields):
                return own
        own = id_from_words(task_type, Lesson(text=own))
    stored = (each for each in _with_its_words(db, task_type, fields) if each.id not in shared)
    others = (*stored, *(each for each in shared.values() if each.task_type == task_type))
    return next((each.id for each in others if repeats(each, fields)), own)


def _is_reworded_failure(db: Db, lesson_id: str, fields: Lesson | Sighting) -> bool:
    """A failure that recurs still counts toward its lesson after a person has reworded that."""
    return isinstance(fields, Sighting) and bool(curation_of(db, lesson_id).edits)


def _with_its_words(db: Db, task_type: str, fields: Lesson | Sighting) -> Iterator[Lesson]:
    words = set(words_of(fields.text or fields.thesis))
    for retired in (False, True):
        partition = IndexPartition(task_type, retired)
        for key in index.holding_all(db, partition, words, _REPEAT_CANDIDATES):
            yield from sources.select(db, "key = ?", key)


def add(db: Db, lesson_id: str, task_type: str, lesson: Lesson) -> None:
    """Keep a lesson even if it has no sightings. One that was already added stays as it is."""
    curation = curation_of(db, lesson_id)
    added = curation.added or Lesson(**lesson.values())
    curate(db, lesson_id, task_type, replace(curation, added=added))


def change(db: Db, project: Project, lesson_id: str, values: Json, *, agent: bool = False) -> None:
    """Replace some of a lesson's fields, or `retired`. Its id, counts and sightings stay."""
    merged = sources.shared(db, project.without_personal(), only=[lesson_id])
    lesson, line = merged.lessons.get(lesson_id) or get(db, lesson_id), merged.lines.get(lesson_id)
    if lesson is None:
        return
    # To set a field on which the file's lines disagree settles it, whichever value is in use.
    disputed = () if agent else merged.disputed.get(lesson_id, ())
    changes = {n: v for n, v in values.items() if getattr(lesson, n) != v or n in disputed}
    if changes:
        curation = curation_of(db, lesson_id).changed(lesson, changes, line, agent)
        settled = {name: "" for name in changes if name in disputed}
        curation = replace(curation, unexported=settled | curation.unexported)
        curation = _noting_weakness(curation, lesson, replace(lesson, **changes))
        curate(db, lesson_id, task_type_of(db, lesson_id) or lesson.task_type, curation)


def delete(db: Db, project: Project, lesson_id: str) -> bool:
    """Remove a lesson for good. Only a new failure, or a person, can teach it again."""
    merged = sources.shared(db, project.without_personal(), only=[lesson_id])
    lesson = get(db, lesson_id) or merged.lessons.get(lesson_id)
    if lesson is None:
        return False
    db.execute(
        "UPDATE lesson_sightings SET state = 'deleted', at = NULL, body = NULL WHERE lesson_id = ?",
        (lesson_id,),
    )
    curation = curation_of(db, lesson_id)
    has_line = lesson_id in merged.lines or curation.line != "unmatched"
    erased = curation.erased("forgotten" if has_line else "unmatched")
    in_use = merged.lessons.get(lesson_id, lesson)
    curate(db, lesson_id, lesson.task_type, _noting_weakness(erased, in_use, None))
    return True


def _noting_weakness(curation: Curation, old: Lesson, new: Lesson | None) -> Curation:
    if how := how_weakened(old, new):
        return replace(curation, weakened=(how, now()))
    return replace(curation, weakened=()) if blocks(new) and not blocks(old) else curation


def purge(db: Db) -> None:
    """Rewrite the index, whose segments keep the words of deleted lessons until then."""
    index.rebuild(db)


def curate(db: Db, lesson_id: str, task_type: str, curation: Curation) -> None:
    """Store people's decisions on a lesson, and bring its row up to date."""
    save_curation(db, lesson_id, task_type, curation)
    refresh(db, lesson_id, task_type)


def save_curation(db: Db, lesson_id: str, task_type: str, curation: Curation) -> None:
    if curation == Curation():
        db.execute("DELETE FROM lesson_curation WHERE id = ?", (lesson_id,))
        return
    # Kept beside the body, so that a hook parses only the few bodies that bear on the team file.
    overrides = bool(curation.unexported) or curation.line in ("forgotten", "withdrawn")
    db.execute(
        "INSERT OR REPLACE INTO lesson_curation (id, task_type, overrides, matched, body) "
        "VALUES (?, ?, ?, ?, ?)",
        (
            lesson_id,
            task_type,
            overrides,
            curation.line != "unmatched",
            compact_json(curation.dump()),
        ),
    )


def refresh(db: Db, lesson_id: str, task_type: str) -> None:
    """Derive a lesson's row and index entry afresh. With no source left, both go."""
    curation = curation_of(db, lesson_id)
    count, first_source, last_source = db.execute(
        "SELECT count(*), min(source_id), max(source_id) FROM lesson_sightings "
        "WHERE lesson_id = ? AND state = 'live'",
        (lesson_id,),
    ).fetchone()
    sightings = _first_and_latest(db, lesson_id, count)
    fields = curation.fields(_as_seen(sightings))
    partition = IndexPartition(task_type, curation.retired)
    terms = SearchTerms.of(fields, sightings) if fields else None
    old = db.execute(
        "SELECT key, task_type, retired, terms FROM lessons WHERE id = ?", (lesson_id,)
    ).fetchone()
    indexed = bool(old and terms and old[1:] == (*partition, terms.dump()))
    if old and not indexed:
        index.remove(db, old[0], IndexPartition(*old[1:3]), SearchTerms.load(old[3]).terms())
        db.execute("DELETE FROM lesson_vectors WHERE key = ?", (old[0],))
    if fields is None or terms is None:
        db.execute("DELETE FROM lessons WHERE id = ?", (lesson_id,))
        return
    confirmed, refuted = _ratings(db, lesson_id)
    lesson = replace(
        fields,
        id=lesson_id,
        task_type=task_type,
        source="recorded" if curation.added else "chain",
        seen=count + bool(curation.added),
        confirmed=confirmed,
        refuted=refuted,
        retired=curation.retired,
    )
    alone = first_source == last_source and not curation.added
    row = (*lesson.as_row(), lesson.is_deliberate, first_source if alone else None, terms.dump())
    columns, slots = f"{COLUMNS}, deliberate, only_source, terms", ", ".join("?" * len(row))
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


def as_body(sighting: Sighting) -> str:
    return compact_json({k: v for k, v in sighting._asdict().items() if k not in ("slot", "at")})


def as_sighting(slot: str, at: str, body: str) -> Sighting:
    fields = json.loads(body)
    return Sighting(slot, at, **fields | {"files": tuple(fields["files"])})


def _ratings(db: Db, lesson_id: str) -> tuple[int, int]:
    confirmed, refuted = db.execute(
        "SELECT total(confirmed), total(refuted) FROM lesson_ratings WHERE lesson_id = ?",
        (lesson_id,),
    ).fetchone()
    return int(confirmed), int(refuted)


def _first_and_latest(db: Db, lesson_id: str, count: int) -> list[Sighting]:
    query = (
        "SELECT slot, at, body FROM lesson_sightings WHERE lesson_id = ? AND state = 'live' "
        "ORDER BY at {0}, source_id {0}, slot {0} LIMIT ?"
    )
    rows = db.execute(query.format("ASC"), (lesson_id, 1)).fetchall()
    if count > 1:
        rows += db.execute(query.format("DESC"), (lesson_id, min(count - 1, _LATEST)))
    return [as_sighting(*row) for row in rows]


def _as_seen(sightings: list[Sighting]) -> Lesson | None:
    if not sightings:
        return None
    files = dict.fromkeys(file for sighting in sightings for file in sighting.files)
    mode = next((s.failure_mode for s in sightings if s.failure_mode), None)
    return Lesson(sightings[0].thesis, sightings[0].text, mode, tuple(files)[:MAX_ITEMS])
