"""The health check: how reasoning has held up here, and what is still open."""

from ldd_mcp.calibration import storage as calibration_storage
from ldd_mcp.chain import report
from ldd_mcp.chain import storage as chain_storage
from ldd_mcp.chain.moves import HealthArguments
from ldd_mcp.chain.stats import storage, summary
from ldd_mcp.chain.stats.scorecard import Scorecard
from ldd_mcp.config import Settings
from ldd_mcp.lessons.deliveries.summary import summarize
from ldd_mcp.lessons.sources import active_in
from ldd_mcp.store import records
from ldd_mcp.store.database import Db
from ldd_mcp.text import Json
from ldd_mcp.workspace import Workspace

_TASK_TYPES = 8
_OPEN = 25
_BUGS = 10
_STEP_TYPES = 8
_FAILURE_MODES = 5
_AGENTS = 4


def health(workspace: Workspace, arguments: HealthArguments, *, whole: bool = False) -> Json:
    """`whole` lifts the limits that keep a tool's result short."""
    settings = workspace.settings
    with workspace.store.read() as db:
        chain = chain_storage.load(db, arguments.chain_id) if arguments.chain_id else None
        in_use = storage.task_types(db)
        only = arguments.task_type or (chain.task_type if chain else None)
        names = [name for name in in_use if only in (None, name)]
        listed = names if whole else names[:_TASK_TYPES]
        cards = [task_type_health(db, name, settings, whole=whole) for name in listed]
        unfinished = records.unfinished(
            db, -1 if whole else _OPEN + 1, task_type=arguments.task_type
        )
        lessons = active_in(db, workspace.project)
        buggy = chain_storage.with_open_bugs(db, -1 if whole else _BUGS + 1, arguments.task_type)
    bugs = [{"chain_id": each.id} | bug for each in buggy for bug in report.bug_outlines(each)]
    cut = []
    if not whole and len(bugs) > _BUGS:
        del bugs[_BUGS:]
        cut.append(f"open_bugs: the newest {_BUGS}")
    if len(listed) < len(names):
        cut.append(f"task_types: pass task_type to see {', '.join(names[len(listed) :][:30])}")
    if not whole and len(unfinished) > _OPEN:
        del unfinished[_OPEN:]
        cut.append(f"open: the newest {_OPEN}")
    deliveries = summarize(workspace.store, lessons, by_lesson=False)
    words = summary.summary(cards, unfinished, bugs, asked=only, in_use=in_use, settings=settings)
    result: Json = {
        "summary": "\n\n".join(filter(None, (deliveries.text().strip(), words))),
        "task_types": cards,
        "open": unfinished,
    }
    if bugs:
        result["open_bugs"] = bugs
    if whole:
        result["lessons"] = deliveries.to_json()
    if chain:
        result["chain"] = report.outline(chain, settings.max_backtracks)
    if cut:
        result["cut"] = cut
    result["next"] = summary.next_move(chain, unfinished, bugs)
    return result


def task_type_health(db: Db, task_type: str, settings: Settings, *, whole: bool = False) -> Json:
    card = storage.scorecard(db, task_type)
    totals, confidence, mae = card.totals, card.confidence, card.mean("absolute_error")
    enough = confidence.n >= settings.min_outcomes
    steps = storage.step_records(db, task_type, None if whole else _STEP_TYPES)
    modes = storage.failure_modes(db, task_type, _FAILURE_MODES * (4 if whole else 1))
    reported_right = totals["reported_right"]
    figures: Json = {
        "task_type": task_type,
        "chains": totals["chains"],
        "outcomes": totals["outcomes"],
        "reported": totals["reported"],
        "accuracy": _rounded(card.accuracy),
        "verified": _record(
            totals["outcomes"] - totals["reported"], totals["right"] - reported_right
        )
        | {"fixed": totals["fixed"]},
        "self_reported": _record(totals["reported"], reported_right),
        "predictions": confidence.n,
        "confidence_gap": _rounded(
            confidence.stated - confidence.observed if confidence.n else None
        ),
        "mean_raw": _rounded(confidence.stated if confidence.n else None),
        "mae": _rounded(mae),
        "drift_warning": enough and mae is not None and round(mae, 8) > settings.drift_mae,
        "brier": _rounded(card.mean("brier")),
        "brier_raw": _rounded(card.mean("brier_raw")),
        "verdict": confidence.verdict(settings.min_outcomes),
        "step_effectiveness": {
            name: {
                "success_rate": _rounded(each.success_rate),
                "n": each.n,
                "reported": each.reported,
            }
            for name, each in steps.items()
        },
        "common_failure_modes": [
            {"failure_mode": name, "count": n, "reported": reported} for name, n, reported in modes
        ],
        "agents": _agents(db, card, settings, None if whole else _AGENTS),
        "decisions": {name: card.decisions.get(name, 0) for name in ("commit", "revise", "reject")},
        "backtracks": totals["backtracks"],
        "states": card.states,
        "never_closed": totals["never_closed"],
        "never_closed_share": _rounded(totals["never_closed"] / totals["chains"]),
        "reported_share": _rounded(
            totals["reported"] / totals["outcomes"] if totals["outcomes"] else None
        ),
        "flags": card.flags,
    }
    return figures | {"advice": summary.advice(figures, settings)}


def _agents(db: Db, card: Scorecard, settings: Settings, limit: int | None) -> list[Json]:
    """Each agent's own record, and the raw score at which its steps now commit."""
    rows = []
    for agent, record in list(card.agents.items())[:limit]:
        calibrator = calibration_storage.load(db, card.task_type, agent)
        needed = {}
        for name, checked in (("unchecked", False), ("checked", True)):
            raw = calibrator.threshold(settings.commit_threshold, checked=checked, places=3)
            needed[name] = None if raw is None else round(max(raw, settings.reject_threshold), 3)
        rows.append(
            {
                "agent": agent,
                "n": record.n,
                "reported": record.reported,
                "verdict": record.verdict(settings.min_outcomes),
                "raw_commit_threshold": needed,
            }
        )
    return rows


def _record(n: int, right: int) -> Json:
    return {"n": n, "right": right, "accuracy": _rounded(right / n if n else None)}


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)
