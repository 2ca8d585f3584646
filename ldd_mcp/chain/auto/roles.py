"""What each of a chain's roles is shown, and the shape of its reply. None gets a ground truth."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any

from pydantic import Field, create_model

from ldd_mcp import guides
from ldd_mcp.arguments import Arguments, Count, Label, Number, Probability, Text, Verbatim
from ldd_mcp.config import Settings
from ldd_mcp.model import Message, estimate_messages, estimate_tokens
from ldd_mcp.text import clip, compact_json

_ROLES = "dialectical-cot/references/roles.md"
_MOVE_TOKENS = 2000
_EXCERPT = 300


class Proposal(Arguments):
    thesis: Text
    step_type: Label | None = None
    answer: Verbatim | None = None
    prior: Probability


class Antithesis(Arguments):
    text: Text
    probability: Probability
    impact: Number = Field(ge=-1, le=1)


class Attack(Arguments):
    antitheses: Annotated[tuple[Antithesis, ...], Field(min_length=1, max_length=5)]


class Revision(Arguments):
    synthesis: Text
    answer: Verbatim | None = None


class BranchPoint(Arguments):
    reason: Text
    keep: Count


class Review(Arguments):
    # Never read: it has the model think before it names a step.
    diagnosis: Text
    failed_step: Count | None = None
    failure_mode: Label | None = None
    lesson: Text | None = None


class Solution(Arguments):
    reasoning: Text
    answer: Verbatim


@cache
def ratings_shape(count: int) -> type[Arguments]:
    """A field for each primer, so that none can be skipped and no id can be garbled."""
    fields: dict[str, Any] = {f"warning_{n}": (Antithesis, ...) for n in range(1, count + 1)}
    return create_model("Ratings", __base__=Arguments, **fields)


def reply_limit(settings: Settings) -> int:
    return min(_MOVE_TOKENS, settings.context_window // 4)


def listed(texts: Sequence[str], prefix: str = "") -> str:
    lines = (f"{prefix}{n}: {compact_json(text)}" for n, text in enumerate(texts, start=1))
    return "\n".join(lines) or "(none)"


def excerpts(texts: Sequence[str]) -> str:
    return listed([clip(text, _EXCERPT) for text in texts])


def prompt(
    role: str, settings: Settings, task: str, steps: Sequence[str], **values: object
) -> list[Message]:
    """The role's charge, then the case and the role's brief, fitted to the model's window."""
    parts = guides.sections(_ROLES)
    brief = guides.fill(parts[f"{role} brief"], **values)

    def showing(lines: str) -> list[Message]:
        case = guides.fill(parts["case"], task=compact_json(task), steps=lines)
        return _messages(role, f"{case}\n\n{brief}")

    room = settings.context_window - reply_limit(settings) - estimate_messages(showing(""))
    return showing(_fitted(steps, room))


def greedy_prompt(task: str) -> list[Message]:
    brief = guides.sections(_ROLES)["greedy brief"]
    return _messages("greedy", guides.fill(brief, task=compact_json(task)))


def _messages(role: str, request: str) -> list[Message]:
    parts = guides.sections(_ROLES)
    charge = guides.fill(parts[role], answer_form=parts["answer form"])
    return [{"role": "system", "content": charge}, {"role": "user", "content": request}]


def _fitted(steps: Sequence[str], room: int) -> str:
    """The steps, with the oldest cut short and then left out until the rest fit."""
    lines = listed(steps).split("\n")
    costs = [estimate_tokens(line) + 1 for line in lines]
    for index, short in enumerate(excerpts(steps).split("\n")):
        if sum(costs) > room:
            lines[index], costs[index] = short, estimate_tokens(short) + 1
    first = 0
    while first < len(steps) - 1 and sum(costs[first:]) > room:
        first += 1
    return "\n".join([f"(up to {first} left out)"] * bool(first) + lines[first:])
