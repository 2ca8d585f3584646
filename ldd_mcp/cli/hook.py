import click

from ldd_mcp.clients.client import CLIENT_NAMES, DEFAULT_CLIENT, EVENTS
from ldd_mcp.hooks.run import run_hook


@click.command("hook")
@click.argument("event", type=click.Choice(EVENTS))
@click.option(
    "--client", type=click.Choice(CLIENT_NAMES), default=DEFAULT_CLIENT, help="Whose hook this is."
)
def command(event: str, client: str) -> None:
    """Answer one of a client's hooks.

    The client runs this, with the event's JSON on standard input. LDD_HOOKS=off silences it,
    and LDD_HOOKS=debug prints any fault.
    """
    run_hook(event, client)
