"""Taking a file into the store: all of it is checked first, then it is stored in short turns."""

import json
import re
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ldd_mcp.chain import learning as chain_learning
from ldd_mcp.chain import record_format
from ldd_mcp.chain import storage as chains
from ldd_mcp.dialogue import files as dialogue_files
from ldd_mcp.errors import LddError, RuleViolation, StoreError
from ldd_mcp.lessons import storage as lessons
from ldd_mcp.lessons import team_file
from ldd_mcp.lessons.curation import Curation
from ldd_mcp.store import records
from ldd_mcp.store.records import Event, Record
from ldd_mcp.store.store import Db
from ldd_mcp.text import Json
from ldd_mcp.transfer import ldd_trace as legacy
from ldd_mcp.transfer.export import FORMAT, VERSION
from ldd_mcp.transfer.jsonl import Entry, entries
from ldd_mcp.transfer.relearn import Backlog
from ldd_mcp.transfer.validate import Malformed, checked_record, sanitize_json
from ldd_mcp.workspace import Workspace

_TURN_SECONDS = 0.5
# SQLite has no queue: a waiting writer looks again every 100 ms, and must find the lock free.
_PAUSE_SECONDS = 0.11
_VERSIONS = {FORMAT: VERSION, dialogue_files.FORMAT: dialogue_files.VERSION}
_TEAM_FAULT = re.compile(r"line (\d+), (?:which )?(.*)", re.DOTALL)

_Fate = Literal["added", "updated", "unchanged"]


@dataclass
class Imported:
    """Counts by kind, and each line that was left out with its reason."""

    added: Counter[str] = field(default_factory=Counter)
    updated: Counter[str] = field(default_factory=Counter)
    unchanged: Counter[str] = field(default_factory=Counter)
    faults: list[tuple[int, str]] = field(default_factory=list)


def import_file(workspace: Workspace, path: Path) -> Imported:
    result = Imported()
    # A database with no name is a temporary file, which sorts more than memory would hold.
    with closing(sqlite3.connect("")) as spool:
        try:
            spool.execute("CREATE TABLE items (place TEXT, line INTEGER, body TEXT)")
            spool.executemany("INSERT INTO items VALUES (?, ?, ?)", _checked(path, result))
            items = spool.execute("SELECT line, body FROM items ORDER BY place, rowid")
        except sqlite3.Error as error:
            raise LddError(
                f"Cannot sort {path} in a temporary file ({error}), and nothing was imported. "
                "Free some space, or set TMPDIR to a folder that has it."
            ) from error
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


def _checked(path: Path, result: Imported) -> Iterator[tuple[str, int, str]]:
    """Each sound item, with the place at which it is stored."""
    for entry in _team_entries(path) or entries(path):
        if entry.fault:
            result.faults.append((entry.line, entry.fault))
            continue
        _refuse_newer(entry.value, path)
        try:
            item = _read(entry.value)
        except LddError as error:
            result.faults.append((entry.line, str(error)))
            continue
        if isinstance(item, Record):
            order = ""
            if item.kind == "chain":
                order = chain_learning.learning_order(record_format.from_record(item))
            yield f"record {order}", entry.line, json.dumps(item, default=vars)
        else:
            # Lessons go first: they say which lesson each chain's failure was merged into.
            yield "lesson", entry.line, json.dumps(item)


def _team_entries(path: Path) -> list[Entry]:
    """If this is a team's lessons file, its lessons as an export would give them."""
    # A pipe can be read only once.
    if not path.is_file():
        return []
    with closing(entries(path)) as found:
        first = next((entry.value for entry in found if isinstance(entry.value, dict)), {})
    if "lesson" not in first or "format" in first or legacy.is_trace(first):
        return []
    contents = team_file.read(path)
    faults = [
        Entry(int(named[1]), fault=named[2])
        if (named := _TEAM_FAULT.match(text))
        else Entry(1, fault=text)
        for text in contents.faults
    ]
    envelope = {"format": FORMAT, "version": VERSION, "kind": "lesson", "sightings": []}
    return faults + [
        Entry(
            0,
            envelope
            | {"id": line.id, "task_type": line.task_type, "text": line.wording.text}
            | {"curation": Curation().with_team(line).dump()},
        )
        for line in contents.lessons.values()
    ]


