"""Running the store's blocking calls from async code."""

import time
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

import anyio.from_thread
import anyio.to_thread
from anyio import CapacityLimiter
from anyio.lowlevel import RunVar

from ldd_mcp.store.database import caller

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

# The SDK's stdio shares anyio's default pool, which calls waiting on a lock must not fill.
# Reads have a pool apart from writes for the same reason.
_POOLS: dict[str, RunVar[CapacityLimiter]] = {name: RunVar(name) for name in ("read", "write")}
_THREADS = 8


async def reading(function: Callable[[*Ts], T], *args: *Ts) -> T:
    return await _run("read", function, *args)


async def writing(function: Callable[[*Ts], T], *args: *Ts) -> T:
    """A cancelled call stops waiting for the lock, but a transaction that has begun finishes."""
    return await _run("write", function, *args)


async def _run(pool: str, function: Callable[[*Ts], T], *args: *Ts) -> T:
    asked = time.monotonic()

    def run() -> T:
        # The wait for a thread counts, or each batch of writers would wait the full time in turn.
        caller.set((asked, anyio.from_thread.check_cancelled))
        return function(*args)

    return await anyio.to_thread.run_sync(run, limiter=_pool(pool))


def _pool(name: str) -> CapacityLimiter:
    limiter = _POOLS[name].get(None)
    if limiter is None:
        limiter = CapacityLimiter(_THREADS)
        _POOLS[name].set(limiter)
    return limiter
