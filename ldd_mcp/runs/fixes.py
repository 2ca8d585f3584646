"""Whether a passing run shows a fix: the same command failed there before the code changed."""

import re
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from itertools import dropwhile, takewhile
from typing import NamedTuple

from ldd_mcp.diff.trees import Trees
from ldd_mcp.files import decode
from ldd_mcp.git import GitError
from ldd_mcp.runners.output import Output, pattern_for
from ldd_mcp.runs import file_roles, storage
from ldd_mcp.runs.run import Run
from ldd_mcp.store.database import Db
from ldd_mcp.text import one_line, pluralize, printable, quoted

_COMPARED_OUTPUTS = 5
_READ_FILES = 20
_NAMED_FILES = 3
#: For this long, a command that ran tests must still show some. It may have changed its runner.
_EXPECTS_TESTS = timedelta(days=1)
_DEFINES = r"(?:def|func|fn|fun|void) +(?:\([^)]*\) *)?"


class _Edit(NamedTuple):
    """A changed file that may hold tests, without its comments."""

    path: str
    old: str
    new: str


def history(db: Db, run: Run) -> list[Run]:
    """The same command's runs in the same work tree, newest first.

    Only the latest failures have their output.
    """
    # Runs stored in format 4 have a shorter fingerprint, which no tree's id can be compared with.
    runs = [
        each
        for each in storage.history(db, run.command_key)
        if each.worktree == run.worktree and len(each.fingerprint or "") >= 40
    ]
    compared = {each.id for each in _latest_failures(runs)[:_COMPARED_OUTPUTS]}
    return [storage.load(db, each.id) if each.id in compared else each for each in runs]


def judge(run: Run, history: Sequence[Run], passed_tests: Collection[str], trees: Trees) -> Run:
    """`run` with its `fixes` and `caveat`. `passed_tests` are those of its JUnit report."""
    failures = _latest_failures(history)
    if run.passed and (earlier := _with_tests_that_vanished(run, history)):
        ran = pluralize(earlier.tests_run or 0, "test")
        return run._replace(no_verdict=f"shows no tests, though {ran} ran in {earlier.id}")
    if not run.passed or not failures:
        return run
    if reason := _flakiness(run, failures[0], history):
        return run._replace(caveat=f"not a fix, as {reason}")
    try:
        # A test may have been dropped midway, so the comparison starts at the first failure.
        first, last = failures[-1].fingerprint or "", failures[0].fingerprint or ""
        changes = trees.changes(first, run.fingerprint or "")
        latest = list(trees.changes(last, run.fingerprint or ""))
        edits = _edits(trees, changes, failures)
    except GitError:
        return run._replace(caveat=f"not compared with {failures[0].id}, whose files are not kept")
    lost = (_lost_tests(run, each, passed_tests, edits) for each in failures)
    reason = next(filter(None, lost), None)
    among_tests = [sides for path, sides in changes.items() if file_roles.is_among_tests(path)]
    if not reason and sum((new is None) - (old is None) for old, new in among_tests) > 0:
        reason = f"a test file was deleted since {failures[-1].id}"
    tests_code = "tests" in run.kinds or not run.kinds
    if not reason and tests_code and not any(map(file_roles.is_under_test, latest)):
        reason = f"only {_named(latest)} changed since {failures[0].id}, and no code under test"
    if reason:
        return run._replace(caveat=f"not a fix, as {reason}")
    notes = [run.caveat]
    if own := [e.path for e in edits if any(_holds(e, n) for n in failures[0].failed_tests)]:
        notes.append(f"the failing test's file changed too ({_named(own)})")
    if tests_code and not (run.junit and failures[0].junit):
        unseen = "" if run.tests_run else ", and its output does not show skipped tests"
        notes.append(f"tests not compared (no JUnit reports){unseen * bool(run.kinds)}")
    return run._replace(fixes=failures[0].id, caveat="; ".join(filter(None, notes)) or None)


