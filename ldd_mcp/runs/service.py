"""Making a run: watch the work tree around the command, judge what happened, and store it."""

import hashlib
import os
import re
import shlex
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from ldd_mcp import git
from ldd_mcp.errors import LddError, RuleViolation
from ldd_mcp.masking import mask
from ldd_mcp.project import Project
from ldd_mcp.runs import artifacts, checkout, content, process, proof, runner_output
from ldd_mcp.runs import storage as runs
from ldd_mcp.runs.content import Snapshot
from ldd_mcp.runs.run import ID_PREFIX, Run
from ldd_mcp.store import records
from ldd_mcp.store.store import Db
from ldd_mcp.text import clean, clip, one_line, printable
from ldd_mcp.verify.exit_status import shows_failures, why_no_verdict

_KEPT_OUTPUT = 16_000
_KEPT_WORD = 4_000
_KEPT_TESTS = 1_000
_KEPT_UNREPORTED_TESTS = 20
_KEPT_PATHS = 3
_SHELLS = ("sh", "bash", "zsh", "dash", "ksh")


class Observed(NamedTuple):
    """A finished command, before it is compared with earlier runs."""

    run: Run
    mid_line: bool
    top: Path | None
    before: Snapshot | None
    after: Snapshot | None
    report: Path | None
    passed_tests: Collection[str]


def new_id() -> str:
    return ID_PREFIX + os.urandom(6).hex()


def observe(project: Project, command: Sequence[str], junit: str | None, run_id: str) -> Observed:
    """Run the command in the current folder. Nothing here reads or writes the store."""
    here = Path.cwd()
    root = project.root if here == project.root else (project.worktree_of(here) or project).root
    top = commit = before = after = None
    with suppress(LddError, OSError):
        if top := content.work_tree_of(root):
            commit, before = checkout.commit(top), content.snapshot(top)
    report = here / name if (name := junit or _report_named_by(command)) else None
    old_report = _stamp(report)
    started, clock = datetime.now(UTC), time.monotonic()
    finished = process.execute(command)
    seconds = round(time.monotonic() - clock, 2)
    with suppress(LddError, OSError):
        after = content.snapshot(top) if top and before else None

    folder = (here.relative_to(root) if here.is_relative_to(root) else here).as_posix()
    text = finished.output.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    # Masked before it is cut, since half a secret is no longer recognised.
    output = mask(printable(text))
    summary = runner_output.summarize(output, with_names=finished.status != 0)
    run = Run(
        id=run_id,
        at=records.written(started),
        command=_masked(command),
        command_key=_key(folder, command),
        status=finished.status,
        output=output[-_KEPT_OUTPUT:],
        seconds=seconds,
        worktree=str(root),
        folder=folder,
        commit=commit,
        no_verdict=finished.cut_short or _why_no_verdict(finished.status, command, output),
        failed_tests=summary.failed_names[:_KEPT_UNREPORTED_TESTS],
        tests_run=summary.ran,
        tests_skipped=summary.skipped,
    )
    passed: Collection[str] = ()
    if report and not run.no_verdict:
        run, passed = _with_report(run, report, started, old_report)
    return Observed(run, finished.mid_line, top, before, after, report, passed)


def record(db: Db, observed: Observed, *, max_runs: int) -> Run:
    run, top, before, after = observed.run, observed.top, observed.before, observed.after
    if top and before and after:
        known = artifacts.load(db, top)
        changes = artifacts.classify(known, before, after, _report_paths(observed, top), run.at)
        if changes.artifacts != known:
            artifacts.save(db, top, changes.artifacts)
        ignored = changes.artifacts.keys() | (known.keys() - after.entries.keys())
        run = run._replace(fingerprint=before.fingerprint(ignored))
        if changes.edited:
            run = _with_edits(run, changes.edited, after.fingerprint(ignored))
        history = runs.history(db, run.command_key)
        if run.passed is False or proof.latest_failures(history):
            run = run._replace(test_files=before.count_test_files())
        is_defined = cache(
            partial(_is_defined, top, Path(run.worktree, run.folder), ignored=tuple(ignored))
        )
        run = proof.judge(run, history, observed.passed_tests, is_defined)
    else:
        run = run._replace(caveat=proof.OUTSIDE_GIT)
    runs.add(db, run)
    runs.prune(db, max_runs)
    return run


