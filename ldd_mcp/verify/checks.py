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
from ldd_mcp.masking import mask
from ldd_mcp.text import one_line, printable, quoted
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
# Signals that come from outside. A crash, such as SIGSEGV or SIGABRT, is the code's own failure.
_STOPPED_BY = {1: "SIGHUP", 2: "SIGINT", 3: "SIGQUIT", 9: "SIGKILL", 15: "SIGTERM"}
_NEVER_RAN = {126: "is not executable", 127: "was not found", 9009: "was not found"}  # 9009: cmd


async def run_check(name: str, command: str, *, cwd: Path, timeout: float) -> Verdict:  # noqa: ASYNC109
    """Right if the shell command exits with 0. One that did not run to its end is refused."""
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
    return _judge(subject, status, output, timeout)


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


def _judge(subject: str, status: int | None, output: bytearray, timeout: float) -> Verdict:
    if status is None:
        cause = f"timed out after {timeout:g} s and was ended"
        repair = "Raise check_timeout in .ldd/config.toml, or run the tests yourself"
    elif status in _NEVER_RAN:
        cause = f"exited with status {status}: a command in it {_NEVER_RAN[status]}"
        repair = "Ask the user to correct its --check NAME=COMMAND, or run the tests yourself"
    # A shell reports the signal that ended its child as 128 + n.
    elif stopped_by := _STOPPED_BY.get(-status) or _STOPPED_BY.get(status - 128):
        cause = f"was stopped by {stopped_by}"
        repair = "Try it again, or run the tests yourself"
    else:
        ending = f"crashed with signal {-status}" if status < 0 else f"exited with status {status}"
        summary = f"Check {subject} {ending}."
        tail = _tail(output, MAX_DETAIL - len(summary) - 1)
        return Verdict(status == 0, "check", f"{summary}\n{tail}".rstrip())
    tail = one_line(_tail(output, 300))
    seen = f" (its output ended: {quoted(tail)})" if tail else ""
    raise RuleViolation(
        "check",
        f"{subject} {cause}, so there is no verdict{seen}",
        f"{repair} and give junit_report",
    )


def _tail(output: bytearray, limit: int) -> str:
    # Masked before it is cut, since half a secret is no longer recognised.
    text = mask(printable(output.decode(errors="replace").replace("\r", "\n")))
    text = "\n".join(line.rstrip() for line in text.splitlines() if line.strip())
    return text if len(text) <= limit else "…" + text[1 - limit :]
