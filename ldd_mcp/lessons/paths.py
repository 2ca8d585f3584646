"""A lesson's paths are shared with other machines, so they start at the project's root."""

import posixpath
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from ldd_mcp.errors import RuleViolation
from ldd_mcp.project import Project
from ldd_mcp.text import quoted


def relative_files(project: Project, files: Iterable[str]) -> tuple[str, ...]:
    """A file outside the project keeps only its name, which is what recall matches on."""
    names = (_from_root(project, file) or PureWindowsPath(file).name for file in files)
    return tuple(filter(None, dict.fromkeys(names)))


def relative_globs(project: Project, globs: Iterable[str], field: str) -> tuple[str, ...]:
    relative = []
    for given in globs:
        sign, glob = _signed(given)
        name = _from_root(project, glob)
        if name is None:
            # As in .gitignore, `/src/*` starts at the project's root.
            first = glob.lstrip("/").partition("/")[0]
            is_anchored = "*" in first or (project.root / first).exists()
            name = glob.lstrip("/") if glob.startswith("/") and is_anchored else ".."
        if ".." in name.replace("\\", "/").split("/"):
            raise RuleViolation(
                field,
                f"{quoted(glob, 80)} is outside the project",
                "Write it from the project's root, as in src/*.py",
            )
        relative.append(sign + ("*" if name == "." else name))
    return tuple(dict.fromkeys(relative))


def typed_in(project: Project, folder: Path, globs: Iterable[str]) -> tuple[str, ...]:
    """Globs that a person typed in a subfolder. One starts there if it fits better from there."""
    if folder == project.root or not folder.is_relative_to(project.root):
        return tuple(globs)
    # Imported late: only a command needs them.
    from ldd_mcp.lessons.triggers.globs import path_matches
    from ldd_mcp.project_files import list_files

    files, prefix = list_files(project.root)[0], folder.relative_to(project.root).as_posix()

    def fit(glob: str) -> tuple[bool, bool]:
        fixed = glob.partition("*")[0].rpartition("/")[0]
        return any(path_matches(file, [glob]) for file in files), (project.root / fixed).is_dir()

    def meant(given: str) -> str:
        sign, glob = _signed(given)
        here = posixpath.normpath(posixpath.join(prefix, glob))
        is_local = glob.partition("/")[0] in (".", "..")
        return sign + (here if is_local or fit(here) > fit(glob) else glob)

    return tuple(map(meant, globs))


def _signed(glob: str) -> tuple[str, str]:
    return ("!", glob[1:]) if glob.startswith("!") else ("", glob)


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
