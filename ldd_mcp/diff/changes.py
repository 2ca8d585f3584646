"""The lines that a change adds: uncommitted, staged, since a commit, or in given commits.

Paths are relative to the project's root, and files outside it are left out.
"""

import os
import stat
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from pathlib import Path

from ldd_mcp import git
from ldd_mcp.diff.parser import FileChange, NumberedLine, parse_diff, read_lines

Changes = Generator[FileChange, None, None]

# Each option overrides a setting that would change the text of the diff.
_PATCH = (
    "--patch",
    "--unified=0",
    "--find-renames",
    "--relative",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--ignore-submodules=all",
    "--src-prefix=a/",
    "--dst-prefix=b/",
)
#: Git calls a file binary if a NUL byte is this near its start.
_BINARY_PROBE = 8000
#: Limits on the search for files that were moved without telling git.
_MOVED_FILES, _MOVED_LINES = 100, 200_000


def staged(root: Path, *, timeout: float = git.TIMEOUT) -> Changes:
    """What the next commit would add."""
    # `git commit -a` and `git commit FILE` give their hooks a temporary index.
    index = {name: os.environ[name] for name in ("GIT_INDEX_FILE",) if name in os.environ}
    base = git.head(root) or git.empty_tree(root)
    yield from _patch(root, ["diff-index", "--cached", *_PATCH, base, "--"], timeout, index)


def since(root: Path, commit: str | None, *, timeout: float = git.TIMEOUT) -> Changes:
    """What the work tree has gained over a commit, new files included. None is "no commit yet"."""
    base = commit or git.empty_tree(root)
    deleted = []
    # Unlike `git diff`, `diff-index` never rewrites the index.
    for change in _patch(root, ["diff-index", *_PATCH, base, "--"], timeout):
        if change.deleted:
            deleted.append(change.path)
        yield change
    untracked = git.list_files(root, tracked=False, timeout=timeout)
    gone = _contents(root, base, deleted[:_MOVED_FILES], timeout) if untracked else []
    for path in untracked:
        yield FileChange(path, _without_moved(root / path, gone))


def in_commits(root: Path, commits: Sequence[str], *, timeout: float = git.TIMEOUT) -> Changes:
    """What each commit added, in the given order. A merge adds nothing."""
    if not commits:
        return
    log = ["log", "--no-walk=unsorted", "--no-merges", "--root", "--format=commit %H"]
    # A partial clone would otherwise download every old version of every file.
    offline = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
    yield from _patch(root, [*log, "--encoding=UTF-8", *_PATCH, *commits, "--"], timeout, offline)


def recent_commits(root: Path, count: int, *, timeout: float = git.TIMEOUT) -> list[str]:
    """The latest commits that touched the project, newest first, without merges."""
    options = ["--no-merges", f"--max-count={count}"]
    if git.is_shallow(root):
        # The oldest commit of a shallow clone seems to add every file.
        options.append("--min-parents=1")
    folder = ["."] if git.prefix(root) else []
    return (
        git.ask(root, "rev-list", *options, "HEAD", "--", *folder, timeout=timeout) or ""
    ).split()


def file_lines(path: Path) -> Iterator[NumberedLine]:
    """Every line of a text file. A link, a binary file or an unreadable one has none."""
    try:
        if not stat.S_ISREG(path.lstat().st_mode):
            return
        with path.open("rb") as source:
            if b"\0" not in source.read(_BINARY_PROBE):
                source.seek(0)
                yield from enumerate(read_lines(source), 1)
    except OSError:
        return


def _patch(
    root: Path,
    arguments: Sequence[str],
    timeout: float,
    environment: Mapping[str, str] | None = None,
) -> Changes:
    with git.stream(root, arguments, timeout=timeout, environment=environment) as output:
        yield from parse_diff(read_lines(output))


def _contents(root: Path, base: str, deleted: Sequence[str], timeout: float) -> list[Counter[int]]:
    """The hashed lines that each deleted file had."""
    if not deleted:
        return []
    contents: list[Counter[int]] = []
    room = _MOVED_LINES
    # Reversed, a deletion adds every line.
    for change in _patch(root, ["diff-index", "-R", *_PATCH, base, "--", *deleted], timeout):
        lines = zip(range(room), change.lines, strict=False)
        contents.append(Counter(hash(text) for _, (_, text) in lines))
        room -= contents[-1].total()
    return contents


def _without_moved(path: Path, gone: list[Counter[int]]) -> Iterator[NumberedLine]:
    """A new file's lines, less those of a deleted file that it shares half its lines with.

    Git finds a rename only once the new name is staged.
    """
    moved: Counter[int] = Counter()
    if gone:
        lines = zip(range(_MOVED_LINES), file_lines(path), strict=False)
        here = Counter(hash(text) for _, (_, text) in lines)
        closest = max(gone, key=lambda old: (here & old).total())
        if 2 * (here & closest).total() >= max(here.total(), closest.total()):
            moved = closest.copy()
    for number, text in file_lines(path):
        if moved and moved[hash(text)] > 0:
            moved[hash(text)] -= 1
        else:
            yield number, text
