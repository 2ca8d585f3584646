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
_COMPARED_OUTPUTS = 5
# The search runs while the store is locked.
_SEARCH_SECONDS = 2
_SEARCHED_NAMES = 200
_PROSE_FILES = (".md", ".rst", ".txt", ".log")
_SKIPS_ITS_FILE = r"^\S.*\bimportorskip\(|allow_module_level|^pytestmark\b.*\bskip"


def record(db: Db, described: Described, *, max_runs: int) -> Run:
    run = described.run
    if described.tree is None:
        run = run._replace(caveat=proof.OUTSIDE_GIT)
    else:
        top, before, after = described.tree
        known = artifacts.load(db, top)
        reports = _report_paths(described.reports, top)
        changes = artifacts.classify(known, before, after, reports, run.at)
        if changes.artifacts != known:
            artifacts.save(db, top, changes.artifacts)
        ignored = changes.artifacts.keys() | (known.keys() - after.entries.keys())
        run = run._replace(fingerprint=before.fingerprint(ignored))
        if changes.edited:
            run = _with_edits(run, changes.edited, after.fingerprint(ignored))
        history = storage.history(db, run.command_key) if run.passed else []
        failures = proof.latest_failures(history)
        compared = {each.id for each in failures[:_COMPARED_OUTPUTS]}
        history = [storage.load(db, each.id) if each.id in compared else each for each in history]
        if failures or run.passed is False:
            run = run._replace(test_files=before.count_test_files())
        unreported = {name for each in failures if not each.junit for name in each.failed_tests}
        folder = Path(run.worktree, run.folder)
        files = {name for name in unreported if name.endswith(".py")}
        gone = _gone_from_source(unreported - files, top, folder, ignored)
        gone |= {name for name in files if _runs_no_tests(run, folder / name, top / name)}
        run = proof.judge(run, history, described.passed_tests, gone)
    storage.add(db, run)
    storage.prune(db, max_runs)
    return run


def _report_paths(paths: Sequence[Path], top: Path) -> list[bytes]:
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
            hits = git.ask(top, "grep", "--untracked", "-IzwF", *patterns, timeout=_SEARCH_SECONDS)
            found = _words_in_code(hits or "", ignored)
            gone.update(test for test, name in to_search.items() if name not in found)
    return gone


def _words_in_code(hits: str, ignored: Collection[bytes]) -> set[str]:
    """The words of the lines that `git grep -z` found, outside comments and prose."""
    words = set()
    for hit in hits.split("\n"):
        path, _, line = hit.partition("\0")
        if os.fsencode(path) not in ignored and not path.endswith(_PROSE_FILES):
            words.update(re.findall(r"\w+", re.split(r"#(?!\[)|//", line)[0]))
    return words


def _first_readable(*paths: Path) -> str | None:
    for path in paths:
        with suppress(OSError, ValueError):
            if path.is_file():
                return path.read_text(encoding="utf-8", errors="replace")
    return None
