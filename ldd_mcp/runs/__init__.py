"""Commands kept as evidence: seen by hooks, or started by `ldd-mcp run` or a named check."""
