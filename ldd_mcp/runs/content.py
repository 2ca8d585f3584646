"""The content of a git work tree, read without touching its index, its objects or its files."""

import hashlib
import os
import re
import stat
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ldd_mcp import git
from ldd_mcp.project import worktree_top

# Ours, and the caches that test runs rewrite. Often nobody has told git to ignore these.
_NOT_CONTENT = (
    b".ldd/",
    b"__pycache__/",
    b".pytest_cache/",
    b".mypy_cache/",
    b".ruff_cache/",
    b".hypothesis/",
    b".nyc_output/",
    b"node_modules/.cache/",
    b"node_modules/.vite/",
)
_TEST_FILE = rb"(?:^|[/._-])(?:[tT]ests?|[sS]pecs?)[/._-]|Tests?\."
_UNCHANGED = (b"H 100", b"H 120")
_LINK, _EXECUTABLE, _PLAIN = b"120000", b"100755", b"100644"
# Windows allows a command line of 32,000 characters.
_ARGUMENT_BYTES = 24_000


class Snapshot(NamedTuple):
    entries: dict[bytes, bytes]
    """Each path's mode and blob id, as the index would hold them after `git add`."""
    untracked: set[bytes]

    def fingerprint(self, without: Collection[bytes] = ()) -> str:
        paths = sorted(self.entries)
        if without:
            paths = [path for path in paths if path not in without]
        listing = b"\0".join([*paths, *map(self.entries.__getitem__, paths)])
        return hashlib.sha256(listing).hexdigest()[:32]

    def differences(self, other: "Snapshot") -> set[bytes]:
        if self.entries == other.entries:
            return set()
        return {path for path, _ in self.entries.items() ^ other.entries.items()}

    def count_test_files(self) -> int:
        return len(list(filter(re.compile(_TEST_FILE).search, self.entries)))


def work_tree_of(root: Path) -> Path | None:
    """The top of the git work tree that holds a project. None if git would not see its files."""
    top = worktree_top(root)
    if top not in (None, root) and not git.list_files(root):
        return None
    return top


def snapshot(top: Path) -> Snapshot:
    """Raises `GitError`. Only files that differ from the index are read."""
    listing = git.run(top, "ls-files", "-z", "-v", "-s", "-m", "-o", "--exclude-standard")
    listed, unsure = _parse(listing)
    found = Snapshot(dict(listed.entries), set(listed.untracked))
    _read_from_disk(top, found, unsure)
    return found


# The listing after a command is usually the same as the one before it.
@lru_cache(maxsize=1)
def _parse(listing: bytes) -> tuple[Snapshot, list[bytes]]:
    """What the index says, and the paths for which that may not be the content."""
    entries: dict[bytes, bytes] = {}
    untracked, unsure = set(), set()
    for line in listing.split(b"\0")[:-1]:
        head, _, path = line.partition(b"\t")
        if head.startswith(_UNCHANGED):
            entries[path] = head[2:-2]
        elif line.startswith(b"? "):
            untracked.add(line[2:])
        else:
            # Modified, in conflict, a submodule, or a file that git was told not to check.
            entries[path] = head[2:-2]
            unsure.add(path)
    if excluded := [name for name in _NOT_CONTENT if name in listing]:
        pattern = re.compile(rb"(?:^|/)(?:%b)" % b"|".join(map(re.escape, excluded)))
        untracked = {path for path in untracked if not pattern.search(path)}
        if pattern.search(b"/".join(entries)):
            entries = {path: entry for path, entry in entries.items() if not pattern.search(path)}
            unsure &= entries.keys()
    return Snapshot(entries, untracked), sorted(unsure | untracked)


def _read_from_disk(top: Path, found: Snapshot, paths: Sequence[bytes]) -> None:
    modes = {}
    trusts_modes = None
    for path in paths:
        indexed_mode = found.entries.pop(path, _PLAIN)[:6]
        full = top / os.fsdecode(path)
        try:
            mode = full.lstat().st_mode
        except OSError:
            continue
        if stat.S_ISDIR(mode):
            _add_repository(found, full, path.rstrip(b"/") + b"/")
        elif stat.S_ISLNK(mode):
            found.entries[path] = _LINK + b" " + _link_id(top, full)
        elif stat.S_ISREG(mode):
            modes[path] = _EXECUTABLE if mode & stat.S_IXUSR else _PLAIN
            if modes[path] != indexed_mode:
                if trusts_modes is None:
                    trusts_modes = git.ask(top, "config", "--bool", "core.fileMode") != "false"
                modes[path] = modes[path] if trusts_modes else indexed_mode
    for path, blob_id in zip(modes, _blob_ids(top, list(modes)), strict=True):
        found.entries[path] = modes[path] + b" " + blob_id


def _add_repository(found: Snapshot, folder: Path, prefix: bytes) -> None:
    """A submodule's files count as ours. Those of a linked worktree kept in here do not."""
    marker = folder / ".git"
    if marker.is_file():
        target = folder / os.fsdecode(marker.read_bytes().removeprefix(b"gitdir:").strip())
        if not target.is_dir() or (target / "commondir").exists():
            return
    elif not (marker / "HEAD").exists():
        return
    inner = snapshot(folder)
    found.entries.update((prefix + path, entry) for path, entry in inner.entries.items())
    found.untracked.update(prefix + path for path in inner.untracked)


def _link_id(top: Path, link: Path) -> bytes:
    target = os.readlink(os.fsencode(link))  # noqa: PTH115 (a Path would normalise the target)
    algorithm = git.ask(top, "rev-parse", "--show-object-format")
    blob = b"blob %d\0%b" % (len(target), target)
    return hashlib.new("sha256" if algorithm == "sha256" else "sha1", blob).hexdigest().encode()


def _blob_ids(top: Path, paths: Sequence[bytes]) -> list[bytes]:
    """Git does the hashing, since it converts line ends and applies filters before it stores."""
    if not paths:
        return []
    if len(paths) == 1 or sum(len(path) + 3 for path in paths) <= _ARGUMENT_BYTES:
        try:
            return git.run(top, "hash-object", "--", *map(os.fsdecode, paths)).split()
        except git.GitTimeout:
            raise
        except git.GitError:
            # One file has gone or may not be read. Halving finds which.
            if len(paths) == 1:
                return [b"unreadable"]
    half = len(paths) // 2
    return _blob_ids(top, paths[:half]) + _blob_ids(top, paths[half:])
