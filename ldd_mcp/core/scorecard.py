"""A task type's track record, kept as sums so that reading it costs the same at any size."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from ldd_mcp.core import chain_learning
from ldd_mcp.core.chain import Chain
from ldd_mcp.core.verdict import judge

#: Counts by (name, key). Fractions are in billionths: whole numbers add up the same in any order.
Tally = Counter[tuple[str, str]]
UNIT = 10**9


def tally(chain: Chain) -> Tally:
    """What one chain adds to its task type's record."""
    counts: Tally = Counter({("total", "chains"): 1, ("state", chain.state): 1})
    counts["total", "backtracks"] = chain.backtracks
    for step in chain.steps:
        counts["decision", step.decision] += 1
        counts.update(("flag", flag) for flag in step.flags)
    outcome = chain.outcome
    reported = outcome is not None and outcome.verified_by == "reported"
    for mode in _failure_modes(chain):
        counts["failure_mode", mode] = 1
    if outcome is None:
        counts["total", "never_closed"] = 1
        return counts
    counts.update(("flag", flag) for flag in outcome.flags)
    if outcome.correct is None:
        return counts
    counts["total", "outcomes"] = 1
    counts["total", "right"] = int(outcome.correct)
    counts["total", "reported"] = int(reported)
    if outcome.failure_mode and not outcome.correct:
        counts["failure_mode_reported", outcome.failure_mode] = int(reported)
    for step, held in chain_learning.step_results(chain):
        if step.step_type:
            counts["step_n", step.step_type] += 1
            counts["step_held", step.step_type] += held
            counts["step_reported", step.step_type] += reported
    if outcome.predicted is not None and outcome.raw is not None:
        error = abs(outcome.predicted - outcome.correct)
        counts["total", "absolute_error"] = round(error * UNIT)
        counts["total", "brier"] = round(error**2 * UNIT)
        counts["total", "brier_raw"] = round((outcome.raw - outcome.correct) ** 2 * UNIT)
        counts["agent_n", chain.agent] = 1
        counts["agent_raw", chain.agent] = round(outcome.raw * UNIT)
        counts["agent_right", chain.agent] = int(outcome.correct)
        counts["agent_reported", chain.agent] = int(reported)
        counts["agent_steps", chain.agent] = len(chain.path)
    return counts


def _failure_modes(chain: Chain) -> set[str]:
    modes = {
        antithesis.failure_mode
        for step in chain.steps
        for antithesis in step.antitheses
        if antithesis.status == "confirmed" and antithesis.failure_mode
    }
    if chain.outcome and chain.outcome.failure_mode and chain_learning.went_wrong(chain):
        modes.add(chain.outcome.failure_mode)
    return modes


@dataclass(frozen=True)
class Confidence:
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

    def __add__(self, other: "Confidence") -> "Confidence":
        return Confidence(
            self.n + other.n,
            self.expected + other.expected,
            self.right + other.right,
            self.reported + other.reported,
            self.steps + other.steps,
        )


@dataclass(frozen=True)
class StepRecord:
    n: int
    held: int
    reported: int

    @property
    def success_rate(self) -> float:
        return self.held / self.n


@dataclass(frozen=True)
class FailureCount:
    failure_mode: str
    count: int
    reported: int


@dataclass(frozen=True)
class Scorecard:
    task_type: str
    totals: Counter[str]
    states: Mapping[str, int]
    decisions: Mapping[str, int]
    flags: Mapping[str, int]
    agents: Mapping[str, Confidence]

    @property
    def confidence(self) -> Confidence:
        return sum(self.agents.values(), Confidence())

    @property
    def accuracy(self) -> float | None:
        return self.totals["right"] / self.totals["outcomes"] if self.totals["outcomes"] else None

    def mean(self, name: str) -> float | None:
        """`absolute_error`, `brier` or `brier_raw`, over the chains that made a prediction."""
        n = self.confidence.n
        return self.totals[name] / UNIT / n if n else None


def sample(n: int, reported: int) -> str:
    """How every statistic names its sample."""
    return f"n={n:,}, {reported:,} self-reported" if reported else f"n={n:,}"
