"""A belief about how raw confidence maps to the chance of being right.

It is a weight for each of a fixed set of rising curves. Stored beliefs depend on every constant
here, so a change needs a migration that learns them again.
"""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from math import exp, log
from operator import mul
from struct import Struct

#: Packed weights. Rounded alike in memory and on disk, so a replay gives the same bits.
Belief = bytes

_SLOPES = (0.0, 0.15, 0.3, 0.5, 0.75, 1.0, 1.4, 2.0)
_LEVELS = 24
_LOWEST, _SPACING = -4.0, 0.4
_PIVOT = 0.8
_MARGIN = 0.01
_TRUST = 0.3
_SPREAD = 1.5

_WEIGHTS = Struct(f"<{1 + len(_SLOPES) * _LEVELS}f")


@cache
def _rows() -> list[tuple[float, list[float]]]:
    return [
        (slope, [exp(-_LOWEST - _SPACING * (i + row * 3 % 8 / 8)) for i in range(_LEVELS)])
        for row, slope in enumerate(_SLOPES)
    ]


@cache
def _prior() -> list[float]:
    centre = log(_PIVOT / (1 - _PIVOT))
    bell = [exp(-(((log(o) + centre) / _SPREAD) ** 2) / 2) for _, row in _rows() for o in row]
    scale = (1 - _TRUST) / sum(bell)
    return [_TRUST, *(weight * scale for weight in bell)]


@lru_cache(maxsize=256)
def chances(raw: float) -> Sequence[float]:
    """The chance, under each curve, that a step of this confidence is right."""
    doubt = (1 - raw + _MARGIN) / (raw + _MARGIN) * _PIVOT / (1 - _PIVOT)
    found = [raw]
    for slope, row in _rows():
        tilt = doubt**slope
        found += [1.0 / (1.0 + odds * tilt) for odds in row]
    return found


def weights(belief: Belief | None) -> Sequence[float]:
    return _prior() if belief is None else _WEIGHTS.unpack(belief)


def mean(belief: Belief | None, values: Iterable[float]) -> float:
    total: float = sum(map(mul, weights(belief), values))
    return total


def updated(belief: Belief | None, likelihood: Iterable[float], *, fresh: float) -> Belief:
    """Bayes' rule, after a chance `fresh` that the past no longer applies."""
    kept = 1 - fresh
    joint = [
        (kept * weight + fresh * prior) * fit
        for weight, prior, fit in zip(weights(belief), _prior(), likelihood, strict=True)
    ]
    total = sum(joint)
    return _WEIGHTS.pack(*[weight / total for weight in joint])
