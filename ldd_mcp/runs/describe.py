"""Reading what a finished command showed by itself: its status, its output and its report."""

import hashlib
import os
import shlex
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from ldd_mcp.errors import RuleViolation
from ldd_mcp.masking.mask import mask, mask_words
from ldd_mcp.runs import runner_output
from ldd_mcp.runs.run import Run
from ldd_mcp.runs.watch import Tree, Watched
from ldd_mcp.text import clean, clip, printable
from ldd_mcp.verify.exit_status import (
    STATUS_HIDES_FAILURES,
    ends_in_failures,
    shows_failures,
    why_no_verdict,
)

_KEPT_OUTPUT = 16_000
_KEPT_WORD = 4_000
_KEPT_TESTS = 1_000
_KEPT_UNREPORTED_TESTS = 50
_SHELLS = ("sh", "bash", "zsh", "dash", "ksh")


class Described(NamedTuple):
    """A run that has not yet been compared with earlier ones."""

    run: Run
    tree: Tree | None
    reports: Sequence[Path] = ()
    passed_tests: Collection[str] = ()


def describe(watched: Watched, run_id: str) -> Described:
    command, finished, root, here = watched.command, watched.finished, watched.root, watched.folder
    started = datetime.fromtimestamp(watched.started, UTC)
    folder = (here.relative_to(root) if here.is_relative_to(root) else here).as_posix()
    text = finished.output.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    # Masked before it is cut, since half a secret is no longer recognised.
    output = mask(printable(text))
    summary = runner_output.summarize(output, with_names=finished.status != 0)
    run = Run(
        id=run_id,
        at=started.isoformat(timespec="microseconds").replace("+00:00", "Z"),
        command=_masked(command),
        command_key=_key(folder, command),
        status=finished.status,
        output=output[-_KEPT_OUTPUT:],
        seconds=round(watched.seconds, 2),
        worktree=str(root),
        folder=folder,
        commit=watched.commit,
        no_verdict=finished.cut_short or _why_no_verdict(finished.status, command, output),
        failed_tests=summary.failed_names[:_KEPT_UNREPORTED_TESTS],
        tests_run=summary.ran,
        tests_skipped=summary.skipped,
        tests_flaky=runner_output.reruns(output),
    )
    described = _with_any_report(run, watched, started)
    if described.run.passed and not described.run.junit and ends_in_failures(output):
        return described._replace(run=described.run._replace(no_verdict=STATUS_HIDES_FAILURES))
    return described


def _with_any_report(run: Run, watched: Watched, started: datetime) -> Described:
    if watched.report is None or run.no_verdict:
        return Described(run, watched.tree)
    if watched.report_untouched:
        caveat = "its JUnit report was not used, as it did not write it"
        return Described(run._replace(caveat=caveat), watched.tree)
    return _with_report(run, watched.tree, watched.report, started)


def _key(folder: str, command: Sequence[str]) -> str:
    return hashlib.sha256(b"\0".join(map(os.fsencode, (folder, *command)))).hexdigest()[:32]


def _masked(command: Sequence[str]) -> tuple[str, ...]:
    masked = mask_words([clean(word) for word in command])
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


def _with_report(run: Run, tree: Tree | None, report: Path, started: datetime) -> Described:
    from ldd_mcp.verify import junit

    try:
        tests = junit.read_tests(report, not_before=started)
    except RuleViolation as refusal:
        return Described(
            run._replace(caveat=f"its JUnit report was not used: {refusal.rule}"), tree
        )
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
    return Described(run, tree, junit.report_files(report), passed)
