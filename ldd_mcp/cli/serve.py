import gc

import click

from ldd_mcp.cli.options import check_option, with_endpoint, with_workspace
from ldd_mcp.config import Endpoint
from ldd_mcp.engine.workspace import Workspace


@click.command("serve")
@check_option
@with_endpoint
@with_workspace
def command(workspace: Workspace, endpoint: Endpoint | None) -> None:
    """Speak MCP on standard input and output."""
    # Importing the SDK makes many objects and no garbage, so collecting then only costs time.
    gc.disable()
    import anyio

    from ldd_mcp.server.app import build_server, serve_stdio

    server = build_server(workspace, endpoint)
    gc.freeze()
    gc.enable()
    anyio.run(serve_stdio, server)