def _with_tests_that_vanished(run: Run, history: Sequence[Run]) -> Run | None:
    last = next((each for each in history if each.passed is not None), None)
    if not (last and last.tests_run) or run.partial or run.tests_run:
        return None
    is_recent = datetime.fromisoformat(run.at) - datetime.fromisoformat(last.at) < _EXPECTS_TESTS
    return last if is_recent and not Output(run.output).shows_tests else None


def reconsider(run: Run, history: Sequence[Run]) -> Run:
    """A run made since may have shown that this pass, or the failure before it, was luck."""
    if not run.passed or run.fingerprint is None:
        return run
    failure = next((each for each in history if each.id == run.fixes), None)
    reason = _flakiness(run, failure, history)
    return run._replace(fixes=None, caveat=f"not a fix, as {reason}") if reason else run


def _latest_failures(history: Sequence[Run]) -> list[Run]:
    """The latest unbroken series of failures, since a test may have been dropped midway."""
    judged = (each for each in history if each.passed is not None)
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
    run: Run, failure: Run, passed: Collection[str], edits: Sequence[_Edit]
) -> str | None:
    """Any sign that a test which failed then was deleted or skipped, and not mended."""
    if failure.junit and not run.junit:
        return f"{failure.id} had a JUnit report and this run has none to compare"
    if failure.junit:
        lost = next((name for name in failure.failed_tests if not _passes(name, passed)), None)
    else:
        lost = next((name for name in failure.failed_tests if _is_dropped(name, edits)), None)
        lost = lost or Output(run.output).no_longer_listed(Output(failure.output))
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
    return None


def _deselects_more(run: Run, failure: Run) -> bool:
    # A filter that was there already also leaves out tests that were added since.
    if not (failure.tests_run and failure.output) or Output(failure.output).counts["deselected"]:
        return False
    return Output(run.output).counts["deselected"] > 0


def _passes(name: str, passed: Collection[str]) -> bool:
    # A module that fails to load is reported as one failed test, under the module's name.
    return name in passed or any(each.startswith(f"{name}.") for each in passed)


def _edits(
    trees: Trees, changes: dict[str, tuple[str | None, str | None]], failures: Sequence[Run]
) -> list[_Edit]:
    if not any(each.failed_tests for each in failures):
        return []

    def source(entry: str | None) -> str:
        if not entry or not entry.startswith("100"):
            return ""
        text = decode(trees.git("cat-file", "blob", entry.split()[1]))
        return re.sub(r"(?m)^\s*(?:#(?!\[)|//(?!go:)).*", "", text)

    paths = sorted(changes, key=lambda path: not file_roles.is_among_tests(path))
    sources = [path for path in paths if not file_roles.is_prose(path)][:_READ_FILES]
    return [_Edit(path, *map(source, changes[path])) for path in sources]


def _definition(test: str) -> str:
    """A pattern for where the source defines a test, as a function or by its title."""
    name = re.escape(re.sub(r"\[.*", "", test).rpartition("::")[2])
    return rf"""\b{_DEFINES}{name}\b|\(\s*["'`]{name}["'`]"""


def _holds(edit: _Edit, test: str) -> bool:
    file = test.partition("::")[0]
    if f"/{edit.path}".endswith(f"/{file}"):
        return True
    # A JUnit report joins a test's class and name with a dot.
    name = test if " " in test or "::" in test else test.rpartition(".")[2]
    return re.search(_definition(name), edit.old) is not None


def _is_dropped(test: str, edits: Sequence[_Edit]) -> bool:
    """Whether the edits deleted or skipped a test, or emptied a test file that did not load."""
    own = [edit for edit in edits if _holds(edit, test)]
    skip = pattern_for("skip")
    if any(len(skip.findall(edit.new)) > len(skip.findall(edit.old)) for edit in own):
        return True
    if any(edit.path.endswith(test) for edit in own):
        return not any(re.search(r"\btest|Test|import \*|>>>", edit.new) for edit in own)
    was_there = any(re.search(_definition(test), edit.old) for edit in own)
    return was_there and not any(re.search(_definition(test), edit.new) for edit in edits)


def _named(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - _NAMED_FILES} more" if len(paths) > _NAMED_FILES else ""
    return ", ".join(one_line(printable(path), 100) for path in paths[:_NAMED_FILES]) + more
