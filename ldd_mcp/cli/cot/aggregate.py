from pathlib import Path

import click

from ldd_mcp.cli.options import say, with_workspace
from ldd_mcp.text import pluralize
from ldd_mcp.workspace import Workspace


@click.command("aggregate")
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@with_workspace
def command(workspace: Workspace, file: Path | None) -> None:
    """Rebuild every statistic from the records.

    Also writes them to FILE as JSON. Default: .ldd/cot_memory.json.
    """
    from ldd_mcp.chain.stats.aggregate import aggregate

    path, chains = aggregate(workspace, file)
    say(f"Rebuilt the statistics of {pluralize(chains, 'chain')}, and wrote {path}.")
