"""Running the engine's blocking calls from async code."""

from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

import anyio.to_thread
from anyio import CapacityLimiter
from anyio.lowlevel import RunVar

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

# The SDK's stdio shares anyio's default pool, which calls waiting on a lock must not fill.
# Reads have a pool apart from writes for the same reason.
_POOLS: dict[str, RunVar[CapacityLimiter]] = {name: RunVar(name) for name in ("read", "write")}
_THREADS = 8


async def reading(function: Callable[[*Ts], T], *args: *Ts) -> T:
    return await anyio.to_thread.run_sync(function, *args, limiter=_pool("read"))


async def writing(function: Callable[[*Ts], T], *args: *Ts) -> T:
    """Once begun, the call finishes even if the caller is cancelled."""
    return await anyio.to_thread.run_sync(function, *args, limiter=_pool("write"))


def _pool(name: str) -> CapacityLimiter:
    limiter = _POOLS[name].get(None)
    if limiter is None:
        limiter = CapacityLimiter(_THREADS)
        _POOLS[name].set(limiter)
    return limiter
