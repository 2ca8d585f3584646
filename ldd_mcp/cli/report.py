from pathlib import Path

import click

from ldd_mcp.cli.options import output_argument, say, with_workspace
from ldd_mcp.report.page import write
from ldd_mcp.text import pluralize
from ldd_mcp.workspace import Workspace


@click.command("report")
@output_argument()
@click.option("--all", "whole", is_flag=True, help="Leave nothing out, even beyond 5 MB.")
@with_workspace
def command(workspace: Workspace, file: Path | None, whole: bool) -> None:
    """Write lessons, their catches and the track record as one offline HTML page.

    Default FILE: .ldd/report.html.
    """
    path, lists = write(workspace, file, whole=whole)
    say(f"Wrote {path}. Open it in a browser.")
    cuts = [
        f"{pluralize(count, kind)} {how}"
        for kind, listing in lists.items()
        for count, how in ((listing.shortened, "in brief"), (listing.left_out, "left out"))
        if count
    ]
    if cuts:
        say(f"To stay under 5 MB it has {', '.join(cuts)}. --all keeps everything.")
