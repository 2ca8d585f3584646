"""An MCP server, with hooks, that holds coding agents to what a project has taught."""

__version__ = "0.3.0"
