"""A task type's track record, kept as sums so that reading it costs the same at any size."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ldd_mcp.calibration.binomial_test import judge

#: Counts by (name, key). Fractions are in billionths: whole numbers add up the same in any order.
Tally = Counter[tuple[str, str]]
UNIT = 10**9
#: The sums that rest on verdicts. Each has a twin, `reported_NAME`, for the self-reported part.
OF_VERDICTS = ("error", "agent_n", "agent_raw", "agent_right", "agent_steps", "step_n", "step_held")


class Confidence(NamedTuple):
    """Raw confidence against results, over the `n` chains that have both."""

    n: int = 0
    expected: float = 0.0
    right: int = 0
    reported: int = 0
    steps: int = 0

    @property
    def stated(self) -> float:
        return self.expected / self.n

    @property
    def observed(self) -> float:
        return self.right / self.n

    def verdict(self, min_n: int) -> str:
        return judge(self.n, self.expected, self.right, min_n=min_n)


def pooled(records: Iterable[Confidence]) -> Confidence:
    """Records that rest on self-reports count only if all do."""
    every = list(records)
    counted = [each for each in every if not each.reported] or every
    return Confidence(*map(sum, zip(*counted, strict=True)))


class StepRecord(NamedTuple):
    n: int
    held: int
    reported: int

    @property
    def success_rate(self) -> float:
        return self.held / self.n


class FailureCount(NamedTuple):
    failure_mode: str
    n: int
    reported: int


class Scorecard(NamedTuple):
    task_type: str
    totals: Counter[str]
    states: Mapping[str, int]
    decisions: Mapping[str, int]
    flags: Mapping[str, int]
    agents: Mapping[str, Confidence]
    errors: Counter[str]
    """Over the chains that `confidence` counts."""

    @property
    def confidence(self) -> Confidence:
        return pooled(self.agents.values())

    @property
    def accuracy(self) -> float | None:
        return self.totals["right"] / self.totals["outcomes"] if self.totals["outcomes"] else None

    def mean(self, name: str) -> float | None:
        """`absolute_error`, `brier` or `brier_raw`, over the chains that made a prediction."""
        n = self.confidence.n
        return self.errors[name] / UNIT / n if n else None


def sample(n: int, reported: int) -> str:
    """How every statistic names its sample."""
    return f"n={n:,}, {reported:,} self-reported" if reported else f"n={n:,}"
