"""Lessons as lines of an export, and back."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from ldd_mcp.errors import RuleViolation
from ldd_mcp.lessons import sources, storage, team_file
from ldd_mcp.lessons.field_checks import (
    read_count,
    read_fields,
    read_id,
    read_label,
    read_lesson,
    read_object,
    read_text,
)
from ldd_mcp.lessons.lesson import TRIGGER_FIELDS, Lesson, value_digest
from ldd_mcp.lessons.sources import Curation, LineState
from ldd_mcp.lessons.triggers.trigger import may_block
from ldd_mcp.project import Project
from ldd_mcp.store.database import Db
from ldd_mcp.text import Json, map_strings

#: Marks a curation's shape. One without it is from a store of format 3 or 4.
_SHAPE = {"format": 5}


def dump_lessons(db: Db, project: Project) -> Iterator[Json]:
    """Each lesson with what `restore_lesson` needs. Sightings' text is exported with chains."""
    shared = sources.shared(db, project.without_personal()).lessons
    task_types = {id_: each.task_type for id_, each in shared.items()} | dict(storage.all_ids(db))
    for lesson_id, task_type in sorted(task_types.items()):
        rows = db.execute(
            "SELECT source_id, slot, digest, state = 'deleted' FROM lesson_sightings "
            "WHERE lesson_id = ? ORDER BY source_id, slot",
            (lesson_id,),
        )
        sightings = [
            {"chain_id": source_id, "slot": slot, "digest": said, "deleted": bool(deleted)}
            for source_id, slot, said, deleted in rows
        ]
        lesson = shared.get(lesson_id) or storage.get(db, lesson_id)
        item = _item(lesson_id, task_type, lesson, storage.curation_of(db, lesson_id))
        yield item | {"sightings": sightings} | ({"shared": True} if lesson_id in shared else {})


def team_items(path: Path) -> tuple[list[Json], list[tuple[int, str]]]:
    """A team file's lessons as `dump_lessons` would give them, and its bad lines by number."""
    contents = team_file.read(path)
    items = [
        _item(id_, line.lesson.task_type, line.lesson, Curation())
        | {"sightings": [], "shared": True}
        for id_, line in contents.lines.items()
    ]
    return items, [(x.number or 1, x.why.removeprefix("which ")) for x in contents.faults]


def _item(lesson_id: str, task_type: str, lesson: Lesson | None, curation: Curation) -> Json:
    fields = map_strings(vars(lesson), str) if lesson else {}
    return {"id": lesson_id, **fields, "task_type": task_type, "curation": _SHAPE | curation.dump()}


def restore_lesson(db: Db, project: Project, item: Json) -> bool:
    """Merge in one item of `dump_lessons`. A chain's lesson appears once its chain is synced."""
    item = read_object(item, "lesson")
    lesson_id, task_type = read_id(item.get("id")), read_label(item.get("task_type"), "task_type")
    sightings = _read_sightings(item.get("sightings"))
    is_taught = any(state != "deleted" for *_, state in sightings)
    line = team_file.read(project.team_lessons_path).lines.get(lesson_id)
    data = read_object(item.get("curation"), "curation")
    if data.get("format") != _SHAPE["format"]:
        incoming = from_format_4(data, line, is_taught=is_taught)
    else:
        incoming = _read_curation(data)
        if item.get("shared") is True and line is None:
            incoming = _with_team_version(incoming, item, is_taught=is_taught)
    _require_proof(incoming)
    if storage.task_type_of(db, lesson_id) not in (None, task_type):
        raise RuleViolation("task_type", f"is not that of {lesson_id} here", "Put it back")
    changed = False
    for source_id, slot, said, state in sightings:
        # A chain that is already here has given its sightings, and may have been amended since.
        added = db.execute(
            "INSERT OR IGNORE INTO lesson_sightings SELECT ?, ?, ?, ?, ?, ?, NULL, NULL "
            "WHERE NOT EXISTS (SELECT 1 FROM records WHERE id = ?)",
            (source_id, slot, said, lesson_id, state, task_type, source_id),
        ).rowcount
        changed = changed or added > 0
    ours = storage.curation_of(db, lesson_id)
    merged = ours.merged(incoming)
    if merged != ours:
        storage.curate(db, lesson_id, task_type, merged)
    return changed or merged != ours


