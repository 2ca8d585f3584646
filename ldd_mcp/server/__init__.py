"""The MCP surface. Only `app` and `http` import the SDK, which is slow to load."""
