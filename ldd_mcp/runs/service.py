"""Comparing a finished command with earlier runs, and storing it."""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from ldd_mcp import git
from ldd_mcp.runs import artifacts, proof, storage
from ldd_mcp.runs.describe import Described
from ldd_mcp.runs.run import Run
from ldd_mcp.store.database import Db
from ldd_mcp.text import one_line, printable

_KEPT_PATHS = 3
# The search runs while the store is locked.
_SEARCH_SECONDS = 2
_SEARCHED_NAMES = 200


def record(db: Db, described: Described, *, max_runs: int) -> Run:
    run = described.run
    if described.tree is None:
        run = run._replace(caveat=proof.OUTSIDE_GIT)
    else:
        top, before, after = described.tree
        known = artifacts.load(db, top)
        reports = _report_paths(described.report, top)
        changes = artifacts.classify(known, before, after, reports, run.at)
        if changes.artifacts != known:
            artifacts.save(db, top, changes.artifacts)
        ignored = changes.artifacts.keys() | (known.keys() - after.entries.keys())
        run = run._replace(fingerprint=before.fingerprint(ignored))
        if changes.edited:
            run = _with_edits(run, changes.edited, after.fingerprint(ignored))
        history = storage.history(db, run.command_key)
        failures = proof.latest_failures(history) if run.passed else []
        if failures or run.passed is False:
            run = run._replace(test_files=before.count_test_files())
        unreported = {name for each in failures if not each.junit for name in each.failed_tests}
        gone = _gone_from_source(unreported, top, Path(run.worktree, run.folder), ignored)
        run = proof.judge(run, history, described.passed_tests, gone)
    storage.add(db, run)
    storage.prune(db, max_runs)
    return run


def _report_paths(report: Path | None, top: Path) -> list[bytes]:
    if report is None:
        return []
    paths = report.resolve().glob("*.xml") if report.is_dir() else [report.resolve()]
    return [os.fsencode(p.relative_to(top).as_posix()) for p in paths if p.is_relative_to(top)]


def _with_edits(run: Run, edited: Sequence[bytes], left_behind: str) -> Run:
    names = tuple(one_line(printable(os.fsdecode(path)), 200) for path in edited[:_KEPT_PATHS])
    run = run._replace(edited=names, left_behind=left_behind)
    if not run.passed:
        return run
    return run._replace(
        no_verdict=f"ran while {', '.join(names)} changed. Run it again; "
        "if the command itself writes that, have git ignore it"
    )


def _gone_from_source(
    tests: Collection[str], top: Path, folder: Path, ignored: Collection[bytes]
) -> set[str]:
    """Those of the tests, as a runner's output names them, that the source no longer holds."""
    gone = set()
    to_search: dict[str, str] = {}
    for test in tests:
        file, *_, name = ("", test) if "::" not in test else test.split("::")
        text = _first_readable(folder / file, top / file) if file else None
        if text is not None and re.search(rf"^[^#\n]*\b{re.escape(name)}\b", text, re.MULTILINE):
            continue
        # A method may be inherited from another file. A function cannot.
        if text is not None and (name in text or test.count("::") == 1):
            gone.add(test)
        elif len(to_search) < _SEARCHED_NAMES:
            to_search[test] = name
    if to_search:
        patterns = (word for name in to_search.values() for word in ("-e", name))
        with suppress(git.GitTimeout):
            hits = git.ask(top, "grep", "--untracked", "-IozwF", *patterns, timeout=_SEARCH_SECONDS)
            places = (line.split("\0") for line in (hits or "").split("\n"))
            found = {place[-1] for place in places if os.fsencode(place[0]) not in ignored}
            gone.update(test for test, name in to_search.items() if name not in found)
    return gone


def _first_readable(*paths: Path) -> str | None:
    for path in paths:
        with suppress(OSError, ValueError):
            if path.is_file():
                return path.read_text(encoding="utf-8", errors="replace")
    return None
