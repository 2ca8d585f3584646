"""Which change is reviewed, and what to tell a person when it cannot be had."""

import os
from pathlib import Path
from typing import IO

from ldd_mcp import git
from ldd_mcp.diff import changes
from ldd_mcp.diff.change import Change
from ldd_mcp.diff.changes import Changes
from ldd_mcp.diff.file_kinds import Brief
from ldd_mcp.diff.parser import parse_saved_diff
from ldd_mcp.errors import LddError
from ldd_mcp.files import inside, text_on_disk

#: Git's clock also runs while we read its output, and a change may be very large.
_TIMEOUT = 3600.0
_DEEPEN = "Run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`."


def uncommitted(root: Path) -> Changes:
    _require_repository(root)
    return changes.since(root, git.head(root), timeout=_TIMEOUT)


def staged(root: Path) -> Changes:
    _require_repository(root)
    return changes.staged(root, timeout=_TIMEOUT)


def since_branching_from(root: Path, base: str, tip: str | None = None) -> Changes:
    """What `tip` adds, or else this branch and the work tree. Not what `base` has gained since."""
    _require_repository(root)
    if git.head(root) is None:
        raise LddError("There is no commit yet. Leave out --base to review every file.")
    commit = git.commit_id(root, base)
    last = git.commit_id(root, tip or "HEAD")
    if last is None:
        raise LddError(f"{tip!r} names no commit. Check its spelling, or fetch that branch.")
    fork = commit and git.ask(root, "merge-base", commit, last)
    if fork and tip:
        return changes.between(root, fork, last, timeout=_TIMEOUT)
    if fork:
        return changes.since(root, fork, timeout=_TIMEOUT)
    if git.is_shallow(root):
        raise LddError(
            f"This shallow clone lacks the commit where the branch left {base!r}. {_DEEPEN}"
        )
    if commit is None:
        raise LddError(f"{base!r} names no commit. Check its spelling, or fetch that branch.")
    raise LddError(f"{base!r} shares no history with HEAD. Name the branch that this one left.")


def in_diff(root: Path, source: IO[bytes]) -> Changes:
    """A saved diff's changes. It needs no repository."""
    # Git names files from the repository's top, which may be above the project.
    prefix = git.prefix(root) or ""
    for change in parse_saved_diff(source.read()):
        if change.path.startswith(prefix):
            yield _outside_brief(root, change._replace(path=change.path.removeprefix(prefix)))
        elif os.path.lexists(root / change.path) or not _is_at_top(root, prefix, change.path):
            yield _outside_brief(root, change)


def _outside_brief(root: Path, change: Change) -> Change:
    """A diff of a brief may lack its marks, so the file on disk tells its lines."""
    file = inside(root, change.path)
    brief = Brief((file and text_on_disk(file)) or "")
    return change._replace(added=[line for line in change.added if not brief.holds(line)])


def _is_at_top(root: Path, prefix: str, path: str) -> bool:
    return os.path.lexists(root.joinpath("../" * prefix.count("/"), path))


def _require_repository(root: Path) -> None:
    if git.prefix(root) is not None:
        return
    try:
        git.run(root, "rev-parse", "--show-toplevel")
    except git.GitError as error:
        # Git's own words name the repair for a repository that it distrusts.
        if "not a git repository" not in str(error):
            raise
    raise LddError(f"{root} is not in a git repository. Give the change with --diff FILE.")
