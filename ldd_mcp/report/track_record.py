"""The chains' part of the report. Its figures are read from the same sums as the health check's."""

from collections import Counter

from ldd_mcp.chain import bugs
from ldd_mcp.chain import storage as chain_storage
from ldd_mcp.chain.state import Chain
from ldd_mcp.chain.stats import counts
from ldd_mcp.chain.stats import storage as stats_storage
from ldd_mcp.chain.stats.health import task_type_health
from ldd_mcp.config import Settings
from ldd_mcp.report import figures
from ldd_mcp.store.database import Db
from ldd_mcp.text import Json

_CHARTED_TYPES = 24
_STEP_TYPES = 12
_AGENTS = 8


def totals(db: Db, task_types: list[str]) -> Counter[str]:
    """The scorecards' sums over all task types."""
    sums = Counter[str]()
    for name in task_types:
        card = stats_storage.scorecard(db, name)
        # A store from an earlier release has no `reported_right` among its sums.
        sums.update({**card.totals, "reported_right": stats_storage.reported_right(db, card)})
    return sums


def cards(db: Db, task_types: list[str], settings: Settings, *, whole: bool) -> list[Json]:
    """The health check's figures for each task type, with the groups that its charts draw."""
    predictions_by_type = figures.predictions_by_type(chain_storage.scan(db))
    result = []
    for name in task_types if whole else task_types[:_CHARTED_TYPES]:
        card = task_type_health(db, name, settings, whole=True)
        predictions = predictions_by_type.get(name, [])
        step_types = list(card["step_effectiveness"].items())
        card |= {
            "predictions_reported": sum(each.reported for each in predictions),
            "raw_bins": figures.bins(predictions, "raw"),
            "predicted_bins": figures.bins(predictions, "predicted"),
            "periods": figures.periods(predictions),
            "step_types": step_types if whole else step_types[:_STEP_TYPES],
            "shown_agents": card["agents"] if whole else card["agents"][:_AGENTS],
        }
        result.append(card)
    return result


def open_bugs(db: Db, chain_limit: int | None) -> list[tuple[Chain, bugs.Bug]]:
    """The newest first."""
    chains = chain_storage.with_open_bugs(db, -1 if chain_limit is None else chain_limit)
    return [(chain, bug) for chain in chains for bug in bugs.open_bugs(chain)]


def failure_modes(chain: Chain) -> list[str]:
    """The modes that this chain is counted under, so that a mode's link finds all its chains."""
    return sorted(counts.failure_modes(chain))
