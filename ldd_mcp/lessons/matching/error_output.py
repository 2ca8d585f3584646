"""Whether a failed command's output clearly shows a known lesson.

A log holds hundreds of words, so some always turn up in a lesson. Only the lines that state the
error are read as prose; from the rest, only identifiers and file names count.

A lesson may also keep the output of the failure that taught it. Any two failures of one test suite
look alike, so only the program's own message, or the same test failing on the same values, is
matched against that output.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

from ldd_mcp.lessons.matching import vocabulary
from ldd_mcp.lessons.matching.scorer import (
    GENERIC,
    Query,
    Scorer,
    SearchTerms,
    file_terms,
    identifiers_of,
    stems,
    word_weight,
    words_of,
)
from ldd_mcp.runners.output import pattern_for
from ldd_mcp.text import printable

_LONGEST = 400

_OTHER_ERROR = re.compile(r"(?:E +)?[\w.]*(?<!Assertion)(?<!AssertionFailed)(?:Error|Exception):")

_NOISE = stems(vocabulary.LOG_NOISE)
_READ, _LINES = 10_000, 12

#: Nobody asked for a lesson, so a line must score twice what a thesis needs.
_ENOUGH = 2.0
#: What the words that a line shares with a lesson must be worth. A distinctive one is worth 1.
_IN_MESSAGE = 1.5
#: Logs are made of small words and numbers, so these say less here than in a thesis.
_COMMONPLACE = 0.3
#: An identifier or a file from elsewhere in the output only strengthens a match.
_NAME, _FILE = 1.0, 0.25

_STATES_ERROR = re.compile(
    r"error|exception|fail|fatal|panic|denied|refused|not found|no such|cannot|can't|could not"
    r"|unable|invalid|timed out|undefined|abort|fault|^E |ERR!",
    re.IGNORECASE,
)
_ERROR_CLASS = re.compile(r"\b[A-Z]\w{0,40}(?:Error|Exception)\b")
_PATH = re.compile(r"(?<![\w./\\-])[\w.\\/-]+\.[a-z]{1,4}(?=[:\"(]|, line)")


Terms = dict[str, float]


class RunnerLines(NamedTuple):
    prose: list[str]
    """What the program itself said."""
    tests: list[str]
    """The names of the tests that failed."""
    comparisons: list[str]
    """Values that an assertion found unequal. They show that something is wrong, and not what."""
    code: list[str]
    """Stack frames and quoted source."""


def sort_lines(output: str) -> RunnerLines:
    """By what they say of the cause. Banners, counts and frames are alike whatever went wrong."""
    found = RunnerLines([], [], [], [])
    marks_errors = "\nE   " in output
    asserts = bool(pattern_for("asserts").search(output))
    previous = ""
    for whole in output.splitlines():
        # Python quotes the source under each frame. A runner that marks errors quotes whole tests.
        quoted = whole.startswith(("    ", ">")) and (marks_errors or previous.startswith('File "'))
        previous = whole = whole.strip()
        for start in range(0, len(whole), _LONGEST):
            _sort(whole[start : start + _LONGEST], quoted, asserts, found)
    # Some runners print a test's name again on a line of its own.
    tests = set(found.tests)
    found.prose[:] = [line for line in found.prose if line not in tests]
    return RunnerLines(*(list(dict.fromkeys(lines)) for lines in found))


def _sort(line: str, quoted: bool, asserts: bool, found: RunnerLines) -> None:
    if pattern_for("noise").search(line):
        return
    if quoted or pattern_for("code").search(line):
        found.code.append(line)
    elif test := pattern_for("heading").search(line):
        found.tests.append(next(filter(None, test.groups())))
        if test["reason"]:
            _sort(test["reason"], False, asserts, found)
    elif rest := pattern_for("stock_phrase").sub(" ", line).strip(" :"):
        if asserts and pattern_for("comparison").search(line) and not _OTHER_ERROR.match(line):
            found.comparisons.append(rest)
        else:
            # Keeps the sign by which a runner marks an error's text.
            found.prose.append(f"E {rest}" if line.startswith("E ") else rest)


@dataclass(frozen=True)
class ErrorOutput:
    stated: list[Terms]
    """The terms of each line that states an error, with their worth."""
    tests: list[Terms]
    """Those of each failed test's name."""
    comparisons: list[Terms]
    """Those of each line of values that an assertion found unequal."""
    names: Terms
    """Identifiers and files from anywhere in the output."""

    @classmethod
    def of(cls, output: str) -> "ErrorOutput":
        if len(output) > _READ:
            output = f"{output[: _READ // 4]}\n{output[-_READ * 3 // 4 :]}"
        lines = sort_lines(printable(output))
        stated = [line for line in lines.prose if _STATES_ERROR.search(line)]
        # Beside a failed comparison, other prose is only the names of suites and tests.
        stated = _first_and_last(stated or ([] if lines.comparisons else lines.prose))
        # People quote "database is locked" without the class that comes before it.
        stated += [rest for line in stated for rest in _ERROR_CLASS.split(line)[1:][-1:]]
        text = "\n".join(line for kind in lines for line in kind)
        names = dict.fromkeys(identifiers_of(_ERROR_CLASS.sub(" ", _PATH.sub(" ", text))), _NAME)
        names |= dict.fromkeys(file_terms(_PATH.findall(text)), _FILE)
        return cls(
            list(map(_message, stated)),
            list(map(_message, _first_and_last(lines.tests))),
            list(map(_message, _first_and_last(lines.comparisons))),
            names,
        )

    @property
    def messages(self) -> list[Terms]:
        """Every line by which a lesson can be found."""
        return [*self.stated, *self.tests, *self.comparisons]

    def terms(self) -> set[str]:
        return set(self.names).union(*self.messages)

    def score(self, lesson: SearchTerms, held: Mapping[str, int], lessons: int) -> float:
        """1 or more for a clear match."""
        with_output = replace(lesson, theses=[*lesson.theses, lesson.evidence])
        in_tests = with_output if self._failed_alike(set(lesson.evidence)) else lesson

        def scores(messages: list[Terms], known: SearchTerms) -> Iterator[float]:
            terms = set(known.lesson).union(*known.theses)
            for message in messages:
                if sum(message[term] for term in message.keys() & terms) >= _IN_MESSAGE:
                    names = {name: self.names[name] for name in self.names.keys() - message.keys()}
                    yield Scorer(Query(message, {}, names), held, lessons).score(known)

        found = chain(
            scores(self.stated, with_output), scores(self.tests + self.comparisons, in_tests)
        )
        return max(found, default=0) / _ENOUGH

    def _failed_alike(self, earlier: set[str]) -> bool:
        """Whether earlier output shows one of these tests, and values that are not commonplace."""
        return any(test and test.keys() <= earlier for test in self.tests) and any(
            values.keys() <= earlier and max(values.values(), default=0) > _COMMONPLACE
            for values in self.comparisons
        )


def _first_and_last(lines: list[str]) -> list[str]:
    return lines if len(lines) <= _LINES else lines[: _LINES // 2] + lines[-_LINES // 2 :]


def _message(line: str) -> Terms:
    line = _PATH.sub(" ", line)
    prose = _ERROR_CLASS.sub(" ", line)
    terms = {
        word: _COMMONPLACE if word in GENERIC or word.isdigit() else word_weight(word)
        for word in words_of(prose)
    }
    terms |= dict.fromkeys(identifiers_of(prose), 1.0)
    # `FileNotFoundError` is one clue, however many words spell it.
    for name in _ERROR_CLASS.findall(line):
        parts = identifiers_of(name)
        terms |= {part: 1 / len(parts) for part in parts}
    return {term: worth for term, worth in terms.items() if term not in _NOISE}
