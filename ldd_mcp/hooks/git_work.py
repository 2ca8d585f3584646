"""The lines that were written in a work tree since a conversation began, committed or not.

HEAD also moves when the agent pulls or checks out. The reflog tells those moves from commits.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from ldd_mcp import git
from ldd_mcp.diff import changes
from ldd_mcp.diff.parser import FileChange
from ldd_mcp.hooks.conversation import digest
from ldd_mcp.hooks.turns import reflog_path
from ldd_mcp.project import Project

_GIT_SECONDS = 3.0
_MAX_COMMITS = 200
_MAX_LINES_A_FILE = 50_000
_REFLOG_TAIL = 1_000_000
#: How the reflog describes a commit of lines that were written here.
_WRITING = (b"commit:", b"commit (initial):", b"commit (amend):", b"revert:")
_REFLOG_ENTRY = re.compile(
    rb"^([0-9a-f]{40,64}) ([0-9a-f]{40,64}) [^\t\n]*> (\d+) [+-]\d+(?:\t(.*))?$", re.MULTILINE
)


class _History(NamedTuple):
    base: str | None
    """HEAD when the conversation began. None if there was no commit."""
    commits: list[str]
    """Those made here since."""
    moved_otherwise: bool


def written_since(project: Project, began: float, reflog_size: int | None) -> Iterator[FileChange]:
    """Line numbers are those of the files as they are now."""
    root = project.root
    history = _history(project, began, reflog_size)
    # A line counts only if it is in each of these.
    required = []
    if history.moved_otherwise:
        uncommitted = changes.since(root, git.head(root), timeout=_GIT_SECONDS)
        committed = changes.in_commits(root, history.commits[-_MAX_COMMITS:], timeout=_GIT_SECONDS)
        required.append(_digests(chain(uncommitted, committed)))
    # A merge that stopped at a conflict leaves the other side's lines uncommitted.
    if (folder := project.own_git_folder) and (folder / "MERGE_HEAD").exists():
        theirs = git.commit_id(root, "MERGE_HEAD")
        required.append(_digests(changes.since(root, theirs, timeout=_GIT_SECONDS)))
    for change in changes.since(root, history.base, timeout=_GIT_SECONDS):
        if not required:
            yield change
        elif all(change.path in each for each in required):
            allowed = set.intersection(*(each[change.path] for each in required))
            yield change._replace(lines=only_lines(change.lines, allowed))


def has_committed(project: Project, began: float, reflog_size: int | None) -> bool:
    return bool(_history(project, began, reflog_size).commits)


def only_lines(lines: Iterable[tuple[int, str]], allowed: set[int]) -> Iterator[tuple[int, str]]:
    return (line for line in lines if digest(line[1]) in allowed)


def _digests(files: Iterable[FileChange]) -> dict[str, set[int]]:
    found: dict[str, set[int]] = {}
    for change in files:
        lines = islice(change.lines, _MAX_LINES_A_FILE)
        found.setdefault(change.path, set()).update(digest(text) for _, text in lines)
    return found


def _history(project: Project, began: float, reflog_size: int | None) -> _History:
    return _from_reflog(project, began, reflog_size) or _from_dates(project, began)


def _from_reflog(project: Project, began: float, known_size: int | None) -> _History | None:
    """By position if possible, since the reflog's times are whole seconds, and can be forged."""
    path = reflog_path(project)
    if path is None or not path.is_file():
        return None
    size = path.stat().st_size
    by_position = known_size is not None and known_size <= size
    with path.open("rb") as stream:
        stream.seek((known_size or 0) if by_position else max(size - _REFLOG_TAIL, 0))
        entries = [
            (old.decode(), new.decode(), action.startswith(_WRITING))
            for old, new, seconds, action in _REFLOG_ENTRY.findall(stream.read(_REFLOG_TAIL))
            if by_position or int(seconds) >= int(began)
        ]
    if not entries:
        return _History(git.head(project.root), [], moved_otherwise=False)
    old, new, is_commit = entries[0]
    # An old id of zeros is a first commit, or a worktree that was just made.
    base = old if old.strip("0") else None if is_commit else new
    commits = [new for _, new, is_commit in entries if is_commit]
    return _History(base, commits, moved_otherwise=len(commits) < len(entries))


def _from_dates(project: Project, began: float) -> _History:
    """With no reflog file, a commit counts if it is new and no remote is known to have it."""
    root, second = project.root, int(began)
    base = git.ask(root, "rev-list", "-1", "--first-parent", f"--min-age={second - 1}", "HEAD")
    recent = git.ask(root, "rev-list", f"--max-age={second}", "HEAD", "--not", "--remotes")
    return _History(base or None, (recent or "").split(), moved_otherwise=True)
