import re
from collections.abc import Callable

import click

from ldd_mcp.cli.options import Command, check_option, project_option, say
from ldd_mcp.clients.client import CLIENT_NAMES, load_client
from ldd_mcp.clients.settings import Scope
from ldd_mcp.errors import LddError
from ldd_mcp.install.cautions import cautions
from ldd_mcp.install.environment import path_caution, require_lasting_installation
from ldd_mcp.install.pending_edits import PendingEdits
from ldd_mcp.install.plan import Plan, plan_install
from ldd_mcp.install.target import Target, clients_in_use
from ldd_mcp.learn.service import count_candidates
from ldd_mcp.project import Project, find_project
from ldd_mcp.text import pluralize

_OTHER_CLIENTS = "For any other, `ldd-mcp brief --write AGENTS.md` puts the lessons in that file."


def setup_options(command: Command) -> Command:
    """What `install` and `uninstall` both take."""
    options = (
        click.argument(
            "names",
            metavar="[CLIENT]...",
            nargs=-1,
            type=click.Choice(CLIENT_NAMES, case_sensitive=False),
        ),
        click.option("--user", is_flag=True, help="For all your projects, not only this one."),
        click.option("--dry-run", is_flag=True, help="Show the change, and make none."),
        project_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


def run_plans(
    scope: Scope,
    names: list[str],
    plan_for: Callable[[PendingEdits, Target], Plan],
    *,
    dry_run: bool,
) -> bool:
    """Carry out each client's plan, and say whether any changed a file.

    A client that fails does not stop the others, but sets the exit status.
    """
    changed, failed = False, []
    # Clients share files, so a dry run must see what the earlier plans would have written.
    unapplied = PendingEdits(scope)
    for target in (Target(load_client(name), scope) for name in names):
        try:
            plan = plan_for(unapplied if dry_run else PendingEdits(scope), target)
            if not dry_run:
                plan.carry_out()
        except LddError as error:
            say(f"{target.label}: {error}", err=True)
            failed.append(target.client.title)
            continue
        changed |= bool(plan.changes)
        say(f"{target.label}:" + ("" if plan.changes else " nothing to change"))
        for line in plan.describe(dry_run=dry_run):
            say(line)
        for note in plan.notes:
            say(f"  Note: {note}")
    if failed:
        raise LddError(f"Nothing was changed for {', '.join(failed)}.")
    return changed and not dry_run


def _variable_names(_: object, __: object, names: tuple[str, ...]) -> tuple[str, ...]:
    if not all(re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name) for name in names):
        raise click.BadParameter(
            "give only a variable's name, such as PYTHONPATH. Its value is read from the client's "
            "environment, and is never written to a file."
        )
    return names


@click.command("install", epilog=f"CLIENT is one of {', '.join(CLIENT_NAMES)}. {_OTHER_CLIENTS}")
@setup_options
@check_option
@click.option(
    "--env",
    "variables",
    multiple=True,
    metavar="NAME",
    callback=_variable_names,
    help="A variable that a check needs, for the client to pass on. Repeatable.",
)
def command(
    names: tuple[str, ...],
    user: bool,
    dry_run: bool,
    project: str | None,
    checks: dict[str, str],
    variables: tuple[str, ...],
) -> None:
    """Set up a coding client: the server, skills and hooks.

    With no CLIENT, each one found on this machine is set up. Run it again after an upgrade. Other
    settings are kept, and so are earlier checks unless --check gives new ones.
    """
    place = find_project(project)
    scope = Scope(place.root, user)
    chosen = list(dict.fromkeys(names)) or [client.name for client in clients_in_use(scope.root)]
    if not chosen:
        raise LddError(
            f"No coding client was found. Name one of {', '.join(CLIENT_NAMES)}. {_OTHER_CLIENTS}"
        )
    require_lasting_installation()

    def plan_for(pending: PendingEdits, target: Target) -> Plan:
        plan = plan_install(pending, target, checks, variables)
        plan.notes.extend(cautions(pending, target))
        return plan

    if not user:
        say(f"Project: {scope.root}")
    changed = run_plans(scope, chosen, plan_for, dry_run=dry_run)
    if caution := path_caution():
        say(f"Note: {caution}")
    if changed:
        say("Restart the client, and approve the server if it asks. `ldd-mcp doctor` tests it.")
    say(_invitation_to_learn(place))


def _invitation_to_learn(project: Project) -> str:
    try:
        count = count_candidates(project)
    except LddError as error:
        # The clients are set up, so this is no failure of `install`.
        return f"Candidates for lessons could not be counted: {error}"
    found = f"Found {pluralize(count, 'candidate')} for lessons."
    if not count:
        return f"{found} `ldd-mcp learn --conversations` looks in your past conversations."
    return (
        f'{found} To record them, tell your agent: "Use the learning-lessons skill." '
        "`ldd-mcp learn` lists them, and --conversations adds your past corrections."
    )
