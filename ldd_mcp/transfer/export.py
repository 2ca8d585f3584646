"""Writing the whole store as JSON Lines. Each line names its format, so it can stand alone."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from ldd_mcp import files
from ldd_mcp.chain.auto import batch_attempts
from ldd_mcp.errors import LddError
from ldd_mcp.jsonl import entries
from ldd_mcp.learn import dismissals
from ldd_mcp.lessons.deliveries import transfer as deliveries
from ldd_mcp.lessons.transfer import dump_lessons
from ldd_mcp.project import Project
from ldd_mcp.runs import storage as run_storage
from ldd_mcp.store import records
from ldd_mcp.store.database import Db
from ldd_mcp.store.store import Store
from ldd_mcp.text import Json, compact_json, pluralize
from ldd_mcp.transfer import ldd_trace
from ldd_mcp.workspace import Workspace

FORMAT, VERSION = "ldd-mcp export", 1
DEFAULT_NAME = "cot_traces.jsonl"
#: Each `kind` of line, and what a person would call one.
KINDS = {
    "chain": "chain",
    "debate": "debate",
    "dialogue": "dialogue",
    "lesson": "lesson",
    "run": "run",
    "batch_attempt": "batch attempt",
    "delivery": "delivery record",
    "dismissal": "dismissal",
}

_SQLITE = b"SQLite format 3\0"
# JSON may hold these as they are, but many readers take them for line ends.
_LINE_BREAKS = ("\x85", "\u2028", "\u2029")


def export(workspace: Workspace, path: Path | None = None) -> tuple[Path, Counter[str]]:
    """Gives the file written, and how many of each kind it holds."""
    target = path or workspace.project.folder / DEFAULT_NAME
    before = _stamp(target)
    _require_ours(workspace, target)
    if path is None:
        workspace.project.private_file(DEFAULT_NAME)
    with files.replacing(target, is_ours=lambda _: _stamp(target) == before) as stream:
        written = write_export(workspace.store, stream)
        if _stamp(target) != before:
            raise LddError(
                f"Another program wrote to {target} during the export, so it is left alone. "
                "Name another file."
            )
    return target, written


def write_export(store: Store, stream: TextIO) -> Counter[str]:
    written: Counter[str] = Counter()
    with store.read() as db:
        for item in _items(db, store.project):
            # A deleted lesson has a line with no text, which keeps it from coming back.
            written[item["kind"]] += item["kind"] != "lesson" or "text" in item
            stream.write(_as_line(item))
    return written


def describe_counts(counts: Counter[str]) -> str:
    """Such as `3 chains and 1 lesson`. Empty if there is nothing."""
    *rest, last = [pluralize(counts[k], noun) for k, noun in KINDS.items() if counts[k]] or [""]
    return f"{', '.join(rest)} and {last}" if rest else last


def refuse_store(path: Path, repair: str) -> None:
    """Reading a store or a backup as text would end in the advice to save it as UTF-8."""
    # A file that cannot be opened is named when it is read.
    with suppress(OSError), path.open("rb") as stream:
        if stream.read(len(_SQLITE)) == _SQLITE:
            raise LddError(f"{path} is a database, {repair}.")


def _items(db: Db, project: Project) -> Iterator[Json]:
    for lesson in dump_lessons(db, project):
        yield {"kind": "lesson", **lesson}
    # The id breaks ties, so that the order does not depend on when a record arrived.
    for (record_id,) in db.execute("SELECT id FROM records ORDER BY opened_at, id").fetchall():
        if record := records.find(db, record_id):
            yield {"kind": record.kind, **vars(record), "events": list(map(vars, record.events))}
    for run in run_storage.dump(db):
        yield {"kind": "run", **run}
    for attempt in batch_attempts.dump(db):
        yield {"kind": "batch_attempt", **attempt}
    # Nested, because an entry has a `kind` of its own.
    for entry in deliveries.dump(db):
        yield {"kind": "delivery", "entry": entry}
    for candidate_id in dismissals.dump(db):
        yield {"kind": "dismissal", "id": candidate_id}


def _as_line(item: Json) -> str:
    line = compact_json({"format": FORMAT, "version": VERSION, **item})
    for character in _LINE_BREAKS:
        line = line.replace(character, f"\\u{ord(character):04x}")
    return line + "\n"


def _require_ours(workspace: Workspace, path: Path) -> None:
    """Refuse a file unless every line of it is one that this release could have written."""
    if not path.is_file():
        if path.exists():
            raise LddError(f"{path} is not a file, so it is left alone. Name a file.")
        return
    refuse_store(path, "so it is left alone. Name another file")
    ours = 0
    for entry in entries(path):
        value = entry.value if isinstance(entry.value, dict) else {}
        if value.get("format") == FORMAT and value.get("version") == VERSION:
            ours += 1
            continue
        repair = "Move it away, or name another file: `ldd-mcp export FILE`."
        if value.get("format") == FORMAT:
            why = "is an export of another release"
        elif ldd_trace.is_trace(value):
            why = "holds chains that the ldd_trace tool wrote"
            repair = (
                f"Take them in with `ldd-mcp import {path}`, and export to another file: "
                "`ldd-mcp export FILE`."
            )
        elif ours:
            why = f"has a line ({entry.line}) that ldd-mcp did not write"
        else:
            why = "exists and ldd-mcp did not write it"
        raise LddError(f"{path} {why}, so it is left alone. {repair}")
    if ours and not workspace.store.exists():
        raise LddError(
            f"This project has no store, so an export would empty {path}. It is left alone. "
            f"Take it in with `ldd-mcp import {path}`, or name another file."
        )


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
