import click

from ldd_mcp import browse
from ldd_mcp.chain import branch_report
from ldd_mcp.cli.options import say, with_workspace
from ldd_mcp.workspace import Workspace


@click.command("show")
@click.argument("item_id", metavar="[ID]", required=False)
@click.option("--limit", type=click.IntRange(1, 10**6), default=20, help="How many to list.")
@click.option(
    "--since", metavar="REF", help="Print this branch's claims, proofs and open doubts since REF."
)
@with_workspace
def command(workspace: Workspace, item_id: str | None, limit: int, since: str | None) -> None:
    """Print a chain, debate, dialogue, lesson or run as Markdown.

    Without ID, list the newest chains, debates, dialogues and runs.
    """
    if since is not None:
        if item_id is not None:
            raise click.UsageError("Give an ID or --since, not both.")
        say(branch_report.markdown(workspace, since).rstrip())
    elif item_id is None:
        say("\n".join(browse.recent(workspace, limit)) or "Nothing is stored yet.")
    else:
        say(browse.markdown(workspace, item_id).rstrip())
