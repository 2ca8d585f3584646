from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from ldd_mcp.cli.options import Command, check_option, project_option, say
from ldd_mcp.errors import LddError
from ldd_mcp.install.clients import NAMES, Client, Scope, client, found
from ldd_mcp.project import find_project

if TYPE_CHECKING:
    from ldd_mcp.install.pending_edits import Draft
    from ldd_mcp.install.plan import Plan


def setup_options(command: Command) -> Command:
    """What `install` and `uninstall` both take."""
    options = (
        click.argument(
            "names", metavar="[CLIENT]...", nargs=-1, type=click.Choice(NAMES, case_sensitive=False)
        ),
        click.option("--user", is_flag=True, help="For all your projects, not only this one."),
        click.option("--dry-run", is_flag=True, help="Show the change, and make none."),
        project_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


def run_plans(
    scope: Scope, names: list[str], plan_for: Callable[["Draft", Client], "Plan"], *, dry_run: bool
) -> bool:
    """Carry out each client's plan, and say whether any changed a file. One that fails stops no
    other, and sets the exit status."""
    from ldd_mcp.install.describe import describe
    from ldd_mcp.install.pending_edits import Draft

    changed, failed = False, []
    # Clients share files, so a dry run must see what the earlier plans would have written.
    imagined = Draft(scope)
    for target in (client(name, scope) for name in names):
        try:
            plan = plan_for(imagined if dry_run else Draft(scope), target)
            if not dry_run:
                plan.carry_out()
        except LddError as error:
            say(f"{target.label}: {error}", err=True)
            failed.append(target.title)
            continue
        changed |= bool(plan.changes)
        say(f"{target.label}:" + ("" if plan.changes else " nothing to change"))
        for line in describe(plan, dry_run=dry_run):
            say(line)
        for note in plan.notes:
            say(f"  Note: {note}")
    if failed:
        raise LddError(f"Nothing was changed for {', '.join(failed)}.")
    return changed and not dry_run


@click.command("install")
@setup_options
@check_option
def command(
    names: tuple[str, ...], user: bool, dry_run: bool, project: str | None, checks: dict[str, str]
) -> None:
    """Set up a coding client: the server, skills and hooks.

    CLIENT is claude, codex, gemini, cursor, vscode or opencode. With none, each one found on
    this machine is set up. Other settings are kept, and so are earlier checks unless --check
    gives new ones.
    """
    from ldd_mcp.install.client_settings import cautions
    from ldd_mcp.install.command import require_lasting_installation
    from ldd_mcp.install.plan import plan_install

    scope = Scope(find_project(project).root, user)
    chosen = list(dict.fromkeys(names)) or found(scope.root)
    if not chosen:
        raise LddError(f"No coding client was found. Name one of {', '.join(NAMES)}.")
    require_lasting_installation()

    def plan_for(draft: "Draft", target: Client) -> "Plan":
        plan = plan_install(draft, target, checks)
        plan.notes.extend(cautions(target))
        return plan

    if not user:
        say(f"Project: {scope.root}")
    if run_plans(scope, chosen, plan_for, dry_run=dry_run):
        say("Restart the client, and approve the server if it asks. `ldd-mcp doctor` tests it.")
