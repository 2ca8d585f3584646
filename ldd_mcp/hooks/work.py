"""What this conversation added to a work tree, by any tool, apart from the user's own changes.

`mark` notes git's tree when the agent takes over, and `collect` credits it with what has changed
since. What changes between a `collect` and the next `mark` is the user's.
"""

import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ldd_mcp import git
from ldd_mcp.diff import changes
from ldd_mcp.diff.change import Change
from ldd_mcp.diff.trees import Trees
from ldd_mcp.hooks.conversation import Conversation, State, digest
from ldd_mcp.project import git_folder_of

_GIT_SECONDS = 3.0
#: Where git was too slow, each hook would otherwise wait for it again.
_REST_SECONDS = 600
_MAX_COMMITS = 200
#: How the reflog describes a commit of lines that were written here.
_WRITING = (b"commit:", b"commit (initial):", b"commit (amend):", b"revert:")
_REFLOG_ENTRY = re.compile(rb"^\w+ (\w+) [^\t\n]*> (\d+) [+-]\d+(?:\t(.*))?$", re.MULTILINE)

#: By path, digests of lines.
Lines = dict[str, set[int]]


@dataclass(frozen=True)
class Mark:
    #: The tree when the conversation first saw this work tree.
    first: str = ""
    #: The tree that the agent's next changes are counted from. Empty while the user has the files.
    tree: str = ""
    #: When that was, and the size of HEAD's reflog then.
    at: float = 0
    reflog_size: int = 0
    resting_until: float = 0


class _Move(NamedTuple):
    """One move of HEAD."""

    commit: str
    seconds: int
    is_writing: bool


