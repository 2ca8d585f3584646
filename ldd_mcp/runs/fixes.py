"""Whether a passing run shows a fix: the same command failed earlier, on other content."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import dropwhile, takewhile
from pathlib import Path

from ldd_mcp import git
from ldd_mcp.diff.trees import Trees
from ldd_mcp.files import decode
from ldd_mcp.runners.output import Output
from ldd_mcp.runs import storage
from ldd_mcp.runs.run import Run
from ldd_mcp.store.database import Db
from ldd_mcp.text import one_line, pluralize, quoted

_COMPARED_OUTPUTS = 5
_SEARCH_SECONDS = 2
_SEARCHED_NAMES = 200
_PROSE_FILES = (".md", ".rst", ".txt", ".log")
_TEST_FILE = r"(?:^|[/._-])(?:[tT]ests?|[sS]pecs?)[/._-]|Tests?\."
_SKIPS_ITS_FILE = r"^\S.*\bimportorskip\(|allow_module_level|^pytestmark\b.*\bskip"


def history(db: Db, run: Run) -> list[Run]:
    """The runs of the same command, newest first. Only the latest failures have their output."""
    # Runs stored in format 4 have a shorter fingerprint, which no tree's id can be compared with.
    runs = [
        each for each in storage.history(db, run.command_key) if len(each.fingerprint or "") >= 40
    ]
    compared = {each.id for each in _latest_failures(runs)[:_COMPARED_OUTPUTS]}
    return [storage.load(db, each.id) if each.id in compared else each for each in runs]


def judge(
    run: Run,
    history: Sequence[Run],
    passed_tests: Collection[str],
    trees: Trees,
    ignored: Collection[str],
) -> Run:
    """`run` with its `fixes` and `caveat`. `passed_tests` are those of its JUnit report."""
    failures = _latest_failures(history)
    if run.fingerprint and (failures or run.passed is False):
        test_files = filter(re.compile(_TEST_FILE).search, trees.entries(run.fingerprint))
        run = run._replace(test_files=len(list(test_files)))
    if not run.passed or not failures:
        return run
    unreported = {name for each in failures if not each.junit for name in each.failed_tests}
    top, folder = trees.top, Path(run.worktree, run.folder)
    files = {name for name in unreported if name.endswith(".py")}
    gone = _gone_from_source(unreported - files, top, folder, ignored)
    gone |= {name for name in files if _runs_no_tests(run, folder / name, top / name)}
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
    run: Run, failure: Run, passed: Collection[str], gone: Collection[str]
) -> str | None:
    """Any sign that a test which failed then was deleted or skipped, and not mended."""
    if failure.junit and not run.junit:
        return f"{failure.id} had a JUnit report and this run has none to compare"
    if failure.junit:
        lost = next((name for name in failure.failed_tests if not _passes(name, passed)), None)
    else:
        lost = next((name for name in failure.failed_tests if name in gone), None)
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
    if run.test_files < failure.test_files:
        return f"a test file was deleted since {failure.id}"
    return None


def _deselects_more(run: Run, failure: Run) -> bool:
    # A filter that was there already also leaves out tests that were added since.
    if not (failure.tests_run and failure.output) or Output(failure.output).counts["deselected"]:
        return False
    return Output(run.output).counts["deselected"] > 0


def _passes(name: str, passed: Collection[str]) -> bool:
    # A module that fails to load is reported as one failed test, under the module's name.
    return name in passed or any(each.startswith(f"{name}.") for each in passed)


def _runs_no_tests(run: Run, *places: Path) -> bool:
    """Whether a test file that did not load was emptied or skipped whole, and not mended."""
    text = _first_readable(*places)
    if text is None:
        # It may lie under another folder. The count of test files shows a deletion.
        return False
    if run.tests_skipped and re.search(_SKIPS_ITS_FILE, text, re.MULTILINE):
        return True
    holds_tests = re.search(r"^[^#\n]*(?:\btest|Test|import \*|>>>)", text, re.MULTILINE)
    return not holds_tests and places[0].name.startswith("test_")


def _gone_from_source(
    tests: Collection[str], top: Path, folder: Path, ignored: Collection[str]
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
            hits = git.ask(top, "grep", "--untracked", "-IzwF", *patterns, timeout=_SEARCH_SECONDS)
            found = _words_in_code(hits or "", ignored)
            gone.update(test for test, name in to_search.items() if name not in found)
    return gone


def _words_in_code(hits: str, ignored: Collection[str]) -> set[str]:
    """The words of the lines that `git grep -z` found, outside comments and prose."""
    words = set()
    for hit in hits.split("\n"):
        path, _, line = hit.partition("\0")
        if path not in ignored and not path.endswith(_PROSE_FILES):
            words.update(re.findall(r"\w+", re.split(r"#(?!\[)|//", line)[0]))
    return words


def _first_readable(*paths: Path) -> str | None:
    for path in paths:
        with suppress(OSError, ValueError):
            if path.is_file():
                return decode(path.read_bytes())
    return None
