"""The project's files as a debater may see them: read-only, bounded, and nothing private.

A file is open to a debate only if its real path is inside the project and git lists it as tracked
or as untracked but not ignored. Whatever cannot be decided is closed.
"""

import os
import re
import tempfile
import time
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from ldd_mcp import git
from ldd_mcp.errors import LddError
from ldd_mcp.files import as_text, inside, universal_lines
from ldd_mcp.masking.mask import mask
from ldd_mcp.project import is_worktree_top, worktree_top
from ldd_mcp.text import clean, clip, one_line

MAX_FILE = 32_000_000
MAX_SEARCHED_FILE = 1_000_000
MAX_FILES = 20_000
MAX_HITS = 12
READ_LINES = 60

_HITS_A_FILE = 3
_LINE = 240
_WRAPPING = "`\"'"
_SEARCH_SECONDS = 5.0
_GIT_SECONDS = 10.0
_LIST = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
_SHARED_IN_STORE_FOLDER = (["config.toml"], ["lessons.jsonl"])
_URL = re.compile(r"[a-z][a-z0-9+.-]{1,30}://|^\W?(?:www\.|doi:|mailto:|data:)", re.IGNORECASE)
_PLACE = re.compile(r"(?::\s?L?|#L|,? lines? )([0-9]{1,9})(?:\s?[-–:,]\s?L?[0-9]{1,9}){0,5}$")
# One wording for missing and for private, so that a refusal does not show which it was.
_CLOSED = "no such file is open to the debate"


class Unreadable(LddError):
    """Why a source cannot be read. Says nothing of what is in it."""


def is_url(source: str) -> bool:
    return bool(_URL.search(source.strip()))


def split_place(source: str) -> tuple[str, int | None]:
    """The path and the first line in `path:12`, `path:12-20` or `path#L12`."""
    name = source.strip().strip(_WRAPPING)
    place = _PLACE.search(name)
    return (name[: place.start()].strip(_WRAPPING), int(place[1])) if place else (name, None)


