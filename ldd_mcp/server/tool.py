"""A tool's definition and how it is run, independent of the transport."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from ldd_mcp.arguments import Arguments
from ldd_mcp.chain.primers import SeenPrimers
from ldd_mcp.config import Endpoint
from ldd_mcp.server.extra_arguments import without_extras
from ldd_mcp.server.ordering import RecordQueues
from ldd_mcp.server.results import fit
from ldd_mcp.server.schema import portable_schema
from ldd_mcp.text import Json, quoted
from ldd_mcp.workspace import Workspace

A = TypeVar("A", bound=Arguments)

#: The arguments that name the record that a call works on.
_RECORD_IDS = ("chain_id", "debate_id", "dialogue_id", "replaces")
_MAX_IGNORED = 3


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
    seen_primers: SeenPrimers = field(default_factory=SeenPrimers)
    """Shared by this client's calls to one server."""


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
