"""Finding the project and its worktrees, and keeping our files out of its git status."""

import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from ldd_mcp.errors import LddError

_IGNORE_HEADER = "# Written by ldd-mcp: these files are private to this machine."
_TEMP_VARIABLES = ("TMPDIR", "TEMP", "TMP")
_TEMP_FOLDERS = ("/tmp", "/var/tmp")


def from_environment(name: str) -> str | None:
    """A variable's value. Some clients pass an unset `${NAME}` through as it is."""
    value = os.environ.get(name, "").strip()
    return value if value and not value.startswith("${") else None


def cache_folder() -> Path:
    """Ours, in the user's cache. Raises RuntimeError if they have no home."""
    return Path(from_environment("XDG_CACHE_HOME") or Path.home() / ".cache") / "ldd-mcp"


@dataclass(frozen=True)
class Project:
    root: Path
    """Where file paths resolve: the worktree in use."""
    folder: Path
    """The `.ldd` folder that holds the store: the main worktree's."""
    personal: bool = field(default=True, compare=False)
    """Whether the user's own lessons hold here."""

    def without_personal(self) -> "Project":
        """For whatever other people will read."""
        return replace(self, personal=False)

    @cached_property
    def user_lessons_paths(self) -> list[Path]:
        """New lessons go in the first. Some clients hide the variable from a server, and not from
        its hooks, so the usual folder is always read."""
        home = os.path.expanduser("~")  # noqa: PTH111 - pathlib raises where there is no home
        folders = (from_environment("XDG_CONFIG_HOME") or "", f"{home}/.config")
        paths = (Path(each, "ldd-mcp", "lessons.jsonl") for each in folders if self.personal)
        return [path for path in dict.fromkeys(paths) if path.is_absolute()]

    @property
    def store_path(self) -> Path:
        return self.folder / "memory.db"

    @property
    def team_lessons_path(self) -> Path:
        return self.root / ".ldd" / "lessons.jsonl"

    @property
    def config_path(self) -> Path:
        """A worktree's own settings if it has any, else the main one's."""
        own = self.root / ".ldd" / "config.toml"
        return own if own.exists() else self.folder / "config.toml"

    @property
    def git_folder(self) -> Path | None:
        """The git folder that all of the repository's worktrees share. None outside git."""
        return shared_git_folder_of(self.root)

    @property
    def path_in_worktree(self) -> Path:
        """The way from the top of the worktree to the project, usually `.`."""
        return self.root.relative_to(worktree_top(self.root) or self.root)

    def worktrees(self) -> list["Project"]:
        """This project in each worktree that the repository has now, this one first."""
        common = self.git_folder
        if common is None:
            return [self]
        tops = [common.parent] if common.name == ".git" else []
        for pointer in sorted(common.glob("worktrees/*/gitdir")):
            if target := _read_pointer(pointer):
                tops.append(target.parent)
        roots = (each / self.path_in_worktree for each in tops if _has_git(each))
        others = (root for root in roots if root != self.root and root.is_dir())
        return [self, *(replace(self, root=root) for root in others)]

    def worktree_of(self, name: str | Path) -> "Project | None":
        """This project in the worktree that holds a path, or None if it is in none of them.

        A relative path that is missing here, and exists in just one other worktree, is in that one.
        """
        worktrees = self.worktrees()
        try:
            path = (self.root / name).resolve()
        except (OSError, RuntimeError, ValueError):
            return None
        holders = (each for each in worktrees if path.is_relative_to(each.root))
        # A linked worktree may lie inside the main one.
        holder = max(holders, key=lambda each: len(each.root.parts), default=None)
        if holder == self and not Path(name).is_absolute() and not os.path.lexists(path):
            elsewhere = [each for each in worktrees[1:] if os.path.lexists(each.root / name)]
            if len(elsewhere) == 1:
                return elsewhere[0]
        return holder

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
        try:
            with ignore.open("x", encoding="utf-8") as stream:
                stream.write(f"{_IGNORE_HEADER}\n/.gitignore\n/{pattern}\n")
            return
        except FileExistsError:
            text = ignore.read_text(encoding="utf-8", errors="replace")
        if text.startswith(_IGNORE_HEADER) and not ignore.is_symlink():
            _add_line(ignore, f"/{pattern}")
        # Someone else's ignore file may be tracked, so the line goes in git's own exclude file.
        elif common := shared_git_folder_of(self.folder):
            (common / "info").mkdir(exist_ok=True)
            # An empty ignore file may be ours, from an interrupted write.
            for name in (pattern,) if text else (pattern, ".gitignore"):
                _add_line(common / "info" / "exclude", f"**/.ldd/{name}")


