"""The chains' part of the report: the health check's figures, and the groups that it charts."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean
from typing import Literal, NamedTuple

from ldd_mcp.chain import bugs
from ldd_mcp.chain import learning as chain_learning
from ldd_mcp.chain import storage as chain_storage
from ldd_mcp.chain.state import Chain
from ldd_mcp.chain.stats import storage as stats_storage
from ldd_mcp.chain.stats.health import task_type_health
from ldd_mcp.config import Settings
from ldd_mcp.store.database import Db
from ldd_mcp.text import Json

_Z = NormalDist().inv_cdf(0.975)
_TEN_BINS_FROM = 300
_PERIODS = 12
_PER_PERIOD = 20
_CHARTED_TYPES = 24
_STEP_TYPES = 12
_AGENTS = 8


class Prediction(NamedTuple):
    """What a chain expected before its verdict, and the verdict."""

    order: str
    raw: float
    predicted: float
    correct: bool
    reported: bool


@dataclass(frozen=True)
class Group:
    """Predictions taken together: one bin of a diagram, or one period."""

    n: int
    reported: int
    right: int
    raw: float
    predicted: float
    first_day: str
    last_day: str

    @property
    def rate(self) -> float:
        return self.right / self.n

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.rate, self.n)


def predictions_by_type(chains: Iterable[Chain]) -> dict[str, list[Prediction]]:
    """By task type, in the order of their verdicts. They are the ones that health scores."""
    found = defaultdict(list)
    for chain in chains:
        last = chain.outcome
        if (
            last
            and last.correct is not None
            and last.raw is not None
            and last.predicted is not None
        ):
            order, reported = chain_learning.learning_order(chain), last.verified_by == "reported"
            found[chain.task_type].append(
                Prediction(order, last.raw, last.predicted, last.correct, reported)
            )
    return {
        task_type: sorted([each for each in predictions if not each.reported] or predictions)
        for task_type, predictions in found.items()
    }


def bins(predictions: Sequence[Prediction], score: Literal["raw", "predicted"]) -> list[Group]:
    """Ten bins of equal width, or five while ten would hold only a few each."""
    count = 10 if len(predictions) >= _TEN_BINS_FROM else 5
    binned = defaultdict(list)
    for each in predictions:
        binned[min(int(getattr(each, score) * count), count - 1)].append(each)
    return [_group(binned[index]) for index in sorted(binned)]


def periods(predictions: Sequence[Prediction]) -> list[Group]:
    """Groups of equally many verdicts, oldest first."""
    count = min(len(predictions), _PERIODS, max(2, len(predictions) // _PER_PERIOD))
    return [
        _group(
            predictions[index * len(predictions) // count : (index + 1) * len(predictions) // count]
        )
        for index in range(count)
    ]


def wilson(rate: float, n: int) -> tuple[float, float]:
    """Wilson's 95% interval. Unlike the normal one, it holds at small n and at rates of 0 or 1."""
    weight = _Z**2 / n
    middle = (rate + weight / 2) / (1 + weight)
    half = math.sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    return max(0.0, middle - half), min(1.0, middle + half)


def _group(predictions: Sequence[Prediction]) -> Group:
    return Group(
        n=len(predictions),
        reported=sum(each.reported for each in predictions),
        right=sum(each.correct for each in predictions),
        raw=fmean(each.raw for each in predictions),
        predicted=fmean(each.predicted for each in predictions),
        first_day=predictions[0].order[:10],
        last_day=predictions[-1].order[:10],
    )


def totals(db: Db, task_types: list[str]) -> Counter[str]:
    """The scorecards' sums over all task types."""
    sums = Counter[str]()
    for name in task_types:
        sums.update(stats_storage.scorecard(db, name).totals)
    return sums


def cards(db: Db, task_types: list[str], settings: Settings, *, whole: bool) -> list[Json]:
    """The health check's figures for each task type, with the groups that its charts draw."""
    by_type = predictions_by_type(chain_storage.scan(db))
    result = []
    for name in task_types if whole else task_types[:_CHARTED_TYPES]:
        card = task_type_health(db, name, settings, whole=True)
        predictions = by_type.get(name, [])
        step_types = list(card["step_effectiveness"].items())
        card |= {
            "predictions_reported": sum(each.reported for each in predictions),
            "modes": [tuple(each.values()) for each in card["common_failure_modes"]],
            "raw_bins": bins(predictions, "raw"),
            "predicted_bins": bins(predictions, "predicted"),
            "periods": periods(predictions),
            "step_types": step_types if whole else step_types[:_STEP_TYPES],
            "shown_agents": card["agents"] if whole else card["agents"][:_AGENTS],
        }
        result.append(card)
    return result


def open_bugs(db: Db, chain_limit: int | None) -> list[tuple[Chain, bugs.Bug]]:
    """The newest first."""
    chains = chain_storage.with_open_bugs(db, -1 if chain_limit is None else chain_limit)
    return [(chain, bug) for chain in chains for bug in bugs.open_bugs(chain)]
