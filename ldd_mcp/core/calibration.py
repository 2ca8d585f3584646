"""Turning an agent's raw confidence into the chance that a step is right."""

from dataclasses import dataclass

from ldd_mcp.core import curves

CHANGE = 0.002
NEWCOMER = 0.2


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


@dataclass(frozen=True)
class Calibrator:
    """What has been learned about unchecked steps and about checked ones."""

    beliefs: tuple[curves.Belief | None, curves.Belief | None] = (None, None)

    def predict(self, raw: float, *, checked: bool) -> float:
        belief = self.beliefs[checked]
        return raw if belief is None else min(1.0, curves.mean(belief, curves.chances(raw)))

    def threshold(self, target: float, *, checked: bool) -> float | None:
        """The lowest raw score that is predicted at `target` or more, if there is one."""
        if self.predict(1.0, checked=checked) < target:
            return None
        if self.predict(0.0, checked=checked) >= target:
            return 0.0
        if self.beliefs[checked] is None:
            return target
        low, high = 0.0, 1.0
        for _ in range(24):
            middle = (low + high) / 2
            if self.predict(middle, checked=checked) >= target:
                high = middle
            else:
                low = middle
        return high

    def learn(self, observation: Observation) -> "Calibrator":
        beliefs = list(self.beliefs)
        for step in observation.steps[-1:]:
            fit = [p if observation.correct else 1 - p for p in curves.chances(step.raw)]
            beliefs[step.checked] = curves.updated(beliefs[step.checked], fit, fresh=CHANGE)
        return Calibrator((beliefs[0], beliefs[1]))
