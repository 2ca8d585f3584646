"""A verdict from JUnit XML that was written after the work that it judges."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ldd_mcp.errors import RuleViolation
from ldd_mcp.files import decode, inside
from ldd_mcp.text import clip, pluralize, printable, quoted
from ldd_mcp.verify.freshness import WorkMoment, last_edit, seconds_ahead, written_by
from ldd_mcp.verify.junit_results import BadReport, NotJUnit, Results, TooBig
from ldd_mcp.verify.verdict import MAX_DETAIL, Verdict

MAX_BYTES = 20_000_000
MAX_ENTRIES = 20_000
OUTSIDE_ANY_TEST = "(outside any test)"

# Seconds by which the clock of the machine that ran the tests may be behind.
_CLOCK_SKEW = 5
# Bytes in which a file shows its root element.
_OPENING = 8_000

_RUN_AGAIN = "Run the tests again, and give the JUnit XML report that they write"
_RUN_FEWER = "Report on fewer tests or without their output, or use a check"
_JEST_CAVEAT = (
    " jest-junit leaves out a test file that fails to load, "
    "unless JEST_JUNIT_REPORT_TEST_SUITE_ERRORS=true."
)


class ReportedTests(NamedTuple):
    """The names of a report's tests. A name is in one set at most, and a skipped test in none."""

    passed: frozenset[str]
    failed: frozenset[str]
    """It holds `OUTSIDE_ANY_TEST` if something failed that the report does not name."""
    flaky: int = 0
    """How many tests passed only on a rerun."""


def read_report(
    root: Path,
    name: str,
    *,
    not_before: datetime,
    last_step: datetime | None = None,
    files: Iterable[str] = (),
) -> Verdict:
    """Judge the report, or the folder of reports, at `name` under `root`.

    It must be newer than the chain's opening (`not_before`), its last step, its `files`, and the
    project's source files.
    """
    path = _within(root, name, name)
    work = _work(
        not_before, last_step, last_edit(root, (f for f in files if inside(root, f) != path))
    )
    return _judge(*_read_path(root, path, name, work))


def judge_text(
    xml: str,
    *,
    not_before: datetime,
    last_step: datetime | None = None,
    root: Path | None = None,
    files: Iterable[str] = (),
) -> Verdict:
    """Judge a report sent as text, whose age only its own timestamps can show."""
    try:
        results = _read_text(xml)
        if results.ended_by:
            work = _work(not_before, last_step, last_edit(root, files) if root else None)
            written = results.ended_by.timestamp() + _CLOCK_SKEW
            _require_fresh("by its own timestamps, the report", written, work)
        return _judge(results)
    except RuleViolation as refusal:
        raise RuleViolation("junit_xml", refusal.rule, refusal.repair) from None


def read_tests(path: Path, *, not_before: datetime) -> ReportedTests:
    """The tests in a report or a folder of reports, wherever it lies.

    Raises `RuleViolation` if it cannot be read, or was written before `not_before`.
    """
    work = [WorkMoment(not_before.timestamp(), "the command")]
    results, _ = _read_path(path, path, str(path), work)
    unnamed = results.suite_errors or (results.failed and not results.failed_names)
    failed = frozenset(results.failed_names | ({OUTSIDE_ANY_TEST} if unnamed else set()))
    return ReportedTests(frozenset(results.passed_names) - failed, failed, results.flaky)


def report_files(path: Path) -> list[Path]:
    """The report at `path`, or a folder's reports, old ones too. It may hold other XML as well."""
    path = path.resolve()
    return list(filter(_opens_as_junit, path.glob("*.xml"))) if path.is_dir() else [path]


def _opens_as_junit(path: Path) -> bool:
    results = Results()
    with suppress(OSError, BadReport):
        if path.is_file():
            with path.open("rb") as stream:
                results.add(decode(stream.read(_OPENING)))
    return results.has_junit_root


def _work(
    opened: datetime, last_step: datetime | None, edit: WorkMoment | None
) -> list[WorkMoment]:
    """What a report must be newer than. The chain's opening comes first."""
    work = [WorkMoment(opened.timestamp(), "the chain")]
    if last_step:
        work.append(WorkMoment(last_step.timestamp(), "the work (a step was logged after it)"))
    return [*work, edit] if edit else work


def _read_path(root: Path, path: Path, name: str, work: list[WorkMoment]) -> tuple[Results, str]:
    """What the file or folder holds, and a note on which files were read."""
    results = Results()
    try:
        if path.is_dir():
            return results, _add_folder(results, root, path, name, work)
        written = _written(path, name)
        _require_fresh(_named(name), written, work)
        _require_past(_named(name), written, work)
        results.add(decode(_read(path, MAX_BYTES)))
    except BadReport as error:
        raise _unreadable(_named(name), error) from None
    except OSError as error:
        raise _refusal(
            f"{_named(name)} cannot be read ({error.strerror})",
            "Give the path, from the project's root, of a report that the tests wrote, "
            "as with pytest --junitxml=report.xml",
        ) from None
    return results, ""


def _read_text(xml: str) -> Results:
    if len(xml) > MAX_BYTES:
        raise _too_large()
    results = Results()
    try:
        results.add(xml)
    except BadReport as error:
        raise _unreadable("the report", error) from None
    return results


