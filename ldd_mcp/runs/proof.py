"""Whether a passing run shows a fix: the same command failed earlier, on other content."""

from collections.abc import Collection, Sequence
from itertools import dropwhile, takewhile

from ldd_mcp.runs import runner_output
from ldd_mcp.runs.run import Run
from ldd_mcp.text import one_line, pluralize, quoted

OUTSIDE_GIT = "without git, nothing shows which content it ran on"


def judge(
    run: Run,
    history: Sequence[Run],
    passed_tests: Collection[str],
    gone: Collection[str],
) -> Run:
    """`run` with its `fixes` and `caveat`. `history` is the same command's, newest first.

    `passed_tests` are those of its JUnit report. `gone` are tests that the source has lost.
    Only the latest failures in `history` need their output.
    """
    if not run.passed or run.fingerprint is None:
        return run
    failures = latest_failures(history)
    if not failures:
        return run
    reason = _flakiness(run, failures[0], history) or next(
        filter(None, (_lost_tests(run, each, passed_tests, gone) for each in failures)), None
    )
    if reason:
        return run._replace(caveat=f"not a fix, as {reason}")
    compared = run.junit and failures[0].junit
    caveat = run.caveat if compared else "tests not compared (no JUnit reports)"
    return run._replace(fixes=failures[0].id, caveat=caveat)


def reconsider(run: Run, history: Sequence[Run]) -> Run:
    """A run made since may have shown that this pass, or the failure before it, was luck."""
    if not run.passed or run.fingerprint is None:
        return run
    failure = next((each for each in history if each.id == run.fixes), None)
    reason = _flakiness(run, failure, history)
    return run._replace(fixes=None, caveat=f"not a fix, as {reason}") if reason else run


def latest_failures(history: Sequence[Run]) -> list[Run]:
    """The latest unbroken series of failures, since a test may have been dropped midway."""
    judged = (each for each in history if each.passed is not None and each.fingerprint)
    return list(takewhile(lambda each: not each.passed, dropwhile(lambda e: e.passed, judged)))


def _flakiness(run: Run, failure: Run | None, history: Sequence[Run]) -> str | None:
    for other in history:
        if other.passed is False and run.fingerprint in (other.fingerprint, other.left_behind):
            return f"it is flaky: the same content failed in {other.id}"
        if other.passed and failure and other.fingerprint == failure.fingerprint:
            return f"it is flaky: the content that failed in {failure.id} passed in {other.id}"
    if run.tests_flaky:
        return f"it is flaky: {pluralize(run.tests_flaky, 'test')} passed only on a rerun"
    return None


def _lost_tests(
    run: Run, failure: Run, passed: Collection[str], gone: Collection[str]
) -> str | None:
    """Any sign that a test which failed then was deleted or skipped, and not mended."""
    if failure.junit and not run.junit:
        return f"{failure.id} had a JUnit report and this run has none to compare"
    if failure.junit:
        lost = next((name for name in failure.failed_tests if not _passes(name, passed)), None)
    else:
        lost = next((name for name in failure.failed_tests if name in gone), None)
        lost = lost or runner_output.no_longer_listed(failure.output, run.output, run.tests_run)
    if lost is not None:
        return f"{quoted(one_line(lost, 100))} failed in {failure.id} and is now skipped or gone"
    if failure.junit and len(failure.failed_tests) == failure.tests_failed > 0:
        return None
    if run.tests_run is not None and run.tests_run < (failure.tests_run or 0):
        return (
            f"{pluralize(failure.tests_run or 0, 'test')} ran in {failure.id}, {run.tests_run} now"
        )
    if failure.tests_run and run.tests_skipped > failure.tests_skipped:
        return f"more tests are skipped than in {failure.id}"
    if _deselects_more(run, failure):
        return f"more tests are deselected than in {failure.id}"
    if run.test_files < failure.test_files:
        return f"a test file was deleted since {failure.id}"
    return None


def _deselects_more(run: Run, failure: Run) -> bool:
    # A filter that was there already also leaves out tests that were added since.
    if not (failure.tests_run and failure.output) or runner_output.deselected(failure.output):
        return False
    return runner_output.deselected(run.output) > 0


def _passes(name: str, passed: Collection[str]) -> bool:
    # A module that fails to load is reported as one failed test, under the module's name.
    return name in passed or any(each.startswith(f"{name}.") for each in passed)
