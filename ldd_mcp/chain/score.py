"""Scoring one thesis against its antitheses, and the gate that the score must pass."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from annotated_types import Interval

from ldd_mcp.config import Settings

MAX_ANTITHESES = 20

Probability = Annotated[float, Interval(ge=0, le=1)]
Impact = Annotated[float, Interval(ge=-1, le=1)]
Status = Literal["open", "confirmed", "refuted"]
Decision = Literal["commit", "revise", "reject"]


@dataclass(frozen=True)
class Antithesis:
    text: str
    probability: Probability
    impact: Impact
    primer_id: str | None = None
    status: Status = "open"
    evidence: str | None = None
    failure_mode: str | None = None
    echo_of: str | None = None
    """The primer that it was judged to reword."""
    run: str | None = None
    """The run that is its evidence."""
    run_failed: bool = False
    bug: int | None = None
    """Its number among the chain's bugs, if it is or may become one."""

    @property
    def loss(self) -> float:
        """The share of correctness that it is expected to cost."""
        chance = {"open": self.probability, "confirmed": 1.0, "refuted": 0.0}[self.status]
        return chance * abs(self.impact)

    @property
    def source(self) -> str | None:
        """The primer that it came from, as the player said or as its text shows."""
        return self.primer_id or self.echo_of

    @property
    def independent(self) -> bool:
        return self.source is None and any(letter.isalnum() for letter in self.text)


@dataclass(frozen=True)
class Gate:
    commit_threshold: float
    reject_threshold: float
    max_backtracks: int

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.commit_threshold, settings.reject_threshold, settings.max_backtracks)


@dataclass(frozen=True)
class Score:
    raw: float
    predicted: float
    decision: Decision
    checked: bool
    """Whether evidence settled any antithesis. Such steps are calibrated apart."""


#: Turns a raw score, and whether the step was checked, into a probability.
Calibrate = Callable[[float, bool], float]


def raw_score(prior: float, antitheses: Sequence[Antithesis]) -> float:
    # The prior is a cap, not a factor: it already reflects the doubts that the player saw.
    survives = max(0.0, 1 - math.fsum(antithesis.loss for antithesis in antitheses))
    # Rounded so that 1 - 0.1 - 0.2 meets a threshold of 0.7.
    return round(min(prior, survives), 9)


def score(
    prior: float, antitheses: Sequence[Antithesis], gate: Gate, calibrate: Calibrate
) -> Score:
    raw = raw_score(prior, antitheses)
    checked = any(antithesis.status != "open" for antithesis in antitheses)
    predicted = calibrate(raw, checked)
    if predicted != raw:
        predicted = round(predicted, 4)
    # Rejection reads the raw score, so a good record never excuses a fatal objection
    # and a bad one never locks a player out.
    if raw < gate.reject_threshold:
        return Score(raw, predicted, "reject", checked)
    decision: Decision = "commit" if predicted >= gate.commit_threshold else "revise"
    return Score(raw, predicted, decision, checked)


def dominant(antitheses: Sequence[Antithesis]) -> Antithesis | None:
    """The open antithesis most worth settling."""
    candidates = [item for item in antitheses if item.status == "open" and item.loss > 0]
    return max(candidates, key=lambda item: (item.loss, abs(item.impact)), default=None)
