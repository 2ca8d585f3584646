"""Everything that a move needs: the project, its settings, its store, and threads to use it on."""

import time
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Self, TypeVar, TypeVarTuple

import anyio.from_thread
import anyio.to_thread
from anyio import CapacityLimiter
from anyio.lowlevel import RunVar

from ldd_mcp.config import Settings, load_settings
from ldd_mcp.lessons.recall import Recaller
from ldd_mcp.project import Project, from_environment
from ldd_mcp.store import records
from ldd_mcp.store.database import caller
from ldd_mcp.store.store import Store

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

# The SDK's stdio shares anyio's default pool, which calls waiting on a lock must not fill.
# Reads have a pool apart from writes for the same reason.
_POOLS: dict[str, RunVar[CapacityLimiter]] = {name: RunVar(name) for name in ("read", "write")}
_THREADS = 8


class Workspace:
    def __init__(
        self,
        project: Project,
        *,
        checks: Mapping[str, str] | None = None,
        embedding_model: str | None = None,
    ) -> None:
        self.project = project
        self.checks = dict(checks or {})
        self.embedding_model = embedding_model or from_environment("LDD_EMBEDDING_MODEL")

    # Lazy, so that a fault in the settings reaches the agent as a tool error, and can be
    # mended without a restart, instead of killing a server whose stderr nobody reads.
    @cached_property
    def settings(self) -> Settings:
        return load_settings(self.project.config_path)

    @cached_property
    def store(self) -> Store:
        return Store(self.project, lock_timeout=self.settings.lock_timeout)

    @cached_property
    def recaller(self) -> Recaller:
        return Recaller(self.store, self.embedding_model)

    def require_store(self, record_id: str, kind: records.Kind) -> None:
        """Refuse an id where there is no store, since a write would create one only to refuse."""
        if not self.store.exists():
            with self.store.read() as db:
                records.load(db, record_id, kind)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "recaller" in self.__dict__:
            self.recaller.close()
        if "store" in self.__dict__:
            self.store.close()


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
