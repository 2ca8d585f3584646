"""Reading test counts and the names of failed tests from a runner's output.

This is a fallback for runs without a JUnit report. It can only withhold `fixed`, never grant it.
"""

import re
from typing import NamedTuple

_LINE_READ = 300
_SUMMARY_LINE = (
    r"^(?:=* ?\d+ \w+.* in \d.*"  # pytest
    r"|Tests:? .*|test result: .*"  # Jest, Vitest and Cargo
    r"|\d+ (?:passing|failing|pending)\b.*)$"  # Mocha
)
_RAN = r"(\d{1,9}) (?:passed|failed|passing|failing)\b"
_SKIPPED = r"(\d{1,9}) (?:skipped|xfailed|ignored|pending|todo)\b"
_FAILED_TEST = (
    r"^(?:FAILED|ERROR) (\S+?\.py(?:::\w+)+)"  # pytest
    r"|^ERROR (\S+\.py)(?: - |$)"  # pytest, for a file that does not load
    r"|^(?:FAIL|ERROR): (test\w*) \((?!unittest\.loader)"  # unittest
    r"|^--- FAIL: (\w+)"  # Go
    r"|^test (?:\w+::)*(\w+) \.\.\. FAILED"  # Cargo
)
_PYTEST_PROGRESS = r"^(?:\S+\.py )?([.FEsxX]+) +\[ *\d+%\]$"
# Node, and pytest with -v, give each test a line.
_LISTED_FAILURE = (
    r"^not ok \d+ - ([^#\n]+)$|^✖ (.+) \([\d.]+ms\)$|^(\S+\.py::.+?) FAILED(?: +\[ *\d+%\])?$"
)
_LISTED_PASS = (
    r"^ok \d+ - ([^#\n]+)$|^✔ (.+) \([\d.]+ms\)$|^(\S+\.py::.+?) PASSED(?: +\[ *\d+%\])?$"
)


class RunnerSummary(NamedTuple):
    ran: int | None
    """Tests that passed or failed. None if the output does not say."""
    skipped: int
    failed_names: tuple[str, ...]
    """`file::name` where the runner gives the file, else the function's name or the file alone."""


def summarize(output: str, *, with_names: bool) -> RunnerSummary:
    text = _trimmed(output)
    if not re.search(r"pass|fail|skip|FAIL|ERROR|Ran |example|%\]", text):
        return RunnerSummary(None, 0, ())
    found = re.findall(_FAILED_TEST, text, re.MULTILINE) if with_names else []
    return RunnerSummary(*_counts(text), tuple(dict.fromkeys("".join(groups) for groups in found)))


def deselected(output: str) -> int:
    return sum(_numbers(r"(\d{1,9}) deselected\b", _summary_lines(_trimmed(output))))


def reruns(output: str) -> int:
    """How often a test was tried again, by pytest's summary or Playwright's."""
    text = _trimmed(output)
    pytest = _numbers(r"(\d{1,9}) (?:rerun|retried)\b", _summary_lines(text))
    return sum(pytest + _numbers(r"^(\d{1,9}) flaky$", text))


def no_longer_listed(failing: str, passing: str, tests_run: int | None) -> str | None:
    """A test that one output lists as failed, and that the other's full list of passes lacks."""
    passed = _listed(_LISTED_PASS, passing)
    if not tests_run or len(passed) < tests_run:
        return None
    # Node lists a file that does not load as a failed test.
    failed = (name for name in _listed(_LISTED_FAILURE, failing) if not _is_script(name))
    return next((name for name in failed if name not in passed), None)


def _is_script(name: str) -> bool:
    return re.search(r"\.[cm]?[jt]s$", name) is not None


def _listed(pattern: str, output: str) -> list[str]:
    return ["".join(groups) for groups in re.findall(pattern, _trimmed(output), re.MULTILINE)]


def _trimmed(output: str) -> str:
    return "\n".join(line.strip()[:_LINE_READ] for line in output.splitlines())


def _summary_lines(text: str) -> str:
    return "\n".join(re.findall(_SUMMARY_LINE, text, re.MULTILINE))


def _counts(text: str) -> tuple[int | None, int]:
    if totals := _numbers(r"^Ran (\d{1,9}) tests? in ", text):  # unittest
        skipped = sum(_numbers(r"(?:skipped|expected failures)=(\d{1,9})", text))
        return sum(totals) - skipped, skipped
    if ran := _numbers(r"^[#ℹ] (?:pass|fail) (\d{1,9})$", text):  # Node
        return sum(ran), sum(_numbers(r"^[#ℹ] (?:skipped|todo) (\d{1,9})$", text))
    if totals := _numbers(r"^(\d{1,9}) examples?, ", text):  # RSpec
        skipped = sum(_numbers(r" (\d{1,9}) pending", text))
        return sum(totals) - skipped, skipped
    lines = _summary_lines(text)
    if not lines and (marks := "".join(re.findall(_PYTEST_PROGRESS, text, re.MULTILINE))):
        return sum(map(marks.count, ".F")), sum(map(marks.count, "sx"))
    ran = _numbers(_RAN, lines)
    return sum(ran) if ran else None, sum(_numbers(_SKIPPED, lines))


def _numbers(pattern: str, text: str) -> list[int]:
    return [int(digits) for digits in re.findall(pattern, text, re.MULTILINE)]
