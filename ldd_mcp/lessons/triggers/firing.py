"""The one question for a trigger: where does it fire on this change, or on this command?"""

import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from ldd_mcp.diff.change import Change, NumberedLine, example, split_lines
from ldd_mcp.lessons.lesson import Lesson, LessonFields
from ldd_mcp.lessons.triggers.globs import path_matches
from ldd_mcp.lessons.triggers.own_text import Brief, is_own_file
from ldd_mcp.lessons.triggers.patterns import DEFAULT_TIMEOUT, CutOff, InvalidPattern, Searchable
from ldd_mcp.text import clean

_NEVER = float("inf")
_ALLOWED = re.compile(r"ldd:\s*allow\s+([\w-]+(?:[,\s]+[\w-]+)*)")

Why = Literal["invalid", "cut off", "out of time", "unreadable"]


class Finding(NamedTuple):
    lesson_id: str
    path: str
    """Empty for a command."""
    line: int
    text: str
    """The line, which may be long and may hold a secret. Empty if the edit added none."""


class Unchecked(NamedTuple):
    """A trigger that could not be applied to a file or a command."""

    lesson_id: str
    why: Why
    path: str
    """Empty for a command. When time is out, the files after this one were not read either."""
    detail: str = ""

    @property
    def problem(self) -> str:
        """Words to follow "The trigger of ID"."""
        place = self.path or "a command"
        return {
            "invalid": f"is invalid: {self.detail}",
            "cut off": f"was cut off on {place}",
            "out of time": f"had no time left for {place}",
            "unreadable": f"could not read {place}: {self.detail}",
        }[self.why]


@dataclass
class Scan:
    findings: list[Finding] = field(default_factory=list)
    """File by file, in line order."""
    unchecked: list[Unchecked] = field(default_factory=list)
    files: int = 0

    @property
    def out_of_time(self) -> bool:
        return any(each.why == "out of time" for each in self.unchecked)

    @property
    def broken(self) -> dict[str, str]:
        """The first problem of each trigger that its author must mend, by lesson id."""
        faulty = [each for each in self.unchecked if each.why in ("invalid", "cut off")]
        return {each.lesson_id: each.problem for each in reversed(faulty)}


def fires(lesson: LessonFields, change: Change, timeout: float = DEFAULT_TIMEOUT) -> list[Finding]:
    """Raises InvalidPattern or CutOff. A command lesson reads an `example` as a command."""
    if not _applies(lesson, change):
        return []
    return _Reading(change).findings(lesson, timeout, _NEVER)


def fires_on_command(
    lesson: LessonFields, command: str, timeout: float = DEFAULT_TIMEOUT
) -> list[Finding]:
    """At most one finding. Raises InvalidPattern or CutOff."""
    return fires(lesson, example(command), timeout) if lesson.on == "command" else []


def scan(
    lessons: Iterable[Lesson],
    changes: Iterable[Change],
    *,
    timeout: float = DEFAULT_TIMEOUT,
    budget: float = _NEVER,
) -> Scan:
    """`fires` for each lesson and change. Nothing that a trigger does makes it raise.

    `timeout` is the seconds for one pattern on one file, and `budget` those for the whole scan.
    """
    deadline = time.monotonic() + budget
    # If time runs out, the lessons that block have had it.
    waiting = sorted(lessons, key=lambda lesson: lesson.severity != "block")
    result = Scan()
    for change in changes:
        if time.monotonic() >= deadline:
            late = [each for each in waiting if _reads(each, change)]
            result.unchecked += [Unchecked(each.id, "out of time", change.path) for each in late]
            break
        result.files += 1
        reading = _Reading(change)
        found: list[Finding] = []
        for lesson in [each for each in waiting if _applies(each, change)]:
            answer = _ask(reading, lesson, timeout, deadline)
            if isinstance(answer, Unchecked):
                result.unchecked.append(answer)
                if answer.why == "invalid":
                    waiting = [each for each in waiting if each is not lesson]
            else:
                found += answer
        result.findings += sorted(found, key=lambda finding: finding.line)
    return result


