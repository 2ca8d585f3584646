"""What a tool is, apart from any transport."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ldd_mcp.arguments import Arguments
from ldd_mcp.config import Endpoint
from ldd_mcp.server.results import fit
from ldd_mcp.server.schema import portable_schema
from ldd_mcp.text import Json
from ldd_mcp.workspace import Workspace

A = TypeVar("A", bound=Arguments)


async def _unheard(done: float, total: float | None, message: str) -> None:
    """Progress for a caller that has no way to show it."""


@dataclass(frozen=True)
class Call:
    """Who is calling, and what they may use."""

    workspace: Workspace
    client: str
    endpoint: Endpoint | None = None
    progress: Callable[[float, float | None, str], Awaitable[None]] = _unheard


@dataclass(frozen=True)
class Tool(Generic[A]):
    name: str
    description: str
    arguments: type[A]
    handler: Callable[[Call, A], Awaitable[Json]]
    read_only: bool = False
    idempotent: bool = False
    uses_model: bool = False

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
        }

    async def run(self, call: Call, arguments: Any) -> Json:
        """The result, cut to size. A refusal is an `LddError`."""
        return fit(await self.handler(call, self.arguments.parse(arguments)))
