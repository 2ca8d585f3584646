import click

from ldd_mcp.cli.options import say, with_workspace
from ldd_mcp.forget import forget
from ldd_mcp.workspace import Workspace


@click.command("forget")
@click.argument("item_id", metavar="ID")
@with_workspace
def command(workspace: Workspace, item_id: str) -> None:
    """Delete a chain, debate, dialogue, lesson or run for good.

    It leaves recall, the statistics, the store's file and its automatic copies. A chain takes its
    lessons with it.
    """
    forgotten = forget(workspace, item_id)
    say(
        f"Forgot {forgotten.kind} {item_id}. "
        "Exports, reports and backups made earlier may still hold it."
    )
    if forgotten.in_team_file:
        say("The team file still holds the lesson. Run `ldd-mcp export --lessons`, and commit it.")
    if forgotten.still_in:
        say(
            f"Some of its text is also in {', '.join(forgotten.still_in)}. "
            "To remove that too, run `ldd-mcp forget` on each."
        )
