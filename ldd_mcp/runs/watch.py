"""What was seen of one command, and seeing it for a command that we start ourselves."""

import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ldd_mcp.diff.trees import Tree, Trees
from ldd_mcp.errors import LddError
from ldd_mcp.runners.output import report_named_by
from ldd_mcp.runs import checkout
from ldd_mcp.runs.process import Finished


@dataclass(frozen=True)
class Seen:
    command: Sequence[str]
    root: Path
    """The project's root in the work tree where the command ran."""
    folder: Path
    status: int | None
    """The exit status, minus the signal that ended it, or None if it is not known."""
    output: str
    before: Tree | None
    after: Tree | None
    """None where git could not list the content."""
    started: float
    seconds: float = 0.0
    commit: str | None = None
    cut_short: str | None = None
    """What from outside kept it from testing anything. Completes the sentence "it ..."."""
    tree_fault: str | None = None
    """Why there are no trees, though this is a git work tree."""
    report: Path | None = None
    report_untouched: bool = False

    @property
    def line(self) -> str:
        """As a shell would be given it."""
        is_script = len(self.command) == 3 and tuple(self.command[:2]) == ("sh", "-c")
        return self.command[2] if is_script else shlex.join(self.command)


def watch(
    command: Sequence[str],
    execute: Callable[[Sequence[str]], Finished],
    root: Path,
    folder: Path,
    junit: str | None = None,
) -> tuple[Seen, Finished]:
    """`execute` runs the command in `folder`."""
    commit, (before, fault) = checkout.commit(root), _tree_of(root)
    report = folder / name if (name := junit or report_named_by(command)) else None
    old_stamp = _stamp(report)
    started, clock = time.time(), time.monotonic()
    finished = execute(command)
    seconds = time.monotonic() - clock
    after, fault = _tree_of(root) if before else (None, fault)
    seen = Seen(
        command,
        root,
        folder,
        finished.status,
        finished.output.decode(errors="replace"),
        before,
        after,
        started,
        seconds,
        commit,
        finished.cut_short,
        fault,
        report,
        report_untouched=old_stamp is not None and old_stamp == _stamp(report),
    )
    return seen, finished


def _tree_of(root: Path) -> tuple[Tree | None, str | None]:
    try:
        trees = Trees.of(root)
        return (trees.now() if trees else None), None
    except (LddError, OSError) as error:
        return None, str(error)


def _stamp(path: Path | None) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        if path and path.is_file():
            return path.stat().st_ctime_ns, path.stat().st_mtime_ns
    return None
