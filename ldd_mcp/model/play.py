"""Getting one legal move out of a model."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from ldd_mcp.arguments import Arguments
from ldd_mcp.errors import RuleViolation
from ldd_mcp.model import BadReply, Message, Model
from ldd_mcp.text import clip

A = TypeVar("A", bound=Arguments)
T = TypeVar("T")

#: Proposing, attacking and debating should range widely; judging should not.
EXPLORING, JUDGING = 0.7, 0.2
TRIES = 3
_ECHO = 2000


async def play(
    model: Model,
    messages: Sequence[Message],
    shape: type[A],
    apply: Callable[[A], Awaitable[T]],
    *,
    temperature: float,
    max_tokens: int | None = None,
) -> T:
    """Ask for a move and apply it. A refused or unreadable one goes back to the model, twice at
    most. Only the latest is echoed, cut short, so that the request stays near its first size."""
    correction: list[Message] = []
    for _ in range(TRIES):
        try:
            move = await model.structured(
                [*messages, *correction], shape, temperature=temperature, max_tokens=max_tokens
            )
        except BadReply as error:
            reply, fault = error.reply, str(error)
        else:
            try:
                return await apply(move)
            except RuleViolation as violation:
                reply, fault = move.model_dump_json(exclude_defaults=True), str(violation)
        correction = sent_back(reply, f"Refused. {fault}\nSend the whole JSON object again.", _ECHO)
    raise BadReply(f"{model.name} made no valid move in {TRIES} tries. The last: {fault}", reply)


def sent_back(reply: str, why: str, limit: int) -> list[Message]:
    """The messages that return a reply, cut to `limit`, for another try."""
    return [
        {"role": "assistant", "content": clip(reply, limit) or "(nothing)"},
        {"role": "user", "content": why},
    ]


async def as_given(move: A) -> A:
    """The `apply` for a move that has no rule beyond its shape."""
    return move