def _with_team_version(curation: Curation, item: Json, *, is_taught: bool) -> Curation:
    """This project's team file lacks the lesson, so the store must hold all that its line said."""
    fields = read_lesson(item)
    curation = replace(curation, retired=item.get("retired") is True)
    if curation.added or not is_taught:
        edits = {name: getattr(fields, name) for name in curation.edits}
        return replace(curation, added=fields, edits=edits)
    given = {*curation.edits, *fields.filled_in()}
    return replace(curation, edits={n: v for n, v in fields.values().items() if n in given})


def _read_curation(data: Json) -> Curation:
    """What `Curation.dump` gave to an export, which anyone may have edited since."""
    edits = read_fields(data.get("edits", {}))
    unexported = {
        name: read_text(before, "unexported")
        for name, before in read_object(data.get("unexported", {}), "unexported").items()
        if name in edits or name == "retired"
    }
    by_agent, line = data.get("by_agent", []), data.get("line", "unmatched")
    if not isinstance(by_agent, list) or line not in get_args(LineState):
        raise RuleViolation("curation", "is not as an export wrote it", "Export the lessons again")
    return Curation(
        added=read_lesson(data["added"]) if data.get("added") else None,
        edits=edits,
        retired=data.get("retired") is True,
        unexported=unexported,
        by_agent=tuple(sorted(name for name in unexported if name in by_agent)),
        line=line,
        revision=read_count(data, "revision"),
        deleted_at=read_count(data, "deleted_at"),
    )


def from_format_4(
    data: Json, line: team_file.Line | None, *, is_taught: bool, elsewhere: bool = False
) -> Curation:
    """A curation of format 3 or 4, which held a copy of the team's line.

    `line` is that line now, which shows what has been exported since. `elsewhere` says
    that a file had it lately, so that if it is missing it is on another branch.
    """
    added, team = (read_lesson(data[n]) if data.get(n) else None for n in ("added", "team"))
    edits = read_fields(data.get("edits", {}))
    revision, team_revision, deleted_at, turns = (
        read_count(data, name) for name in ("revision", "team_revision", "trusted_from", "flips")
    )
    line_revision = line.revision if line else -1
    state: LineState = "unmatched"
    if line and line_revision < deleted_at:
        state, line = "forgotten", None
    elif team and (data.get("sent") is True or team_revision):
        state = "ours" if data.get("sent") is True else "theirs"
    base = team or (line.lesson if line else None)
    is_exported = revision <= max(team_revision, line_revision)
    unexported = {
        name: value_digest(getattr(base, name)) if base else ""
        for name, value in ({} if is_exported else edits).items()
        if not base or getattr(base, name) != value
    }
    if turns > (line.turns if line else 0):
        unexported["retired"] = value_digest(turns % 2 == 0)
    if team and revision <= team_revision:
        edits = {}
    if team and (added or is_taught):
        # The lesson goes on reading as it did, wherever its line is missing.
        edits = (team.values() if team_revision else {}) | edits
    elif team and line is None and (not elsewhere or revision):
        added = team
    was_block = base is not None and base.severity == "block"
    unsure = {*TRIGGER_FIELDS} if not was_block and edits.get("severity") != "block" else set()
    return Curation(
        added=added,
        edits=edits,
        retired=turns % 2 == 1,
        unexported=unexported,
        by_agent=tuple(sorted(unsure & unexported.keys())),
        line=state,
        revision=max(revision, deleted_at) + turns,
        deleted_at=deleted_at,
    )


def _require_proof(curation: Curation) -> None:
    for fields in (curation.added, Lesson(**curation.edits)):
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
