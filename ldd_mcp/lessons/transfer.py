"""Lessons as lines of an export, and back."""

from collections.abc import Iterator
from typing import Any

from ldd_mcp.errors import RuleViolation
from ldd_mcp.lessons.curation import Curation
from ldd_mcp.lessons.field_checks import read_id, read_label, read_object, read_text
from ldd_mcp.lessons.lesson import LessonFields
from ldd_mcp.lessons.overlay import curation_of
from ldd_mcp.lessons.proving import may_block
from ldd_mcp.lessons.rows import curate, task_type_of
from ldd_mcp.lessons.storage import all_ids, get
from ldd_mcp.store.database import Db
from ldd_mcp.text import Json, map_strings


def dump_lessons(db: Db) -> Iterator[Json]:
    """Each lesson with what `restore_lesson` needs. Sightings' text is exported with chains."""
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


def restore_lesson(db: Db, item: Json) -> bool:
    """Merge in one item of `dump_lessons`. A chain's lesson appears once its chain is synced."""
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
    for fields in (curation.added, curation.team, LessonFields(**curation.edits)):
        if fields and fields.severity == "block" and not may_block(fields):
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