class Work:
    """The conversation's work in one work tree. Outside git, only the edit hook adds to it."""

    def __init__(self, conversation: Conversation, root: Path) -> None:
        self._conversation, self.root = conversation, root
        self._mark = Mark(**conversation.read().marks.get(str(root), {}))
        self._git_folder = git_folder_of(root)
        self._diffs: dict[tuple[str, str], list[Change]] = {}

    @property
    def is_marked(self) -> bool:
        return bool(self._mark.tree)

    def mark(self) -> None:
        """Whatever is in the work tree now is not the agent's doing, unless it was collected."""
        tree, self._mark = "", replace(self._mark, tree="")
        try:
            tree = self._now
        finally:
            reflog = self._reflog
            size = reflog.stat().st_size if reflog else 0
            self._save(first=self._mark.first or tree, tree=tree, at=time.time(), reflog_size=size)

    def collect(self) -> list[Change]:
        """Credit the agent with what has changed since the mark, and move the mark to now."""
        if not self._mark.first:
            self._mark_new_worktree()
        found = self._since_mark() if self._mark.tree and self._now else []
        self._conversation.add_written(self.root, found)
        self.mark()
        return found

    def own_changes(self, written: Lines) -> Iterator[Change]:
        """The agent's lines that are still there, with the numbers that they have now."""
        unseen = dict(written)
        if self._mark.first and self._trees and self._now:
            for change in self._diff(self._mark.first, self._now):
                if unseen.pop(change.path, None) is not None:
                    yield _only(change, written[change.path])
            if unseen:
                # A file that git sees, and that does not differ, was put back as it was.
                prefix = self.root.relative_to(self._trees.top)
                seen = self._trees.entries(self._now)
                unseen = {p: v for p, v in unseen.items() if (prefix / p).as_posix() not in seen}
        for path, lines in unseen.items():
            if (self.root / path).is_file():
                yield _only(changes.read_file(self.root, path), lines)

    def is_all_uncommitted(self) -> bool:
        """Whether `ldd-mcp review`, with no option, would see all of the agent's work."""
        began = int(self._conversation.read().began)
        moves = self._moves(0, began)
        return bool(self._mark.first) and not any(
            move.is_writing and move.seconds >= began for move in moves
        )

    def _since_mark(self) -> list[Change]:
        """Less what a pull, checkout or merge brought. The reflog tells those from commits."""
        found = self._diff(self._mark.tree, self._now)
        if not found:
            return []
        moves = self._moves(self._mark.reflog_size, self._mark.at)
        if not self._reflog or not all(move.is_writing for move in moves):
            commits = [move.commit for move in moves if move.is_writing][-_MAX_COMMITS:]
            head = git.head(self.root) or git.empty_tree(self.root)
            history = changes.in_commits(self.root, commits, timeout=_GIT_SECONDS)
            committed = [change for _, in_commit in history for change in in_commit]
            found = _within(found, [*self._diff(head, self._now), *committed])
        # One that stopped at a conflict leaves the other side's lines uncommitted.
        for theirs in ("MERGE_HEAD", "CHERRY_PICK_HEAD"):
            if self._git_folder and (self._git_folder / theirs).exists():
                found = _within(found, self._diff(theirs, self._now))
        return found

    def _moves(self, reflog_size: int, since: float) -> list[_Move]:
        """By position if possible, since the reflog's times are whole seconds."""
        if self._reflog is None:
            # Then a commit counts if it is new, and no remote is known to have it.
            recent = ("rev-list", f"--max-age={int(since)}", "HEAD", "--not", "--remotes")
            commits = (git.ask(self.root, *recent, timeout=_GIT_SECONDS) or "").split()
            return [_Move(commit, int(since), True) for commit in commits]
        # `git gc` shortens the reflog.
        is_whole = reflog_size <= self._reflog.stat().st_size
        with self._reflog.open("rb") as stream:
            stream.seek(reflog_size if is_whole else 0)
            entries = _REFLOG_ENTRY.findall(stream.read())
        return [
            _Move(commit.decode(), int(seconds), action.startswith(_WRITING))
            for commit, seconds, action in entries
            if is_whole or int(seconds) >= int(since)
        ]

    def _mark_new_worktree(self) -> None:
        """A worktree that was made during the conversation began as its first commit."""
        if self._reflog and self._git_folder and (self._git_folder / "commondir").exists():
            began = self._conversation.read().began
            moves = self._moves(0, began)
            if moves and moves[0].seconds >= int(began):
                self._mark = Mark(moves[0].commit, moves[0].commit, began)

    def _diff(self, old: str, new: str) -> list[Change]:
        if old == new or self._trees is None:
            return []
        if (old, new) not in self._diffs:
            self._trees.keep(old, new)
            environment = self._trees.environment
            found = changes.between(
                self.root, old, new, environment=environment, timeout=_GIT_SECONDS
            )
            self._diffs[old, new] = list(found)
        return self._diffs[old, new]

    def _save(self, **fields: Any) -> None:
        self._mark = replace(self._mark, **fields)
        if self._git_folder:
            with self._conversation.update() as state:
                state.marks[str(self.root)] = vars(self._mark)

    @property
    def _reflog(self) -> Path | None:
        path = self._git_folder / "logs" / "HEAD" if self._git_folder else None
        return path if path and path.is_file() else None

    @cached_property
    def _trees(self) -> Trees | None:
        if time.time() < self._mark.resting_until:
            return None
        return Trees.of(self.root, timeout=_GIT_SECONDS)

    @cached_property
    def _now(self) -> str:
        """The work tree's id. Empty if git does not see these files."""
        try:
            return self._trees.now().id if self._trees else ""
        except git.GitTimeout:
            self._save(resting_until=time.time() + _REST_SECONDS)
            raise


def release(state: State) -> None:
    """The turn is over, and each work tree is the user's until its next mark."""
    for mark in state.marks.values():
        mark["tree"] = ""
    state.spent = {}


def _only(change: Change, digests: set[int]) -> Change:
    return change._replace(added=[line for line in change.added if digest(line[1]) in digests])


def _within(found: Iterable[Change], others: Iterable[Change]) -> list[Change]:
    """Those files and lines that `others` have too."""
    allowed: Lines = {}
    for change in others:
        allowed.setdefault(change.path, set()).update(digest(text) for _, text in change.added)
    return [_only(change, allowed[change.path]) for change in found if change.path in allowed]
