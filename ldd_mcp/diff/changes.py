"""Changes as git sees them: in the work tree, the index, commits, or between two trees.

Paths are relative to the project's root, and files outside it are left out.
"""

import os
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import groupby
from pathlib import Path

from ldd_mcp import git
from ldd_mcp.diff.change import Change, new_file
from ldd_mcp.diff.parser import parse_diff
from ldd_mcp.files import MAX_BYTES, decode

Changes = Generator[Change, None, None]
Environment = Mapping[str, str]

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


def staged(root: Path, *, timeout: float = git.TIMEOUT) -> Changes:
    """What the next commit would hold."""
    # `git commit -a` and `git commit FILE` give their hooks a temporary index.
    index = {name: os.environ[name] for name in ("GIT_INDEX_FILE",) if name in os.environ}
    base = git.head(root) or git.empty_tree(root)
    lines = _output(root, ["diff-index", "--cached", *_PATCH, base, "--"], timeout, index)
    yield from _stored_in(root, ":0", lines, timeout, index)


def since(root: Path, commit: str | None, *, timeout: float = git.TIMEOUT) -> Changes:
    """How the work tree differs from a commit, new files included. None is "no commit yet"."""
    base = commit or git.empty_tree(root)
    with _index_with_new_files(root, timeout) as index:
        # Unlike `git diff`, `diff-index` never rewrites the index.
        lines = _output(root, ["diff-index", *_PATCH, base, "--"], timeout, index)
        for change in parse_diff(lines):
            yield change._replace(text=partial(text_on_disk, root / change.path))


def between(
    root: Path,
    old: str,
    new: str,
    *,
    paths: Sequence[str] = (),
    environment: Environment | None = None,
    timeout: float = git.TIMEOUT,
) -> Changes:
    """How one tree or commit differs from another. `environment` lets git find private trees."""
    arguments = ["diff-tree", "-r", *_PATCH, "--end-of-options", old, new, "--", *paths]
    lines = _output(root, arguments, timeout, environment or {})
    yield from _stored_in(root, new, lines, timeout, environment or {})


def in_commits(
    root: Path, commits: Sequence[str], *, timeout: float = git.TIMEOUT
) -> Generator[tuple[str, Iterator[Change]], None, None]:
    """Each commit's id with its changes, in the given order. A merge is left out.

    Read one commit's changes before asking for the next.
    """
    if not commits:
        return
    log = ["log", "--no-walk=unsorted", "--no-merges", "--root", "--format=commit %H"]
    lines = _output(root, [*log, "--encoding=UTF-8", *_PATCH, *commits, "--"], timeout, git.OFFLINE)
    current = ""

    def commit_of(line: str) -> str:
        nonlocal current
        # Each line of a hunk starts with a sign.
        current = line.removeprefix("commit ") if line.startswith("commit ") else current
        return current

    for commit, its_lines in groupby(lines, commit_of):
        yield commit, _stored_in(root, commit, its_lines, timeout, git.OFFLINE)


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


def read_file(root: Path, path: str) -> Change:
    """A file as it is now, as if all its lines were new."""
    return new_file(path, text_on_disk(root / path) or "")


def text_on_disk(path: Path) -> str | None:
    """None for a link, and for a file that is missing, binary or too large."""
    with suppress(OSError, ValueError):
        if path.is_file() and not path.is_symlink() and path.stat().st_size <= MAX_BYTES:
            return _as_text(path.read_bytes())
    return None


def _as_text(data: bytes) -> str | None:
    text = decode(data)
    return None if "\0" in text else text


def _output(
    root: Path, arguments: Sequence[str], timeout: float, environment: Environment
) -> Iterator[str]:
    with git.stream(root, arguments, timeout=timeout, environment=environment) as output:
        # Line by line, since each file has an encoding of its own.
        yield from (decode(line).rstrip("\r\n") for line in output)


def _stored_in(
    root: Path, tree: str, lines: Iterator[str], timeout: float, environment: Environment
) -> Changes:
    """A patch's changes, whose whole texts are in `tree`."""

    def text(path: str) -> str | None:
        with suppress(git.GitError):
            blob = ("cat-file", "blob", f"{tree}:./{path}")
            return _as_text(git.run(root, *blob, timeout=timeout, environment=environment))
        return None

    for change in parse_diff(lines):
        yield change._replace(text=partial(text, change.path))


@contextmanager
def _index_with_new_files(root: Path, timeout: float) -> Iterator[Environment]:
    """A copy of the index that also names the untracked files, so that git finds moves among them.

    A private tree would do, but needs a cache to write to, which a CI job may lack.
    """
    untracked = git.list_files(root, tracked=False, timeout=timeout)
    if not untracked:
        yield {}
        return
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        copy = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        with suppress(FileNotFoundError):
            index = git.ask(root, "rev-parse", "--git-path", "index") or ""
            shutil.copy2(root / index, copy["GIT_INDEX_FILE"])
        # Any id will do: git reads the file itself, as the entry has no size or date.
        entry = f"100644 {git.empty_tree(root)}\t{git.prefix(root)}"
        rows = os.fsencode("".join(f"{entry}{path}\0" for path in untracked))
        adding = ("update-index", "--no-split-index", "--replace", "-z", "--index-info")
        git.run(root, *adding, timeout=timeout, environment=copy, stdin=rows)
        yield copy
