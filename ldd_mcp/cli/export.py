from pathlib import Path

import click

from ldd_mcp.cli.backup import save_personal
from ldd_mcp.cli.options import output_argument, say, with_workspace
from ldd_mcp.lessons import sources
from ldd_mcp.lessons.sharing import export_team_file
from ldd_mcp.text import pluralize
from ldd_mcp.workspace import Workspace


@click.command("export")
@output_argument()
@click.option(
    "--lessons",
    "only_lessons",
    is_flag=True,
    help="Write only the lessons, for a team to commit. Default FILE: .ldd/lessons.jsonl.",
)
@click.option("--user", is_flag=True, help="Write your personal lessons instead.")
@with_workspace
def command(workspace: Workspace, file: Path | None, only_lessons: bool, user: bool) -> None:
    """Write every lesson, chain, debate, dialogue and run to FILE.

    Default: .ldd/cot_traces.jsonl. `ldd-mcp import` reads it back without loss.
    """
    if user:
        save_personal(workspace, file)
        return
    if only_lessons:
        with workspace.store.read() as db:
            conflicts = sources.shared(db, workspace.project).conflicts
        path, count = export_team_file(workspace.store, file)
        for conflict in conflicts:
            say(f"Conflict: {conflict}", err=True)
        say(f"Wrote {pluralize(count, 'lesson')} to {path}. Commit it to share them.")
        return
    # Imported late: --lessons starts in a third of the time without it.
    from ldd_mcp.transfer.export import describe_counts, export

    path, written = export(workspace, file)
    say(f"Exported {describe_counts(written) or 'an empty store'} to {path}.")
