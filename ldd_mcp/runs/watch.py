"""What was seen of one command, and seeing it for a command that we start ourselves."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ldd_mcp.diff.trees import Tree, Trees
from ldd_mcp.errors import LddError
from ldd_mcp.files import universal_lines
from ldd_mcp.git import TIMEOUT
from ldd_mcp.runners.output import report_named_by
from ldd_mcp.runs import checkout
from ldd_mcp.text import printable

if TYPE_CHECKING:
    from ldd_mcp.runs.process import Finished


class Seen(NamedTuple):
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
    """A report's date cannot show that where a disk keeps whole seconds, or its clock is ahead."""
    shown: bool | None = None
    """Whether it passed by its output, where the status is not known."""
    partial: bool = False
    is_required: bool = False
    environment: Mapping[str, str] = {}
    """What its line set, besides what we inherit."""


def watch(
    command: Sequence[str],
    execute: Callable[[Sequence[str]], "Finished"],
    root: Path,
    folder: Path,
    junit: str | None = None,
) -> tuple[Seen, "Finished"]:
    """`execute` runs the command in `folder`."""
    commit, (before, fault) = checkout.commit(root), tree_of(root)
    report = folder / name if (name := junit or report_named_by(command)) else None
    old_stamp = _stamp(report)
    started, clock = time.time(), time.monotonic()
    finished = execute(command)
    seconds = time.monotonic() - clock
    after, fault = tree_of(root) if before else (None, fault)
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


def as_shown(output: str) -> str:
    """Without colours, and with each redrawn line on a line of its own."""
    return printable(universal_lines(output))


def tree_of(root: Path, timeout: float = TIMEOUT) -> tuple[Tree | None, str | None]:
    try:
        trees = Trees.of(root, timeout=timeout)
        return (trees.now() if trees else None), None
    except (LddError, OSError) as error:
        return None, str(error)


def _stamp(path: Path | None) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        if path and path.is_file():
            return path.stat().st_ctime_ns, path.stat().st_mtime_ns
    return None
