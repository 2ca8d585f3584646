"""Judging a command that has ended, and storing it as a run."""

import hashlib
import os
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from ldd_mcp import git
from ldd_mcp.diff.trees import Tree, Trees
from ldd_mcp.errors import RuleViolation
from ldd_mcp.masking.mask import mask, mask_words
from ldd_mcp.project import worktree_top
from ldd_mcp.runners.output import Output
from ldd_mcp.runs import artifacts, fixes, storage
from ldd_mcp.runs.judge import why_no_verdict
from ldd_mcp.runs.run import Run
from ldd_mcp.runs.watch import Seen
from ldd_mcp.store.database import random_id
from ldd_mcp.store.store import Store
from ldd_mcp.text import clean, clip, one_line, printable

_KEPT_OUTPUT = 16_000
_KEPT_WORD = 4_000
_KEPT_TESTS = 1_000
_KEPT_UNREPORTED_TESTS = 50
_KEPT_PATHS = 3


class _Judged(NamedTuple):
    """A run that has not yet been compared with earlier ones."""

    run: Run
    reports: Sequence[Path] = ()
    passed_tests: Collection[str] = ()


def record(store: Store, seen: Seen, *, max_runs: int, run_id: str | None = None) -> Run:
    """Git does its work before the store is locked."""
    judged = _judge(seen, run_id or random_id("r"))
    run, fault = judged.run, seen.tree_fault
    if seen.before and seen.after and (top := worktree_top(seen.root)):
        try:
            run = _on_content(store, Trees(top), seen.before, seen.after, judged)
        except (git.GitError, OSError) as error:
            fault = str(error)
    if run.fingerprint is None:
        reason = f"as git failed ({one_line(fault, 400)})" if fault else "without git"
        run = run._replace(caveat=f"{reason}, nothing shows which content it ran on")
    with store.write() as db:
        storage.add(db, run)
        storage.prune(db, max_runs)
    return run


def _judge(seen: Seen, run_id: str) -> _Judged:
    started = datetime.fromtimestamp(seen.started, UTC)
    here, root = seen.folder, seen.root
    folder = (here.relative_to(root) if here.is_relative_to(root) else here).as_posix()
    # Masked before it is cut, since half a secret is no longer recognised.
    text = mask(printable(seen.output.replace("\r\n", "\n").replace("\r", "\n")))
    output = Output(text)
    words = mask_words([clean(word) for word in seen.command])
    run = Run(
        id=run_id,
        at=started.isoformat(timespec="microseconds").replace("+00:00", "Z"),
        command=tuple(clip(word, _KEPT_WORD) for word in words),
        command_key=_key(folder, seen.command),
        status=seen.status,
        output=text[-_KEPT_OUTPUT:],
        seconds=round(seen.seconds, 2),
        worktree=str(root),
        folder=folder,
        commit=seen.commit,
        no_verdict=seen.cut_short or why_no_verdict(seen.status, seen.line, output),
        failed_tests=output.failed_tests[:_KEPT_UNREPORTED_TESTS] if seen.status else (),
        tests_run=output.counts.get("ran"),
        tests_skipped=output.counts["skipped"],
        tests_flaky=output.counts["reruns"],
    )
    judged = _Judged(run)
    if seen.report and not run.no_verdict:
        judged = _with_report(run, seen.report, started, untouched=seen.report_untouched)
    if judged.run.passed and not judged.run.junit and output.ends_in_failures:
        cause = "exited with status 0, yet its test runner's last summary counts failures"
        return judged._replace(run=judged.run._replace(no_verdict=cause))
    return judged


def _key(folder: str, command: Sequence[str]) -> str:
    return hashlib.sha256(b"\0".join(map(os.fsencode, (folder, *command)))).hexdigest()[:32]


def _with_report(run: Run, report: Path, started: datetime, *, untouched: bool) -> _Judged:
    from ldd_mcp.verify import junit

    if untouched:
        return _Judged(run._replace(caveat="its JUnit report was not used, as it did not write it"))
    try:
        tests = junit.read_tests(report, not_before=started)
    except RuleViolation as refusal:
        return _Judged(run._replace(caveat=f"its JUnit report was not used: {refusal.rule}"))
    # Stored names are masked, so those that they are compared with must be too.
    failed = sorted(map(mask, tests.failed - {junit.OUTSIDE_ANY_TEST}))
    passed = frozenset(map(mask, tests.passed))
    nothing_ran = not (tests.failed or passed or run.status)
    run = run._replace(
        junit=True,
        failed_tests=tuple(failed[:_KEPT_TESTS]),
        tests_failed=len(tests.failed),
        tests_run=len(failed) + len(passed),
        tests_flaky=tests.flaky or run.tests_flaky,
        no_verdict="ran no tests, by its JUnit report" if nothing_ran else None,
    )
    return _Judged(run, junit.report_files(report), passed)


def _on_content(store: Store, trees: Trees, before: Tree, after: Tree, judged: _Judged) -> Run:
    """The run with its fingerprint, and with what earlier runs of its command show."""
    run, top = judged.run, trees.top
    with store.read() as db:
        known = artifacts.load(db, top)
        history = fixes.history(db, run) if run.passed else []
    reports = [p.relative_to(top).as_posix() for p in judged.reports if p.is_relative_to(top)]
    found = artifacts.classify(known, trees, before, after, reports, run.at)
    if found.artifacts != known:
        with store.write() as db:
            artifacts.save(db, top, known, found.artifacts)
    run = run._replace(fingerprint=trees.without(before.id, found.ignored))
    if found.edited:
        run = _with_edits(run, found.edited, trees.without(after.id, found.ignored))
    return fixes.judge(run, history, judged.passed_tests, trees, found.ignored)


def _with_edits(run: Run, edited: Sequence[str], left_behind: str) -> Run:
    names = tuple(one_line(printable(path), 200) for path in edited[:_KEPT_PATHS])
    run = run._replace(edited=names, left_behind=left_behind)
    if not run.passed:
        return run
    return run._replace(
        no_verdict=f"ran while {', '.join(names)} changed. Run it again; "
        "if the command itself writes that, have git ignore it"
    )