def _key(folder: str, command: Sequence[str]) -> str:
    return hashlib.sha256(b"\0".join(map(os.fsencode, (folder, *command)))).hexdigest()[:32]


def _masked(command: Sequence[str]) -> tuple[str, ...]:
    """A secret may be known only by the word before it, as in `--password x`."""
    words = [clean(word) for word in command]
    masked = [mask(word) for word in words]
    for index in range(1, len(words)):
        lead = f"{words[index - 1]} "
        if words[index - 1].startswith("-") and masked[index] == words[index]:
            pair = mask(lead + words[index])
            masked[index] = pair[len(lead) :] if pair.startswith(lead) else masked[index]
    return tuple(clip(word, _KEPT_WORD) for word in masked)


def _why_no_verdict(status: int, command: Sequence[str], output: str) -> str | None:
    line = shlex.join(command)
    if cause := why_no_verdict(status, line, output):
        return cause
    if status == 0 and output and any(Path(word).name in _SHELLS for word in command[:10]):
        from ldd_mcp.verify.shell import hidden_status

        if (hidden := hidden_status(line)) and shows_failures(output):
            return f"exited with 0, yet its output shows failures: {hidden}"
    return None


def _report_named_by(command: Sequence[str]) -> str | None:
    """The path in pytest's own option, so that nobody has to type it twice."""
    match = re.search(r"\0--junit-?xml[=\0]([^\0]+)", "\0".join(command))
    return match and match[1]


def _stamp(path: Path | None) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        if path and path.is_file():
            return path.stat().st_ctime_ns, path.stat().st_mtime_ns
    return None


def _with_report(
    run: Run, report: Path, started: datetime, old_stamp: tuple[int, int] | None
) -> tuple[Run, Collection[str]]:
    from ldd_mcp.verify import junit

    if old_stamp and old_stamp == _stamp(report):
        return run._replace(caveat="its JUnit report was not used, as it did not write it"), ()
    try:
        tests = junit.read_tests(report, not_before=started)
    except RuleViolation as refusal:
        return run._replace(caveat=f"its JUnit report was not used: {refusal.rule}"), ()
    # Stored names are masked, so those that they are compared with must be too.
    failed, passed = (sorted(map(mask, names)) for names in (tests.failed, tests.passed))
    nothing_ran = not (failed or passed or run.status)
    run = run._replace(
        junit=True,
        failed_tests=tuple(failed[:_KEPT_TESTS]),
        tests_failed=len(failed),
        tests_run=len(failed) + len(passed),
        tests_flaky=tests.flaky,
        no_verdict="ran no tests, by its JUnit report" if nothing_ran else None,
    )
    return run, frozenset(passed)


def _report_paths(observed: Observed, top: Path) -> list[bytes]:
    report = observed.report
    if not (report and observed.run.junit):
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


def _is_defined(top: Path, folder: Path, test: str, *, ignored: Sequence[bytes]) -> bool:
    """Whether a test that a runner named is still in the source. True if that cannot be told."""
    file, _, qualified = test.partition("::")
    name = (qualified or file).rpartition("::")[2]
    if qualified:
        for source in (folder / file, top / file):
            with suppress(OSError, ValueError):
                text = source.read_text(encoding="utf-8", errors="replace")
                # An inherited test is defined in another file.
                if "::" not in qualified or name in text:
                    return re.search(rf"^[^#\n]*\b{re.escape(name)}\b", text, re.M) is not None
    try:
        holders = git.ask(top, "grep", "--untracked", "-IlzwF", "-e", name, timeout=2) or ""
    except git.GitTimeout:
        return True
    return any(os.fsencode(path) not in ignored for path in holders.split("\0") if path)
