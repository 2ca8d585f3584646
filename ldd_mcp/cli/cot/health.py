import click

from ldd_mcp.cli.options import json_option, say, say_json, with_workspace
from ldd_mcp.workspace import Workspace


@click.command("health")
@click.option("--task-type", metavar="TYPE", help="Only this task type.")
@json_option
@with_workspace
def command(workspace: Workspace, task_type: str | None, as_json: bool) -> None:
    """Show the track record of each task type, and what is open."""
    from ldd_mcp.chain.moves import HealthArguments
    from ldd_mcp.chain.stats.health import health

    result = health(workspace, HealthArguments.parse({"task_type": task_type}), whole=True)
    if as_json:
        say_json(result)
    else:
        say(result["summary"])
