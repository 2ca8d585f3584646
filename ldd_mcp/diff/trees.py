"""A work tree's present content as a git tree, written to the user's cache and not to `.git`.

Equal content has an equal id, whether it is committed, staged or neither. The files of submodules
and nested repositories count as the work tree's own. Paths are relative to its top.
"""

import marshal
import os
import re
import stat
import time
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ldd_mcp import git
from ldd_mcp.project import (
    cache_folder,
    git_folder_of,
    holds_unrelated_projects,
    is_worktree_top,
    shared_git_folder_of,
    worktree_top,
)

# Ours, and the caches that test runs rewrite. Often nobody has told git to ignore these.
_NOT_CONTENT = (
    ".ldd/",
    "__pycache__/",
    ".pytest_cache/",
    ".mypy_cache/",
    ".ruff_cache/",
    ".hypothesis/",
    ".nyc_output/",
    "node_modules/.cache/",
    "node_modules/.vite/",
)
#: A larger file is not copied. Its size and date stand for it, in an entry that patches pass over.
MAX_FILE_BYTES = 10_000_000
MAX_UNCOMMITTED_FILES, MAX_UNCOMMITTED_BYTES = 50_000, 500_000_000
MAX_CACHE_BYTES = 200_000_000
_HOUR, _DAY = 3600, 86_400
#: How long an unused tree is kept: the first of these that fits the cache.
_LIFETIMES = (14 * _DAY, _DAY, 2 * _HOUR)
SUBMODULE = "160000"

#: A file's mode, size, two dates and inode. Empty if it is missing.
_Stamp = tuple[int, ...]


class Tree(NamedTuple):
    id: str
    untracked: frozenset[str] = frozenset()


@dataclass
class _Memo:
    """What the last look at one repository found."""

    index: _Stamp
    unsure: dict[str, str]
    """Index entries whose changes git does not list, each with its mode and id."""
    dropped: list[str]
    """Tracked files that are not content."""
    stamps: dict[str, _Stamp] | None = None
    nested: dict[str, str] | None = None
    tree: str = ""
    draft: str = ""
    """The index that gave `tree`. Starting from it saves hashing the same files again."""


