"""The MCP surface. Only `app`, `stdio` and `http` import the SDK, which is slow to load."""
