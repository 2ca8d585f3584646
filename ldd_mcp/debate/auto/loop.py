"""Lets a model play a debate for as long as its caller can wait.

Each move is a task of its own. One that is under way when the caller stops waiting runs to its end,
so a slow model still gets on, but no further move begins until somebody asks again.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable
from pathlib import Path

import anyio
from anyio.lowlevel import RunVar

from ldd_mcp.config import Endpoint
from ldd_mcp.debate import service as debates
from ldd_mcp.debate.auto.player import make_move
from ldd_mcp.debate.state import Debate, Ruled
from ldd_mcp.errors import LddError, RuleViolation
from ldd_mcp.model import Model
from ldd_mcp.store.threads import reading, writing
from ldd_mcp.text import pluralize, quoted
from ldd_mcp.workspace import Workspace

_Moves = dict[tuple[Path, str], asyncio.Task[LddError | None]]
_UNDER_WAY: RunVar[_Moves] = RunVar("debate moves")


async def advance(
    workspace: Workspace,
    endpoint: Endpoint,
    debate: Debate,
    tell: Callable[[Debate], Awaitable[None]],
    *,
    resume: str,
    deadline: float = math.inf,
    outlived: bool = True,
) -> Debate:
    """Play until the debate closes or `patience` seconds pass, calling `tell` after each move.

    `resume` tells the user how to go on after a failure. `outlived` says that the process goes on
    after this call. If it does not, the first move is waited for, since leaving would lose it.
    """
    if debate.state == "open" and debate.framing.model not in (None, endpoint.model):
        raise RuleViolation(
            "model",
            f"{quoted(debate.framing.model or '', 80)} began this debate, and both sides must "
            "have the same model",
            "Name that model again, or open a new debate",
        )
    deadline = anyio.current_time() + deadline
    moves, key = _under_way(), (workspace.store.path, debate.id)
    may_leave = outlived
    while debate.state == "open":
        if key not in moves:
            moves[key] = asyncio.create_task(_move(workspace, endpoint, debate.id))
        task = moves[key]
        with anyio.CancelScope(deadline=deadline if may_leave else math.inf):
            await asyncio.wait([task])
        if not task.done():
            break
        if moves.get(key) is task:
            del moves[key]
        before, debate = debate, await reading(debates.load, workspace, debate.id)
        if len(debate.moves) > len(before.moves):
            await tell(debate)
        if failure := task.result():
            raise LddError(
                f"{failure} Debate {debate.id} is {debate.state} and keeps its "
                f"{pluralize(len(debate.turns), 'finished turn')}. To go on, {resume}."
            ) from failure
        may_leave = True
        if anyio.current_time() >= deadline:
            break
    return debate


def headline(debate: Debate) -> str:
    """The last move in a line, with none of its text."""
    move = debate.moves[-1]
    if isinstance(move, Ruled):
        return f"The referee ruled: {move.outcome}"
    verified = sum(claim.citation.status == "verified" for claim in move.claims)
    parts = [pluralize(len(move.answers), "answer")] if move.answers else []
    parts.append(f"{pluralize(len(move.claims), 'claim')} ({verified} verified)")
    parts += ["a concession"] * bool(move.concession) + ["a crux"] * bool(move.crux)
    return f"Turn {len(debate.turns)}, side {move.side}: {', '.join(parts)}"


def _under_way() -> _Moves:
    moves = _UNDER_WAY.get(None)
    if moves is None:
        moves = {}
        _UNDER_WAY.set(moves)
    return moves


async def _move(workspace: Workspace, endpoint: Endpoint, debate_id: str) -> LddError | None:
    """A failure is returned and not raised, since it may have to wait for the next call."""
    try:
        record = await reading(debates.load_record, workspace, debate_id)
        debate = debates.from_record(record)
        if debate.state == "closed":
            return None
        model = Model.bounded_by(workspace.settings, endpoint, spent=debates.tokens_spent(record))
        try:
            async with model:
                await make_move(workspace, model, debate)
        finally:
            if model.usage.total:
                await writing(debates.record_usage, workspace, debate_id, model.usage.total)
    except debates.MovedOn:
        # Another player made this move first, which is progress all the same.
        return None
    except LddError as error:
        return error
    return None
