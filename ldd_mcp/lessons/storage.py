"""Keeping lessons in step with the chains that taught them and the people who tend them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ldd_mcp.errors import RuleViolation
from ldd_mcp.lessons import identity as rules
from ldd_mcp.lessons import index as lesson_index
from ldd_mcp.lessons import rows as lesson_rows
from ldd_mcp.lessons.columns import COLUMNS, as_lesson
from ldd_mcp.lessons.curation import Curation
from ldd_mcp.lessons.fields import read_id, read_label, read_object, read_text, storable
from ldd_mcp.lessons.index import EVERY, IndexPartition
from ldd_mcp.lessons.lesson import Lesson, LessonFields, Rating, Sighting
from ldd_mcp.lessons.matching.terms import words_of
from ldd_mcp.lessons.overlay import curation_of, stored_lesson
from ldd_mcp.lessons.rows import curate, refresh
from ldd_mcp.store.store import Db
from ldd_mcp.text import Json, clean, map_strings

_MERGE_POSTINGS = 100
_MERGE_CANDIDATES = 3


def sync_chain(
    db: Db,
    chain_id: str,
    task_type: str,
    sightings: Sequence[Sighting],
    ratings: Mapping[str, Rating],
) -> None:
    """Make these all of a chain's sightings and ratings. The same values again change nothing."""
    rows = db.execute(
        "SELECT slot, digest, lesson_id, state, task_type, at, body FROM lesson_sightings "
        "WHERE chain_id = ?",
        (chain_id,),
    )
    before = {slot: rest for slot, *rest in rows}
    wanted = {s.slot: s for s in map(_masked, sightings) if s.text or s.thesis}
    for slot, (digest, lesson_id, state, old_type, at, body) in list(before.items()):
        if slot not in wanted or rules.lesson_id(task_type, wanted[slot]) != digest:
            del before[slot]
            db.execute(
                "DELETE FROM lesson_sightings WHERE chain_id = ? AND slot = ?", (chain_id, slot)
            )
            if state == "live":
                _withdraw(db, lesson_id, old_type, lesson_rows.as_sighting(slot, at, body))
    for slot, sighting in wanted.items():
        digest, body = rules.lesson_id(task_type, sighting), lesson_rows.as_body(sighting)
        if slot in before:
            _, lesson_id, state, _, *stored = before[slot]
            if state == "deleted" or stored == [sighting.at, body]:
                continue
        else:
            lesson_id = _find_duplicate(db, task_type, sighting)
        db.execute(
            "INSERT OR REPLACE INTO lesson_sightings VALUES (?, ?, ?, ?, 'live', ?, ?, ?)",
            (chain_id, slot, digest, lesson_id, task_type, sighting.at, body),
        )
        refresh(db, lesson_id, task_type)
    _sync_ratings(db, chain_id, ratings)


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


def add(db: Db, task_type: str, wording: LessonFields) -> tuple[str, bool]:
    """Store a person's own lesson. Gives its id, and False if it repeats one that was there."""
    lesson_id = _find_duplicate(db, task_type, wording)
    is_new, curation = get(db, lesson_id) is None, curation_of(db, lesson_id)
    curate(db, lesson_id, task_type, replace(curation, added=curation.added or wording))
    return lesson_id, is_new


def edit(db: Db, lesson: Lesson, changes: Json) -> None:
    """Replace some of a lesson's wording. Its id, counts and sightings stay."""
    changes = {name: value for name, value in changes.items() if getattr(lesson, name) != value}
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
    lesson_index.rebuild(db)


def reindex(db: Db) -> None:
    """Rebuild every count and the index from the sightings, ratings and people's decisions."""
    db.execute("DELETE FROM lessons")
    lesson_index.rebuild(db)
    for lesson_id, task_type in _every_id(db):
        refresh(db, lesson_id, task_type)


