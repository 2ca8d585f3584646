"""Building lessons again from their sightings, their ratings and what people decided."""

from collections.abc import Iterable
from dataclasses import replace

from ldd_mcp.lessons import identity
from ldd_mcp.lessons.duplicates import id_for
from ldd_mcp.lessons.overlay import curation_of, stored_lesson
from ldd_mcp.lessons.rows import as_sighting, curate, refresh
from ldd_mcp.store.database import Db


def rebuild_lessons(db: Db, pairs: Iterable[tuple[str, str]]) -> None:
    """Takes some of `storage.all_ids`, so that a long rebuild can let other writers in."""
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
        if any(identity.repeats(sighting, fields) for fields in kept):
            continue
        own_id = id_for(db, task_type, sighting)
        is_new = stored_lesson(db, own_id) is None
        db.execute(
            "UPDATE lesson_sightings SET lesson_id = ? WHERE chain_id = ? AND slot = ?",
            (own_id, source_id, sighting.slot),
        )
        # It was out of use as part of a retired lesson, and stays so until a person restores it.
        own = curation_of(db, own_id)
        curate(db, own_id, task_type, replace(own, flips=1) if is_new and curation.retired else own)
        refresh(db, lesson_id, task_type)
