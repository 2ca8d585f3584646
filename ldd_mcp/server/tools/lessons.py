"""The tool that records a lesson."""

from typing import Any

from ldd_mcp.server.tool import Tool

TOOLS: tuple[Tool[Any], ...] = ()
