from datetime import UTC, datetime
from pathlib import Path

import click

from ldd_mcp.cli.options import say, with_workspace
from ldd_mcp.errors import LddError
from ldd_mcp.store.backup import back_up
from ldd_mcp.workspace import Workspace


@click.command("backup")
@click.argument("file", required=False, type=click.Path(path_type=Path))
@with_workspace
def command(workspace: Workspace, file: Path | None) -> None:
    """Copy the store, even while agents write to it.

    FILE may be a folder. Default: a dated file in .ldd/backups.
    """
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
