from datetime import UTC, datetime
from pathlib import Path

import click

from ldd_mcp.cli.options import output_argument, say, with_workspace
from ldd_mcp.errors import LddError
from ldd_mcp.lessons import personal
from ldd_mcp.store.backup import back_up
from ldd_mcp.text import pluralize
from ldd_mcp.workspace import Workspace


@click.command("backup")
@output_argument(dir_okay=True)
@click.option("--user", is_flag=True, help="Copy your personal lessons instead.")
@with_workspace
def command(workspace: Workspace, file: Path | None, user: bool) -> None:
    """Copy the store, even while agents write to it.

    FILE may be a folder. Default: a dated file in .ldd/backups.
    """
    if user:
        save_personal(workspace, file)
        return
    store = workspace.store
    if not store.exists():
        raise LddError(f"There is no store at {store.path} yet. Check --project.")
    if file is None or file.is_dir():
        folder = file or workspace.project.private_file("backups")
        file = folder / f"memory-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.db"
    back_up(store, file)
    say(f"Wrote {file}")
    say(
        f"`ldd-mcp restore FILE` brings back whatever is missing. To go back to it exactly: stop "
        f"the agents, move {store.path.name}* out of {store.path.parent}, and copy the backup "
        f"there as {store.path.name}."
    )


def save_personal(workspace: Workspace, file: Path | None) -> None:
    path, count = personal.copy_to(workspace.project, file)
    say(f"Wrote {pluralize(count, 'personal lesson')} to {path}.")
    say(f"To go back to them, copy it to {workspace.project.user_lessons_paths[0]}.")
    say("`ldd-mcp lessons add --user --from FILE` adds only those in use that are missing.")
