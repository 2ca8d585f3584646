"""Listing a project's files, in git or outside it, within a limit."""

import os
from pathlib import Path

from ldd_mcp import git

_MAX_WALKED = 5000
_GIT_SECONDS = 3.0
_NOT_SOURCE = frozenset({"node_modules", "__pycache__", "venv", "site-packages", "target", "dist"})


def list_files(root: Path) -> tuple[list[str], bool]:
    """Paths from `root`, and whether they are all of them."""
    try:
        return git.list_files(root, timeout=_GIT_SECONDS), True
    except git.GitTimeout:
        return [], False
    except git.GitError:
        return walk(root)


def walk(root: Path) -> tuple[list[str], bool]:
    """Like `list_files`, with no ignore files to say which folders hold tools and their output."""
    found: list[str] = []
    for visited, (folder, subfolders, names) in enumerate(os.walk(root)):
        subfolders[:] = sorted(
            name
            for name in subfolders
            if name not in _NOT_SOURCE and (name == ".github" or not name.startswith("."))
        )
        found += [Path(folder, name).relative_to(root).as_posix() for name in sorted(names)]
        if len(found) + visited > _MAX_WALKED:
            return found[:_MAX_WALKED], False
    return found, True