def scan_command(
    lessons: Iterable[Lesson],
    command: str,
    *,
    timeout: float = DEFAULT_TIMEOUT,
    budget: float = _NEVER,
) -> Scan:
    """`fires_on_command` for each lesson."""
    on_commands = [lesson for lesson in lessons if lesson.on == "command"]
    return scan(on_commands, [example(command)], timeout=timeout, budget=budget)


def _reads(lesson: LessonFields, change: Change) -> bool:
    """Whether the lesson has a trigger for this kind of change."""
    if not change.path:
        return bool(lesson.when)
    return lesson.on != "command" and bool(lesson.when or lesson.paths)


def _applies(lesson: LessonFields, change: Change) -> bool:
    return _reads(lesson, change) and (not change.path or path_matches(change.path, lesson.paths))


def _ask(
    reading: "_Reading", lesson: Lesson, timeout: float, deadline: float
) -> list[Finding] | Unchecked:
    change = reading.change
    if change.unreadable and lesson.when:
        return Unchecked(lesson.id, "unreadable", change.path, change.unreadable)
    if time.monotonic() >= deadline:
        return Unchecked(lesson.id, "out of time", change.path)
    try:
        return reading.findings(lesson, timeout, deadline)
    except InvalidPattern as error:
        return Unchecked(lesson.id, "invalid", change.path, str(error))
    except CutOff:
        why: Why = "out of time" if time.monotonic() >= deadline else "cut off"
        return Unchecked(lesson.id, why, change.path)


class _Lines:
    def __init__(self, lines: Sequence[NumberedLine]) -> None:
        self._lines = lines
        self._searchable = Searchable([text for _, text in lines])

    def matching(self, pattern: str, timeout: float, deadline: float) -> list[NumberedLine]:
        return [self._lines[at] for at in self._searchable.matches(pattern, timeout, deadline)]


class _Reading:
    """One change, with what is worked out about it shared by all lessons."""

    def __init__(self, change: Change) -> None:
        self.change = change
        self._is_ours = is_own_file(change.path)

    @cached_property
    def _added(self) -> _Lines:
        return _Lines(self.change.added)

    @cached_property
    def _command(self) -> _Lines:
        """Each line, with continued lines joined, and then the whole if it has several."""
        lines = split_lines(re.sub(r"\\\r?\n[ \t]*", "", self.change.text() or ""))
        return _Lines(list(enumerate([*lines, "\n".join(lines)] if lines[1:] else lines, 1)))

    @cached_property
    def _brief(self) -> Brief:
        return Brief(self.change.text() or "\n".join(text for _, text in self.change.added))

    def findings(self, lesson: LessonFields, timeout: float, deadline: float) -> list[Finding]:
        if self._is_ours:
            return []
        lesson_id = lesson.id if isinstance(lesson, Lesson) else ""
        lines = self._command if lesson.on == "command" else self._added
        if lesson.on == "command":
            # `ldd: allow` has no effect here, or an agent could bypass a block.
            hits = lines.matching(lesson.when, timeout, deadline)[:1]
        elif lesson.when:
            hits = [
                line
                for line in lines.matching(lesson.when, timeout, deadline)
                if not _allows(line[1], lesson_id) and not self._brief.holds(line)
            ]
        elif any(_allows(text, lesson_id) for _, text in self.change.added):
            hits = []
        else:
            # A trigger of paths alone fires once, even on an edit that only removes lines.
            hits = list(self.change.added[:1]) or [(1, "")]
        if hits and lesson.unless and lines.matching(lesson.unless, timeout, deadline):
            return []
        return [Finding(lesson_id, self.change.path, number, clean(text)) for number, text in hits]


def _allows(text: str, lesson_id: str) -> bool:
    return lesson_id in text and any(
        lesson_id in names.replace(",", " ").replace("--", " ").split()
        for part in text.split("ldd:")[1:]
        for names in _ALLOWED.findall(f"ldd:{part}")
    )
