"""What this conversation changed in a work tree, apart from the user's own changes.

`mark` notes git's tree when the agent takes over, and `collect` credits it with what its tools
have changed since. Mostly that is nothing, so what reads a diff is imported when there is one.
"""

import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ldd_mcp import git
from ldd_mcp.clients.client import HookInput
from ldd_mcp.diff.change import Change
from ldd_mcp.diff.trees import Trees
from ldd_mcp.hooks.conversation import Conversation
from ldd_mcp.project import git_folder_of, worktree_top
from ldd_mcp.text import checksum

_GIT_SECONDS = 3.0
#: Where git was too slow, each hook would otherwise wait for it again.
_REST_SECONDS = 600
_MAX_COMMITS, _MAX_PATHS = 200, 200
#: Reading a diff of more lines in one file would leave no time for the others.
_MAX_LINES = 50_000
_TRANSCRIPT_TAIL = 1_000_000
#: How the reflog describes a commit of lines that were written here.
_WRITING = (b"commit:", b"commit (initial):", b"commit (amend):", b"revert:")
_REFLOG_ENTRY = rb"(?m)^\w+ (\w+) [^\t\n]*> (\d+) [+-]\d+(?:\t(.*))?$"

#: By path, digests of lines.
Lines = dict[str, set[int]]
#: Where HEAD moved to, and whether by a commit of lines that were written here.
_Move = tuple[str, bool]


@dataclass
class Mark:
    #: The trees when the conversation, and this turn, first saw the work tree.
    first: str = ""
    turn: str = ""
    #: The tree that the agent's next changes are counted from. Empty while the user has the files.
    tree: str = ""
    #: When that was, and the size of HEAD's reflog then.
    at: float = 0
    reflog_size: int = 0
    resting_until: float = 0


