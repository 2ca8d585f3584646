import click

from ldd_mcp.hooks.run import EVENTS, run_hook


@click.command("hook")
@click.argument("event", type=click.Choice(list(EVENTS)))
def command(event: str) -> None:
    """Answer one of Claude Code's hooks.

    Claude Code runs this, with the event's JSON on standard input. LDD_HOOKS=off silences it,
    and LDD_HOOKS=debug prints a fault that it would otherwise keep to itself.
    """
    run_hook(event)
