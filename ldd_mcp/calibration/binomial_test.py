"""Whether a track record contradicts the confidence that was stated for it."""

from math import exp, lgamma, log, log1p
from typing import Literal

CalibrationStatus = Literal["too_few", "calibrated", "overconfident", "underconfident"]

#: The chance of a false alarm on each side. Small, since the test is repeated after each outcome.
ALARM = 0.01


def judge(n: int, expected: float, right: int, *, min_n: int = 5) -> CalibrationStatus:
    """Judge `right` chains out of `n`, whose raw confidences sum to `expected`."""
    if n < max(min_n, 1):
        return "too_few"
    if _too_few_hits(n, expected, right):
        return "overconfident"
    if _too_few_hits(n, n - expected, n - right):
        return "underconfident"
    return "calibrated"


def _too_few_hits(n: int, expected: float, hits: int) -> bool:
    # From one below the mean, the binomial's tail bounds that of any n independent trials
    # with the same mean (Hoeffding 1956). The slack absorbs rounding in a running sum.
    if hits > expected - 1 + 1e-9:
        return False
    p = expected / n
    if p >= 1:
        return True
    ways = lgamma(n + 1) - lgamma(hits + 1) - lgamma(n - hits + 1)
    term = tail = exp(ways + hits * log(p) + (n - hits) * log1p(-p))
    for k in range(hits, 0, -1):
        if tail > ALARM or term <= tail * 1e-12:
            break
        term *= k * (1 - p) / ((n - k + 1) * p)
        tail += term
    return tail <= ALARM
