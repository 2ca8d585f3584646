"""Listing a project's files, in git or outside it, within a limit."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from ldd_mcp import git

#: Folders that hold other people's code, or caches and builds of ours.
DEPENDENCY_FOLDERS = frozenset(
    {"node_modules", "vendor", "third_party", "site-packages", "venv", ".venv"}
    | {"__pycache__", "target", "dist"}
)
_MAX_WALKED = 5000
_GIT_SECONDS = 3.0


def list_files(root: Path) -> tuple[list[str], bool]:
    """Paths from `root`, and whether they are all of them."""
    try:
        return git.list_files(root, timeout=_GIT_SECONDS), True
    except git.GitTimeout:
        return [], False
    except git.GitError:
        return _list_without_git(root)


def _list_without_git(root: Path) -> tuple[list[str], bool]:
    """Like `list_files`, with no ignore files to say which folders hold tools and their output."""

    def is_generated(folder: Path) -> bool:
        is_hidden = folder.name.startswith(".") and folder.name != ".github"
        return is_hidden or folder.name in DEPENDENCY_FOLDERS

    found: list[str] = []
    for visited, paths in enumerate(walk(root, skip=is_generated)):
        found += paths
        if len(found) + visited > _MAX_WALKED:
            return found[:_MAX_WALKED], False
    return found, True


def walk(root: Path, *, skip: Callable[[Path], bool]) -> Iterator[list[str]]:
    """Each folder's files, as sorted paths from `root`. Links to folders are not followed.

    An empty folder gives an empty list, so that a caller can stop after any folder.
    """
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if not skip(Path(folder, name)))
        place = Path(folder).relative_to(root).as_posix()
        yield [name if place == "." else f"{place}/{name}" for name in sorted(names)]
