"""A lesson's paths are shared with other machines, so they start at the project's root."""

from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from ldd_mcp.errors import RuleViolation
from ldd_mcp.project import Project
from ldd_mcp.text import quoted


def relative_files(project: Project, files: Iterable[str]) -> tuple[str, ...]:
    """A file outside the project keeps only its name, which is what recall matches on."""
    names = (_from_root(project, file) or PureWindowsPath(file).name for file in files)
    return tuple(filter(None, dict.fromkeys(names)))


def relative_globs(project: Project, globs: Iterable[str]) -> tuple[str, ...]:
    relative = []
    for glob in globs:
        name = _from_root(project, glob)
        if name is None:
            # As in .gitignore, `/src/*` starts at the project's root.
            first = glob.lstrip("/").partition("/")[0]
            if not glob.startswith("/") or (
                "*" not in first and not (project.root / first).exists()
            ):
                raise RuleViolation(
                    "paths",
                    f"{quoted(glob, 80)} is outside the project",
                    "Write it from the project's root, as in src/*.py",
                )
            name = glob.lstrip("/")
        relative.append("*" if name == "." else name)
    return tuple(dict.fromkeys(relative))


def _from_root(project: Project, name: str) -> str | None:
    """None for an absolute path that is in none of the project's worktrees."""
    path = Path(name)
    if not path.is_absolute():
        is_elsewhere = PureWindowsPath(name).is_absolute()
        return None if is_elsewhere else name.removeprefix("./") or "."
    if worktree := project.worktree_of(path):
        inside = path if path.is_relative_to(worktree.root) and ".." not in path.parts else None
        relative = (inside or path.resolve()).relative_to(worktree.root).as_posix()
        return relative + "/" if name.endswith("/") and relative != "." else relative
    return None