def is_worktree_top(folder: Path) -> bool:
    return worktree_top(folder) == folder


def git_folder_of(folder: Path) -> Path | None:
    """The own git folder of the worktree that holds `folder`. None outside git."""
    top = worktree_top(folder)
    return _git_dir(top) if top else None


def shared_git_folder_of(folder: Path) -> Path | None:
    """The one that all worktrees of that repository share."""
    top = worktree_top(folder)
    return _common_dir(top) if top else None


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
        if root != here and holds_unrelated_projects(root):
            root = here
    return Project(root, _in_main_worktree(root) / ".ldd")


def holds_unrelated_projects(folder: Path) -> bool:
    """Whether this is the home folder, a temporary folder, or a folder above one of them.

    A store there serves calls made in that very folder, and none of the folders below it.
    """
    if folder == folder.parent:
        return True
    home = os.path.expanduser("~")  # noqa: PTH111 - pathlib raises where there is no home
    temporary = {*_TEMP_FOLDERS, *map(from_environment, _TEMP_VARIABLES)}
    for name in (home, *temporary):
        if name and Path(name).is_absolute():
            special = Path(os.path.realpath(name))
            # A repository may keep its own temporary or home folder inside it.
            if folder == special or (folder in special.parents and not _has_git(folder)):
                return True
    return False


def _has_git(folder: Path) -> bool:
    # A client's sandbox may leave an empty folder of that name, which git passes over too.
    return (folder / ".git" / "objects").exists() or (folder / ".git").is_file()


def worktree_top(path: Path) -> Path | None:
    return path if _has_git(path) else next(filter(_has_git, path.parents), None)


def _read_pointer(file: Path) -> Path | None:
    """The path that one of git's one-line files holds."""
    try:
        target = os.fsdecode(file.read_bytes()).removeprefix("gitdir:").strip()
        return (file.parent / target).resolve()
    except (OSError, RuntimeError, ValueError):
        return None


def _git_dir(top: Path) -> Path | None:
    """One worktree's own git folder."""
    entry = top / ".git"
    if entry.is_file():
        return _read_pointer(entry)
    return entry.resolve() if entry.is_symlink() else entry


def _common_dir(top: Path) -> Path | None:
    own = _git_dir(top)
    common = own and (_read_pointer(own / "commondir") or own)
    return common if common and os.path.isdir(common) else None  # noqa: PTH112 - never raises


def _in_main_worktree(root: Path) -> Path:
    top = worktree_top(root)
    if top is None or (top / ".git").is_dir():
        return root
    common = _common_dir(top)
    # A submodule's `.git` is a file too, but it points straight at its own git folder.
    if common is None or common == _git_dir(top):
        return root
    # A bare repository has no main worktree, so its own folder is used.
    main = (common.parent if common.name == ".git" else common) / root.relative_to(top)
    return main if main.is_dir() else root


def _add_line(path: Path, line: str) -> None:
    text = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
    if line not in text.splitlines():
        with path.open("a", encoding="utf-8") as stream:
            stream.write(("" if text.endswith("\n") or not text else "\n") + line + "\n")
