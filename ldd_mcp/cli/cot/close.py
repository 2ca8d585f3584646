import click

from ldd_mcp.cli.options import say, with_workspace
from ldd_mcp.workspace import Workspace


@click.command("close")
@click.argument("chain_id")
@click.argument("number", type=click.IntRange(min=1), default=1)
@click.option("--reason", metavar="TEXT", default="Closed by command.", help="Why, for the record.")
@click.option("--run", metavar="ID", help="A passing run that shows it.")
@with_workspace
def command(workspace: Workspace, chain_id: str, number: int, reason: str, run: str | None) -> None:
    """Close a bug that a chain left open. `cot health` lists them."""
    from ldd_mcp.chain.moves import OutcomeArguments
    from ldd_mcp.chain.outcomes import close_bug

    given = {"chain_id": chain_id, "close_bug": number, "evidence": reason, "run": run}
    close_bug(workspace, OutcomeArguments.parse(given))
    say(f"Bug {number} of {chain_id} is closed.")
