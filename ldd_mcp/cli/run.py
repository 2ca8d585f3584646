"""`ldd-mcp run`: running the command, storing the run, and ending as the command ended.

No fault of ours keeps the command from running, or changes its exit status.
"""

import signal
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NoReturn

import click

from ldd_mcp.cli.options import project_option
from ldd_mcp.config import load_settings
from ldd_mcp.errors import LddError, RuleViolation
from ldd_mcp.project import Project, find_project
from ldd_mcp.runs import process, report
from ldd_mcp.runs.recording import record
from ldd_mcp.runs.streams import write_all
from ldd_mcp.runs.watch import watch
from ldd_mcp.store.database import random_id
from ldd_mcp.store.store import Store
from ldd_mcp.text import one_line, printable

#: Seconds. Short, since the command's caller is waiting.
_MAX_LOCK_WAIT = 5.0


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option("--junit", metavar="FILE", help="The JUnit report that the command writes.")
@click.option("--claim", metavar="TEXT", help="What a pass would show. Makes a one-step chain.")
@click.option("--prior", metavar="P", help="Your confidence in the claim, from 0 to 1.")
@click.option(
    "--against",
    multiple=True,
    metavar="TEXT",
    help="How the claim could be wrong, in a way that the command would expose. Repeatable.",
)
@click.option("--task-type", metavar="TYPE", help="The chain's task type. Default: code.")
@click.option("--agent", metavar="NAME", help="Whose track record it joins. Default: shell.")
@project_option
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
def command(words: tuple[str, ...], junit: str | None, project: str | None, **claim: Any) -> None:
    """Run a command, and keep what happened as evidence.

    Its output and exit status pass through. The last line on standard error gives the run's id.
    """
    claim = {name: value for name, value in claim.items() if value not in (None, ())}
    if claim and "claim" not in claim:
        raise click.UsageError("--prior, --against, --task-type and --agent need --claim.")
    if claim and not claim.keys() >= {"prior", "against"}:
        raise click.UsageError("--claim needs --prior and at least one --against.")
    # Before and after the command, Ctrl-C ends us without a traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        folder, found = Path.cwd(), find_project(project)
        settings = load_settings(found.config_path)
    except (LddError, OSError) as error:
        _run_unrecorded(words, error)
    root = (found if folder == found.root else found.worktree_of(folder) or found).root
    store = Store(found, lock_timeout=min(settings.lock_timeout, _MAX_LOCK_WAIT))
    if claim:
        _run_claim(claim, words, junit, found, store, root)
    seen, finished = watch(words, process.execute, root, folder, junit)
    try:
        with closing(store):
            run = record(store, seen, max_runs=settings.max_runs)
        line = f"{run.id}: {report.result(run)}"
    except Exception as error:  # noqa: BLE001
        line = _not_stored(error)
    _finish(line, finished)


def _run_claim(
    options: dict[str, Any],
    words: Sequence[str],
    junit: str | None,
    project: Project,
    store: Store,
    root: Path,
) -> NoReturn:
    # A plain run need not load pydantic and the chain.
    from ldd_mcp.chain import claims
    from ldd_mcp.workspace import Workspace

    run_id = random_id("r")
    try:
        arguments = claims.ClaimArguments.parse(options)
        with Workspace(project) as workspace:
            workspace.store = store
            chain, lessons = claims.open_claim(workspace, arguments, root, run_id)
    except RuleViolation as error:
        raise click.UsageError(str(error)) from error
    except (LddError, OSError) as error:
        _run_unrecorded(words, error)
    seen, finished = watch(words, process.execute, root, Path.cwd(), junit)
    try:
        with workspace:
            run = record(store, seen, max_runs=workspace.settings.max_runs, run_id=run_id)
            line = claims.close_claim(store, chain.id, run)
    except Exception as error:  # noqa: BLE001
        line = f"{chain.id} is still open: {_not_stored(error)}"
    # The lessons come after the output, where `| tail` still shows them.
    _finish(line, finished, [f"{each.id}: {each.text}" for each in lessons])


def _run_unrecorded(words: Sequence[str], error: Exception) -> NoReturn:
    finished = process.execute(words)
    cause = f"the command {finished.cut_short}, and " if finished.cut_short else ""
    _finish(cause + _not_stored(error), finished)


def _not_stored(error: Exception) -> str:
    reason = str(error) if isinstance(error, LddError) else f"{type(error).__name__}: {error}"
    return f"this run was not stored, so it has no id. {reason}"


def _finish(line: str, finished: process.Finished, notes: Sequence[str] = ()) -> NoReturn:
    """Write our lines after the command's output, and end as it ended."""
    if finished.left_running:
        notes = [*notes, "it left processes running. Those in its process group were ended."]
    text = "".join(f"ldd: {one_line(printable(each))}\n" for each in (*notes, line))
    with suppress(OSError):
        write_all(2, ("\n" * finished.mid_line + text).encode())
    process.exit_like(finished.status)
