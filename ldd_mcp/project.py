"""Finding the project, and keeping our files out of its git status."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ldd_mcp.errors import LddError

_IGNORE_HEADER = "# Written by ldd-mcp: these files are private to this machine."


def from_environment(name: str) -> str | None:
    """A variable's value. Some clients pass an unset `${NAME}` through as it is."""
    value = os.environ.get(name, "").strip()
    return value if value and not value.startswith("${") else None


@dataclass(frozen=True)
class Project:
    root: Path
    """Where file paths resolve: the worktree in use."""
    folder: Path
    """The `.ldd` folder that holds the store: the main worktree's."""

    @property
    def store_path(self) -> Path:
        return self.folder / "memory.db"

    @property
    def config_path(self) -> Path:
        """A worktree's own settings if it has any, else the main one's."""
        own = self.root / ".ldd" / "config.toml"
        return own if own.exists() else self.folder / "config.toml"

    @property
    def team_lessons_path(self) -> Path:
        return self.root / ".ldd" / "lessons.jsonl"

    def private_file(self, name: str) -> Path:
        """A path in the folder, which exists, for a file that git will ignore."""
        try:
            self._keep_out_of_git(name)
        except OSError as error:
            raise LddError(
                f"Cannot write in {self.folder}: {error.strerror}. Make the project folder "
                "writable, or name another with --project."
            ) from error
        return self.folder / name

    def _keep_out_of_git(self, pattern: str) -> None:
        """Make the folder, and have git ignore `pattern` in it."""
        self.folder.mkdir(exist_ok=True)
        ignore = self.folder / ".gitignore"
        with suppress(FileExistsError), ignore.open("x", encoding="utf-8") as stream:
            stream.write(f"{_IGNORE_HEADER}\n/.gitignore\n/{pattern}\n")
        text = ignore.read_text(encoding="utf-8", errors="replace")
        if text.startswith(_IGNORE_HEADER) and not ignore.is_symlink():
            _add_line(ignore, f"/{pattern}")
        # Someone else's ignore file may be tracked, so git's private list takes the line instead.
        elif (top := _worktree_top(self.folder)) and (common := _common_dir(top)):
            (common / "info").mkdir(exist_ok=True)
            # An empty one may instead be ours, cut short.
            for name in (pattern,) if text else (pattern, ".gitignore"):
                _add_line(common / "info" / "exclude", f"**/.ldd/{name}")


def find_project(named: str | Path | None = None, *, start: Path | None = None) -> Project:
    """The named folder, else `LDD_PROJECT`, else the nearest one upward with `.ldd` or `.git`."""
    if named is None or str(named).startswith("${"):
        named = from_environment("LDD_PROJECT")
    if named:
        root = Path(named).expanduser().resolve()
        if not root.is_dir():
            raise LddError(f"The project {root} is not a folder. Correct --project or LDD_PROJECT.")
    else:
        here = (start or Path.cwd()).resolve()
        marked = (p for p in (here, *here.parents) if (p / ".ldd").is_dir() or _has_git(p))
        root = next(marked, here)
    return Project(root, _in_main_worktree(root) / ".ldd")


def _has_git(folder: Path) -> bool:
    return (folder / ".git").exists()


def _worktree_top(path: Path) -> Path | None:
    return next((p for p in (path, *path.parents) if _has_git(p)), None)


def _common_dir(top: Path) -> Path | None:
    """The git folder that all of a repository's worktrees share."""
    own = top / ".git"
    try:
        if own.is_file():
            own = top / own.read_text(encoding="utf-8").removeprefix("gitdir:").strip()
        pointer = own / "commondir"
        if pointer.exists():
            own /= pointer.read_text(encoding="utf-8").strip()
        return own.resolve() if own.is_dir() else None
    except (OSError, ValueError):
        return None


def _in_main_worktree(root: Path) -> Path:
    top = _worktree_top(root)
    if top is None or (top / ".git").is_dir():
        return root
    common = _common_dir(top)
    if common is None or not _is_linked(top, common):
        return root
    # A bare repository has no main worktree, so its own folder stands in.
    twin = (common.parent if common.name == ".git" else common) / root.relative_to(top)
    return twin if twin.is_dir() else root


def _is_linked(top: Path, common: Path) -> bool:
    # A submodule's `.git` is a file too, but it points straight at its own git folder.
    target = (top / ".git").read_text(encoding="utf-8").removeprefix("gitdir:").strip()
    return (top / target).resolve() != common


def _add_line(path: Path, line: str) -> None:
    text = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
    if line not in text.splitlines():
        with path.open("a", encoding="utf-8") as stream:
            stream.write(("" if text.endswith("\n") or not text else "\n") + line + "\n")
