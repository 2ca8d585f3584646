"""One run of a command: what was run, on which content, and how it ended."""

import shlex
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ldd_mcp.text import one_line

Proof = Literal["fixed", "passes"]


def line_of(command: Sequence[str]) -> str:
    """As a shell would be given it."""
    is_script = len(command) == 3 and tuple(command[:2]) == ("sh", "-c")
    return command[2] if is_script else shlex.join(command)


class Run(NamedTuple):
    """The field names are part of the store's format and of the export's."""

    id: str
    at: str
    """When it started."""
    command: tuple[str, ...]
    command_key: str
    """Equal for runs of the same arguments in the same folder of the project."""
    status: int | None
    """The exit status, minus the signal that ended it, or None if it is not known."""
    output: str = ""
    """The end of both streams, masked."""
    seconds: float = 0.0
    worktree: str = ""
    folder: str = "."
    """Where it ran, relative to `worktree`."""
    commit: str | None = None
    fingerprint: str | None = None
    """The tree of the work tree's content, less its artifacts. None where git could not list it."""
    left_behind: str | None = None
    """The fingerprint afterwards, if files were edited while it ran."""
    no_verdict: str | None = None
    """Why it is neither a pass nor a failure. Completes the sentence "it ..."."""
    edited: tuple[str, ...] = ()
    """Some of the files that changed while it ran and are not known to be its own output."""
    junit: bool = False
    """Whether the test names and counts come from a JUnit report and not from the output."""
    failed_tests: tuple[str, ...] = ()
    tests_failed: int = 0
    tests_run: int | None = None
    tests_skipped: int = 0
    tests_flaky: int = 0
    fixes: str | None = None
    """The earlier failing run, if this pass shows a fix."""
    caveat: str | None = None
    """What this run does not show."""
    shown: bool | None = None
    """Whether it passed by its output, where the status is not known."""
    partial: bool = False
    """Whether the output is less, or more, than the command's own."""
    kinds: tuple[str, ...] = ()
    """Which of tests, lint, build and format it is known to be."""
    required: bool = False
    """Whether a requirement named it."""
    lasting: bool = False
    """Whether it is kept for as long as it is its command's newest verdict."""

    @property
    def is_check(self) -> bool:
        return bool(self.kinds) or self.required

    @property
    def passed(self) -> bool | None:
        """None if it gives no verdict."""
        if self.no_verdict:
            return None
        return (
            bool(self.shown) if self.status is None else not self.status
        ) and not self.tests_failed

    @property
    def proof(self) -> Proof | None:
        if not self.passed:
            return None
        return "fixed" if self.fixes else "passes"

    @property
    def command_line(self) -> str:
        return one_line(shlex.join(self.command), 300)

    @property
    def ending(self) -> str:
        if self.status is None:
            return "status unknown" if self.shown is None else "by its output"
        return f"signal {-self.status}" if self.status < 0 else f"exit {self.status}"