def _add_folder(
    results: Results, root: Path, folder: Path, name: str, work: list[WorkMoment]
) -> str:
    """Count the folder's fresh reports, and say which were read."""
    read = size = 0
    older = []
    for path, shown in _xml_files(root, folder, name):
        written = _written(path, shown)
        if written < work[0].at:
            # Surefire never clears away the report of a class that was not run again.
            older.append(written)
            continue
        data = _read(path, MAX_BYTES - size)
        size += len(data)
        fresh = written >= max(work).at
        counted = results if fresh else Results()
        try:
            counted.add(decode(data))
        except NotJUnit:
            continue
        except BadReport as error:
            raise _unreadable(_named(shown), error) from None
        _require_past(_named(shown), written, work)
        if fresh:
            read += 1
        elif counted.has_failures:
            # Leaving it out would pass tests that failed in this chain and were not run again.
            _require_fresh(f"{_named(shown)}, which has failures,", written, work)
        else:
            older.append(written)
    if not read and older:
        _require_fresh(f"every report in {_named(name)}", max(older), work)
    if not read:
        raise _refusal(
            f"the folder {_named(name)} holds no JUnit XML",
            "Name the report, or the folder directly above it, such as target/surefire-reports",
        )
    left_out = f"; left out {len(older):,} older than the work" if older else ""
    return f" Read {pluralize(read, 'report')}{left_out}."


def _xml_files(root: Path, folder: Path, name: str) -> list[tuple[Path, str]]:
    """Each XML file directly in the folder, with the name to show for it."""
    with os.scandir(folder) as entries:
        names = sorted(entry.name for entry in islice(entries, MAX_ENTRIES + 1))
    if len(names) > MAX_ENTRIES:
        raise _refusal(f"{_named(name)} holds more than {MAX_ENTRIES:,} files", _RUN_FEWER)
    shown = {n: str(Path(name, n)) for n in names if n[0] != "." and n.lower().endswith(".xml")}
    return [(_within(root, str(folder.absolute() / n), shown[n]), shown[n]) for n in shown]


def _within(root: Path, name: str, shown: str) -> Path:
    path = inside(root, name)
    if path is None:
        raise _refusal(
            f"{_named(shown)} is not a path inside the project",
            "Have the tests write their report under the project's root",
        )
    return path


def _written(path: Path, name: str) -> float:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise _refusal(f"{_named(name)} is not a regular file", _RUN_AGAIN)
    return written_by(status)


def _require_fresh(what: str, written: float, work: list[WorkMoment]) -> None:
    missed = [change for change in work if written < change.at]
    if not missed:
        return
    if ahead := seconds_ahead(max(missed).at):
        raise _refusal(
            f"this machine's clock has gone back by at least {_span(ahead)} since the work was "
            "done, so the age of a report cannot be told",
            "Correct the clock, or give a run or a check, which need no clock",
        )
    raise _refusal(
        f"{what} is older than {missed[0].what}, so it cannot show the outcome", _RUN_AGAIN
    )


def _require_past(what: str, written: float, work: list[WorkMoment]) -> None:
    """A report from before the clock was set back would look newer than any later work."""
    ahead = seconds_ahead(written, allow_drift=True)
    if ahead and not seconds_ahead(max(work).at, allow_drift=True):
        raise _refusal(
            f"{what} is dated {_span(ahead)} ahead of this machine's clock, so its age cannot be "
            "told",
            f"Correct the clock if it is wrong. {_RUN_AGAIN}",
        )


def _span(seconds: float) -> str:
    if seconds < 120:
        return pluralize(max(1, round(seconds)), "second")
    return pluralize(round(seconds / 60), "minute")


def _read(path: Path, limit: int) -> bytes:
    if path.stat().st_size > limit:
        raise _too_large()
    return path.read_bytes()


def _judge(results: Results, note: str = "") -> Verdict:
    correct = not results.has_failures
    if correct and results.doubt:
        raise _refusal(
            f"{results.doubt}, so the report cannot show whether the run passed",
            "Run the tests again with `ldd-mcp run`, which sees their exit status, and give run",
        )
    if correct and not results.passed:
        skipped = f" ({results.skipped:,} skipped)" if results.skipped else ""
        raise _refusal(
            f"no test ran{skipped}, so the report shows nothing",
            "Run at least one test that bears on the task, and give its report",
        )
    counts = [f"{results.passed:,} passed", f"{results.failed:,} failed"]
    if results.flaky:
        counts[0] += f" ({results.flaky:,} only on a rerun)"
    if results.skipped:
        counts.append(f"{results.skipped:,} skipped")
    if results.suite_errors:
        counts.append(f"{pluralize(results.suite_errors, 'error')} outside any test")
    if correct and results.from_jest:
        note += _JEST_CAVEAT
    summary = f"{', '.join(counts)}.{note}"
    share = (MAX_DETAIL - len(summary)) // max(len(results.examples), 1) - 1
    lines = [summary, *(clip(example, share) for example in results.examples)]
    return Verdict(correct, "junit", "\n".join(lines))


def _named(name: str) -> str:
    return quoted(printable(name), 200)


def _unreadable(what: str, error: BadReport) -> RuleViolation:
    return _refusal(f"{what} {error}", _RUN_FEWER if isinstance(error, TooBig) else _RUN_AGAIN)


def _too_large() -> RuleViolation:
    return _refusal(f"the report is larger than {MAX_BYTES // 10**6} MB", _RUN_FEWER)


def _refusal(rule: str, repair: str) -> RuleViolation:
    return RuleViolation("junit_report", rule, repair)
