"""When a command's exit status says nothing about the code."""

from ldd_mcp.runners.output import Output, names
from ldd_mcp.runs.lines import hidden_status

# Signals that come from outside. A crash, such as SIGSEGV or SIGABRT, is the code's own failure.
_STOPPED_BY = {1: "SIGHUP", 2: "SIGINT", 3: "SIGQUIT", 9: "SIGKILL", 15: "SIGTERM"}
_NEVER_RAN = {126: "is not executable", 127: "was not found", 9009: "was not found"}  # 9009: cmd
_WINDOWS_CTRL_C = 0xC000013A
_TIMED_OUT = 124


def stopped_by(status: int) -> str | None:
    if status == _WINDOWS_CTRL_C:
        return "Ctrl-C"
    # A shell reports the signal that ended its child as 128 + n.
    return _STOPPED_BY.get(-status) or _STOPPED_BY.get(status - 128)


def why_no_verdict(
    status: int, command: str, output: Output, *, partial: bool = False
) -> str | None:
    """Why this ending is neither a pass nor a failure. Completes the sentence "it ...".

    None if the status can be trusted. A negative `status` is a signal, as in `subprocess`.
    """
    if status in _NEVER_RAN:
        return f"exited with status {status}: a command in it {_NEVER_RAN[status]}"
    if signal := stopped_by(status):
        return f"was stopped by {signal}"
    if status == _TIMED_OUT and names(command, "g?timeout"):
        return "was ended by its own `timeout`"
    if cause := output.why_untested(status, command, partial=partial):
        return f"{cause} (exit status {status})"
    if status == 0 and (hidden := hidden_status(command)) and output.shows_failures:
        return f"exited with 0, yet its output shows failures: {hidden}"
    return None
