"""When a command's exit status says nothing about the code. Checks and runs share this."""

import re
from typing import NamedTuple

from ldd_mcp.text import printable

# Signals that come from outside. A crash, such as SIGSEGV or SIGABRT, is the code's own failure.
_STOPPED_BY = {1: "SIGHUP", 2: "SIGINT", 3: "SIGQUIT", 9: "SIGKILL", 15: "SIGTERM"}
_NEVER_RAN = {126: "is not executable", 127: "was not found", 9009: "was not found"}  # 9009: cmd
_WINDOWS_CTRL_C = 0xC000013A
_TIMED_OUT = 124
_LINE_READ = 300

_NO_TESTS = "ran no tests"
_MISUSED = "could not start its tests, because of a wrong option, path or target"
_NO_RUNNER = "could not find its test runner"
_INTERRUPTED = "was interrupted before its tests ended"
_RUNNER_BROKE = "ended in an internal error of its test runner"
_PYTEST_STATUSES = {3: _RUNNER_BROKE, 4: _MISUSED, 5: _NO_TESTS}


class _Sign(NamedTuple):
    """A line of output that shows why nothing was tested."""

    cause: str
    line: str
    # For a runner that exits with 0 when it has nothing to run. Another status has another cause.
    only_on_success: bool = False
    # For a message that the program under test could also print, as a true failure.
    command: str = ""


_SIGNS = (
    # pytest
    _Sign(_MISUSED, r"ERROR: (?:file or directory not found|not found: |usage: )"),
    _Sign(_RUNNER_BROKE, r"INTERNALERROR> "),
    _Sign(_NO_TESTS, r"=* ?no tests ran in \d"),
    _Sign(_NO_TESTS, r"=* ?(?:\d+ (?:skipped|deselected|xfailed|warnings?),? )+in \d"),
    _Sign(_NO_TESTS, r"=* ?(?:no|[\d/]+) tests? collected"),
    _Sign(_NO_RUNNER, r"\S*python[\d.]*(?:\.exe)?: No module named '?(?:pytest|tox|nox|nose2?)\b"),
    _Sign(_NO_RUNNER, r"error: Failed to spawn: "),  # uv
    # unittest and Django
    _Sign(_NO_TESTS, r"Ran 0 tests in |NO TESTS RAN"),
    _Sign(_MISUSED, r".* -m unittest(?: discover)?: error: "),
    # Jest, Vitest, Mocha, Playwright and Node
    _Sign(_NO_TESTS, r"No tests found|No test files found|Error: No test(?:s| files) found"),
    _Sign(_NO_TESTS, r"Tests:? +(?:\d+ (?:skipped|todo)[ ,|]*)+(?:\d+ total|\(\d+\))", True),
    _Sign(_NO_TESTS, r"0 passing|[#ℹ] pass 0$", True),
    _Sign(_MISUSED, r"● Unrecognized CLI Parameter|CACError: Unknown option"),
    _Sign(_MISUSED, r"\S*node: bad option: |Could not find '", command="--test"),
    _Sign(_MISUSED, r"npm (?:ERR!|error) (?:Missing script|enoent Could not read package\.json)"),
    _Sign(_MISUSED, r"ERR_PNPM_NO_SCRIPT|error Command \"[^\"]+\" not found"),
    _Sign(_NO_TESTS, r"Error: no test specified"),
    # Go and Cargo
    _Sign(_NO_TESTS, r"(?:\?|ok) .*\[no test(?: files|s to run)\]", True),
    _Sign(_NO_TESTS, r"no packages to test"),
    _Sign(_NO_TESTS, r"test result: ok\. 0 passed", True),
    _Sign(_NO_TESTS, r"error: no tests to run"),
    _Sign(_MISUSED, r"flag provided but not defined|go: .*(?:go\.mod|main module)", command="go"),
    _Sign(_MISUSED, r"error: (?:could not find `Cargo|no test target named|no such command)"),
    _Sign(_MISUSED, r"error: (?:unexpected argument|Unrecognized option)", command="cargo test"),
    # CTest, GoogleTest, Maven, Gradle, .NET, RSpec and PHPUnit
    _Sign(_NO_TESTS, r"No tests were found!!!|No test configuration file found"),
    _Sign(_NO_TESTS, r"\[  PASSED  \] 0 tests", True),
    _Sign(_NO_TESTS, r"(?:\[INFO\] )?(?:No tests to run|Tests are skipped|Tests run: 0,)", True),
    _Sign(_NO_TESTS, r"\[ERROR\] .*No tests (?:were executed|matching pattern)"),
    _Sign(_MISUSED, r"\[ERROR\] .*(?:no POM in this directory|Unknown lifecycle phase)"),
    _Sign(_NO_TESTS, r"> No tests found for given includes"),
    _Sign(_NO_TESTS, r"No test (?:is available in|matches the given)|No tests executed!"),
    _Sign(_NO_TESTS, r"0 examples, 0 failures$", True),
    # make exits with 2, whatever the status of its recipe.
    _Sign(_MISUSED, r"g?make\S*: \*\*\* (?:No rule to make target [^,]*$|No targets specified)"),
    _Sign(_NO_RUNNER, r"g?make\S*: \*\*\* .*Error 12[67]$"),
)
_FAILED = (
    r"(?<![\w.])[1-9]\d* (?:failed|failing|failures?|errors?|tests? failed)\b"
    r"|\b(?:Failures|Errors|Failed): +[1-9]|^[#ℹ] fail [1-9]|^(?:--- )?FAIL(?:ED)?\b"
    r"|^ImportError while loading conftest|^Found [1-9]\d* error"
)
_PASSED = (
    r"(?<![\w.])[1-9]\d* (?:passed|passing|xpassed|examples?,)|^[#ℹ] pass [1-9]|^Ran [1-9]\d* test"
    r"|\b(?:Tests run|Passed): +[1-9]|^ok\s(?!\d+ |.*\[no tests to run\])|^100% tests passed"
    r"|^OK \([1-9]|^\[  PASSED  \] [1-9]"
)
# The totals of pytest, unittest, Jest, Vitest, Node and Cargo.
_TOTALS = (
    r"^(?:=* ?(?:\d+ [a-z]+,? )+in \d[\d.]*s\b.*|OK(?: \(.*\))?|FAILED \((?:failures|errors)=.*"
    r"|Tests:? +\d+ (?:passed|failed).*|[#ℹ] fail \d+|test result: .*)$"
)

