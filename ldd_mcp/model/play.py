"""Getting one acceptable reply out of a model.

`Model` repeats a request that the endpoint failed to answer. `play` sends back a reply that
cannot be used. `shrinking` sends a smaller request when one is too long.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from ldd_mcp.arguments import Arguments
from ldd_mcp.errors import RuleViolation
from ldd_mcp.model.chat import Model
from ldd_mcp.model.failures import BadReply, ContextOverflow
from ldd_mcp.model.tokens import Message
from ldd_mcp.text import clip

A = TypeVar("A", bound=Arguments)
T = TypeVar("T")

#: Temperatures. Proposing, attacking and debating should vary; judging should not.
EXPLORING, JUDGING = 0.7, 0.2
TRIES = 3
# Characters of a refused reply that go back with the reason, so the request grows only a little.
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
    """Ask for an object of `shape` and return what `apply` makes of it.

    A reply that is unreadable, or that `apply` refuses with `RuleViolation`, goes back to the model
    with the reason. After `TRIES` replies, `BadReply` is raised.
    """
    correction: list[Message] = []
    fault: BadReply | RuleViolation
    for _ in range(TRIES):
        try:
            move = await model.structured(
                [*messages, *correction], shape, temperature=temperature, max_tokens=max_tokens
            )
        except BadReply as error:
            reply, fault = error.reply, error
        else:
            try:
                return await apply(move)
            except RuleViolation as violation:
                reply, fault = move.model_dump_json(exclude_defaults=True), violation
        why = f"Refused. {fault}\nSend the whole JSON object again."
        correction = sent_back(clip(reply, _ECHO), why)
    raise BadReply(f"{model.name} made no valid move in {TRIES} tries. The last: {fault}", reply)


def sent_back(reply: str, why: str) -> list[Message]:
    """The messages that return a reply for another try."""
    return [
        {"role": "assistant", "content": reply or "(nothing)"},
        {"role": "user", "content": why},
    ]


async def shrinking(attempt: Callable[[], Awaitable[T]], shrink: Callable[[], bool]) -> T:
    """Repeat `attempt` while its request is too long for the model and `shrink()` makes room."""
    while True:
        try:
            return await attempt()
        except ContextOverflow:
            if not shrink():
                raise


async def as_given(move: T) -> T:
    """The `apply` for a reply that has no rule beyond its shape."""
    return move
