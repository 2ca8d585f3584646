"""Importing a file: all of it is checked first, and then stored in short transactions."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ldd_mcp.calibration import storage as calibration_storage
from ldd_mcp.chain import learning, record_format
from ldd_mcp.chain import storage as chain_storage
from ldd_mcp.chain.auto import batch_attempts
from ldd_mcp.errors import LddError, StoreError
from ldd_mcp.jsonl import JsonLine, entries
from ldd_mcp.learn import dismissals
from ldd_mcp.lessons import sources
from ldd_mcp.lessons.deliveries import transfer as deliveries
from ldd_mcp.lessons.transfer import restore_lesson, team_items
from ldd_mcp.project import Project
from ldd_mcp.runs import transfer as runs
from ldd_mcp.store import records
from ldd_mcp.store.codec import ShapeError
from ldd_mcp.store.database import Db
from ldd_mcp.store.records import Record
from ldd_mcp.store.store import write_in_batches
from ldd_mcp.text import Json
from ldd_mcp.transfer import dialogue_files, ldd_trace
from ldd_mcp.transfer.export import FORMAT, VERSION, refuse_store
from ldd_mcp.transfer.validate import checked_record, sanitize_json
from ldd_mcp.workspace import Workspace

#: Kinds of line that their own module checks. Each function tells whether it added anything.
_RESTORERS: dict[str, Callable[[Db, Json], bool]] = {
    "run": runs.restore,
    "batch_attempt": batch_attempts.restore,
    "dismissal": dismissals.restore,
    "delivery": lambda db, item: deliveries.restore(db, item.get("entry")),
}
_VERSIONS = {FORMAT: VERSION, dialogue_files.FORMAT: dialogue_files.VERSION}

_Status = Literal["added", "updated", "unchanged"]
#: A record, or the JSON of any other kind of line.
_Item = Record | Json


@dataclass
class Imported:
    """Counts by kind, and each line that was left out with its reason."""

    added: Counter[str] = field(default_factory=Counter)
    updated: Counter[str] = field(default_factory=Counter)
    unchanged: Counter[str] = field(default_factory=Counter)
    faults: list[tuple[int, str]] = field(default_factory=list)


def import_file(workspace: Workspace, path: Path) -> Imported:
    result = Imported()
    items: list[tuple[int, _Item]] = []
    for entry in _team_entries(path) or entries(path):
        _refuse_newer(entry.value, path)
        try:
            if entry.fault:
                raise LddError(entry.fault)
            items.append((entry.line, _read(entry.value)))
        except (LddError, ShapeError) as error:
            result.faults.append((entry.line, str(error)))
    items = _less_counted(workspace, items)
    items.sort(key=lambda each: _storing_order(each[1]))
    try:
        _store_all(workspace, items, result)
    except StoreError as error:
        if not (result.added or result.updated):
            raise
        raise StoreError(
            f"The import stopped part way; running it again takes in the rest. {error}"
        ) from error
    result.faults.sort()
    return result


def _less_counted(workspace: Workspace, items: list[tuple[int, _Item]]) -> list[tuple[int, _Item]]:
    told: list[tuple[int, object]] = []
    others: list[tuple[int, _Item]] = []
    for line, item in items:
        if isinstance(item, dict) and item["kind"] == "delivery":
            told.append((line, item.get("entry")))
        else:
            others.append((line, item))
    if told:
        with workspace.store.read() as db:
            told = deliveries.less_counted(db, told)
    return others + [(line, {"kind": "delivery", "entry": entry}) for line, entry in told]


def _storing_order(item: _Item) -> tuple[int, str]:
    if not isinstance(item, Record):
        # Lessons go before records: they say which lesson each failure was merged into.
        return (0 if item["kind"] == "lesson" else 2), ""
    is_chain = item.kind == "chain"
    return 1, learning.learning_order(record_format.from_record(item)) if is_chain else ""


def _team_entries(path: Path) -> list[JsonLine]:
    """If this is a team's lessons file, its lessons as an export would give them."""
    # A pipe can be read only once.
    if not path.is_file():
        return []
    refuse_store(path, "not an export. For a backup, use `ldd-mcp restore`")
    first = next((entry.value for entry in entries(path) if isinstance(entry.value, dict)), {})
    if "lesson" not in first or "format" in first or ldd_trace.is_trace(first):
        return []
    items, faults = team_items(path)
    envelope = {"format": FORMAT, "version": VERSION, "kind": "lesson"}
    bad = [JsonLine(number, fault=why) for number, why in faults]
    return bad + [JsonLine(0, envelope | item) for item in items]


