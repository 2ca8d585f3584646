"""Telling the files that commands write, such as reports and logs, from the content under test.

A file is an artifact if a run created it, and only for as long as nothing but a run changes it.
"""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from ldd_mcp.runs.content import Snapshot
from ldd_mcp.store.database import Db

# Stands for the content of a JUnit report, which is an artifact whoever rewrites it.
_REPORT = b"report"


class Artifact(NamedTuple):
    entry: bytes
    """Its content as the last run left it."""
    since: str
    """The start of the run that first wrote it."""

    @property
    def is_report(self) -> bool:
        return self.entry == _REPORT


class Classified(NamedTuple):
    artifacts: dict[bytes, Artifact]
    edited: list[bytes]
    """What changed during the run, and may be someone's edit."""


def classify(
    known: Mapping[bytes, Artifact],
    before: Snapshot,
    after: Snapshot,
    reports: Collection[bytes],
    at: str,
) -> Classified:
    artifacts = {
        path: artifact
        for path, artifact in known.items()
        if artifact.is_report or after.entries.get(path) == artifact.entry
    }
    artifacts |= {path: Artifact(_REPORT, at) for path in reports if path not in artifacts}
    edited = []
    for path in sorted(before.differences(after) - artifacts.keys()):
        is_untracked = path in after.untracked
        if path not in known and (path in before.entries or not is_untracked):
            edited.append(path)
        # An older untracked file may be a log, so only its first change counts as an edit.
        if path in after.entries and (path in known or is_untracked):
            artifacts[path] = Artifact(
                after.entries[path], known[path].since if path in known else at
            )
    return Classified(artifacts, edited)


def left_by_runs(known: Mapping[bytes, Artifact], now: Snapshot, *, up_to: str) -> set[bytes]:
    """The paths to leave out when comparing `now` with the run that started at `up_to`."""
    return {
        path
        for path, artifact in known.items()
        if artifact.is_report
        or (artifact.since <= up_to and now.entries.get(path) == artifact.entry)
    }


def load(db: Db, worktree: Path) -> dict[bytes, Artifact]:
    query = "SELECT path, entry, since FROM run_artifacts WHERE worktree = ?"
    rows = db.execute(query, (os.fsencode(worktree),))
    return {path: Artifact(entry, since) for path, entry, since in rows}


def save(db: Db, worktree: Path, artifacts: Mapping[bytes, Artifact]) -> None:
    key = os.fsencode(worktree)
    for (other,) in db.execute("SELECT DISTINCT worktree FROM run_artifacts").fetchall():
        if other == key or not Path(os.fsdecode(other)).is_dir():
            db.execute("DELETE FROM run_artifacts WHERE worktree = ?", (other,))
    db.executemany(
        "INSERT INTO run_artifacts VALUES (?, ?, ?, ?)",
        [(key, path, *artifact) for path, artifact in artifacts.items()],
    )
