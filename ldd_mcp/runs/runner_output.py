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
    r"|^(?:FAIL|ERROR): (test\w*) \((?!unittest\.loader)"  # unittest
    r"|^--- FAIL: (\w+)"  # Go
    r"|^test (?:\w+::)*(\w+) \.\.\. FAILED"  # Cargo
)


class RunnerSummary(NamedTuple):
    ran: int | None
    """Tests that passed or failed. None if the output does not say."""
    skipped: int
    failed_names: tuple[str, ...]
    """`file::name` where the runner gives the file, else the bare name of the test's function."""


def summarize(output: str, *, with_names: bool) -> RunnerSummary:
    text = "\n".join(line.strip()[:_LINE_READ] for line in output.splitlines())
    if not re.search(r"pass|fail|skip|FAIL|ERROR|Ran |example", text):
        return RunnerSummary(None, 0, ())
    found = re.findall(_FAILED_TEST, text, re.MULTILINE) if with_names else []
    return RunnerSummary(*_counts(text), tuple(dict.fromkeys("".join(groups) for groups in found)))


def _counts(text: str) -> tuple[int | None, int]:
    if totals := _numbers(r"^Ran (\d{1,9}) tests? in ", text):  # unittest
        skipped = sum(_numbers(r"(?:skipped|expected failures)=(\d{1,9})", text))
        return sum(totals) - skipped, skipped
    if ran := _numbers(r"^[#ℹ] (?:pass|fail) (\d{1,9})$", text):  # Node
        return sum(ran), sum(_numbers(r"^[#ℹ] (?:skipped|todo) (\d{1,9})$", text))
    if totals := _numbers(r"^(\d{1,9}) examples?, ", text):  # RSpec
        skipped = sum(_numbers(r" (\d{1,9}) pending", text))
        return sum(totals) - skipped, skipped
    lines = "\n".join(re.findall(_SUMMARY_LINE, text, re.MULTILINE))
    ran = _numbers(_RAN, lines)
    return sum(ran) if ran else None, sum(_numbers(_SKIPPED, lines))


def _numbers(pattern: str, text: str) -> list[int]:
    return [int(digits) for digits in re.findall(pattern, text, re.MULTILINE)]
