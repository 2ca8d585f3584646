"""`ldd-mcp run` without the argument parser, which would use much of its time."""

import os
import signal
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import NoReturn

from ldd_mcp.config import load_settings
from ldd_mcp.errors import LddError
from ldd_mcp.project import find_project
from ldd_mcp.runs import process, report, service
from ldd_mcp.runs.streams import write_all
from ldd_mcp.store.store import Store
from ldd_mcp.text import one_line, printable

#: The caller is waiting for a command that has already ended.
MAX_LOCK_WAIT = 5.0


def run_if_plain(words: Sequence[str]) -> None:
    """Handle `[--junit FILE] -- COMMAND...` and exit. Returns for any other form."""
    match words:
        case ["--", *command] if command:
            run_plain(command, None, None)
        case ["--junit", junit, "--", *command] if command:
            run_plain(command, junit, None)


def run_plain(command: Sequence[str], junit: str | None, project_name: str | None) -> NoReturn:
    """No fault of ours keeps the command from running, or changes its exit status."""
    end_on_interrupt()
    try:
        project = find_project(project_name)
        settings = load_settings(project.config_path)
        os.getcwd()  # noqa: PTH109 (raises if the folder has been deleted)
    except (LddError, OSError) as error:
        run_unrecorded(command, error)
    observed = service.observe(project, command, junit, service.new_id())
    try:
        store = Store(project, lock_timeout=min(settings.lock_timeout, MAX_LOCK_WAIT))
        with closing(store), store.write() as db:
            run = service.record(db, observed, max_runs=settings.max_runs)
        line = f"{run.id}: {report.result(run)}"
    except Exception as error:  # noqa: BLE001
        line = not_stored(error)
    finish(line, observed.run.status, observed.mid_line)


def run_unrecorded(command: Sequence[str], error: Exception) -> NoReturn:
    finished = process.execute(command)
    cause = f"the command {finished.cut_short}, and " if finished.cut_short else ""
    finish(cause + not_stored(error), finished.status, finished.mid_line)


def end_on_interrupt() -> None:
    """Before and after the command, Ctrl-C ends us without a traceback."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def not_stored(error: Exception) -> str:
    reason = str(error) if isinstance(error, LddError) else f"{type(error).__name__}: {error}"
    return f"this run was not stored, so it has no id. {reason}"


def tell(line: str, *, mid_line: bool = False) -> None:
    text = "\n" * mid_line + f"ldd: {one_line(printable(line))}\n"
    with suppress(OSError):
        write_all(2, text.encode())


def finish(line: str, status: int, mid_line: bool) -> NoReturn:
    tell(line, mid_line=mid_line)
    process.exit_like(status)
