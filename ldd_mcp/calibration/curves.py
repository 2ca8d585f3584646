"""A belief about how raw confidence maps to the chance of being right: a weight for each curve.

Stored beliefs depend on the constants here and in `calibrator.py`. A change to one needs a
migration that learns them again.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from math import exp, hypot, log, sinh
from operator import mul
from struct import Struct
from typing import Self

# Curve 0 leaves the raw score unchanged. The rest are straight lines in log odds, each with a level
# at the pivot and a slope. No slope is negative, so every belief rises with confidence.
_SLOPES = (0.0, 0.25, 0.5, 0.75, 1.0, 1.5)
# Levels run from about -4 to 6. A long record settles on one curve, and a chain multiplies that
# curve's error, so they lie closest near 75% right, where an error costs a chain most.
_LEVELS, _FINEST_AT, _SPACING = 30, 1.0, 0.15
_PIVOT = 0.8
#: Keeps the log odds of 0 and 1 finite.
_MARGIN = 0.01

#: The first weight of curve 0.
_TRUST = 0.25
#: The other curves start as a wide bell over their levels. It is centred high, since successes
#: tell 90% from 99% far more slowly than failures tell 90% from 50%.
_CENTRE, _SPREAD = 3.0, 2.0

#: The chance, at each outcome, that the agent has changed and its past no longer applies.
_CHANGE = 0.0001
#: The chance that a new agent is unlike those in the pool.
_UNLIKE_POOL = 0.25
#: The usual score below which a step is rejected, so that no outcome ever tests it.
_UNTESTED = 0.4

#: Outcomes this far apart are taken to be unrelated.
_LAG = 32
_FADE = 1 - 1 / 500

# Single precision in memory as on disk, so a replay from a snapshot gives the same bits.
_WEIGHTS = Struct(f"<{1 + len(_SLOPES) * _LEVELS}f")
_HEAD = Struct("<Qd??Qdd")


@cache
def _odds_against() -> list[list[float]]:
    """At the pivot, for each slope. Rows are staggered, so together they step more finely."""
    starts = [row / len(_SLOPES) - _LEVELS / 2 for row in range(len(_SLOPES))]
    return [
        [exp(-_FINEST_AT - sinh(_SPACING * (start + level))) for level in range(_LEVELS)]
        for start in starts
    ]


@cache
def _prior() -> list[float]:
    levels = [-log(odds) for row in _odds_against() for odds in row]
    # The bell's height at each level, times the width that the level stands for.
    areas = [
        exp(-(((level - _CENTRE) / _SPREAD) ** 2) / 2) * hypot(1, level - _FINEST_AT)
        for level in levels
    ]
    scale = (1 - _TRUST) / sum(areas)
    return [_TRUST, *(area * scale for area in areas)]


def _blend(kept: float, weights: Sequence[float], fresh: float) -> bytes:
    pairs = zip(weights, _prior(), strict=True)
    return _WEIGHTS.pack(*[kept * weight + fresh * first for weight, first in pairs])


@lru_cache(maxsize=256)
def chances(raw: float) -> Sequence[float]:
    """The chance, under each curve, that a step of this confidence is right."""
    doubt = (1 - raw + _MARGIN) / (raw + _MARGIN) * _PIVOT / (1 - _PIVOT)
    found = [raw]
    for slope, row in zip(_SLOPES, _odds_against(), strict=True):
        tilt = doubt**slope
        found += [1.0 / (1.0 + odds * tilt) for odds in row]
    return found


@dataclass(frozen=True)
class Streaks:
    """How far outcomes come in streaks, as when one hard task is tried twenty times.

    A streak looks like a changed agent, but streaks keep ending. They show as outcomes that differ
    from the one just before (`near`) less often than from one long before (`far`).
    """

    #: The latest outcomes as bits, under a leading 1.
    history: int = 1
    near: float = 0.0
    far: float = 0.0

    def after(self, failed: bool) -> "Streaks":
        history = self.history << 1 | failed
        if self.history < 1 << _LAG:
            return Streaks(history)
        return Streaks(
            history % (1 << _LAG) | 1 << _LAG,
            self.near * _FADE + (failed != history >> 1 & 1),
            self.far * _FADE + (failed != history >> _LAG & 1),
        )

    def weight_of_outcome(self) -> float:
        """What one outcome counts for, where an independent one counts 1."""
        # One lasting change adds at most the lag to `far`, and must not slow learning.
        excess = self.far - self.near - _LAG
        return 1 / (1 + _LAG * excess / self.far) if excess > 0 else 1.0


@dataclass(frozen=True)
class Belief:
    """What is known about one kind of step. Without `weights`, nothing is."""

    weights: bytes = b""
    outcomes: int = 0
    #: No outcome has tested a score below this.
    floor: float = _UNTESTED
    credited: bool = False
    blamed: bool = False
    streaks: Streaks = Streaks()

    def predict(self, raw: float) -> float:
        if not self.weights:
            return raw
        if raw < self.floor:
            # No outcome has tested scores this low, so scale the prediction down with them.
            chance = self.mean(chances(self.floor)) * (raw / self.floor)
        else:
            chance = self.mean(chances(raw))
        # The curves gain weight gradually, so that one lucky outcome cannot cause a commit.
        held = 0.5**self.outcomes
        chance = held * raw + (1 - held) * chance
        # The prior doubts extreme scores, but only a failure may lower one or a success raise it.
        return min(max(chance, 0.0 if self.blamed else raw), 1.0 if self.credited else raw)

    def mean(self, by_curve: Iterable[float]) -> float:
        total: float = sum(map(mul, self._weights(), by_curve))
        return total

    def inherited(self) -> "Belief":
        """This pooled belief, as the start of one agent's own."""
        if not self.weights:
            return self
        weights = _blend(1 - _UNLIKE_POOL, self._weights(), _UNLIKE_POOL)
        return Belief(weights, self.outcomes, self.floor, self.credited, self.blamed)

    def updated(
        self, likelihood: Iterable[float], *, lowest: float, credited: bool, blamed: bool
    ) -> "Belief":
        """Bayes' rule, for an outcome that spoke for or against steps scored `lowest` and up."""
        streaks = self.streaks.after(blamed)
        share = streaks.weight_of_outcome()
        if share < 1:
            likelihood = [fit**share for fit in likelihood]
        joint = list(map(mul, self._weights(), likelihood))
        fresh = _CHANGE * share
        weights = _blend((1 - fresh) / sum(joint), joint, fresh)
        return Belief(
            weights,
            self.outcomes + 1,
            min(self.floor, lowest),
            self.credited or credited,
            self.blamed or blamed,
            streaks,
        )

    def pack(self) -> bytes | None:
        if not self.weights:
            return None
        streaks = self.streaks.history, self.streaks.near, self.streaks.far
        head = _HEAD.pack(self.outcomes, self.floor, self.credited, self.blamed, *streaks)
        return head + self.weights

    @classmethod
    def unpack(cls, packed: bytes | None) -> Self:
        if packed is None:
            return cls()
        outcomes, floor, credited, blamed, *streaks = _HEAD.unpack_from(packed)
        return cls(packed[_HEAD.size :], outcomes, floor, credited, blamed, Streaks(*streaks))

    def _weights(self) -> Sequence[float]:
        return _WEIGHTS.unpack(self.weights) if self.weights else _prior()
