"""`ldd-mcp run --claim`: one command as a whole chain."""

import threading
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from ldd_mcp.chain.claim_options import ClaimOptions
from ldd_mcp.cli import run_plain
from ldd_mcp.errors import LddError, RuleViolation
from ldd_mcp.project import find_project
from ldd_mcp.runs.watch import read_start, watch


def run_claim(
    options: ClaimOptions, command: Sequence[str], junit: str | None, project: str | None
) -> NoReturn:
    """Raises `RuleViolation`, before the command starts, for a claim that breaks a rule."""
    run_plain.end_on_interrupt()
    # The chain's modules load while we wait for git.
    loading = threading.Thread(target=import_module, args=("ldd_mcp.chain.claims",))
    loading.start()
    try:
        found = find_project(project)
        start = read_start(found, Path.cwd())
    except (LddError, OSError) as error:
        run_plain.run_unrecorded(command, error)
    loading.join()
    from ldd_mcp.chain import claims
    from ldd_mcp.runs.describe import describe
    from ldd_mcp.runs.run import new_id
    from ldd_mcp.store.store import Store
    from ldd_mcp.workspace import Workspace

    run_id, workspace = new_id(), Workspace(found)
    try:
        wait = min(workspace.settings.lock_timeout, run_plain.MAX_LOCK_WAIT)
        workspace.store = Store(found, lock_timeout=wait)
        with workspace:
            chain, lessons = claims.open_claim(workspace, options, start.root, run_id)
    except RuleViolation:
        raise
    except (LddError, OSError) as error:
        run_plain.run_unrecorded(command, error)
    watched = watch(start, command, junit)
    try:
        with workspace:
            line = claims.close_claim(workspace, chain.id, describe(watched, run_id))
    except Exception as error:  # noqa: BLE001
        line = f"{chain.id} is still open: {run_plain.not_stored(error)}"
    # The lessons come after the output, where `| tail` still shows them.
    run_plain.finish(line, watched.finished, [f"{each.id}: {each.text}" for each in lessons])
