"""Lets a model play a debate for as long as its caller can wait.

Each move is an asyncio task. A move that is running when the caller stops waiting is finished and
stored, so that a slow model makes progress. The next move begins only with the next call.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable
from pathlib import Path

import anyio
from anyio.lowlevel import RunVar

from ldd_mcp.config import Endpoint
from ldd_mcp.debate import record_format, service
from ldd_mcp.debate.auto.player import make_move
from ldd_mcp.debate.state import AcceptedRuling, Debate
from ldd_mcp.errors import LddError, RuleViolation
from ldd_mcp.model.chat import Model
from ldd_mcp.text import pluralize, quoted
from ldd_mcp.workspace import Workspace, reading, writing

_RUNNING_MOVES = RunVar[dict[tuple[Path, str], asyncio.Task[LddError | None]]]("debate moves")


async def advance(
    workspace: Workspace,
    endpoint: Endpoint,
    debate: Debate,
    on_move: Callable[[Debate], Awaitable[None]],
    *,
    resume: str,
    deadline: float = math.inf,
    can_finish_later: bool = True,
) -> Debate:
    """Play until the debate closes or `deadline` seconds pass, calling `on_move` after each move.

    `resume` tells the user how to go on after a failure. `can_finish_later` says that the process
    keeps running after this call. If it does not, the first move is awaited, or it would be lost.
    """
    if debate.state == "open" and debate.framing.model not in (None, endpoint.model):
        raise RuleViolation(
            "model",
            f"{quoted(debate.framing.model or '', 80)} began this debate, and both sides must "
            "have the same model",
            "Name that model again, or open a new debate",
        )
    deadline = anyio.current_time() + deadline
    moves, key = _RUNNING_MOVES.get({}), (workspace.store.path, debate.id)
    _RUNNING_MOVES.set(moves)
    may_stop_waiting = can_finish_later
    while debate.state == "open":
        if key not in moves:
            moves[key] = asyncio.create_task(_move(workspace, endpoint, debate.id))
        task = moves[key]
        with anyio.CancelScope(deadline=deadline if may_stop_waiting else math.inf):
            await asyncio.wait([task])
        if not task.done():
            break
        if moves.get(key) is task:
            del moves[key]
        before, debate = debate, await reading(service.load, workspace, debate.id)
        if len(debate.moves) > len(before.moves):
            await on_move(debate)
        if failure := task.result():
            raise LddError(
                f"{failure} Debate {debate.id} is {debate.state} and keeps its "
                f"{pluralize(len(debate.turns), 'finished turn')}. To go on, {resume}."
            ) from failure
        may_stop_waiting = True
        if anyio.current_time() >= deadline:
            break
    return debate


def headline(debate: Debate) -> str:
    """The last move in a line, with none of its text."""
    move = debate.moves[-1]
    if isinstance(move, AcceptedRuling):
        return f"The referee ruled: {move.outcome}"
    verified = sum(claim.citation.status == "verified" for claim in move.claims)
    backed = sum(a.citation.status == "verified" for a in move.answers if a.citation)
    answers = pluralize(len(move.answers), "answer") + (f" ({backed} verified)" if backed else "")
    parts = [answers] if move.answers else []
    parts.append(f"{pluralize(len(move.claims), 'claim')} ({verified} verified)")
    parts += ["a concession"] * bool(move.concession) + ["a crux"] * bool(move.crux)
    return f"Turn {len(debate.turns)}, side {move.side}: {', '.join(parts)}"


async def _move(workspace: Workspace, endpoint: Endpoint, debate_id: str) -> LddError | None:
    """Returns a failure instead of raising it, because no call may be awaiting this task."""
    try:
        record = await reading(service.load_record, workspace, debate_id)
        debate = record_format.from_record(record)
        if debate.state == "closed":
            return None
        model = Model.bounded_by(
            workspace.settings, endpoint, spent=record_format.tokens_spent(record)
        )
        try:
            async with model:
                await make_move(workspace, model, debate)
        finally:
            if model.usage.total:
                await writing(service.record_usage, workspace, debate_id, model.usage.total)
    except service.MovedOn:
        # Another player made this move first, so the debate has still advanced.
        return None
    except LddError as error:
        return error
    return None
