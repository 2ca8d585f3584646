"""A reasoning chain: what happened to it, in order, and what follows from that.

Nothing here judges. Each event already carries its decision, which `chain_rules` made.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from ldd_mcp.chain.score import Antithesis, Decision

State = Literal["open", "complete", "failed", "partial", "unverified"]
VerifiedBy = Literal["ground_truth", "junit", "check", "reported", "none"]
PrimerKind = Literal[
    "lesson", "refuted", "failure_mode", "step_effectiveness", "calibration", "catalog"
]


@dataclass(frozen=True)
class Primer:
    id: str
    kind: PrimerKind
    text: str = ""
    failure_mode: str | None = None
    gist: str = ""
    """The part of `text` that is not our framing, where there is one."""


@dataclass(frozen=True)
class Priming:
    """Memory was asked about a thesis."""

    at: str
    thesis: str
    primers: tuple[Primer, ...] = ()
    step_type: str | None = None
    files: tuple[str, ...] = ()


@dataclass(frozen=True)
class Step:
    at: str
    number: int
    """Its place on the chain, or the place it would have had. Steps from there on are dropped."""
    thesis: str
    prior: float
    antitheses: tuple[Antithesis, ...]
    raw: float
    predicted: float
    decision: Decision
    joined: bool
    checked: bool = False
    synthesis: str | None = None
    step_type: str | None = None
    files: tuple[str, ...] = ()
    backtracks: int = 0
    """How many it spent."""
    exhausted: bool = False
    """It needed a backtrack when none was left, which ended the chain."""
    flags: tuple[str, ...] = ()

    @property
    def claim(self) -> str:
        """What the chain goes on from."""
        return self.synthesis or self.thesis

    @property
    def held_back(self) -> bool:
        """It was sent back for revision, and nothing joined."""
        return self.decision == "revise" and not self.joined

    @property
    def objection(self) -> Antithesis | None:
        """The antithesis that cost it most."""
        return max(self.antitheses, key=lambda antithesis: antithesis.loss, default=None)


@dataclass(frozen=True)
class Outcome:
    """How the chain ended, as known at one time. The last one stands."""

    at: str
    verified_by: VerifiedBy
    correct: bool | None = None
    predicted: float | None = None
    raw: float | None = None
    answer: str | None = None
    ground_truth: str | None = None
    evidence: str | None = None
    detail: str | None = None
    """What the verifier saw."""
    failed_step: int | None = None
    failure_mode: str | None = None
    lesson: str | None = None
    amends: bool = False
    flags: tuple[str, ...] = ()


ChainEvent = Priming | Step | Outcome


@dataclass(frozen=True)
class Chain:
    id: str
    task: str
    task_type: str
    agent: str
    opened_at: str
    events: tuple[ChainEvent, ...] = ()

    def then(self, *events: ChainEvent) -> "Chain":
        return replace(self, events=(*self.events, *events))

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """Every step logged, on the chain or off it."""
        return tuple(event for event in self.events if isinstance(event, Step))

    @cached_property
    def primings(self) -> tuple[Priming, ...]:
        return tuple(event for event in self.events if isinstance(event, Priming))

    @cached_property
    def outcomes(self) -> tuple[Outcome, ...]:
        return tuple(event for event in self.events if isinstance(event, Outcome))

    @cached_property
    def path(self) -> tuple[Step, ...]:
        """The chain as it stands."""
        path: list[Step] = []
        for step in self.steps:
            del path[step.number - 1 :]
            if step.joined:
                path.append(step)
        return tuple(path)

    @property
    def tested(self) -> tuple[Step, ...]:
        """The steps that a verdict speaks to. A player whose every step was held back has acted on
        the last, and if that taught nothing, a poor record could never mend."""
        if not self.path and self.steps and self.steps[-1].held_back:
            return self.steps[-1:]
        return self.path

    @property
    def ruled_out(self) -> tuple[Step, ...]:
        return tuple(step for step in self.steps if step.decision == "reject")

    @property
    def outcome(self) -> Outcome | None:
        return self.outcomes[-1] if self.outcomes else None

    @property
    def backtracks(self) -> int:
        return sum(step.backtracks for step in self.steps)

    @property
    def predicted(self) -> float:
        return product(step.predicted for step in self.path)

    @property
    def state(self) -> State:
        if self.steps and self.steps[-1].exhausted:
            return "partial"
        if self.outcome is None:
            return "open"
        if self.outcome.correct is None:
            return "unverified"
        return "complete" if self.outcome.correct else "failed"

    def backtracks_left(self, budget: int) -> int:
        return max(0, budget - self.backtracks)

    def holds(self, step: Step) -> bool:
        """Whether this very step is on the chain as it stands."""
        return step.number <= len(self.path) and self.path[step.number - 1] is step

    def step_numbered(self, number: int) -> Step | None:
        """The step with this number on the chain, else the last one that was tried there."""
        if 1 <= number <= len(self.path):
            return self.path[number - 1]
        return next((step for step in reversed(self.steps) if step.number == number), None)


def product(factors: Iterable[float]) -> float:
    # Significant digits, not places: a long chain's product is small but not zero.
    return float(f"{math.prod(factors):.7g}")