class Trees:
    """The trees of one work tree. Methods raise `GitError` or `OSError`, and take no locks."""

    def __init__(self, top: Path, *, timeout: float = git.TIMEOUT) -> None:
        self.top = top
        #: For each git command.
        self.timeout = timeout
        self._folder = _private_folder() / _name_for(top)
        for name in ("objects", "used"):
            (self._folder / name).mkdir(parents=True, exist_ok=True)

    @classmethod
    def of(cls, root: Path, *, timeout: float = git.TIMEOUT) -> "Trees | None":
        """Those of the work tree that holds a project. None if git would not see its files."""
        top = worktree_top(root)
        if top is None or holds_unrelated_projects(top):
            return None
        is_ignored = ("--no-literal-pathspecs", "check-ignore", f"./{root.relative_to(top)}")
        if top != root and git.ask(top, *is_ignored, timeout=timeout):
            return None
        return cls(top, timeout=timeout)

    def now(self) -> Tree:
        """If nothing has changed since the last call, this starts one git for each repository."""
        try:
            return self._look(self.top)
        except git.GitTimeout:
            raise
        except git.GitError:
            # A file may have been cut short or deleted while git read it.
            return self._look(self.top)

    def changes(self, old: str, new: str) -> dict[str, tuple[str | None, str | None]]:
        """Each path that differs, with its mode and id on either side, or None where it is not."""
        if old == new:
            return {}
        self.keep(old, new)
        options = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
        fields = self.git("diff-tree", *options, "--end-of-options", old, new, "--").split(b"\0")
        found = {}
        for line, path in zip(fields[::2], fields[1::2], strict=False):
            old_mode, new_mode, old_id, new_id, status = line[1:].decode().split()
            found[os.fsdecode(path)] = (
                None if status == "A" else f"{old_mode} {old_id}",
                None if status == "D" else f"{new_mode} {new_id}",
            )
        return found

    def entries(self, tree: str) -> dict[str, str]:
        """Each file's mode and id."""
        listing = self.git("ls-tree", "-r", "-z", "--end-of-options", tree)
        rows = (row.partition("\t") for row in os.fsdecode(listing).split("\0")[:-1])
        return {path: f"{head[:6]} {head.rpartition(' ')[2]}" for head, _, path in rows}

    def without(self, tree: str, paths: Collection[str]) -> str:
        """The id of a tree that lacks these files."""
        if not paths:
            return tree
        with self._draft(None) as draft:
            environment = self.environment | {"GIT_INDEX_FILE": str(draft)}
            self._run(self.top, environment, "read-tree", "--end-of-options", tree)
            self._set_entries(self.top, environment, dict.fromkeys(paths))
            return self._write_tree(self.top, environment)

    @contextmanager
    def index_copy(self) -> Iterator[dict[str, str]]:
        """An environment in which git stages on a copy of the index, and writes only here."""
        with self._draft(_index_of(self.top)) as draft:
            yield self.environment | {"GIT_INDEX_FILE": str(draft)}

    def keep(self, *trees: str) -> None:
        """Mark trees as in use, so that their lifetime in the cache starts again."""
        for tree in filter(str.isalnum, trees):
            with suppress(FileNotFoundError):
                os.utime(self._folder / "used" / tree)

    def git(self, *arguments: str) -> bytes:
        """Run a command that reads these trees, at the work tree's top."""
        return self._run(self.top, self.environment, *arguments)

    @property
    def environment(self) -> dict[str, str]:
        """With this, git can read these trees as well as the repository's own objects."""
        nested = (Path(os.fsdecode(each.read_bytes())) for each in self._folder.glob("*.nested"))
        return self._environment(self.top, *nested)

    def _environment(self, *repositories: Path) -> dict[str, str]:
        sources = (str(each / "objects") for each in map(_shared_git_folder, repositories) if each)
        quoted = ('"' + each.replace("\\", "\\\\").replace('"', '\\"') + '"' for each in sources)
        return git.OFFLINE | {
            "GIT_OBJECT_DIRECTORY": str(self._folder / "objects"),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": os.pathsep.join(quoted),
        }

    def _run(
        self, top: Path, environment: dict[str, str], *arguments: str, stdin: bytes = b""
    ) -> bytes:
        return git.run(top, *arguments, timeout=self.timeout, environment=environment, stdin=stdin)

    def _look(self, top: Path) -> Tree:
        """The tree of one repository: the work tree itself, or one that is nested in it."""
        index = _index_of(top)
        memo_path = self._folder / f"{_name_for(top)}.memo"
        memo = last = _load(memo_path)
        index_stamp = _stamp(index)
        if memo is None or memo.index != index_stamp or not self._holds(memo.tree):
            memo = _Memo(index_stamp, *self._survey(top))

        excluded = (f"--exclude=**/{name}" for name in _NOT_CONTENT)
        listing = ("ls-files", "-z", "-t", "-m", "-o", "--exclude-standard", *excluded)
        rows = git.names(top, *listing, timeout=self.timeout)
        untracked = {row[2:] for row in rows if row[0] == "?" and row[-1] != "/"}
        paths = {row[2:].rstrip("/") for row in rows}.union(memo.unsure).difference(memo.dropped)
        looked_at = time.time_ns()
        stamps = {path: _stamp(f"{top}/{path}") for path in paths}
        nested = {}
        for path, stamp in stamps.items():
            if stamp and stat.S_ISDIR(stamp[0]):
                stamps[path] = ()
                if _is_nested_repository(top / path):
                    inner = self._look(top / path)
                    nested[path] = inner.id
                    untracked.update(f"{path}/{name}" for name in inner.untracked)
        if (stamps, nested) == (memo.stamps, memo.nested):
            self.keep(memo.tree)
            return Tree(memo.tree, frozenset(untracked))

        self._write(top, index, memo, stamps, nested)
        if _stamp(index) != index_stamp:
            raise git.GitError(f"Git's index in {top} changed while it was read. Try again.")
        # Another write within the same tick of the clock would leave the same stamp.
        memo.stamps = {
            path: (0,) if _is_fresh(stamp, looked_at) else stamp for path, stamp in stamps.items()
        }
        memo.nested = nested
        with self._draft(None) as draft:
            draft.write_bytes(marshal.dumps(vars(memo)))
            draft.replace(memo_path)
        if top == self.top:
            with suppress(git.GitError, OSError):
                self._prune()
        else:
            memo_path.with_suffix(".nested").write_bytes(os.fsencode(top))
        if last and last is not memo and last.draft:
            (self._folder / last.draft).unlink(missing_ok=True)
        return Tree(memo.tree, frozenset(untracked))

    def _holds(self, tree: str) -> bool:
        return (self._folder / "used" / tree).is_file()

    def _survey(self, top: Path) -> tuple[dict[str, str], list[str]]:
        """A memo's `unsure` and `dropped`, which hold for as long as the index does."""
        rows = git.names(top, "ls-files", "-z", "-v", "-s", timeout=self.timeout)
        not_content = re.compile(rf"[\t/](?:{'|'.join(map(re.escape, _NOT_CONTENT))})")
        dropped = [row.partition("\t")[2] for row in filter(not_content.search, rows)]
        unsure = {}
        for row in rows:
            # In conflict, a submodule, or a file that git was told not to check.
            if not row.startswith(("H 100", "H 120")):
                head, _, path = row.partition("\t")
                left_out_of_checkout = head[0] in "Ss" and not os.path.lexists(top / path)
                if not left_out_of_checkout:
                    unsure[path] = head[2:-2]
        return unsure, dropped

    def _write(
        self, top: Path, index: Path, memo: _Memo, stamps: dict[str, _Stamp], nested: dict[str, str]
    ) -> None:
        """Do as `git add -A; git write-tree` would, and note the result in `memo`."""
        entries, files = _entries_and_files(top, stamps)
        entries = {**memo.unsure, **entries, **dict.fromkeys(memo.dropped)}
        previous = self._folder / memo.draft if memo.draft else None
        # A path that git no longer lists must go back to what the repository's index says.
        only_grew = memo.stamps is not None and memo.stamps.keys() <= stamps.keys()
        with self._draft(previous if only_grew else None, index) as draft:
            in_draft = {"GIT_INDEX_FILE": str(draft)}
            environment = self._environment(top) | in_draft
            self._set_entries(top, environment, entries)
            if files:
                adding = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
                self._run(top, environment, *adding, stdin=os.fsencode("\0".join(files) + "\0"))
            for path, tree in nested.items():
                self._run(top, environment, "read-tree", "-i", f"--prefix={path}/", tree)
            # A nested repository may be deleted, so its trees are copied and not borrowed.
            memo.tree = self._write_tree(
                top, environment if top == self.top else self._environment() | in_draft
            )
            memo.draft = "" if nested or not draft.exists() else f"{draft.stem}.index"
            if memo.draft:
                draft.replace(self._folder / memo.draft)
        if previous:
            previous.unlink(missing_ok=True)

    def _set_entries(
        self, top: Path, environment: dict[str, str], entries: dict[str, str | None]
    ) -> None:
        """None removes a path."""
        if not entries:
            return
        width = len(git.empty_tree(top))
        rows = []
        for path, entry in entries.items():
            mode, object_id = (entry or "0 0").split()
            rows.append(f"{mode} {object_id.zfill(width)}\t{path}\0")
        setting = ("update-index", "--replace", "-z", "--index-info")
        self._run(top, environment, *setting, stdin=os.fsencode("".join(rows)))

    def _write_tree(self, top: Path, environment: dict[str, str]) -> str:
        tree = self._run(top, environment, "write-tree", "--missing-ok").decode().strip()
        (self._folder / "used" / tree).touch()
        return tree

    @contextmanager
    def _draft(self, *sources: Path | None) -> Iterator[Path]:
        """A file that no other process uses: a copy of the first source that exists, if any."""
        draft = self._folder / f"{os.urandom(8).hex()}.draft"
        try:
            for source in filter(None, sources):
                try:
                    written, content = source.stat().st_mtime_ns, source.read_bytes()
                except FileNotFoundError:
                    continue
                draft.write_bytes(content)
                # Git trusts only those entries that are older than their index.
                os.utime(draft, ns=(written, written))
                break
            yield draft
        finally:
            draft.unlink(missing_ok=True)

    def _prune(self) -> None:
        """Once an hour, delete what no tree in use needs, and the folders of idle work trees."""
        marker = self._folder / "pruned"
        is_due = marker.exists() and _age(marker) > _HOUR
        if marker.exists() and not is_due:
            return
        marker.touch()
        import shutil

        for folder in self._folder.parent.glob("*/used"):
            if _age(folder) > _LIFETIMES[0] and all(
                _age(tree) > _LIFETIMES[0] for tree in folder.iterdir()
            ):
                shutil.rmtree(folder.parent, ignore_errors=True)
        if not is_due:
            return
        for pattern in ("*.draft", "*.lock", "*.index"):
            for leftover in self._folder.glob(pattern):
                if time.time() - leftover.stat().st_ctime > _DAY:
                    leftover.unlink()
        for lifetime in _LIFETIMES:
            if self._drop_older_than(lifetime) <= MAX_CACHE_BYTES:
                break

    def _drop_older_than(self, lifetime: float) -> int:
        """Returns the bytes that are left."""
        kept = []
        for tree in (self._folder / "used").iterdir():
            if _age(tree) > lifetime:
                tree.unlink()
            else:
                kept.append(f"{tree.name}\n")
        walk = ("--objects", "--no-object-names", "--missing=allow-any", "--ignore-missing")
        listing = self._run(
            self.top, self.environment, "rev-list", *walk, "--stdin", stdin="".join(kept).encode()
        )
        needed = set(listing.decode().split())
        size = 0
        for file in self._folder.glob("objects/??/*"):
            # A young object may belong to a tree that another process is writing.
            if file.parent.name + file.name in needed or _age(file) < _HOUR:
                size += file.stat().st_size
            else:
                file.chmod(0o600)
                file.unlink()
        return size


