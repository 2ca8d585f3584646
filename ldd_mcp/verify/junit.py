"""A verdict from JUnit XML that was written after the chain opened."""

import os
import re
import stat
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path

from ldd_mcp.errors import RuleViolation
from ldd_mcp.files import encoding_of, inside
from ldd_mcp.text import clip, pluralize, printable, quoted
from ldd_mcp.verify.junit_results import BadReport, NotJUnit, Results, TooBig
from ldd_mcp.verify.verdict import MAX_DETAIL, Verdict

MAX_BYTES = 20_000_000
MAX_ENTRIES = 20_000

# Files are stamped from a clock that moves once a tick, and a tick is up to 16 ms.
_FILE_CLOCK_LAG = 0.025
_WHOLE_SECOND_LAG = 2.0
_CLOCK_SKEW = timedelta(seconds=5)

_RUN_AGAIN = "Run the tests again, and give the JUnit XML report that they write"
_RUN_FEWER = "Report on fewer tests or without their output, or use a check"
_JEST_CAVEAT = (
    " jest-junit leaves out a test file that fails to load, "
    "unless JEST_JUNIT_REPORT_TEST_SUITE_ERRORS=true."
)
_WESTERN = re.compile(rb"""<\?xml[^>]*encoding=["'](?:iso-8859-1|windows-1252)["']""", re.I)


def read_report(root: Path, name: str, *, not_before: datetime) -> Verdict:
    """Judge the report, or the folder of reports, at `name` under `root`."""
    results = Results()
    try:
        path = _within(root, name, name)
        if path.is_dir():
            return _judge(results, note=_add_folder(results, root, path, name, not_before))
        if not _is_fresh(path, name, not_before):
            raise _older(_named(name))
        results.add(_decoded(_read(path, MAX_BYTES)))
    except BadReport as error:
        raise _unreadable(_named(name), error) from None
    except OSError as error:
        raise _refusal(
            f"{_named(name)} cannot be read ({error.strerror})",
            "Give the path, from the project's root, of a report that the tests wrote, "
            "as with pytest --junitxml=report.xml",
        ) from None
    return _judge(results)


def judge_text(xml: str, *, not_before: datetime) -> Verdict:
    """Judge a report sent as text, whose age only its own timestamps can show."""
    try:
        return _judge(_read_text(xml, not_before))
    except RuleViolation as refusal:
        raise RuleViolation("junit_xml", refusal.rule, refusal.repair) from None


def _read_text(xml: str, not_before: datetime) -> Results:
    if len(xml) > MAX_BYTES:
        raise _too_large()
    results = Results()
    try:
        results.add(xml)
    except BadReport as error:
        raise _unreadable("the report", error) from None
    if results.ended_by and results.ended_by < not_before.astimezone() - _CLOCK_SKEW:
        raise _older("by its own timestamps, the report")
    return results


def _add_folder(results: Results, root: Path, folder: Path, name: str, not_before: datetime) -> str:
    """Count the folder's fresh reports, and say which were read."""
    with os.scandir(folder) as entries:
        names = sorted(entry.name for entry in islice(entries, MAX_ENTRIES + 1))
    if len(names) > MAX_ENTRIES:
        raise _refusal(f"{_named(name)} holds more than {MAX_ENTRIES:,} files", _RUN_FEWER)
    read = older = size = 0
    for entry in names:
        if entry.startswith(".") or not entry.lower().endswith(".xml"):
            continue
        shown = str(Path(name, entry))
        path = _within(root, str(folder / entry), shown)
        if not _is_fresh(path, shown, not_before):
            # Surefire never clears away the report of a class that was not run again.
            older += 1
            continue
        data = _read(path, MAX_BYTES - size)
        size += len(data)
        try:
            results.add(_decoded(data))
        except NotJUnit:
            continue
        except BadReport as error:
            raise _unreadable(_named(shown), error) from None
        read += 1
    if not read and older:
        raise _older(f"every report in {_named(name)}")
    if not read:
        raise _refusal(
            f"the folder {_named(name)} holds no JUnit XML",
            "Name the report, or the folder directly above it, such as target/surefire-reports",
        )
    left_out = f"; left out {older:,} older than the chain" if older else ""
    return f" Read {pluralize(read, 'report')}{left_out}."


def _within(root: Path, name: str, shown: str) -> Path:
    path = inside(root, name)
    if path is None:
        raise _refusal(
            f"{_named(shown)} is not a path inside the project",
            "Have the tests write their report under the project's root",
        )
    return path


def _is_fresh(path: Path, name: str, not_before: datetime) -> bool:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise _refusal(f"{_named(name)} is not a regular file", _RUN_AGAIN)
    # FAT, HFS+ and some mounts keep no fractions of a second.
    lag = _FILE_CLOCK_LAG if status.st_mtime_ns % 10**9 else _WHOLE_SECOND_LAG
    return status.st_mtime + lag >= not_before.timestamp()


def _read(path: Path, limit: int) -> bytes:
    size = path.stat().st_size
    if size > limit:
        raise _too_large()
    with path.open("rb") as stream:
        return stream.read(size)


def _decoded(data: bytes) -> str:
    encoding = "cp1252" if _WESTERN.match(data[:200]) else encoding_of(data)
    # A stray byte in a test's output does not change what passed.
    return data.decode(encoding, "replace")


def _judge(results: Results, note: str = "") -> Verdict:
    correct = not (results.failed or results.suite_errors)
    if correct and results.interrupted:
        raise _refusal("the run was interrupted before its last test ended", _RUN_AGAIN)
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


def _older(what: str) -> RuleViolation:
    return _refusal(f"{what} is older than the chain, so it cannot show its outcome", _RUN_AGAIN)


def _unreadable(what: str, error: BadReport) -> RuleViolation:
    return _refusal(f"{what} {error}", _RUN_FEWER if isinstance(error, TooBig) else _RUN_AGAIN)


def _too_large() -> RuleViolation:
    return _refusal(f"the report is larger than {MAX_BYTES // 10**6} MB", _RUN_FEWER)


def _refusal(rule: str, repair: str) -> RuleViolation:
    return RuleViolation("junit_report", rule, repair)
