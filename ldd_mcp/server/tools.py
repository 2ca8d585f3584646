"""Every tool, in the order in which clients see them."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ldd_mcp.errors import RuleViolation
from ldd_mcp.server.tool import Tool
from ldd_mcp.text import quoted

TOOLS: dict[str, Tool[Any]] = {
    tool.name: tool
    for name in ("chain_tools", "debate_tool", "dialogue_tool")
    if find_spec(f"ldd_mcp.server.{name}")
    for tool in import_module(f"ldd_mcp.server.{name}").TOOLS
}


def find_tool(name: str) -> Tool[Any]:
    if name not in TOOLS:
        raise RuleViolation("tool", f"{quoted(name, 60)} is unknown", f"Use {', '.join(TOOLS)}")
    return TOOLS[name]
