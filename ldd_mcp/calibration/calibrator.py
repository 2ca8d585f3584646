"""Turning raw confidence into the chance that a step is right, learned from whole chains."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ldd_mcp.calibration.curves import Belief, chances

#: The chance that a chain gets past a wrong step, unless that step is its last.
#: Kept small, as a chain is predicted as the plain product of its steps.
_LUCK = 0.02


@dataclass(frozen=True)
class Forecast:
    """A step's raw score. It is `checked` if evidence settled one of its antitheses."""

    raw: float
    checked: bool


@dataclass(frozen=True)
class Observation:
    """The steps on a chain, at least one, and how it ended. `failed_step` counts from 1."""

    steps: tuple[Forecast, ...]
    correct: bool
    failed_step: int | None
    reported: bool = False
    """The verdict is the agent's own word."""


@dataclass(frozen=True)
class Calibrator:
    """What has been learned about unchecked steps and, apart from them, about checked ones."""

    unchecked: Belief = field(default_factory=Belief)
    checked: Belief = field(default_factory=Belief)
    verified: bool = False
    """It has seen a machine's verdict, and so rests on those alone."""

    def belief(self, checked: bool) -> Belief:
        return self.checked if checked else self.unchecked

    def predict(self, raw: float, *, checked: bool) -> float:
        """The chance that such a step is right: `raw` itself until something is learned."""
        return self.belief(checked).predict(raw)

    def threshold(self, target: float, *, checked: bool, places: int = 8) -> float | None:
        """The lowest raw score that is predicted at `target` or more, if there is one.

        The search stops early once the score's rounding to `places` decimals is certain.
        """
        belief = self.belief(checked)
        if belief.predict(1.0) < target:
            return None
        if belief.predict(0.0) >= target:
            return 0.0
        low, high = 0.0, 1.0
        # Trying the target first makes the answer exact where the score is left unchanged.
        middle = target
        while high - low > 1e-7 and round(low, places) != round(high, places):
            if belief.predict(middle) >= target:
                high = middle
            else:
                low = middle
            middle = (low + high) / 2
        return high

    def backed_by(self, pool: "Calibrator") -> "Calibrator":
        """This agent's record, with the pool's for any kind of step in which it has none."""
        return Calibrator(
            self.unchecked if self.unchecked.weights else pool.unchecked,
            self.checked if self.checked.weights else pool.checked,
            self.verified if self.unchecked.weights or self.checked.weights else pool.verified,
        )


def learn(
    pool: Calibrator, own: Calibrator, observation: Observation
) -> tuple[Calibrator, Calibrator]:
    """The pool and one agent's own record, after an outcome of that agent.

    Self-reports teach a record only until its first verified outcome, which starts it afresh.
    Any weight for them would let enough of them outweigh what a machine saw.
    """
    if observation.reported:
        if own.verified:
            return pool, own
        after = _learn(pool, own, observation)
        return pool if pool.verified else after[0], after[1]
    pool, own = (each if each.verified else Calibrator(verified=True) for each in (pool, own))
    pool, own = _learn(pool, own, observation)
    return replace(pool, verified=True), replace(own, verified=True)


def _learn(
    pool: Calibrator, own: Calibrator, observation: Observation
) -> tuple[Calibrator, Calibrator]:
    parts = _parts(observation)
    unexplained = not observation.correct and observation.failed_step is None
    if own == pool:
        pool = _updated(pool, parts, unexplained)
        return pool, pool
    start = Calibrator(_start(pool, own, False), _start(pool, own, True))
    after = _updated(start, parts, unexplained)
    # For a kind of step that this chain lacks, the agent keeps using the pool's belief.
    unchecked, checked = ((after if kind in parts else own).belief(kind) for kind in (False, True))
    return _updated(pool, parts, unexplained), Calibrator(unchecked, checked)


def _start(pool: Calibrator, own: Calibrator, checked: bool) -> Belief:
    belief = own.belief(checked)
    return belief if belief.weights else pool.belief(checked).inherited()


@dataclass(frozen=True)
class _Part:
    """A chain's steps of one kind, up to its failed step."""

    #: Under each curve, the chance that they all hold, or that only the failed one does not.
    fit: Sequence[float]
    lowest: float
    some_held: bool
    has_failed_step: bool


def _parts(observation: Observation) -> dict[bool, _Part]:
    *earlier, last = observation.steps[: observation.failed_step]
    named = observation.failed_step is not None
    fit = [1.0 - chance for chance in chances(last.raw)] if named else chances(last.raw)
    parts = {last.checked: _Part(fit, last.raw, not named, named)}
    unlucky = 1 - _LUCK
    for step in earlier:
        by_curve = chances(step.raw)
        part = parts.get(step.checked) or _Part([1.0] * len(by_curve), step.raw, True, False)
        fit = [f * (_LUCK + unlucky * p) for f, p in zip(part.fit, by_curve, strict=True)]
        parts[step.checked] = _Part(fit, min(part.lowest, step.raw), True, part.has_failed_step)
    return parts


def _updated(before: Calibrator, parts: dict[bool, _Part], unexplained: bool) -> Calibrator:
    beliefs = [before.unchecked, before.checked]
    for kind, part in parts.items():
        likelihood = part.fit
        if unexplained:
            # Some step failed. The less the other kind is trusted, the more blame it takes.
            other = parts.get(not kind)
            rest = min(1.0, before.belief(not kind).mean(other.fit)) if other else 1.0
            likelihood = [1.0 - rest * fit for fit in part.fit]
        beliefs[kind] = beliefs[kind].updated(
            likelihood,
            lowest=part.lowest,
            credited=part.some_held and not unexplained,
            blamed=part.has_failed_step or unexplained,
        )
    return Calibrator(beliefs[False], beliefs[True])
