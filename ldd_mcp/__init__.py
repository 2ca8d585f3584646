"""An MCP server that holds a coding agent's reasoning to account."""

__version__ = "0.2.0"
