"""What the stored runs say of a work tree's files as they are now."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from ldd_mcp import shell
from ldd_mcp.diff.trees import Tree, Trees
from ldd_mcp.git import GitError
from ldd_mcp.runners.invocation import Invocation, Likeness
from ldd_mcp.runs import artifacts, file_roles, lines, storage
from ldd_mcp.runs.run import Run, line_of
from ldd_mcp.store.store import Store
from ldd_mcp.text import one_line, printable

State = Literal["passed", "never", "failed", "narrowed", "no_verdict", "stale"]
#: Each costs a git process. An older run counts only if its content is exactly the present one.
_COMPARED_TREES = 8


class Standing(NamedTuple):
    state: State
    detail: str = ""
    """`stale`: a file that has changed. `narrowed`: the command that ran. `failed`: how it ended.
    `no_verdict`: why, completing "it ..."."""


class Present:
    """The runs of one work tree, newest first, beside its content. Outside git none is stale."""

    def __init__(self, store: Store, root: Path, trees: Trees | None, tree: Tree | None) -> None:
        self._root, self._trees, self._tree = root, trees, tree
        self._changes: dict[str, list[str] | None] = {}
        with storage.opened(store) as holder, holder.read() as db:
            self.runs = storage.in_worktree(db, root)
            self._artifacts = artifacts.load(db, trees.top) if trees else {}

    @classmethod
    def of(cls, store: Store, root: Path) -> "Present":
        trees = Trees.of(root)
        return cls(store, root, trees, trees.now() if trees else None)

    def stale_since(self, run: Run, covers: Callable[[str], bool]) -> str | None:
        """What has changed since the run, or None if nothing that `covers` takes has."""
        if not (self._trees and self._tree) or run.fingerprint == self._tree.id:
            return None
        changed = self._changed(self._trees, run.fingerprint or "", self._tree.id)
        if changed is None:
            return "the work tree"
        return next((one_line(printable(path), 200) for path in changed if covers(path)), None)

    def is_narrowed(self, run: Run) -> bool:
        return any(each.is_narrowed(lambda: self.test_files) for each in _invocations(run))

    def standing(self, required: Invocation, covers: Callable[[str], bool]) -> Standing:
        """`covers` says of a path from the root whether a change to it makes a run stale."""
        likeness: dict[str, set[Likeness | None]] = {}
        same: list[Run] = []
        narrowed: list[Run] = []
        name = required.program.split()[0].rpartition("/")[2]
        for run in self.runs:
            if run.command_key not in likeness:
                # Most runs are of other programs, and need not be parsed.
                ran = _invocations(run) if name[:2] in " ".join(run.command) else ()
                found = {each.covers(required, lambda: self.test_files) for each in ran}
                likeness[run.command_key] = found
            if found := likeness[run.command_key] - {None}:
                (same if "same" in found else narrowed).append(run)
        doubted = None
        for run in same:
            if not self.stale_since(run, covers):
                if run.passed is not None:
                    return Standing("passed") if run.passed else Standing("failed", run.ending)
                doubted = doubted or run
        if doubted:
            return Standing("no_verdict", doubted.no_verdict or "")
        if narrowed and not (same and self.stale_since(narrowed[0], covers)):
            return Standing("narrowed", narrowed[0].command_line)
        if not same:
            return Standing("never")
        if same[0].passed is False:
            return Standing("failed", f"{same[0].ending}, and it has not run since the last change")
        return Standing("stale", self.stale_since(same[0], covers) or "")

    def _changed(self, trees: Trees, old: str, new: str) -> list[str] | None:
        if old not in self._changes and len(self._changes) < _COMPARED_TREES:
            try:
                changes = trees.changes(old, new)
            except GitError:
                self._changes[old] = None
                return None
            edited = (p for p, (_, entry) in changes.items() if not self._is_artifact(p, entry))
            paths = (Path(trees.top, path) for path in edited)
            self._changes[old] = [
                path.relative_to(self._root).as_posix()
                for path in paths
                if path.is_relative_to(self._root)
            ]
        return self._changes.get(old)

    def _is_artifact(self, path: str, entry: str | None) -> bool:
        known = self._artifacts.get(path)
        return known is not None and (known.is_report or entry in (None, known.entry))

    @cached_property
    def test_files(self) -> list[Path]:
        if not (self._trees and self._tree):
            return []
        names = filter(file_roles.holds_tests, self._trees.entries(self._tree.id))
        return [self._trees.top / name for name in names]


def _invocations(run: Run) -> Sequence[Invocation]:
    """The commands whose verdict is the run's."""
    text, folder = line_of(run.command), Path(os.path.normpath(Path(run.worktree, run.folder)))
    line, parts = shell.parse(text), lines.parts(text, folder)
    gating = (p for p in parts if p.command.index in line.passed_if_zero or len(line.commands) == 1)
    return [part.what for part in gating]
