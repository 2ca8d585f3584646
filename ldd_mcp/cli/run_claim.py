"""`ldd-mcp run --claim`: one command as a whole chain."""

from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from ldd_mcp.chain import claims
from ldd_mcp.chain.moves import ClaimArguments
from ldd_mcp.cli import run_direct
from ldd_mcp.errors import LddError, RuleViolation
from ldd_mcp.project import find_project
from ldd_mcp.runs import service as runs
from ldd_mcp.store.store import Store
from ldd_mcp.workspace import Workspace


def run_claim(
    arguments: ClaimArguments, command: Sequence[str], junit: str | None, project: str | None
) -> NoReturn:
    """Raises `RuleViolation`, before the command starts, for a claim that breaks a rule."""
    run_direct.end_on_interrupt()
    run_id = runs.new_id()
    try:
        Path.cwd()  # Raises if the folder has been deleted.
        workspace = Workspace(find_project(project))
        wait = min(workspace.settings.lock_timeout, run_direct.MAX_LOCK_WAIT)
        workspace.store = Store(workspace.project, lock_timeout=wait)
        with workspace:
            chain, lessons = claims.open_claim(workspace, arguments, run_id)
    except RuleViolation:
        raise
    except (LddError, OSError) as error:
        run_direct.run_unrecorded(command, error)
    observed = runs.observe(workspace.project, command, junit, run_id)
    try:
        with workspace:
            line = claims.close_claim(workspace, chain.id, observed)
    except Exception as error:  # noqa: BLE001
        line = f"{chain.id} is still open: {run_direct.not_stored(error)}"
    # After the output, where `| tail` still shows them.
    for index, lesson in enumerate(lessons):
        run_direct.tell(f"{lesson.id}: {lesson.text}", mid_line=observed.mid_line and not index)
    run_direct.finish(line, observed.run.status, observed.mid_line and not lessons)
