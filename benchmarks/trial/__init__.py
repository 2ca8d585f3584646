"""A trial with fresh agents: nothing, a notes file and ldd-mcp, on the same tasks."""
