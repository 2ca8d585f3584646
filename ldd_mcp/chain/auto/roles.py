"""What each of a chain's roles is shown, and the shape of its reply. None gets a ground truth."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Annotated, Any

from pydantic import Field, create_model

from ldd_mcp import guides
from ldd_mcp.arguments import Arguments, Count, Label, Number, Probability, Text, Verbatim
from ldd_mcp.config import Settings
from ldd_mcp.model.tokens import Message, estimate_messages, estimate_tokens
from ldd_mcp.text import clip, compact_json, first_that_fits

_ROLES = "dialectical-cot/references/roles.md"
_MOVE_TOKENS = 2000
_EXCERPT = 300
_OBJECTIONS_SHOWN = 2


class Proposal(Arguments):
    thesis: Text
    step_type: Label | None = None
    answer: Verbatim | None = None
    prior: Probability


class ProposedAntithesis(Arguments):
    text: Text
    probability: Probability
    impact: Number = Field(ge=-1, le=1)


class Attack(Arguments):
    antitheses: Annotated[tuple[ProposedAntithesis, ...], Field(min_length=1, max_length=5)]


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
    fields: dict[str, Any] = {
        f"warning_{n}": (ProposedAntithesis, ...) for n in range(1, count + 1)
    }
    return create_model("Ratings", __base__=Arguments, **fields)


def reply_limit(settings: Settings) -> int:
    return min(_MOVE_TOKENS, settings.context_window // 4)


def listed(texts: Sequence[str], prefix: str = "") -> str:
    lines = (f"{prefix}{n}: {compact_json(text)}" for n, text in enumerate(texts, start=1))
    return "\n".join(lines) or "(none)"


def rejections(rejected: Sequence[tuple[str, Sequence[str]]]) -> str:
    """Each rejected thesis, with the objections that caused its rejection."""
    lines = []
    for number, (thesis, objections) in enumerate(rejected, start=1):
        lines.append(f"{number}: {_excerpt(thesis)}")
        lines += [f"   Objection: {_excerpt(text)}" for text in objections[:_OBJECTIONS_SHOWN]]
    return "\n".join(lines) or "(none)"


def prompt(
    role: str, settings: Settings, task: str, steps: Sequence[str], **values: object
) -> list[Message]:
    """The role's instructions, then the task, the steps and its request, within the window."""
    parts = guides.sections(_ROLES)
    brief = guides.fill(parts[f"{role} brief"], **values)

    def showing(lines: str) -> list[Message]:
        case = guides.fill(parts["case"], task=compact_json(task), steps=lines)
        return _messages(role, f"{case}\n\n{brief}")

    room = settings.context_window - reply_limit(settings) - estimate_messages(showing(""))
    return showing(first_that_fits(_shorter(steps), lambda text: estimate_tokens(text) <= room))


def greedy_prompt(task: str) -> list[Message]:
    brief = guides.sections(_ROLES)["greedy brief"]
    return _messages("greedy", guides.fill(brief, task=compact_json(task)))


def _messages(role: str, request: str) -> list[Message]:
    parts = guides.sections(_ROLES)
    instructions = guides.fill(parts[role], answer_form=parts["answer form"])
    return [{"role": "system", "content": instructions}, {"role": "user", "content": request}]


def _excerpt(text: str) -> str:
    return compact_json(clip(text, _EXCERPT))


def _shorter(steps: Sequence[str]) -> Iterator[str]:
    """The steps in full, then with the oldest cut short, then with the oldest left out."""
    lines = listed(steps).split("\n")
    yield "\n".join(lines)
    for index, step in enumerate(steps):
        if len(step) > _EXCERPT:
            lines[index] = f"{index + 1}: {_excerpt(step)}"
            yield "\n".join(lines)
    for first in range(1, len(steps)):
        yield "\n".join([f"(up to {first} left out)", *lines[first:]])
