"""`ldd-mcp run`: running the command, storing the run, and ending as the command ended."""

import signal
import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from ldd_mcp.config import Settings, load_settings
from ldd_mcp.errors import LddError
from ldd_mcp.project import Project, find_project
from ldd_mcp.runs import process
from ldd_mcp.runs.streams import write_all
from ldd_mcp.runs.watch import Watched, read_start, watch
from ldd_mcp.text import one_line, printable

#: Seconds. Short, since the command has ended and its caller is waiting.
MAX_LOCK_WAIT = 5.0


def run_plain(command: Sequence[str], junit: str | None, project_name: str | None) -> NoReturn:
    """No fault of ours keeps the command from running, or changes its exit status."""
    end_on_interrupt()
    try:
        folder = Path.cwd()
        project = find_project(project_name)
        settings = load_settings(project.config_path)
    except (LddError, OSError) as error:
        run_unrecorded(command, error)
    # The store's modules load while we wait for git and for the command.
    loading = threading.Thread(target=import_module, args=("ldd_mcp.runs.service",))
    loading.start()
    watched = watch(read_start(project, folder), command, junit)
    loading.join()
    try:
        line = _store(project, settings, watched)
    except Exception as error:  # noqa: BLE001
        line = not_stored(error)
    finish(line, watched.finished)


def _store(project: Project, settings: Settings, watched: Watched) -> str:
    from ldd_mcp.runs import report, service
    from ldd_mcp.runs.describe import describe
    from ldd_mcp.runs.run import new_id
    from ldd_mcp.store.store import Store

    described = describe(watched, new_id())
    store = Store(project, lock_timeout=min(settings.lock_timeout, MAX_LOCK_WAIT))
    with closing(store), store.write() as db:
        run = service.record(db, described, max_runs=settings.max_runs)
    return f"{run.id}: {report.result(run)}"


def run_unrecorded(command: Sequence[str], error: Exception) -> NoReturn:
    finished = process.execute(command)
    cause = f"the command {finished.cut_short}, and " if finished.cut_short else ""
    finish(cause + not_stored(error), finished)


def end_on_interrupt() -> None:
    """Before and after the command, Ctrl-C ends us without a traceback."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def not_stored(error: Exception) -> str:
    reason = str(error) if isinstance(error, LddError) else f"{type(error).__name__}: {error}"
    return f"this run was not stored, so it has no id. {reason}"


def finish(line: str, finished: process.Finished, notes: Sequence[str] = ()) -> NoReturn:
    """Write our lines after the command's output, and end as it ended."""
    text = "".join(f"ldd: {one_line(printable(each))}\n" for each in (*notes, line))
    with suppress(OSError):
        write_all(2, ("\n" * finished.mid_line + text).encode())
    process.exit_like(finished.status)
