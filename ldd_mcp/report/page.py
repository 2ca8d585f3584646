"""Putting the report together from one consistent view of the store."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

from ldd_mcp import __version__, files
from ldd_mcp.chain import record_format
from ldd_mcp.chain import storage as chains
from ldd_mcp.chain.stats import storage as tallies
from ldd_mcp.chain.stats.health import task_type_health
from ldd_mcp.config import Settings
from ldd_mcp.debate import record_format as debates
from ldd_mcp.dialogue import record_format as dialogues
from ldd_mcp.lessons import storage as lessons
from ldd_mcp.report import figures, markup
from ldd_mcp.report.listing import Listing, fit
from ldd_mcp.store import records
from ldd_mcp.store.records import Kind
from ldd_mcp.store.store import Db
from ldd_mcp.text import Json
from ldd_mcp.workspace import Workspace

DEFAULT_NAME = "report.html"
MAX_BYTES = 4_900_000

_MARK = b'<meta name="generator" content="ldd-mcp report'
_CHARTED_TYPES = 24
_STEP_TYPES = 12
_AGENTS = 8
_FILTER_TYPES = 200
# The most that each list may take of the room left when its turn comes.
_SHARES = {"dialogue": 0.12, "debate": 0.15, "lesson": 0.3, "chain": 1.0}
_NOTES = 5000
_STATES = {
    "chain": record_format.from_record,
    "debate": debates.from_record,
    "dialogue": dialogues.from_record,
}


def write(
    workspace: Workspace, path: Path | None = None, *, whole: bool = False
) -> tuple[Path, dict[str, Listing]]:
    """Gives the file and how each list fared. With `whole`, the page has no limit on its size."""
    workspace.recaller.take_in_team_file()
    path = path or workspace.project.private_file(DEFAULT_NAME)
    with files.replacing(path, is_ours=_is_report) as stream, workspace.store.read() as db:
        html, lists = _render(workspace, db, whole)
        stream.write(html)
    return path, lists


def _render(workspace: Workspace, db: Db, whole: bool) -> tuple[str, dict[str, Listing]]:
    templates = markup.environment(whole=whole)
    page = templates.get_template("page.html")
    entries: Any = templates.get_template("entries.html").module
    taught = {
        lesson.id: lesson
        for lesson in sorted(lessons.listing(db), key=lambda each: (each.retired, -each.seen))
    }
    in_use = tallies.task_types(db)
    ids = {kind: _newest_first(db, kind) for kind in ("chain", "debate", "dialogue")}
    ids["lesson"] = list(taught)
    context = {
        "project": workspace.project.root.name,
        "version": __version__,
        "written": records.now(),
        "style": markup.asset("report.css"),
        "script": markup.asset("report.js"),
        "totals": sum((tallies.scorecard(db, name).totals for name in in_use), Counter[str]()),
        "cards": _cards(db, in_use, workspace.settings, whole),
        "type_count": len(in_use),
        "chain_types": sorted(in_use[:_FILTER_TYPES]),
        "lesson_types": sorted({lesson.task_type for lesson in taught.values()})[:_FILTER_TYPES],
    }
    lists = {kind: Listing(len(each)) for kind, each in ids.items()}
    frame = len(page.render(context, lists=lists).encode())
    room = math.inf if whole else MAX_BYTES - _NOTES - frame
    for kind, share in _SHARES.items():

        def render(item_id: str, brief: bool, kind: Any = kind) -> str:
            if kind == "lesson":
                return str(entries.lesson(taught[item_id], brief))
            record = records.load(db, item_id, kind)
            return str(getattr(entries, kind)(record, _STATES[kind](record), brief))

        lists[kind] = fit(ids[kind], render, room * share)
        room -= lists[kind].size
    return page.render(context, lists=lists), lists


def _cards(db: Db, in_use: list[str], settings: Settings, whole: bool) -> list[Json]:
    """Health's own figures for each task type, and the groups that its charts draw."""
    predictions = figures.predictions(chains.scan(db))
    cards = []
    for name in in_use if whole else in_use[:_CHARTED_TYPES]:
        card, made = task_type_health(db, name, settings, whole=True), predictions.get(name, [])
        cards.append(
            card
            | {
                "predictions_reported": sum(each.reported for each in made),
                "raw_bins": figures.bins(made, "raw"),
                "predicted_bins": figures.bins(made, "predicted"),
                "periods": figures.periods(made),
                "step_types": list(card["step_effectiveness"].items())[
                    : None if whole else _STEP_TYPES
                ],
                "shown_agents": card["agents"][: None if whole else _AGENTS],
            }
        )
    return cards


def _newest_first(db: Db, kind: Kind) -> list[str]:
    query = "SELECT id FROM records WHERE kind = ? ORDER BY opened_at DESC, id"
    return [record_id for (record_id,) in db.execute(query, (kind,))]


def _is_report(path: Path) -> bool:
    with path.open("rb") as stream:
        return _MARK in stream.read(300)
