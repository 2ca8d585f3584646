import click

from ldd_mcp.cli.options import say, with_workspace
from ldd_mcp.workspace import Workspace


@click.command("show")
@click.argument("item_id", metavar="[ID]", required=False)
@click.option("--limit", type=click.IntRange(1, 10**6), default=20, help="How many to list.")
@with_workspace
def command(workspace: Workspace, item_id: str | None, limit: int) -> None:
    """Print a chain, debate, dialogue or lesson as Markdown.

    Without ID, list the newest chains, debates and dialogues.
    """
    from ldd_mcp import browse

    if item_id is None:
        say("\n".join(browse.recent(workspace, limit)) or "Nothing is stored yet.")
    else:
        say(browse.markdown(workspace, item_id).rstrip())