class Work:
    """The conversation's work in one work tree. Outside git, only the edit hook adds to it."""

    def __init__(self, conversation: Conversation, root: Path) -> None:
        self._conversation, self.root = conversation, root
        self._mark = Mark(**conversation.read().marks.get(str(root), {}))
        self._git_folder = git_folder_of(root)
        self._diffs: dict[tuple[str, str], list[Change]] = {}
        #: What `collect` found changed, by anyone.
        self.changed: list[Change] = []
        #: What it found committed on a branch that is no longer checked out.
        self.left: list[Change] = []

    @property
    def tree(self) -> str:
        return self._mark.tree

    @property
    def has_changed(self) -> bool:
        """Since the mark, by anyone."""
        return bool(self.tree) and self.tree != self._now

    def mark(self) -> None:
        """Whatever is in the work tree now is not the agent's doing, unless it was collected."""
        tree, old = "", self._mark
        try:
            tree = self._now
        finally:
            reflog = _reflog(self.root)
            self._save(
                first=old.first or tree,
                turn=old.turn if old.tree else tree,
                tree=tree,
                at=time.time(),
                reflog_size=reflog.stat().st_size if reflog else 0,
            )

    def collect(self, since: float, hook: HookInput) -> list[Change]:
        """Credit the agent with what its tools changed after the mark, and move the mark to now.

        `since` is when the oldest command that may have written began.
        """
        if not self._mark.first:
            self._mark_new_worktree()
        found: list[Change] = []
        try:
            if self._mark.tree and self._now:
                self.changed = self._diff(self._mark.tree, self._now)
                found = [each for each in self.changed if _changed_at(self.root, each) >= since]
                if len(found) < len(self.changed) and _used_unseen_tool(hook):
                    found = self.changed
                found = self._less_brought(found, may_have_committed=since < time.time())
                self._conversation.add_written(self.root, found)
        finally:
            self.mark()
        return found

    def own_changes(self, written: Lines) -> Iterator[Change]:
        """The agent's lines that are still there, with the numbers that they have now."""
        from ldd_mcp.diff import changes

        unseen = dict(written)
        if self._mark.first and self._trees and self._now:
            for change in self._diff(self._mark.first, self._now, list(written)):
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

    def _less_brought(self, found: list[Change], may_have_committed: bool) -> list[Change]:
        """Less what a pull, checkout or merge brought. The reflog tells those from commits."""
        mark, reflog = self._mark, _reflog(self.root)
        has_moved = reflog and reflog.stat().st_size != mark.reflog_size
        if not found and not (has_moved and may_have_committed):
            return []
        moves = _moves(self.root, mark.at, mark.reflog_size)
        commits = [commit for commit, is_writing in moves if is_writing]
        if not reflog or len(commits) < len(moves):
            head = git.head(self.root) or git.empty_tree(self.root)
            found = _within(found, [*self._diff(head, self._now), *_added_by(self.root, commits)])
            self._note_left(commits)
        # One that stopped at a conflict leaves the other side's lines uncommitted.
        for theirs in ("MERGE_HEAD", "CHERRY_PICK_HEAD"):
            if self._git_folder and (self._git_folder / theirs).exists():
                found = _within(found, self._diff(theirs, self._now))
        # An earlier command of the turn may have put the user's own changes aside.
        if found and mark.turn not in (mark.tree, mark.first):
            paths = [path for each in found for path in (each.path, each.moved_from) if path]
            found = _within(found, self._diff(mark.turn, self._now, paths))
        return self._less_brought_to_nested(found)

    def _less_brought_to_nested(self, found: list[Change]) -> list[Change]:
        """A submodule, or a clone inside the work tree, has its own history."""
        by_top: dict[Path | None, list[Change]] = {}
        for change in found:
            by_top.setdefault(worktree_top((self.root / change.path).parent), []).append(change)
        kept = []
        for top, inside in by_top.items():
            if top and self.root in top.parents:
                from ldd_mcp.diff import changes

                commits = [commit for commit, is_own in _moves(top, self._mark.at) if is_own]
                own = [*changes.since(top, git.head(top), timeout=_GIT_SECONDS)]
                own += _added_by(top, commits)
                prefix = top.relative_to(self.root).as_posix()
                inside = _within(inside, (x._replace(path=f"{prefix}/{x.path}") for x in own))
            kept += inside
        return kept

    def _note_left(self, commits: list[str]) -> None:
        if commits:
            elsewhere = ("rev-list", f"--max-count={_MAX_COMMITS}", "--branches", "--not", "HEAD")
            listed = (git.ask(self.root, *elsewhere, timeout=_GIT_SECONDS) or "").split()
            if left := [commit for commit in listed if commit in commits]:
                new = self._diff(self._mark.tree, left[0])
                self.left = _within(new, _added_by(self.root, left))

    def _mark_new_worktree(self) -> None:
        """A worktree that was made during the conversation began as its first commit."""
        if _reflog(self.root) and self._git_folder and (self._git_folder / "commondir").exists():
            began = self._conversation.read().began
            moves = _moves(self.root, began)
            if moves and moves == _moves(self.root, 0):
                commit = moves[0][0]
                self._mark = Mark(commit, commit, commit, began)

    def _diff(self, old: str, new: str, paths: Sequence[str] = ()) -> list[Change]:
        """It may be confined to `paths`."""
        trees = self._trees
        if old == new or trees is None:
            return []
        if (old, new) in self._diffs:
            return self._diffs[old, new]
        from ldd_mcp.diff import changes

        trees.keep(old, new)
        paths = paths if len(paths) <= _MAX_PATHS else ()
        options: dict[str, Any] = {"environment": trees.environment, "timeout": _GIT_SECONDS}
        counting = ("diff-tree", "-r", "-z", "--numstat", "--relative", old, new, "--", *paths)
        listing = os.fsdecode(git.run(self.root, *counting, **options))
        rows = (row.split("\t", 2) for row in listing.split("\0")[:-1])
        huge = [
            path
            for added, removed, path in rows
            if added.isdigit() and int(added) + int(removed) > _MAX_LINES
        ]
        prefix = self.root.relative_to(trees.top)
        without = [(prefix / path).as_posix() for path in huge]
        ends = trees.without(old, without), trees.without(new, without)
        found = list(changes.between(self.root, *ends, paths=paths, **options))
        for path in huge:
            is_gone = not (self.root / path).exists()
            why = None if is_gone else f"over {_MAX_LINES:,} lines changed, too many for a hook"
            generated = changes.generated_in(self.root)
            found.append(Change(path, deleted=is_gone, unreadable=why, generated=generated))
        if not paths:
            self._diffs[old, new] = found
        return found

    def _save(self, **fields: Any) -> None:
        self._mark = replace(self._mark, **fields)
        if self._git_folder:
            with self._conversation.update() as state:
                state.marks[str(self.root)] = vars(self._mark)

    @cached_property
    def _trees(self) -> Trees | None:
        return Trees.of(self.root, timeout=_GIT_SECONDS)

    @cached_property
    def _now(self) -> str:
        """The work tree's id. Empty if git does not see these files."""
        if time.time() < self._mark.resting_until:
            return ""
        try:
            return self._trees.now().id if self._trees else ""
        except git.GitTimeout:
            self._save(resting_until=time.time() + _REST_SECONDS)
            raise


