"""A tool's definition, and how a call is run: in its turn, with a result that no client cuts."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import anyio

from ldd_mcp.arguments import Arguments, portable_schema, without_extras
from ldd_mcp.chain.primers import SeenPrimers
from ldd_mcp.config import Endpoint
from ldd_mcp.text import (
    RESULT_ROOM,
    Json,
    clean,
    clip,
    compact_json,
    first_that_fits,
    map_strings,
    quoted,
)
from ldd_mcp.workspace import Workspace

A = TypeVar("A", bound=Arguments)

#: The arguments that name the record that a call works on.
_RECORD_IDS = ("chain_id", "debate_id", "dialogue_id", "replaces")
_MAX_IGNORED = 3

# Tried in turn, as (characters a text, items a list), until the result fits.
_ALLOWANCES = (
    (6000, 200),
    (2000, 200),
    (600, 200),
    (240, 40),
    (160, 20),
    (100, 10),
    (60, 3),
    (40, 1),
)
_MAX_NAMED = 6


class RecordQueues:
    """A first-come, first-served queue for each record that has a call in progress.

    The SDK runs each request as a task of its own, so a quick call would overtake a slow one.
    """

    def __init__(self) -> None:
        self._locks: dict[str, anyio.Lock] = {}
        self._callers: Counter[str] = Counter()

    @asynccontextmanager
    async def turn(self, record_id: str | None) -> AsyncIterator[None]:
        """Wait for the earlier calls on this record. A call on no record never waits."""
        if record_id is None:
            yield
            return
        if record_id not in self._locks:
            self._locks[record_id] = anyio.Lock(fast_acquire=True)
        self._callers[record_id] += 1
        try:
            async with self._locks[record_id]:
                yield
        finally:
            self._callers[record_id] -= 1
            if not self._callers[record_id]:
                del self._callers[record_id], self._locks[record_id]


async def _ignore_progress(done: float, total: float | None, message: str) -> None:
    """Progress for a caller that has no way to show it."""


@dataclass(frozen=True)
class Call:
    """Who is calling, and what they may use."""

    workspace: Workspace
    client: str
    endpoint: Endpoint | None = None
    progress: Callable[[float, float | None, str], Awaitable[None]] = _ignore_progress
    queues: RecordQueues = field(default_factory=RecordQueues)
    """Shared by all of a server's calls."""
    seen_primers: dict[str, SeenPrimers] = field(default_factory=lambda: defaultdict(SeenPrimers))
    """By client. Shared likewise."""


@dataclass(frozen=True)
class Tool(Generic[A]):
    name: str
    description: str
    arguments: type[A]
    handler: Callable[[Call, A], Awaitable[Json]]
    read_only: bool = False
    idempotent: bool = False
    uses_model: bool = False
    always_load: bool = False
    """Ask clients that show only tool names at first to show this one's whole definition."""

    def definition(self, *, has_model: bool = False) -> Json:
        """The tool as `tools/list` gives it. Hints at their default are left out."""
        hints = {"readOnlyHint": True} if self.read_only else {"destructiveHint": False}
        if self.idempotent:
            hints["idempotentHint"] = True
        hints["openWorldHint"] = self.uses_model and has_model
        return {
            "name": self.name,
            "description": self.description,
            "inputSchema": portable_schema(self.arguments),
            "annotations": hints,
        } | ({"_meta": {"anthropic/alwaysLoad": True}} if self.always_load else {})

    async def run(self, call: Call, arguments: Any, warnings: Sequence[str] = ()) -> Json:
        """The result, cut to size, with any warnings. A refusal is an `LddError`."""
        if isinstance(arguments, dict):
            arguments, ignored = without_extras(self.arguments, arguments)
            if ignored:
                names = ", ".join(quoted(name, 40) for name in ignored[:_MAX_IGNORED])
                warnings = [*warnings, f"{self.name} does not take {names}, and ignored it."]
        parsed = self.arguments.parse(arguments)
        record_id = next(filter(None, (getattr(parsed, name, None) for name in _RECORD_IDS)), None)
        # Nothing before this line may await, or calls would join the queue out of order.
        async with call.queues.turn(record_id):
            result = await self.handler(call, parsed)
        if warnings:
            result = result | {"warnings": [*result.get("warnings", ()), *warnings]}
        return fit(result)


def fit(result: dict[str, Any]) -> dict[str, Any]:
    text = compact_json(result)
    if clean(text) != text:
        result = map_strings(result, clean)
    if len(text) <= RESULT_ROOM:
        return result
    versions = (_shortened(result, characters, items) for characters, items in _ALLOWANCES)
    return first_that_fits(versions, lambda version: len(compact_json(version)) <= RESULT_ROOM)


def _shortened(result: dict[str, Any], characters: int, items: int) -> dict[str, Any]:
    cuts: dict[str, None] = {}
    smaller = {
        name: value if name == "next" else _trim(value, name, characters, items, cuts)
        for name, value in result.items()
    }
    return smaller | {"cut": [*result.get("cut", []), *list(cuts)[:_MAX_NAMED]]}


def _trim(value: Any, path: str, characters: int, items: int, cuts: dict[str, None]) -> Any:
    if isinstance(value, str) and len(value) > characters:
        cuts[f"{path}: shortened to {characters} characters"] = None
        return clip(value, characters)
    if isinstance(value, dict):
        return {k: _trim(v, f"{path}.{k}", characters, items, cuts) for k, v in value.items()}
    if isinstance(value, list):
        if len(value) > items:
            # Steps and positions run oldest first, and the newest are the ones to go on from.
            newest_last = path.endswith(("steps", "positions", "contradictions"))
            cuts[f"{path}: {'last' if newest_last else 'first'} {items} of {len(value)}"] = None
            value = value[-items:] if newest_last else value[:items]
        return [_trim(item, f"{path}[]", characters, items, cuts) for item in value]
    return value