def _refuse_newer(value: Any, path: Path) -> None:
    if isinstance(value, dict) and isinstance(value.get("format"), str):
        version, known = value.get("version"), _VERSIONS.get(value["format"])
        if known and type(version) is int and version > known:
            raise LddError(
                f"{path} comes from a newer release: it has version {version}, and this one reads "
                f"up to {known}. Nothing was imported. Upgrade ldd-mcp."
            )


def _read(value: Any) -> _Item:
    if not isinstance(value, dict):
        raise LddError("is not a JSON object")
    written_as = value.get("format")
    if isinstance(written_as, str) and written_as in _VERSIONS:
        if type(value.get("version")) is not int or value["version"] < 1:
            raise LddError("version must be a whole number, 1 or more")
        item = {key: value[key] for key in value if key not in ("format", "version")}
        if written_as != FORMAT:
            return checked_record(sanitize_json(item.get("dialogue")))
        return _read_export_line(item)
    if ldd_trace.is_trace(value):
        return record_format.to_record(ldd_trace.to_chain(value))
    if "common_failure_modes" in value:
        raise LddError("holds statistics, not chains; import cot_traces.jsonl instead")
    raise LddError("is neither from an export of ldd-mcp nor a chain of ldd_trace")


def _read_export_line(item: Json) -> _Item:
    kind = item.get("kind")
    # A lesson masks its own prose, and keeps its patterns and examples as they were typed.
    checked: Json = sanitize_json(item, masked=kind != "lesson")
    return checked if kind in ("lesson", *_RESTORERS) else checked_record(checked)


def _store_all(workspace: Workspace, items: list[tuple[int, _Item]], result: Imported) -> None:
    def store_one(db: Db, numbered: tuple[int, _Item]) -> tuple[_Status, str] | None:
        line, item = numbered
        try:
            return _store(db, workspace.project, item)
        except StoreError:
            raise
        except LddError as error:
            result.faults.append((line, str(error)))
            return None

    def count(batch: list[tuple[_Status, str] | None]) -> None:
        for status, kind in filter(None, batch):
            getattr(result, status)[kind] += 1

    try:
        write_in_batches(workspace.store, items, store_one, count)
    except KeyboardInterrupt:
        calibration_storage.catch_up(workspace.store)
        raise
    calibration_storage.catch_up(workspace.store)


def _store(db: Db, project: Project, item: _Item) -> tuple[_Status, str] | None:
    if isinstance(item, Record):
        return _store_record(db, item), item.kind
    kind = item["kind"]
    if kind in _RESTORERS:
        return "added" if _RESTORERS[kind](db, item) else "unchanged", kind
    known = isinstance(item.get("id"), str) and sources.find(db, project, item["id"]) is not None
    changed = restore_lesson(db, project, item)
    if "text" not in item:
        # The marker of a deleted lesson is not counted.
        return None
    return ("updated" if known else "added") if changed else "unchanged", kind


def _store_record(db: Db, record: Record) -> _Status:
    here = records.find(db, record.id)
    if here is None:
        records.insert(db, record)
    else:
        shared = min(len(here.events), len(record.events))
        if _prefix(here, shared) != _prefix(record, shared):
            raise LddError(
                f"{record.kind} {record.id} differs from the one in this project, which is kept; "
                f"to take the file's, run `ldd-mcp forget {record.id}` and import again"
            )
        if shared == len(record.events):
            return "unchanged"
        for event in record.events[shared:]:
            records.append(db, record.id, event, state=record.state)
    if record.kind == "chain":
        chain = record_format.from_record(record)
        chain_storage.derive(db, chain, record_format.from_record(here) if here else None)
    return "updated" if here else "added"


def _prefix(record: Record, events: int) -> object:
    return record.kind, record.task_type, record.opened_at, record.head, record.events[:events]
