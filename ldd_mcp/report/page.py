"""Putting the report together from one consistent view of the store."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import Environment

from ldd_mcp import __version__, files
from ldd_mcp.chain import record_format as chain_format
from ldd_mcp.chain.stats import storage as stats_storage
from ldd_mcp.debate import record_format as debate_format
from ldd_mcp.dialogue import record_format as dialogue_format
from ldd_mcp.lessons.deliveries.summary import Summary, summarize
from ldd_mcp.lessons.sources import active_lessons, note
from ldd_mcp.report import lesson_entries, markup, track_record
from ldd_mcp.report.listing import Listing, fit
from ldd_mcp.store import database, records
from ldd_mcp.store.database import Db
from ldd_mcp.store.records import Kind
from ldd_mcp.text import Json
from ldd_mcp.workspace import Workspace

DEFAULT_NAME = "report.html"
MAX_BYTES = 4_900_000

_GENERATOR_TAG = b'<meta name="generator" content="ldd-mcp report'
_TYPES_IN_FILTER = 200
_FAILURE_MODES = 8
#: The overview lists at most this many open bugs, and as many lessons that need a person.
_OVERVIEW_ROWS = 50
#: The share of the remaining bytes that each list may take, in the order in which they are fitted.
_SHARES = {"dialogue": 0.12, "debate": 0.15, "lesson": 0.3, "chain": 1.0}
#: Bytes kept for the notes that say what was shortened or left out.
_NOTE_BYTES = 5000
_DECODERS = {
    "chain": chain_format.from_record,
    "debate": debate_format.from_record,
    "dialogue": dialogue_format.from_record,
}


def write(
    workspace: Workspace, path: Path | None = None, *, whole: bool = False
) -> tuple[Path, dict[str, Listing]]:
    """Returns the file and its lists. With `whole`, the page has no limit on its size."""
    path = path or workspace.project.private_file(DEFAULT_NAME)
    # The page may be shared, so it holds nothing of a personal lesson.
    active = active_lessons(workspace.project, unchecked=[])
    personal = {each.id for each in active if each.source == "user"}
    deliveries = summarize(workspace.store, [each for each in active if each.id not in personal])
    latest = [each for each in deliveries.latest if each.lesson_id not in personal]
    deliveries = replace(deliveries, latest=latest)
    with files.replacing(path, is_ours=_is_report) as stream, workspace.store.read() as db:
        html, lists = _render(workspace, db, deliveries, whole)
        stream.write(html)
    return path, lists


def _render(
    workspace: Workspace, db: Db, deliveries: Summary, whole: bool
) -> tuple[str, dict[str, Listing]]:
    lessons = lesson_entries.load(db, workspace.project.without_personal(), deliveries)
    templates = markup.environment(whole=whole)
    templates.globals |= {"lessons": lessons, "lessons_by_chain": lesson_entries.by_chain(lessons)}
    context = _context(workspace, db, whole) | {
        "deliveries": deliveries,
        "lesson_types": sorted({each.lesson.task_type for each in lessons.values()}),
    }
    ids = {kind: _newest_first(db, kind) for kind in ("chain", "debate", "dialogue")}
    ids["lesson"] = list(lessons)
    lists = {kind: Listing(len(each)) for kind, each in ids.items()}
    page = templates.get_template("page.html")
    bytes_without_entries = len(page.render(context, lists=lists).encode())
    room = math.inf if whole else MAX_BYTES - _NOTE_BYTES - bytes_without_entries
    for kind, share in _SHARES.items():
        render = partial(_render_entry, _entry_macro(templates, kind), db, kind)
        lists[kind] = fit(ids[kind], render, room * share)
        room -= lists[kind].size
    return page.render(context, lists=lists), lists


def _context(workspace: Workspace, db: Db, whole: bool) -> Json:
    task_types = stats_storage.task_types(db)
    return {
        "project": workspace.project.root.name,
        "version": __version__,
        "written": database.now(),
        "style": markup.asset("report.css"),
        "script": markup.asset("search.js", "lists.js"),
        "team_file_note": note(db, workspace.project.without_personal()),
        "totals": track_record.totals(db, task_types),
        "cards": track_record.cards(db, task_types, workspace.settings, whole=whole),
        "all_modes": stats_storage.all_failure_modes(db, _FAILURE_MODES),
        "drift_mae": workspace.settings.drift_mae,
        "task_types": task_types,
        "types_in_filter": _TYPES_IN_FILTER,
        "overview_rows": None if whole else _OVERVIEW_ROWS,
        # One more than is listed shows whether there are more.
        "bugs": track_record.open_bugs(db, None if whole else _OVERVIEW_ROWS + 1),
    }


def _entry_macro(templates: Environment, kind: str) -> Any:
    return vars(templates.get_template(f"{kind}.html").module)["entry"]


def _render_entry(macro: Any, db: Db, kind: Any, entry_id: str, short: bool) -> str:
    if kind == "lesson":
        return str(macro(entry_id, short))
    record = records.load(db, entry_id, kind)
    return str(macro(record, _DECODERS[kind](record), short))


def _newest_first(db: Db, kind: Kind) -> list[str]:
    query = "SELECT id FROM records WHERE kind = ? ORDER BY opened_at DESC, id"
    return [record_id for (record_id,) in db.execute(query, (kind,))]


def _is_report(path: Path) -> bool:
    with path.open("rb") as stream:
        return _GENERATOR_TAG in stream.read(300)