STATUS_HIDES_FAILURES = "exited with status 0, yet its test runner's last summary counts failures"


def why_no_verdict(status: int, command: str, output: str) -> str | None:
    """Why this ending is neither a pass nor a failure, in words that follow "the command".

    None if the status can be trusted. A negative `status` is a signal, as in `subprocess`.
    `output` is the end of what the command wrote to both streams.
    """
    if status in _NEVER_RAN:
        return f"exited with status {status}: a command in it {_NEVER_RAN[status]}"
    # A shell reports the signal that ended its child as 128 + n.
    if signal := _STOPPED_BY.get(-status) or _STOPPED_BY.get(status - 128):
        return f"was stopped by {signal}"
    if status == _WINDOWS_CTRL_C:
        return "was stopped by Ctrl-C"
    if status == _TIMED_OUT and _names(command, "g?timeout"):
        return "was ended by its own `timeout`"
    cause = _why_untested(status, command, _plain_lines(output))
    return cause and f"{cause} (exit status {status})"


def shows_failures(output: str) -> bool:
    """Whether a test runner's summary in `output` counts a failure."""
    return _has(_FAILED, _plain_lines(output))


def ends_in_failures(output: str) -> bool:
    """Whether the last totals count a failure. Earlier ones may be from a runner under test."""
    totals = re.findall(_TOTALS, _plain_lines(output), re.MULTILINE)
    return bool(totals) and _has(_FAILED, totals[-1])


def _why_untested(status: int, command: str, output: str) -> str | None:
    if _has(_FAILED, output):
        return None
    if _has(r"^!+ (?:KeyboardInterrupt|_pytest\.outcomes\.Exit)", output):
        return _INTERRUPTED
    if _has(_PASSED, output):
        return None
    for sign in _SIGNS:
        applies = not (sign.only_on_success and status) and _names(command, sign.command)
        if applies and _has(f"^(?:{sign.line})", output):
            return sign.cause
    # With -qq, or with its output sent elsewhere, pytest has only its status to tell by.
    return _PYTEST_STATUSES.get(status) if _names(command, r"py\.?test") else None


def _plain_lines(output: str) -> str:
    lines = printable(output.replace("\r", "\n")).split("\n")
    return "\n".join(line.strip()[:_LINE_READ] for line in lines)


def _has(pattern: str, output: str) -> bool:
    return re.search(pattern, output, re.MULTILINE) is not None


def _names(command: str, word: str) -> bool:
    return not word or _has(rf"(?<![\w.-])(?:{word})(?:\.exe)?(?![\w./-])", command)
