"""Judging a command that has ended, and storing it as a run."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from ldd_mcp import git, shell
from ldd_mcp.diff.trees import Tree, Trees
from ldd_mcp.errors import LddError, RuleViolation
from ldd_mcp.files import read_text
from ldd_mcp.masking.mask import MASK, mask, mask_words
from ldd_mcp.project import worktree_top
from ldd_mcp.runners import invocation
from ldd_mcp.runners.output import Output
from ldd_mcp.runs import artifacts, fixes, lines, storage
from ldd_mcp.runs.endings import endings, source_holds, why_no_verdict
from ldd_mcp.runs.run import Run, line_of
from ldd_mcp.runs.watch import Seen, as_shown
from ldd_mcp.store.database import format_time, random_id
from ldd_mcp.store.store import Store
from ldd_mcp.text import clean, clip, one_line, printable

_KEPT_OUTPUT = 16_000
_KEPT_WORD = 4_000
_KEPT_TESTS = 1_000
_KEPT_UNREPORTED_TESTS = 50
_KEPT_PATHS = 3
_SECRET_NAME = (
    r"(?:PASS(?:WORD|WD|PHRASE)?|_PWD?|SECRET|TOKEN|_KEY|APIKEY|CREDENTIALS?)(?:_\d+|_BASE)?$"
)
_SHORTEST_SECRET = 6


class Judged(NamedTuple):
    """A run that has not yet been compared with earlier ones."""

    run: Run
    reports: Sequence[Path] = ()
    passed_tests: Collection[str] = ()


def record(store: Store, seen: Seen, *, max_runs: int, run_id: str | None = None) -> Run:
    """Git does its work before the store is locked."""
    storage.take_in_cached(store)
    judged = judge(seen, run_id or random_id("r"))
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


def judge(seen: Seen, run_id: str) -> Judged:
    """What a command showed by itself."""
    started = datetime.fromtimestamp(seen.started, UTC)
    here, root = seen.folder, seen.root
    text = as_shown(seen.output)
    line = line_of(seen.command)
    parts = [part.what for part in lines.parts(line, here)]
    what = parts[0] if len(parts) == 1 else None
    kinds = tuple(dict.fromkeys(kind for part in parts for kind in part.kinds))
    output = Output(text, what.runner if what and not what.starts_others else None)
    # A check of another kind may share its line's output with tests.
    has_tests = "tests" in kinds or not kinds or not seen.partial
    counts = output.counts if has_tests else Counter[str]()
    counts_are_whole = not seen.partial or bool(
        what and not what.starts_others and not what.runner.many_summaries
    )
    narrowed = any(part.is_narrowed() for part in parts)
    hide = _hiding(os.environ | dict(seen.environment), root)
    words = mask_words([hide(clean(word)) for word in seen.command])
    run = Run(
        id=run_id,
        at=format_time(started),
        command=tuple(clip(word, _KEPT_WORD) for word in words),
        command_key=_key(root, what.folder, what.identity)
        if what
        else _key(root, here, seen.command),
        status=seen.status,
        # Masked before it is cut, since half a secret is no longer recognised.
        output=mask(hide(text))[-_KEPT_OUTPUT:],
        seconds=round(seen.seconds, 2),
        worktree=str(root),
        folder=_relative(root, here),
        commit=seen.commit,
        no_verdict=seen.cut_short
        or _why_no_verdict(seen, line, output if has_tests else Output(""), narrowed=narrowed),
        tests_run=counts.get("ran") if counts_are_whole else None,
        tests_skipped=counts["skipped"] if counts_are_whole else 0,
        tests_flaky=counts["reruns"],
        shown=seen.shown,
        partial=seen.partial,
        kinds=kinds,
        required=seen.is_required,
        lasting=seen.is_required or bool(kinds and not narrowed),
    )
    if run.passed is False:
        names = output.failed_tests[:_KEPT_UNREPORTED_TESTS]
        run = run._replace(failed_tests=tuple(map(hide, names)))
    judged = Judged(run)
    if seen.report_untouched and not run.no_verdict:
        judged = Judged(
            run._replace(caveat="its JUnit report was not used, as it did not write it")
        )
    elif seen.report and not run.no_verdict:
        judged = _with_report(run, seen.report, started)
    if judged.run.passed and not judged.run.junit and has_tests and output.ends_in_failures:
        cause = "exited with status 0, yet its test runner's last summary counts failures"
        return judged._replace(run=judged.run._replace(no_verdict=cause))
    return judged


def _why_no_verdict(seen: Seen, line: str, output: Output, *, narrowed: bool) -> str | None:
    # A whole suite's last part may hold no tests. A filter may have matched none at all.
    partial = seen.partial and not narrowed and (output.shows_tests or _may_have_tests(seen))
    if seen.status is not None:
        cause = why_no_verdict(seen.status, line, output, partial=partial)
        return cause or (None if seen.status else _why_hidden(seen, line))
    if seen.shown is None:
        return "ended with a status that is not known"
    return output.why_untested(int(not seen.shown), line, partial=partial)


def _may_have_tests(seen: Seen) -> bool:
    """False if the project's source holds none for this runner."""
    what = invocation.read(list(seen.command), seen.folder)
    if not (what.runner.test_source and seen.after):
        return True
    return source_holds(seen.root, *what.runner.test_source)


