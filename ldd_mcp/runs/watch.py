"""Running a command between two snapshots of the work tree. Nothing here needs the store."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ldd_mcp.errors import LddError
from ldd_mcp.project import Project
from ldd_mcp.runs import checkout, content, process
from ldd_mcp.runs.content import Snapshot


class Tree(NamedTuple):
    top: Path
    before: Snapshot
    after: Snapshot


class Start(NamedTuple):
    """How things stood before the command. `top` and `snapshot` are None where git cannot tell."""

    folder: Path
    root: Path
    top: Path | None = None
    commit: str | None = None
    snapshot: Snapshot | None = None


class Watched(NamedTuple):
    command: Sequence[str]
    finished: process.Finished
    started: float
    seconds: float
    root: Path
    """The project's root in the worktree where the command ran."""
    folder: Path
    commit: str | None
    tree: Tree | None
    """None where git could not list the content."""
    report: Path | None
    report_untouched: bool


def read_start(project: Project, folder: Path) -> Start:
    """`folder` is the current one."""
    root = (project if folder == project.root else project.worktree_of(folder) or project).root
    with suppress(LddError, OSError):
        if top := content.work_tree_of(root):
            return Start(folder, root, top, checkout.commit(top), content.snapshot(top))
    return Start(folder, root)


def watch(start: Start, command: Sequence[str], junit: str | None) -> Watched:
    folder, root, top, commit, before = start
    tree = None
    report = folder / name if (name := junit or _report_named_by(command)) else None
    old_stamp = _stamp(report)
    started, clock = time.time(), time.monotonic()
    finished = process.execute(command)
    seconds = time.monotonic() - clock
    with suppress(LddError, OSError):
        tree = Tree(top, before, content.snapshot(top)) if top and before else None
    untouched = old_stamp is not None and old_stamp == _stamp(report)
    return Watched(
        command, finished, started, seconds, root, folder, commit, tree, report, untouched
    )


def _report_named_by(command: Sequence[str]) -> str | None:
    """The path in pytest's own option, so that nobody has to type it twice."""
    match = re.search(r"\0--junit-?xml[=\0]([^\0]+)", "\0".join(command))
    return match and match[1]


def _stamp(path: Path | None) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        if path and path.is_file():
            return path.stat().st_ctime_ns, path.stat().st_mtime_ns
    return None
