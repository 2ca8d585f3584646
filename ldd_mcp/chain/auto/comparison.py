"""What each method got right, and what a right answer cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import comb

from ldd_mcp.chain.auto.attempts import Attempt, Method
from ldd_mcp.text import Json


@dataclass(frozen=True)
class Prices:
    """For a million tokens, in any currency."""

    prompt: float
    completion: float

    def of(self, attempt: Attempt) -> float:
        return (
            self.prompt * attempt.prompt_tokens + self.completion * attempt.completion_tokens
        ) / 1e6


def summarize(attempts: Mapping[Method, Sequence[Attempt]], prices: Prices | None) -> Json:
    """`attempts` holds the same tasks, in the same order, for each method."""
    summary: Json = {method: _totals(each, prices) for method, each in attempts.items()}
    if "greedy" in attempts:
        summary["difference"] = _difference(attempts["dialectical"], attempts["greedy"])
    return summary


def _totals(attempts: Sequence[Attempt], prices: Prices | None) -> Json:
    # An attempt that gave no answer was still paid for, so it counts against its method.
    n, right = len(attempts), sum(bool(attempt.correct) for attempt in attempts)
    tokens = sum(attempt.tokens for attempt in attempts)
    cost = sum(map(prices.of, attempts)) if prices else None
    return {
        "n": n,
        "correct": right,
        "no_verdict": sum(attempt.correct is None for attempt in attempts),
        "accuracy": round(right / n, 4) if n else None,
        "tokens": tokens,
        "tokens_estimated": any(attempt.tokens_estimated for attempt in attempts),
        # Mean cost over success rate, in which n cancels.
        "tokens_per_success": round(tokens / right, 1) if right else None,
        "cost": None if cost is None else round(cost, 9),
        "cost_per_success": round(cost / right, 9) if right and cost is not None else None,
    }


def _difference(dialectical: Sequence[Attempt], greedy: Sequence[Attempt]) -> Json:
    """McNemar's exact test: only the tasks on which the methods differ are evidence."""
    pairs = [(bool(a.correct), bool(b.correct)) for a, b in zip(dialectical, greedy, strict=True)]
    wins, losses = pairs.count((True, False)), pairs.count((False, True))
    tail = sum(comb(wins + losses, k) for k in range(min(wins, losses) + 1))
    p_value = min(1.0, 2 * tail / 2 ** (wins + losses))
    return {"only_dialectical": wins, "only_greedy": losses, "p_value": float(f"{p_value:.3g}")}