def _why_hidden(seen: Seen, line: str) -> str | None:
    """A script's status 0 is no pass unless each of its known checks is seen to have passed."""
    if not (hidden := lines.hidden_status(line)):
        return None
    parsed = shell.parse(line)
    checks = lines.checks_in(parsed, seen.folder)
    ended = endings(parsed, checks, 0, printable(seen.output), seconds=seen.seconds)
    return None if all(each.passed for each in ended.values()) else f"exited with 0, but {hidden}"


def _hiding(environment: Mapping[str, str], root: Path) -> Callable[[str], str]:
    """Masks the values of secret variables, which need not look like secrets."""
    pairs = list(environment.items())
    with suppress(LddError):
        text = read_text(root / ".env") if (root / ".env").is_file() else ""
        pairs += re.findall(r"""(?m)^(?:export +)?(\w+) *= *["']?(.*?)["']? *$""", text)
    values = {
        value
        for name, value in pairs
        if re.search(_SECRET_NAME, name.upper()) and len(value) >= _SHORTEST_SECRET
    }
    pattern = "|".join(map(re.escape, sorted(values, key=len, reverse=True)))
    return lambda text: re.sub(pattern, MASK, text) if pattern else text


def _relative(root: Path, folder: Path) -> str:
    return (folder.relative_to(root) if folder.is_relative_to(root) else folder).as_posix()


def _key(root: Path, folder: Path, command: Sequence[str]) -> str:
    words = (_relative(root, folder), *command)
    return hashlib.sha256(b"\0".join(map(os.fsencode, words))).hexdigest()[:32]


def _with_report(run: Run, report: Path, started: datetime) -> Judged:
    from ldd_mcp.verify import junit

    try:
        tests = junit.read_tests(report, not_before=started)
    except RuleViolation as refusal:
        return Judged(run._replace(caveat=f"its JUnit report was not used: {refusal.rule}"))
    # Stored names are masked, so those that they are compared with must be too.
    failed = sorted(map(mask, tests.failed - {junit.OUTSIDE_ANY_TEST}))
    passed = frozenset(map(mask, tests.passed))
    nothing_ran = not (tests.failed or passed) and run.passed
    run = run._replace(
        junit=True,
        failed_tests=tuple(failed[:_KEPT_TESTS]),
        tests_failed=len(tests.failed),
        partial=False,
        tests_run=len(failed) + len(passed),
        tests_flaky=tests.flaky or run.tests_flaky,
        no_verdict="ran no tests, by its JUnit report" if nothing_ran else None,
    )
    return Judged(run, junit.report_files(report), passed)


def _on_content(store: Store, trees: Trees, before: Tree, after: Tree, judged: Judged) -> Run:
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
    return fixes.judge(run, history, judged.passed_tests, trees)


def _with_edits(run: Run, edited: Sequence[str], left_behind: str) -> Run:
    names = tuple(one_line(printable(path), 200) for path in edited[:_KEPT_PATHS])
    run = run._replace(edited=names, left_behind=left_behind)
    if not run.passed:
        return run
    return run._replace(
        no_verdict=f"ran while {', '.join(names)} changed. Run it again; "
        "if the command itself writes that, have git ignore it"
    )
