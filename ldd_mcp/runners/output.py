"""Reading a command's output by the table of runners."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property

from ldd_mcp.runners.runner import NO_TESTS, Runner
from ldd_mcp.runners.table import RUNNERS
from ldd_mcp.text import printable

_LINE_READ = 300
_COUNT = r"(?<![\d.])(\d{1,9}) ([a-z]+)|([a-z][a-z ]*)=(\d{1,9})"
_WORDS = {
    "passed": ("passed", "passing", "PASS"),
    "failed": ("failed", "failing", "failure", "failures", "FAIL"),
    "errors": ("error", "errors"),
    "skipped": ("skipped", "xfailed", "ignored", "pending", "todo", "expected failures", "SKIP"),
    "deselected": ("deselected",),
    "reruns": ("rerun", "retried", "flaky"),
}
_KINDS = {word: kind for kind, words in _WORDS.items() for word in words}


@cache
def pattern_for(field: str) -> re.Pattern[str]:
    """One pattern for what any runner has in a field."""
    return re.compile("|".join(_patterns(RUNNERS, field)), re.MULTILINE)


def _patterns(runners: Iterable[Runner], field: str) -> Iterable[str]:
    return dict.fromkeys(each for runner in runners for each in getattr(runner, field))


@cache
def telltales(pattern: str) -> list[str]:
    """Words of which any match holds one: the longest plain one of each alternative."""
    plain = re.sub(r"\\.|\[(?:\\.|[^]])+\]", ".", pattern)
    while "(" in plain:
        plain = re.sub(r"\([^()]*\)", ".", plain)
    words = (re.findall(r"[A-Za-z]+(?![?*{])", each) for each in plain.split("|"))
    return [max(each, key=len, default="") for each in words]


def report_named_by(command: Sequence[str]) -> str | None:
    """The path in a runner's own option, so that nobody has to type it twice."""
    options = "|".join(runner.report_option for runner in RUNNERS if runner.report_option)
    match = re.search(rf"\0(?:{options})[=\0]([^\0]+)", "\0".join(command))
    return match and match[1]


class Output:
    """The end of what a command wrote to both streams, read as one runner's or as anyone's."""

    def __init__(self, text: str, runner: Runner | None = None) -> None:
        self._runners = [runner] if runner else [r for r in RUNNERS if not r.lists_failures]
        lines = printable(text.replace("\r", "\n")).split("\n")
        self._text = "\n".join(line.strip()[:_LINE_READ] for line in lines)

    @cached_property
    def counts(self) -> Counter[str]:
        """Sums over all summaries. `ran` is there only if the output says how many tests ran."""
        summed: Counter[str] = Counter()
        for runner in self._runners:
            own: Counter[str] = Counter()
            for _, counts in self._totals(runner):
                own.update(counts)
            if "total" in own:
                own["ran"] = own["total"] - own["skipped"]
            elif "passed" in own or "failed" in own:
                own["ran"] = own["passed"] + own["failed"]
            summed.update(own)
        if not summed and (marks := "".join(self._groups("progress"))):
            summed.update(ran=sum(map(marks.count, ".F")), skipped=sum(map(marks.count, "sx")))
        return summed

    @property
    def failed_tests(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._groups("failed_test")))

    @property
    def shows_failures(self) -> bool:
        return self._fails_for(self._runners)

    @property
    def shows_known_failures(self) -> bool:
        """In the words of a particular runner, and not of any program."""
        return self._fails_for(runner for runner in self._runners if runner.command)

    @property
    def shows_tests(self) -> bool:
        return bool(self.counts["ran"] or self._groups("passed"))

    @property
    def good_endings(self) -> int:
        return len(self._groups("ends_well"))

    @property
    def ends_in_failures(self) -> bool:
        """Whether the last totals count a failure. Earlier ones may be from a runner under test."""
        totals = [each for runner in self._runners for each in self._totals(runner)]
        # Some runners count skipped tests on a line of their own, after the failures.
        judged = [each for each in totals if not each[1] or each[1].keys() - {"skipped", "reruns"}]
        _, last = max(judged, key=lambda each: each[0], default=(0, Counter[str]()))
        return bool(last["failed"] or last["errors"])

    def why_untested(self, status: int, command: str, *, partial: bool = False) -> str | None:
        """Completes the sentence "it ...". None if anything was tested, or nothing says not."""
        # A task runner fails whatever kept its task from testing.
        some_failed = self._fails_for(
            r for r in self._runners if r.operands not in ("tasks", "script")
        )
        some_passed = self.shows_tests
        for runner in self._runners:
            for sign in runner.untested:
                applies = (
                    (
                        not (some_passed or some_failed)
                        or (sign.overrides and not self.counts["failed"])
                    )
                    and not (sign.only_on_success and status)
                    and not (sign.cause == NO_TESTS and partial and runner.many_summaries)
                    and (not sign.only_if_named or names(command, runner.command))
                )
                if applies and self.has(sign.line):
                    return sign.cause
        if some_passed or some_failed:
            return None
        # A quiet runner, or one whose output is sent elsewhere, has only its status to tell by.
        known = (each for each in self._runners if status in each.statuses)
        return next((each.statuses[status] for each in known if names(command, each.command)), None)

    def no_longer_listed(self, failing: "Output") -> str | None:
        """A test that `failing` lists as failed, and that this one's full list of passes lacks."""
        passed = self._groups("listed_pass")
        if not self.counts["ran"] or len(passed) < self.counts["ran"]:
            return None
        return next(
            (name for name in failing._groups("listed_failure") if name not in passed), None
        )

    def _totals(self, runner: Runner) -> Iterator[tuple[int, Counter[str]]]:
        """Each of a runner's summary lines: where it is, and its counts."""
        for line in self._matches(runner.totals):
            groups = line.groupdict("")
            counts: Counter[str] = Counter()
            for number, word, name, value in re.findall(_COUNT, groups.pop("counts", "")):
                if kind := _KINDS.get(word or name):
                    counts[kind] += int(number or value)
            if mark := groups.pop("mark", ""):
                counts[_KINDS[mark]] += 1
            counts.update({kind: int(number) for kind, number in groups.items() if number})
            yield line.start(), counts

    def _fails_for(self, runners: Iterable[Runner]) -> bool:
        counted = self.counts["failed"] or self.counts["errors"]
        return bool(counted) or any(self._matches(_patterns(runners, "failed")))

    def has(self, pattern: str) -> bool:
        return any(self._matches([pattern]))

    def _groups(self, field: str) -> list[str]:
        found = sorted(self._matches(_patterns(self._runners, field)), key=re.Match.start)
        return ["".join(line.groups("")) for line in found]

    def _matches(self, patterns: Iterable[str]) -> Iterator[re.Match[str]]:
        for pattern in patterns:
            # Compiling every runner's patterns would take 25 ms, and few of them can match.
            if any(word in self._text for word in telltales(pattern)):
                yield from re.finditer(f"^(?:{pattern})", self._text, re.MULTILINE)


def names(command: str, word: str) -> bool:
    """Whether a command line holds a program's name, given as a pattern."""
    return re.search(rf"(?<![\w.-])(?:{word})(?:\.exe)?(?![\w./-])", command) is not None
