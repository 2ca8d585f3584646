import click

from ldd_mcp.chain import service as chain_service
from ldd_mcp.chain.moves import PrimeArguments
from ldd_mcp.cli.options import json_option, say, say_json, with_workspace
from ldd_mcp.text import one_line
from ldd_mcp.workspace import Workspace


@click.command("prime-antithesis")
@click.option("--thesis", required=True, help="The claim or fix to check.")
@click.option("--task-type", metavar="TYPE", required=True, help="Such as code or debugging.")
@click.option("--chain-context", metavar="TEXT", help="The task and the reasoning so far.")
@click.option("--files", metavar="PATHS", multiple=True, help="Separated by commas or spaces.")
@click.argument("more_files", metavar="", nargs=-1)
@click.option("--step-type", metavar="TYPE", help="Such as diagnosis or fix.")
@click.option("--agent", default="shell", help="Whose calibration to report.")
@json_option
@with_workspace
def command(
    workspace: Workspace,
    thesis: str,
    chain_context: str | None,
    files: tuple[str, ...],
    more_files: tuple[str, ...],
    as_json: bool,
    **named: str | None,
) -> None:
    """Show the primers for a thesis, without opening a chain."""
    if more_files and not files:
        raise click.UsageError(f"Unexpected {more_files[0]!r}. Put the thesis in quotes.")
    paths = [path for listed in (*files, *more_files) for path in listed.split(",") if path.strip()]
    task = (chain_context or "").strip() or thesis
    arguments = PrimeArguments.parse({"thesis": thesis, "task": task, "files": paths, **named})
    workspace.recaller.wait_for_model()
    result = chain_service.preview(workspace, arguments, "shell")
    if as_json:
        say_json(result)
        return
    for primer in result["primers"]:
        say(f"[{primer['kind']}] {primer['id']}\n  {one_line(primer['text'])}")
    if not result["primers"]:
        say("Nothing on record resembles this thesis.")
    if "note" in result:
        say(result["note"], err=True)