def _entries_and_files(
    top: Path, stamps: dict[str, _Stamp]
) -> tuple[dict[str, str | None], list[str]]:
    """The index entries that we set or remove ourselves, and the files for git to read."""
    entries: dict[str, str | None] = {}
    files, total = [], 0
    links = tuple(f"{path}/" for path, stamp in stamps.items() if stamp and stat.S_ISLNK(stamp[0]))
    for path, stamp in sorted(stamps.items()):
        mode, size, modified = stamp[:3] or (0, 0, 0)
        if path.startswith(links) or not (stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
            entries[path] = None
        elif stat.S_ISREG(mode) and (size > MAX_FILE_BYTES or not os.access(top / path, os.R_OK)):
            entries[path] = f"{SUBMODULE} 1{size:016x}{abs(modified):020x}"
        else:
            files.append(path)
            total += size
    if len(files) > MAX_UNCOMMITTED_FILES or total > MAX_UNCOMMITTED_BYTES:
        raise git.GitError(
            f"{top} has too much that is not committed: {len(files):,} files of "
            f"{total // 1_000_000:,} MB. Commit them, or have git ignore them."
        )
    return entries, files


def _private_folder() -> Path:
    """Only its owner may enter it, as it holds copies of untracked files."""
    with suppress(OSError, RuntimeError):
        if folder := _own_folder(cache_folder() / "trees"):
            return folder
    # A client's sandbox may forbid writing to the cache.
    import getpass
    import tempfile

    path = Path(tempfile.gettempdir(), f"ldd-mcp-trees-{getpass.getuser()}")
    if folder := _own_folder(path):
        return folder
    raise git.GitError(f"Neither the cache nor {path} is yours to write. Set XDG_CACHE_HOME.")


def _own_folder(path: Path) -> Path | None:
    path.mkdir(0o700, parents=True, exist_ok=True)
    status = path.lstat()
    if hasattr(os, "getuid") and status.st_uid != os.getuid():
        return None
    # This also fails where the folder cannot be written.
    path.chmod(0o700)
    if not (path / ".gitignore").exists():
        (path / ".gitignore").write_text("*\n", encoding="utf-8")
    return path.absolute()


def _name_for(top: Path) -> str:
    name = os.fsencode(top)
    return f"{zlib.crc32(name):08x}{zlib.adler32(name):08x}"


def _load(path: Path) -> _Memo | None:
    try:
        return _Memo(**marshal.loads(path.read_bytes()))
    except (OSError, EOFError, ValueError, TypeError):
        return None


def _stamp(path: Path | str) -> _Stamp:
    try:
        status = os.lstat(path)
    except OSError:
        return ()
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def _is_fresh(stamp: _Stamp, now: int) -> bool:
    if not stamp:
        return False
    # Some file systems keep whole seconds, or only even ones.
    tick = 20_000_000 if stamp[2] % 1_000_000_000 else 2_000_000_000
    return any(abs(now - date) < tick for date in stamp[2:4])


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime


def _index_of(top: Path) -> Path:
    return (git_folder_of(top) or top) / "index"


def _shared_git_folder(top: Path) -> Path | None:
    return shared_git_folder_of(top) if is_worktree_top(top) else None


def _is_nested_repository(folder: Path) -> bool:
    """A linked worktree that is kept inside another is not part of it."""
    own = git_folder_of(folder) if is_worktree_top(folder) else None
    return own is not None and (own / "HEAD").exists() and not (own / "commondir").exists()
