"""The options of `ldd-mcp run --claim`, checked without pydantic, which is slow to load."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from ldd_mcp.argument_text import MAX_LABEL, not_blank, short_label, verbatim, violation
from ldd_mcp.chain.score import MAX_ANTITHESES
from ldd_mcp.errors import RuleViolation
from ldd_mcp.masking.mask import mask


class ClaimOptions(NamedTuple):
    claim: str
    prior: float
    against: tuple[str, ...]
    task_type: str
    agent: str


def parse_claim(
    claim: str, prior: str, against: Sequence[str], task_type: str | None, agent: str | None
) -> ClaimOptions:
    """Raises `RuleViolation` for the first option that is wrong."""
    if not 1 <= len(against) <= MAX_ANTITHESES:
        raise RuleViolation("against", f"takes 1 to {MAX_ANTITHESES} texts", "Give that many")
    options = ClaimOptions(
        _text("claim", claim),
        _probability(prior),
        tuple(_text(f"against[{index}]", text) for index, text in enumerate(against)),
        _text("task_type", task_type, short_label) if task_type and task_type.strip() else "code",
        _text("agent", agent) if agent and agent.strip() else "shell",
    )
    if len(options.agent) > MAX_LABEL:
        raise RuleViolation("agent", f"is longer than {MAX_LABEL} characters", "Shorten it")
    return options


def _text(field: str, value: str, check: Callable[[str], str] = not_blank) -> str:
    try:
        return check(mask(verbatim(value)))
    except ValueError as error:
        raise violation(field, error) from None


def _probability(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (value := float(text)) <= 1:
            return value
    raise RuleViolation("prior", "must be a number from 0 to 1", "Give one such as 0.8")
