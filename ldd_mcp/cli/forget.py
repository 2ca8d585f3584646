import click

from ldd_mcp.cli.options import say, with_workspace
from ldd_mcp.workspace import Workspace


@click.command("forget")
@click.argument("item_id", metavar="ID")
@with_workspace
def command(workspace: Workspace, item_id: str) -> None:
    """Delete a chain, debate, dialogue or lesson for good.

    It leaves recall, the statistics and the store's file. A chain takes its lessons with it.
    """
    from ldd_mcp import browse

    kind = browse.forget(workspace, item_id)
    say(f"Forgot {kind} {item_id}. Exports, reports and backups made earlier may still hold it.")