def dump(db: Db) -> Iterator[Json]:
    """What `restore` needs, beside each lesson as it reads. Sightings' text stays with chains."""
    for lesson_id, task_type in _every_id(db):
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
    sightings = _read_sightings(item.get("sightings"))
    if lesson_rows.task_type_of(db, lesson_id) not in (None, task_type):
        raise RuleViolation("task_type", f"is not that of {lesson_id} here", "Put it back")
    changed = False
    for chain_id, slot, digest, state in sightings:
        # A chain that is already here has had its say, and may have been amended since.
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


def _every_id(db: Db) -> list[tuple[str, str]]:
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


def _find_duplicate(db: Db, task_type: str, wording: LessonFields | Sighting) -> str:
    """The id of the lesson that this one repeats, or else its own."""
    own = rules.lesson_id(task_type, wording)
    # Someone may have moved the lesson of that id to another task type, in the team file.
    while lesson_rows.task_type_of(db, own) not in (None, task_type):
        own = rules.lesson_id(task_type, LessonFields("", own))
    if db.execute("SELECT 1 FROM lessons WHERE id = ?", (own,)).fetchone():
        return own
    words = set(words_of(wording.text or wording.thesis))
    for partition in (IndexPartition(task_type), IndexPartition(task_type, retired=True)):
        held = lesson_index.counts(db, partition, words)
        # A repeat has two thirds of the words, so it holds one of the rarest third.
        telling = sorted(words, key=lambda word: (held.get(word, 0), word))[: len(words) // 3 + 1]
        held = {term: held[term] for term in (EVERY, *telling) if term in held}
        keys = lesson_index.candidates(
            db, partition, held, postings=_MERGE_POSTINGS, limit=_MERGE_CANDIDATES
        )
        for key in keys:
            lesson_id, thesis, text = db.execute(
                "SELECT id, thesis, text FROM lessons WHERE key = ?", (key,)
            ).fetchone()
            if rules.repeats(LessonFields(thesis, text), wording):
                return str(lesson_id)
    return own


def _withdraw(db: Db, lesson_id: str, task_type: str, gone: Sighting) -> None:
    """After a sighting is removed, drop the copies of its words that edits and exports made."""
    curation = curation_of(db, lesson_id)
    if curation != Curation():
        rows = db.execute(
            "SELECT slot, at, body FROM lesson_sightings WHERE lesson_id = ? AND state = 'live'",
            (lesson_id,),
        )
        left = [lesson_rows.as_sighting(*row) for row in rows]
        ours = curation.team if curation.sent else None
        if left or curation.added:
            lost = _parts(gone).difference(*map(_parts, filter(None, [*left, curation.added])))
            if ours and lost & _parts(ours):
                curation = curation.without_team()
        elif ours or not curation.team:
            curation = curation.erased()
    curate(db, lesson_id, task_type, curation)


def _parts(wording: LessonFields | Sighting) -> set[str | None]:
    return {wording.thesis, wording.text, wording.failure_mode, *wording.files} - {"", None}


def _sync_ratings(db: Db, chain_id: str, ratings: Mapping[str, Rating]) -> None:
    rows = db.execute(
        "SELECT lesson_id, confirmed, refuted FROM lesson_ratings WHERE chain_id = ?", (chain_id,)
    )
    before = {lesson_id: Rating(confirmed, refuted) for lesson_id, confirmed, refuted in rows}
    for lesson_id in before.keys() | ratings.keys():
        rating = ratings.get(lesson_id, Rating())
        if rating == before.get(lesson_id, Rating()):
            continue
        db.execute(
            "DELETE FROM lesson_ratings WHERE chain_id = ? AND lesson_id = ?", (chain_id, lesson_id)
        )
        if rating != Rating():
            db.execute(
                "INSERT INTO lesson_ratings VALUES (?, ?, ?, ?)",
                (chain_id, lesson_id, rating.confirmed, rating.refuted),
            )
        lesson_rows.recount(db, lesson_id)
