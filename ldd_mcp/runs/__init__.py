"""Commands run through `ldd-mcp run`, kept as evidence."""
