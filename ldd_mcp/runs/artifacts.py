"""Telling the files that commands write, such as reports and logs, from the content under test.

A file is an artifact if a run created it, and only for as long as nothing but a run changes it.
"""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from ldd_mcp.diff.trees import Tree, Trees
from ldd_mcp.store.database import Db

# Stands for the content of a JUnit report, which is an artifact whoever rewrites it.
_REPORT = "report"


class Artifact(NamedTuple):
    entry: str
    """Its content as the last run left it."""
    since: str
    """The start of the run that first wrote it."""

    @property
    def is_report(self) -> bool:
        return self.entry == _REPORT


class Classified(NamedTuple):
    artifacts: dict[str, Artifact]
    edited: list[str]
    """What changed during the run, and may be someone's edit."""
    ignored: set[str]
    """The paths to leave out of the run's fingerprint."""


def classify(
    known: Mapping[str, Artifact],
    trees: Trees,
    before: Tree,
    after: Tree,
    reports: Collection[str],
    at: str,
) -> Classified:
    entries = trees.entries(after.id) if known else {}
    artifacts = {
        path: artifact
        for path, artifact in known.items()
        if artifact.is_report or entries.get(path) == artifact.entry
    }
    artifacts |= {path: Artifact(_REPORT, at) for path in reports if path not in artifacts}
    edited = []
    for path, (old, new) in sorted(trees.changes(before.id, after.id).items()):
        if path in artifacts:
            continue
        is_untracked = path in after.untracked
        if path not in known and (old or not is_untracked):
            edited.append(path)
        # An older untracked file may be a log, so only its first change counts as an edit.
        if new and (path in known or is_untracked):
            artifacts[path] = Artifact(new, known[path].since if path in known else at)
    return Classified(artifacts, edited, artifacts.keys() | (known.keys() - entries.keys()))


def fingerprint(known: Mapping[str, Artifact], trees: Trees, now: Tree, *, up_to: str) -> str:
    """That of the present content, to compare with the run that started at `up_to`."""
    entries = trees.entries(now.id) if known else {}
    ignored = {
        path
        for path, artifact in known.items()
        if artifact.is_report or (artifact.since <= up_to and entries.get(path) == artifact.entry)
    }
    return trees.without(now.id, ignored & entries.keys())


def load(db: Db, worktree: Path) -> dict[str, Artifact]:
    query = "SELECT path, entry, since FROM run_artifacts WHERE worktree = ?"
    rows = db.execute(query, (os.fsencode(worktree),))
    return {os.fsdecode(path): Artifact(entry.decode(), since) for path, entry, since in rows}


def save(db: Db, worktree: Path, old: Mapping[str, Artifact], new: Mapping[str, Artifact]) -> None:
    """Only the difference is written, since another run may have ended meanwhile."""
    key = os.fsencode(worktree)
    for (other,) in db.execute("SELECT DISTINCT worktree FROM run_artifacts").fetchall():
        if not Path(os.fsdecode(other)).is_dir():
            db.execute("DELETE FROM run_artifacts WHERE worktree = ?", (other,))
    db.executemany(
        "DELETE FROM run_artifacts WHERE worktree = ? AND path = ?",
        [(key, os.fsencode(path)) for path in old.keys() - new.keys()],
    )
    db.executemany(
        "INSERT OR REPLACE INTO run_artifacts VALUES (?, ?, ?, ?)",
        [
            (key, os.fsencode(path), artifact.entry.encode(), artifact.since)
            for path, artifact in new.items() - old.items()
        ],
    )
