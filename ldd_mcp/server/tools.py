"""Every tool, in the order in which clients see them."""

from typing import Any

from ldd_mcp.errors import RuleViolation
from ldd_mcp.server import chain_tools, debate_tool, dialogue_tool
from ldd_mcp.server.tool import Tool
from ldd_mcp.text import quoted

_ALL: tuple[Tool[Any], ...] = (*chain_tools.TOOLS, *debate_tool.TOOLS, *dialogue_tool.TOOLS)
TOOLS = {tool.name: tool for tool in _ALL}


def find_tool(name: str) -> Tool[Any]:
    if name not in TOOLS:
        raise RuleViolation("tool", f"{quoted(name, 60)} is unknown", f"Use {', '.join(TOOLS)}")
    return TOOLS[name]
