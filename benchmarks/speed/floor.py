"""The floor: an empty one-tool server on the same SDK."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("floor")


@server.tool()
async def echo(text: str) -> str:
    return text


server.run()
