"""Getting one acceptable reply out of a model. Every feature retries through this module.

`Model` repeats a request that the endpoint failed to answer. `play` and `play_text` send back a
reply that cannot be used. `shrinking` sends a smaller request when one is too long.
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
R = TypeVar("R")
T = TypeVar("T")

#: Temperatures. Proposing, attacking and debating should vary; judging should not.
EXPLORING, JUDGING = 0.7, 0.2
TRIES = 3
# Characters of a refused reply that go back with the reason, so the request grows only a little.
_MOVE_ECHO, _TEXT_ECHO = 2000, 400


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
    return await _until_accepted(
        model,
        lambda correction: model.structured(
            [*messages, *correction], shape, temperature=temperature, max_tokens=max_tokens
        ),
        apply,
        as_text=lambda move: move.model_dump_json(exclude_defaults=True),
        correct=lambda reply, fault: _sent_back(
            reply, f"Refused. {fault}\nSend the whole JSON object again.", _MOVE_ECHO
        ),
    )


async def play_text(
    model: Model,
    messages: Sequence[Message],
    apply: Callable[[str], Awaitable[T]],
    *,
    temperature: float,
    max_tokens: int | None = None,
    ask_again: Callable[[BadReply | RuleViolation], str] = "Refused. {}".format,
) -> T:
    """`play`, for a reply in prose. `ask_again` words the reason that goes back to the model."""
    return await _until_accepted(
        model,
        lambda correction: model.text(
            [*messages, *correction], temperature=temperature, max_tokens=max_tokens
        ),
        apply,
        as_text=str,
        correct=lambda reply, fault: _sent_back(reply, ask_again(fault), _TEXT_ECHO),
    )


async def shrinking(attempt: Callable[[], Awaitable[T]], shrink: Callable[[], bool]) -> T:
    """Repeat `attempt` while its request is too long for the model and `shrink()` makes room."""
    while True:
        try:
            return await attempt()
        except ContextOverflow:
            if not shrink():
                raise


async def as_given(move: R) -> R:
    """The `apply` for a reply that has no rule beyond its shape."""
    return move


async def _until_accepted(
    model: Model,
    ask: Callable[[list[Message]], Awaitable[R]],
    apply: Callable[[R], Awaitable[T]],
    *,
    as_text: Callable[[R], str],
    correct: Callable[[str, BadReply | RuleViolation], list[Message]],
) -> T:
    correction: list[Message] = []
    fault: BadReply | RuleViolation
    for _ in range(TRIES):
        try:
            move = await ask(correction)
        except BadReply as error:
            reply, fault = error.reply, error
        else:
            try:
                return await apply(move)
            except RuleViolation as violation:
                reply, fault = as_text(move), violation
        correction = correct(reply, fault)
    raise BadReply(f"{model.name} made no valid move in {TRIES} tries. The last: {fault}", reply)


def _sent_back(reply: str, why: str, limit: int) -> list[Message]:
    """The messages that return a reply, cut to `limit`, for another try."""
    return [
        {"role": "assistant", "content": clip(reply, limit) or "(nothing)"},
        {"role": "user", "content": why},
    ]
