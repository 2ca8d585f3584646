import gc
import signal

import click
from click.core import ParameterSource

from ldd_mcp.cli.options import check_option, say, with_endpoint, with_workspace
from ldd_mcp.config import Endpoint
from ldd_mcp.project import from_environment
from ldd_mcp.runs.lines import hidden_status
from ldd_mcp.workspace import Workspace

_HTTP_ONLY = ("host", "port", "allow_host", "token")


@click.command("serve")
@check_option
@click.option("--http", is_flag=True, help="Serve Streamable HTTP instead, at /mcp.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8765,
    show_default=True,
    help="The port; 0 takes a free one.",
)
@click.option(
    "--allow-host",
    multiple=True,
    metavar="NAME",
    help="Another name or address that clients reach this server by. Repeatable.",
)
@click.option("--token", help="The bearer token, needed beyond loopback. Prefer LDD_TOKEN.")
@with_endpoint
@with_workspace
def command(
    workspace: Workspace,
    endpoint: Endpoint | None,
    http: bool,
    host: str,
    port: int,
    allow_host: tuple[str, ...],
    token: str | None,
) -> None:
    """Speak MCP, on standard input and output by default."""
    source = click.get_current_context().get_parameter_source
    if not http and any(source(name) is ParameterSource.COMMANDLINE for name in _HTTP_ONLY):
        raise click.UsageError("--host, --port, --allow-host and --token need --http.")

    if http:
        # Its clients may be other people.
        workspace.project = workspace.project.without_personal()
    for name, check in workspace.checks.items():
        if why := hidden_status(check):
            say(f'Warning: check "{name}": {why}.', err=True)

    # Importing the SDK makes many objects and no garbage, so collecting then only costs time.
    gc.disable()
    import anyio

    from ldd_mcp.server.app import build_server, serve_stdio

    server = build_server(workspace, endpoint)
    gc.freeze()
    gc.enable()
    if not http:
        # Otherwise Ctrl-C waits for a thread that reads the terminal. Every write is a
        # transaction, so being killed loses nothing.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        anyio.run(serve_stdio, server)
        return

    from ldd_mcp.server import http as http_server

    token = token or from_environment("LDD_TOKEN")
    http_server.require_token(host, allow_host, token)
    names = http_server.host_names(host, allow_host)
    with http_server.listen(host, port) as listener:
        url = f"http://{names[0]}:{listener.getsockname()[1]}{http_server.PATH}"
        say(f"Serving {workspace.project.root} at {url}", err=True)
        say(f"Host and Origin must name one of: {', '.join(names)}", err=True)
        http_server.serve(http_server.build_app(server, names, token), listener)
