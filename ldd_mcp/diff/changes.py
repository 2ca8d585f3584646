"""Changes as git sees them: in the work tree, the index, commits, or between two trees.

Paths are relative to the project's root, and files outside it are left out.
"""

import os
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import groupby
from pathlib import Path

from ldd_mcp import git
from ldd_mcp.diff.change import Change, new_file, written
from ldd_mcp.diff.file_kinds import is_text
from ldd_mcp.diff.parser import parse_diff
from ldd_mcp.files import as_text, decode, text_on_disk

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

    def against(base: str) -> Changes:
        lines = _output(root, ["diff-index", "--cached", *_PATCH, base, "--"], timeout, index)
        return _Files(root, timeout, index).changes(lines, base, ":0")

    yield from _less_merged(root, against, git.head(root) or git.empty_tree(root))


def since(root: Path, commit: str | None, *, timeout: float = git.TIMEOUT) -> Changes:
    """How the work tree differs from a commit, new files included. None is "no commit yet"."""
    with _index_with_new_files(root, timeout) as index:

        def against(base: str) -> Changes:
            # Unlike `git diff`, `diff-index` never rewrites the index.
            lines = _output(root, ["diff-index", *_PATCH, base, "--"], timeout, index)
            return _Files(root, timeout, {}).changes(lines, base, None)

        yield from _less_merged(root, against, commit or git.empty_tree(root))


def _less_merged(root: Path, against: Callable[[str], Changes], base: str) -> Changes:
    """During a merge, only what differs from both sides is anybody's new work."""
    other_side = git.commit_id(root, "MERGE_HEAD")
    if not other_side:
        yield from against(base)
        return
    differing = {change.path: change for change in against(other_side)}
    for change in against(base):
        if other := differing.get(change.path):
            new, gone = set(other.added), {text for _, text in other.removed}
            yield change._replace(
                added=[line for line in change.added if line in new],
                removed=[line for line in change.removed if line[1] in gone],
            )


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
    yield from _Files(root, timeout, environment or {}).changes(lines, old, new)


def in_commits(
    root: Path, commits: Sequence[str], *, paths: Sequence[str] = (), timeout: float = git.TIMEOUT
) -> Generator[tuple[str, Iterator[Change]], None, None]:
    """Each commit's id with its changes, in the given order. A merge is left out.

    Read one commit's changes before asking for the next.
    """
    if not commits:
        return
    log = ["log", "--no-walk=unsorted", "--no-merges", "--root", "--format=commit %H"]
    arguments = [*log, "--encoding=UTF-8", *_PATCH, *commits, "--", *paths]
    lines = _output(root, arguments, timeout, git.OFFLINE)
    current = ""

    def commit_of(line: str) -> str:
        nonlocal current
        # Each line of a hunk starts with a sign.
        current = line.removeprefix("commit ") if line.startswith("commit ") else current
        return current

    files = _Files(root, timeout, git.OFFLINE)
    for commit, its_lines in groupby(lines, commit_of):
        yield commit, files.changes(its_lines, f"{commit}^", commit)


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
    return new_file(path, _in_work_tree(root / path) or "")._replace(generated=generated_in(root))


def generated_in(root: Path) -> Callable[[str], bool]:
    """For `Change.generated`. It asks git once about each path, and only when it is called."""

    @cache
    def is_generated(path: str) -> bool:
        marks = ("linguist-generated", "linguist-vendored")
        with suppress(git.GitError):
            values = git.names(root, "check-attr", "-z", *marks, "--", path)[2::3]
            return "set" in values or "true" in values
        return False

    return is_generated


def _in_work_tree(path: Path) -> str | None:
    """To git, a link holds only its target's name, and a file with a NUL is binary."""
    text = None if path.is_symlink() else text_on_disk(path)
    return None if text and "\0" in text else text


def _output(
    root: Path, arguments: Sequence[str], timeout: float, environment: Environment
) -> Iterator[str]:
    with git.stream(root, arguments, timeout=timeout, environment=environment) as output:
        # Line by line, since each file has an encoding of its own.
        yield from (decode(line).rstrip("\r\n") for line in output)


class _Files:
    """Gives the changes of a patch their whole texts."""

    def __init__(self, root: Path, timeout: float, environment: Environment) -> None:
        self._root = root
        self._git = partial(git.run, root, timeout=timeout, environment=environment)
        self._generated = generated_in(root)

    def changes(self, patch: Iterator[str], old: str, new: str | None) -> Changes:
        """`old` and `new` are the trees that it compares. None is the work tree."""
        for change in parse_diff(patch):
            text = cache(partial(self._text, new, change.path))
            change = change._replace(text=text, generated=self._generated)
            yield self._compared(change, old) if change.unreadable else change

    def _compared(self, change: Change, old: str) -> Change:
        """Git gives no lines for UTF-16, or for a file marked `-diff`."""
        after = change.text()
        if after is None:
            why = "it is too large, or holds bytes that are not text"
            return change._replace(unreadable=why if is_text(change.path) else None)
        before = self._text(old, change.moved_from or change.path) or ""
        lines = written(change.path, after, before)
        return change._replace(added=lines.added, removed=lines.removed, unreadable=None)

    def _text(self, tree: str | None, path: str) -> str | None:
        if tree is None:
            return _in_work_tree(self._root / path)
        with suppress(git.GitError):
            return as_text(self._git("cat-file", "blob", f"{tree}:./{path}"))
        return None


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
