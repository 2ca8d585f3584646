import json
import sys

import anyio
import click

from ldd_mcp.cli.options import check_option, say_json, with_endpoint, with_workspace
from ldd_mcp.config import Endpoint
from ldd_mcp.errors import LddError
from ldd_mcp.files import decode
from ldd_mcp.server.tool import Call
from ldd_mcp.server.tools import find_tool
from ldd_mcp.workspace import Workspace


@click.command("call")
@click.argument("tool")
@click.argument("arguments", metavar="[JSON]", default="{}")
@click.option("--schema", is_flag=True, help="Print the tool's definition instead of calling it.")
@check_option
@with_endpoint
@with_workspace
def command(
    workspace: Workspace, endpoint: Endpoint | None, tool: str, arguments: str, schema: bool
) -> None:
    """Call any tool from a shell.

    JSON holds the tool's arguments; `-` reads them from standard input. The result is printed
    as JSON. A refusal goes to standard error, with exit status 1.
    """
    chosen = find_tool(tool)
    if schema:
        say_json(chosen.definition(has_model=endpoint is not None))
        return
    if arguments == "-":
        arguments = decode(sys.stdin.buffer.read())
    try:
        values = json.loads(arguments)
    except (ValueError, RecursionError) as error:
        raise LddError(
            f"The arguments are not valid JSON: {error}. Pass one object in single quotes, "
            "or pass - and send it on standard input."
        ) from error
    say_json(anyio.run(chosen.run, Call(workspace, "shell", endpoint), values))
