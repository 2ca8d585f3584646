"""The branch and commit that a work tree has checked out.

They are read from git's own files where possible, because starting git would double a call's time.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from ldd_mcp import git
from ldd_mcp.project import git_folder_of
from ldd_mcp.text import clean

_BRANCH = "ref: refs/heads/"


def branch(root: Path) -> str | None:
    """None outside git, and when no branch is checked out."""
    # Every step asks, and most projects are at the top of a main worktree.
    if not (head := _read(root / ".git/HEAD")) and (folder := git_folder_of(root)):
        head = _read(folder / "HEAD")
    if head == f"{_BRANCH}.invalid":
        # The repository keeps its refs in a reftable.
        return git.ask(root, "symbolic-ref", "--quiet", "--short", "HEAD")
    return clean(head.removeprefix(_BRANCH)) if head.startswith(_BRANCH) else None


def commit(root: Path) -> str | None:
    """None outside git, and before the first commit."""
    if not (folder := git_folder_of(root)):
        return None
    head = _read(folder / "HEAD")
    if head.startswith(_BRANCH):
        head = _read(folder / _read(folder / "commondir") / head.removeprefix("ref: "))
    if re.fullmatch("[0-9a-f]{40,64}", head):
        return head
    with suppress(git.GitError):
        return git.head(root)
    return None


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes()).strip()
    except (OSError, ValueError):
        return ""