def _changed_at(root: Path, change: Change) -> float:
    """Unlike the date of saving, `mv` and `cp -p` renew this. A deletion renews its folder's."""
    path = root / change.path
    status = next(x for x in (path, *path.parents) if x.is_symlink() or x.exists()).lstat()
    # Windows gives the date of creation, and some file systems keep only even seconds.
    date = max(status.st_ctime, status.st_mtime if status.st_mtime <= time.time() else 0)
    return date + 2 if date % 1 == 0 else date


def _used_unseen_tool(hook: HookInput) -> bool:
    """Whether this turn called another MCP server, which may write files and fires no hook."""
    used = False
    for entry in hook.client.entries(hook.transcript, last_bytes=_TRANSCRIPT_TAIL):
        is_foreign = bool(re.search("mcp|__", entry.tool)) and "ldd" not in entry.tool
        used = entry.kind != "user" and (used or is_foreign)
    return used


def _reflog(root: Path) -> Path | None:
    folder = git_folder_of(root)
    return folder / "logs/HEAD" if folder and (folder / "logs/HEAD").is_file() else None


def _moves(root: Path, since: float, reflog_size: int | None = None) -> list[_Move]:
    """By position if possible, since the reflog's times are whole seconds."""
    reflog = _reflog(root)
    if reflog is None:
        # Then a commit counts if it is new, and no remote is known to have it.
        recent = ("rev-list", f"--max-age={int(since)}", "HEAD", "--not", "--remotes")
        return [(x, True) for x in (git.ask(root, *recent, timeout=_GIT_SECONDS) or "").split()]
    # `git gc` shortens the reflog.
    start = (
        reflog_size if reflog_size is not None and reflog_size <= reflog.stat().st_size else None
    )
    with reflog.open("rb") as stream:
        stream.seek(start or 0)
        entries = re.findall(_REFLOG_ENTRY, stream.read())
    return [
        (commit.decode(), action.startswith(_WRITING))
        for commit, seconds, action in entries
        if start is not None or int(seconds) >= int(since)
    ]


def _added_by(root: Path, commits: list[str]) -> list[Change]:
    from ldd_mcp.diff import changes

    history = changes.in_commits(root, commits[-_MAX_COMMITS:], timeout=_GIT_SECONDS)
    return [change for _, in_commit in history for change in in_commit]


def _only(change: Change, digests: set[int]) -> Change:
    if change.path.endswith(".ipynb"):
        from ldd_mcp.diff.notebook import held_by

        # A notebook tool gives a cell's own lines, and git gives their JSON.
        own = (line for line in change.added if digests.intersection(map(checksum, held_by(line))))
        digests = digests | {checksum(text) for _, text in own}
    return change._replace(added=[line for line in change.added if checksum(line[1]) in digests])


def _within(found: Iterable[Change], others: Iterable[Change]) -> list[Change]:
    """Those files and lines that `others` have too."""
    allowed: Lines = {}
    for change in others:
        allowed.setdefault(change.path, set()).update(checksum(text) for _, text in change.added)
    return [_only(change, allowed[change.path]) for change in found if change.path in allowed]
