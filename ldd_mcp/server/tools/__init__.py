"""Every tool, in the order in which clients see them."""

from typing import Any

from ldd_mcp.errors import RuleViolation
from ldd_mcp.server.tool import Tool
from ldd_mcp.server.tools import chain, debate, dialogue, lessons
from ldd_mcp.text import quoted

_ALL: tuple[Tool[Any], ...] = (*lessons.TOOLS, *chain.TOOLS, *debate.TOOLS, *dialogue.TOOLS)
TOOLS = {tool.name: tool for tool in _ALL}


def find_tool(name: str) -> Tool[Any]:
    if name not in TOOLS:
        raise RuleViolation("tool", f"{quoted(name, 60)} is unknown", f"Use {', '.join(TOOLS)}")
    return TOOLS[name]
