"""Running a command that the user named for the server, as a run."""

import os
import re
import threading
from collections.abc import Collection
from functools import partial
from pathlib import Path

import anyio.to_thread

from ldd_mcp.config import Settings
from ldd_mcp.errors import RuleViolation
from ldd_mcp.runs import process, report
from ldd_mcp.runs.lines import hidden_status
from ldd_mcp.runs.recording import record
from ldd_mcp.runs.run import Run
from ldd_mcp.runs.watch import watch
from ldd_mcp.store.store import Store
from ldd_mcp.text import printable, quoted
from ldd_mcp.verify.verdict import MAX_DETAIL

_WITHHELD = ("OPENAI_API_KEY", "LDD_TOKEN")

# What a client with a bare environment passes on, what launchers add, and our own settings.
_ALWAYS_PRESENT = re.compile(
    r"HOME|LOGNAME|PATH|SHELL|USER|LANG|LC_\w+|TERM|TMPDIR|TZ|__CF_\w+|PWD|OLDPWD|SHLVL|_"
    r"|APPDATA|LOCALAPPDATA|HOMEDRIVE|HOMEPATH|PATHEXT|COMSPEC|PROCESSOR_\w+|SYSTEMDRIVE"
    r"|SYSTEMROOT|TEMP|TMP|USERNAME|USERDOMAIN|USERPROFILE|PROGRAM\S+|POWERSHELL|PWSH"
    r"|\w*CA_?(?:BUNDLE|CERTS?|INFO|FILE)|SSL_CERT_\w+|UV|UV_\w+|LDD_\w+|OPENAI_\w+",
    re.IGNORECASE,
)
# The user may have named a few variables to pass on. A login session has dozens.
_MOST_NAMED = 4

_NAME = r"\b([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|[A-Z]{2,}PATH)\b"
_UNSET_VARIABLE = (
    rf"(?i:environment variable|env var)\W{{1,4}}{_NAME}"
    rf"|{_NAME}\W{{0,3}}(?:environment variable|unbound variable|parameter (?:null or )?not set"
    r"|(?:is )?not set|must be set)"
    rf"|(?:environ\[.*|<frozen os>.*)\n(?:.*\n){{0,12}}?.*KeyError: '{_NAME}'"
)

_BARE_NOTE = (
    " The server's environment is bare: the client passed on few of the user's variables. If the "
    "check needs one, such as PYTHONPATH, use `ldd-mcp run`, or see `ldd-mcp doctor`."
)


async def run_check(
    store: Store, settings: Settings, name: str, command: str, root: Path
) -> tuple[Run, str]:
    """The run, and what to say of it. One that decides nothing is refused."""
    stop = threading.Event()
    try:
        return await anyio.to_thread.run_sync(
            partial(_check, store, settings, name, command, root, stop),
            abandon_on_cancel=True,
            # Slow checks must not fill the pool that the SDK's stdio uses.
            limiter=anyio.CapacityLimiter(1),
        )
    finally:
        stop.set()


def _check(
    store: Store, settings: Settings, name: str, command: str, root: Path, stop: threading.Event
) -> tuple[Run, str]:
    subject = quoted(printable(name), 60)
    environment = {key: value for key, value in os.environ.items() if key not in _WITHHELD}
    seen, finished = watch(
        ("sh", "-c", command),
        lambda _: process.execute_unseen(command, root, environment, settings.check_timeout, stop),
        root,
        root,
    )
    if stop.is_set():
        raise RuleViolation("check", f"{subject} was cancelled", "Call log_outcome again")
    repair = "Try it again, or ask the user to correct its --check NAME=COMMAND"
    note = _BARE_NOTE if seen.status and _is_bare(os.environ) else ""
    if finished.timed_out:
        repair, note = "Raise check_timeout in .ldd/config.toml", ""
    elif note and (variable := _missed_variable(seen.output, os.environ, root)):
        repair = f"Ask the user to pass it on with `ldd-mcp install --env {variable}`"
        seen = seen._replace(cut_short=f"seems to have failed for want of {variable}")
    run = record(store, seen, max_runs=settings.max_runs)
    if cause := run.no_verdict or (run.edited and f"ran while {', '.join(run.edited)} changed"):
        tail = report.end_of_output(run, 300)
        shown = f" (its output ended: {quoted(tail)})" if tail else ""
        raise RuleViolation(
            "check",
            f"{subject} {cause}, so there is no verdict{shown}",
            f"{repair}. Or run the tests yourself and give run or junit_report.{note}".rstrip("."),
        )
    if run.passed and (hidden := hidden_status(command)):
        note = f" But {hidden}."
    summary = f"Check {subject}: {report.result(run)}.{note}"
    return run, f"{summary}\n{report.end_of_output(run, MAX_DETAIL - len(summary) - 1)}".rstrip()


def _is_bare(names: Collection[str]) -> bool:
    """Some clients give a server a few variables in place of the user's own."""
    return sum(not _ALWAYS_PRESENT.fullmatch(name) for name in names) <= _MOST_NAMED


def _missed_variable(output: str, names: Collection[str], root: Path) -> str | None:
    """A variable, not among `names`, that a failed command's output shows it to have needed."""
    wanted = ["".join(groups) for groups in re.findall(_UNSET_VARIABLE, output)]
    # A module that is in the project, yet was not found, is missing from the search path.
    modules = set(re.findall(r"No module named '(\w{1,100})'", output))
    places = (f"{up}{m}{end}" for m in modules for up in ("", "*/") for end in (".py", "/*.py"))
    if any(next(root.glob(place), None) for place in places):
        wanted.append("PYTHONPATH")
    return next((name for name in wanted if name not in names), None)
