"""Runs a command that the user named, and leaves none of its processes behind."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import anyio
from anyio.abc import Process

from ldd_mcp.errors import RuleViolation
from ldd_mcp.masking.mask import mask
from ldd_mcp.text import one_line, printable, quoted
from ldd_mcp.verify.environment import BARE_NOTE, is_bare, missed_variable
from ldd_mcp.verify.exit_status import (
    STATUS_HIDES_FAILURES,
    ends_in_failures,
    shows_failures,
    why_no_verdict,
)
from ldd_mcp.verify.shell import hidden_status
from ldd_mcp.verify.verdict import MAX_DETAIL, Verdict

_WITHHELD = ("OPENAI_API_KEY", "LDD_TOKEN")
_KEPT_BYTES = 32_768
_GRACE = 1.0
_POLL = 0.01

# The watcher reads a pipe that only we hold open. However we end, even by SIGKILL, the pipe
# closes and the watcher ends its own group. While it lives, the group's id cannot be reused.
# It is forked twice so that a command which waits for all its children does not wait for it.
_WATCHED = """\
exec 3<&0 </dev/null
(trap '' HUP INT TERM; (read -r _ <&3; kill -s TERM 0; sleep 1; kill -s KILL 0) &) >/dev/null 2>&1
exec /bin/sh -c "$1" 3<&-
"""


async def run_check(name: str, command: str, *, cwd: Path, timeout: float) -> Verdict:  # noqa: ASYNC109
    """Right if the shell command exits with 0. One that tested nothing is refused."""
    subject = quoted(printable(name), 60)
    process = await _start(subject, command, cwd)
    output = bytearray()
    try:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_keep_tail, process, output)
            status = await _status_within(process, timeout)
            tasks.cancel_scope.cancel()
    finally:
        try:
            with anyio.move_on_after(_GRACE, shield=True):
                # Asked first, so that a runner can stop its containers and remove its files.
                await _end_group(process, force=False)
                await _keep_tail(process, output)
        finally:
            with anyio.move_on_after(_GRACE, shield=True):
                await _end_group(process, force=True)
                await process.aclose()
    text = _readable(output)
    if status is None:
        raise _no_verdict(
            f"{subject} timed out after {timeout:g} s and was ended",
            text,
            "Raise check_timeout in .ldd/config.toml",
        )
    return _judge(subject, command, status, text, cwd)


async def _start(subject: str, command: str, cwd: Path) -> Process:
    repair = "Ask the user to correct its --check NAME=COMMAND, or give another source"
    if not command.strip():
        raise RuleViolation("check", f"{subject} has no command", repair)
    posix = sys.platform != "win32"
    try:
        return await anyio.open_process(
            ["/bin/sh", "-c", _WATCHED, "sh", command] if posix else command,
            stdin=subprocess.PIPE if posix else subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            cwd=cwd,
            env={key: value for key, value in os.environ.items() if key not in _WITHHELD},
            start_new_session=posix,
        )
    except (OSError, ValueError) as error:
        raise RuleViolation("check", f"{subject} could not start ({error})", repair) from None


async def _keep_tail(process: Process, output: bytearray) -> None:
    assert process.stdout
    async for chunk in process.stdout:
        output += chunk
        del output[:-_KEPT_BYTES]


async def _status_within(process: Process, seconds: float) -> int | None:
    # In some anyio releases, wait() would also wait for every background child that holds the pipe.
    with anyio.move_on_after(seconds):
        while process.returncode is None:  # noqa: ASYNC110
            await anyio.sleep(_POLL)
    return process.returncode


async def _end_group(process: Process, *, force: bool) -> None:
    with suppress(OSError):
        if sys.platform != "win32":
            os.killpg(process.pid, signal.SIGKILL if force else signal.SIGTERM)
        elif process.returncode is None:
            tree = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
            await anyio.run_process(tree, stdin=subprocess.DEVNULL, check=False)


def _judge(subject: str, command: str, status: int, output: str, cwd: Path) -> Verdict:
    bare = f" {BARE_NOTE}" if status and is_bare(os.environ) else ""
    if cause := why_no_verdict(status, command, output):
        repair = "Try it again, or ask the user to correct its --check NAME=COMMAND"
        raise _no_verdict(f"{subject} {cause}", output, repair, bare)
    if bare and (variable := missed_variable(output, os.environ, cwd)):
        repair = f"Ask the user to pass it on with `ldd-mcp install --env {variable}`"
        raise _no_verdict(
            f"{subject} seems to have failed for want of {variable}", output, repair, bare
        )
    hidden = None if status else hidden_status(command)
    if hidden and shows_failures(output):
        cause = f"{subject} exited with status 0, yet its output shows failures"
        raise _no_verdict(cause, output, "Ask the user to correct it", f" Note that {hidden}.")
    if status == 0 and ends_in_failures(output):
        repair = "Ask the user to make it exit with its tests' status"
        raise _no_verdict(f"{subject} {STATUS_HIDES_FAILURES}", output, repair)
    ending = f"crashed with signal {-status}" if status < 0 else f"exited with status {status}"
    summary = f"Check {subject} {ending}.{bare}" + (f" But {hidden}." if hidden else "")
    tail = _tail(output, MAX_DETAIL - len(summary) - 1)
    return Verdict(status == 0, "check", f"{summary}\n{tail}".rstrip())


def _no_verdict(cause: str, output: str, repair: str, note: str = "") -> RuleViolation:
    tail = one_line(_tail(output, 300))
    seen = f" (its output ended: {quoted(tail)})" if tail else ""
    return RuleViolation(
        "check",
        f"{cause}, so there is no verdict{seen}",
        f"{repair}. Or run the tests yourself and give run or junit_report.{note}".rstrip("."),
    )


def _readable(output: bytearray) -> str:
    # Masked before it is cut, since half a secret is no longer recognised.
    text = mask(printable(output.decode(errors="replace").replace("\r", "\n")))
    return "\n".join(line.rstrip() for line in text.splitlines() if line.strip())


def _tail(text: str, limit: int) -> str:
    return text if len(text) <= limit else "…" + text[1 - limit :]
