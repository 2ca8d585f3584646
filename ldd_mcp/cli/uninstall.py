from functools import partial

import click

from ldd_mcp.cli.install import run_plans, setup_options
from ldd_mcp.cli.options import say
from ldd_mcp.clients.client import CLIENT_NAMES, load_client
from ldd_mcp.clients.settings import Scope
from ldd_mcp.install.pending_edits import PendingEdits
from ldd_mcp.install.plan import is_installed, plan_uninstall
from ldd_mcp.install.target import Target
from ldd_mcp.project import find_project


@click.command("uninstall")
@setup_options
def command(names: tuple[str, ...], user: bool, dry_run: bool, project: str | None) -> None:
    """Undo `install`.

    With no CLIENT, it is undone for each one that has it. The store stays. So does
    an entry or a skill that you edited, which is named.
    """
    scope = Scope(find_project(project).root, user)
    pending = PendingEdits(scope)
    installed = (
        name for name in CLIENT_NAMES if is_installed(pending, Target(load_client(name), scope))
    )
    chosen = list(dict.fromkeys(names or installed))
    if not chosen:
        say(f"Nothing is installed for {'this user' if user else scope.root}.")
    run_plans(scope, chosen, partial(plan_uninstall, leaving=chosen), dry_run=dry_run)