def _refuse_newer(value: Any, path: Path) -> None:
    if isinstance(value, dict) and isinstance(value.get("format"), str):
        version, known = value.get("version"), _VERSIONS.get(value["format"])
        if known and type(version) is int and version > known:
            raise LddError(
                f"{path} comes from a newer release: it has version {version}, and this one reads "
                f"up to {known}. Nothing was imported. Upgrade ldd-mcp."
            )


def _read(value: Any) -> Record | Json:
    """A record, or a lesson."""
    if not isinstance(value, dict):
        raise Malformed("is not a JSON object")
    written_as = value.get("format")
    if isinstance(written_as, str) and written_as in _VERSIONS:
        if type(value.get("version")) is not int or value["version"] < 1:
            raise Malformed("version must be a whole number, 1 or more")
        item = sanitize_json({key: value[key] for key in value if key not in ("format", "version")})
        if written_as != FORMAT:
            return checked_record(item.get("dialogue"))
        return item if item.get("kind") == "lesson" else checked_record(item)
    if legacy.is_trace(value):
        return record_format.to_record(legacy.to_chain(value))
    if "common_failure_modes" in value:
        raise Malformed("holds statistics, not chains; import cot_traces.jsonl instead")
    raise Malformed("is neither from an export of ldd-mcp nor a chain of ldd_trace")


def _store_all(workspace: Workspace, items: Iterator[tuple[int, str]], result: Imported) -> None:
    backlog = Backlog()
    item = next(items, None)
    try:
        while item:
            done: list[tuple[_Fate, str]] = []
            with workspace.store.write() as db:
                until = time.monotonic() + _TURN_SECONDS
                while item and (not done or time.monotonic() < until):
                    line, body = item
                    try:
                        done += _store(db, json.loads(body), backlog)
                    except (Malformed, RuleViolation) as error:
                        result.faults.append((line, str(error)))
                    item = next(items, None)
            for fate, kind in done:
                getattr(result, fate)[kind] += 1
            if item:
                time.sleep(_PAUSE_SECONDS)
    except KeyboardInterrupt:
        backlog.settle(workspace.store)
        raise
    backlog.settle(workspace.store)


def _store(db: Db, item: Json, backlog: Backlog) -> list[tuple[_Fate, str]]:
    if item["kind"] != "lesson":
        events = tuple(Event(**event) for event in item.pop("events"))
        record = Record(**item, events=events)
        return [(_store_record(db, record, backlog), record.kind)]
    known = isinstance(item.get("id"), str) and lessons.get(db, item["id"]) is not None
    changed = lessons.restore(db, item)
    if "text" not in item:
        # All that is left of a deleted lesson, which is not worth counting as one.
        return []
    return [(("updated" if known else "added") if changed else "unchanged", "lesson")]


def _store_record(db: Db, record: Record, backlog: Backlog) -> _Fate:
    here = records.find(db, record.id)
    if here is None:
        records.insert(db, record)
    else:
        shared = min(len(here.events), len(record.events))
        if _beginning(here, shared) != _beginning(record, shared):
            raise Malformed(
                f"{record.kind} {record.id} differs from the one in this project, which is kept; "
                f"to take the file's, run `ldd-mcp forget {record.id}` and import again"
            )
        if shared == len(record.events):
            if here.kind == "chain":
                backlog.check(db, record_format.from_record(here))
            return "unchanged"
        for event in record.events[shared:]:
            records.append(db, record.id, event, state=record.state)
    if record.kind == "chain":
        chain = record_format.from_record(record)
        chains.absorb(db, chain, record_format.from_record(here) if here else None)
        backlog.learn(db, chain)
    return "updated" if here else "added"


def _beginning(record: Record, events: int) -> object:
    return record.kind, record.task_type, record.opened_at, record.head, record.events[:events]
