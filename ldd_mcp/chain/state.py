"""A reasoning chain: what happened to it, in order, and what follows from that.

Nothing here judges. Each event already carries its decision, which `rules` made.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal

from annotated_types import Interval

from ldd_mcp.chain.score import Antithesis, Decision, Probability
from ldd_mcp.runs.run import Proof

MAX_BACKTRACKS = 1000

State = Literal["open", "complete", "failed", "partial", "unverified"]
VerifiedBy = Literal["ground_truth", "junit", "check", "run", "reported", "none"]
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
    """A thesis, and the primers that were shown for it."""

    at: str
    thesis: str
    primers: tuple[Primer, ...] = ()
    step_type: str | None = None
    files: tuple[str, ...] = ()
    worktrees: tuple[str, ...] = ()
    """Where `files` lie, if their paths showed it and the repository has several."""


@dataclass(frozen=True)
class Step:
    at: str
    number: int
    """Its place on the chain, or the place it would have had. Steps from there on are dropped."""
    thesis: str
    prior: Probability
    antitheses: tuple[Antithesis, ...]
    raw: Probability
    predicted: Probability
    decision: Decision
    joined: bool
    checked: bool = False
    synthesis: str | None = None
    step_type: str | None = None
    files: tuple[str, ...] = ()
    backtracks: Annotated[int, Interval(ge=0, le=MAX_BACKTRACKS)] = 0
    """How many it spent."""
    exhausted: bool = False
    """It needed a backtrack when none was left, which ended the chain."""
    flags: tuple[str, ...] = ()
    worktrees: tuple[str, ...] = ()
    branch: str | None = None

    @property
    def claim(self) -> str:
        """The statement that this step adds to the chain."""
        return self.synthesis or self.thesis

    @property
    def held_back(self) -> bool:
        """It was sent back for revision, and nothing joined."""
        return self.decision == "revise" and not self.joined

    @property
    def objection(self) -> Antithesis | None:
        """The antithesis that lowered its score most."""
        return max(self.antitheses, key=lambda antithesis: antithesis.loss, default=None)


@dataclass(frozen=True)
class Outcome:
    """How the chain ended, as known at one time. The latest outcome is the one that counts."""

    at: str
    verified_by: VerifiedBy
    correct: bool | None = None
    predicted: Probability | None = None
    raw: Probability | None = None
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
    run: str | None = None
    proof: Proof | None = None
    caveat: str | None = None
    """What the run does not show."""
    command: str | None = None
    """Of the run or the check."""
    commit: str | None = None
    """The one checked out. The work tree may have held changes on top of it."""


@dataclass(frozen=True)
class BugClosed:
    at: str
    bug: int
    reason: str | None = None
    run: str | None = None


ChainEvent = Priming | Step | Outcome | BugClosed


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
        steps = tuple(event for event in self.events if isinstance(event, Step))
        for outcome in self.outcomes:
            if outcome.run and outcome.correct == self.outcomes[-1].correct:
                steps = tuple(_settled_by(outcome, step) for step in steps)
        return steps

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
        """The steps that a verdict tests: the path, or the last step if all were held back.

        Without the second case, an agent whose record holds back every step could never improve it.
        """
        if not self.path and self.steps and self.steps[-1].held_back:
            return self.steps[-1:]
        return self.path

    @property
    def ruled_out(self) -> tuple[Step, ...]:
        return tuple(step for step in self.steps if step.decision == "reject")

    @property
    def abandoned(self) -> tuple[Step, ...]:
        """The steps whose thesis was given up: rejected, dropped, or held back and replaced."""
        kept = {step.thesis for step in self.tested}
        return tuple(s for s in self.steps if s.decision == "reject" or s.thesis not in kept)

    @property
    def files(self) -> tuple[str, ...]:
        events = (event for event in self.events if isinstance(event, Priming | Step))
        return tuple(dict.fromkeys(name for event in events for name in event.files))

    @property
    def worktrees(self) -> tuple[str, ...]:
        """Where the work is, going by the latest files that showed it."""
        events = (event for event in reversed(self.events) if isinstance(event, Priming | Step))
        return next((event.worktrees for event in events if event.worktrees), ())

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


def _settled_by(outcome: Outcome, step: Step) -> Step:
    """`step`, with the antitheses settled that were logged to await this outcome's run."""
    waiting = [
        each for each in step.antitheses if each.run == outcome.run and each.status == "open"
    ]
    # A failure does not say which of several doubts caused it.
    if not waiting or (not outcome.correct and len(waiting) > 1):
        return step
    antitheses = (
        replace(
            each,
            status="refuted" if outcome.correct else "confirmed",
            evidence=outcome.detail,
            run_failed=not outcome.correct,
        )
        if each in waiting
        else each
        for each in step.antitheses
    )
    return replace(step, antitheses=tuple(antitheses))


def product(factors: Iterable[float]) -> float:
    # Significant digits, not places: a long chain's product is small but not zero.
    return float(f"{math.prod(factors):.7g}")