class Sources:
    """Keeps what it has listed and the last file it read, so make a new one for each turn."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._last: tuple[Path, str] | None = None

    def open(self, source: str) -> tuple[str, int | None]:
        """The text of the file that `path` or `path:line` names, and that line."""
        if is_url(source):
            raise Unreadable("a URL is never fetched")
        # A file's own name may end in something like `:12`.
        readings = list(dict.fromkeys([(source.strip(), None), split_place(source)]))
        readings += [(path.replace("\\", "/"), line) for path, line in readings if "\\" in path]
        for written, line in readings:
            path = inside(self._root, written)
            if path and self._last and self._last[0] == path:
                return self._last[1], line
            if path and self._is_open(path):
                self._last = path, _text(path, MAX_FILE)
                return self._last[1], line
        try:
            git.run(self._root, "rev-parse" if worktree_top(self._root) else "version")
        except git.GitError as error:
            raise Unreadable(f"{_CLOSED} ({one_line(str(error), 300)})") from error
        raise Unreadable(_CLOSED)

    def read(self, source: str) -> str:
        """Some numbered lines of a file: its first, or those around `path:line`."""
        text, line = self.open(source)
        lines = _masked_lines(text)
        start = max(0, min((line or 1) - 10, len(lines) - READ_LINES))
        shown = enumerate(lines[start : start + READ_LINES], start + 1)
        body = "\n".join(f"{number}| {clip(content, _LINE)}" for number, content in shown)
        return f"{body}\n({len(lines):,} lines in all)"

    def search(self, query: str) -> list[str]:
        """`path:line| text` for the lines that hold most of the query's words, as plain text."""
        words = list(dict.fromkeys(query.casefold().split()))[:8]
        deadline = time.monotonic() + _SEARCH_SECONDS
        hits: list[tuple[int, str]] = []
        for name in self.names if words else ():
            if time.monotonic() > deadline:
                break
            if all(word in name.casefold() for word in words):
                hits.append((-len(words), f"{clean(name)} (file name)"))
            try:
                text = _text(self._root / name, MAX_SEARCHED_FILE)
            except Unreadable:
                continue
            if any(map(text.casefold().__contains__, words)):
                hits += _best_lines(clean(name), text, words)
        return [hit for _, hit in sorted(hits, key=lambda hit: hit[0])[:MAX_HITS]]

    @cached_property
    def names(self) -> list[str]:
        """The files that are open to the debate, shallowest first. Links are left out."""
        paths = islice(self._walk(self._root), MAX_FILES)
        names = {path.relative_to(self._root).as_posix() for path in paths}
        return sorted(names, key=lambda name: (name.count("/"), name))

    def _walk(self, folder: Path) -> Iterator[Path]:
        for name in _listed(folder, "."):
            path = folder / name
            # Git's index may still list a file whose folder has since become a link.
            if path == folder or self._is_private(path) or inside(folder, name) != path:
                continue
            if _is_file(path):
                yield path
            elif is_worktree_top(path):
                yield from self._walk(path)

    def _is_open(self, path: Path) -> bool:
        if self._is_private(path) or not _is_file(path):
            return False
        # A repository inside the project has its own rules, and the outer one may ignore it.
        below = [folder for folder in path.parents if self._root in folder.parents]
        tops = [self._root, *filter(is_worktree_top, reversed(below))]
        return all(
            _listed(top, target.relative_to(top).as_posix())
            for top, target in zip(tops, [*tops[1:], path], strict=True)
        )

    def _is_private(self, path: Path) -> bool:
        parts = [part.casefold() for part in path.relative_to(self._root).parts]
        if ".ldd" in parts and parts[parts.index(".ldd") + 1 :] not in _SHARED_IN_STORE_FOLDER:
            return True
        return ".git" in parts


def _best_lines(name: str, text: str, words: list[str]) -> list[tuple[int, str]]:
    lines = _masked_lines(text)
    scores = (-sum(word in line for word in words) for line in map(str.casefold, lines))
    best = sorted((score, index) for index, score in enumerate(scores) if score)[:_HITS_A_FILE]
    return [(score, f"{name}:{i + 1}| {one_line(lines[i], _LINE)}") for score, i in best]


def _masked_lines(text: str) -> list[str]:
    # Masked whole, since a private key spans lines and an excerpt could start inside one.
    return mask(text).removesuffix("\n").split("\n")


def _is_file(path: Path) -> bool:
    return os.path.isfile(path) and not path.is_symlink()  # noqa: PTH113 - never raises


def _text(path: Path, limit: int) -> str:
    try:
        if path.stat().st_size > limit:
            raise Unreadable(f"the file is larger than {limit // 1_000_000} MB")
        text = as_text(path.read_bytes())
    except OSError as error:
        raise Unreadable(f"the file cannot be read ({error.strerror})") from error
    if text is None:
        raise Unreadable("the file is not text")
    return universal_lines(text)


def _listed(folder: Path, target: str) -> list[str]:
    """What git does not ignore at or under `target`. A repository inside is one entry."""
    if worktree_top(folder):
        return _git(folder, *_LIST, "--", target)
    # An empty repository elsewhere lets git apply a plain folder's ignore files.
    with tempfile.TemporaryDirectory() as empty:
        _git(Path(empty), "init", "--quiet", "--bare", "--template=")
        names = _git(folder, f"--git-dir={empty}", f"--work-tree={folder}", *_LIST, "--", target)
    # This may be a home folder, where dotfiles hold secrets.
    return [name for name in names if "/." not in f"/{name}"]


def _git(folder: Path, *words: str) -> list[str]:
    try:
        return [name.rstrip("/") for name in git.names(folder, *words, timeout=_GIT_SECONDS)]
    except git.GitError:
        return []
