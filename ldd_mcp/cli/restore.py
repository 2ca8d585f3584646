from pathlib import Path

import click

from ldd_mcp.cli.options import project_option, say
from ldd_mcp.project import find_project
from ldd_mcp.text import pluralize
from ldd_mcp.transfer import restore
from ldd_mcp.transfer.export import describe_counts
from ldd_mcp.workspace import Workspace


@click.command("restore")
@click.argument(
    "file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--discard", is_flag=True, help="Delete the copies of lost stores instead.")
@project_option
def command(file: Path | None, discard: bool, project: str | None) -> None:
    """Bring back a store that was deleted or damaged.

    FILE is a backup. Default: the automatic copy in the git folder. What has been stored since
    is kept.
    """
    if file and discard:
        raise click.UsageError("--discard takes no FILE.")
    with Workspace(find_project(project)) as workspace:
        if discard:
            say(f"Deleted the copies of {pluralize(restore.discard(workspace), 'lost store')}.")
            return
        result = restore.restore(workspace, file)
    if result.set_aside:
        say(f"Moved the damaged store to {result.set_aside}.")
    for fault in result.faults:
        say(f"Left out: {fault.removesuffix('.')}.", err=True)
    say(f"Restored {describe_counts(result.counts) or 'nothing new'} to {workspace.store.path}.")
    if result.faults:
        raise SystemExit(1)
