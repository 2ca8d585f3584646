"""The one question for a trigger: where does it fire on this change, or on this command?

Most changes reach no pattern, so what judges a hit is imported only when there is one.
"""

import os
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ldd_mcp.diff.change import Change, example, new_file
from ldd_mcp.diff.file_kinds import is_own_file
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.triggers.globs import folder_matches, path_matches
from ldd_mcp.lessons.triggers.patterns import (
    DEFAULT_TIMEOUT,
    CutOff,
    InvalidPattern,
    Limit,
    Searchable,
    reads_across,
)
from ldd_mcp.lessons.unchecked import Unchecked, Why
from ldd_mcp.text import checksum, clean

if TYPE_CHECKING:
    from ldd_mcp.lessons.triggers.reading import Reading
    from ldd_mcp.shell import Command

_NEVER = float("inf")


class Finding(NamedTuple):
    lesson_id: str
    path: str
    """Empty for a command."""
    line: int
    text: str
    """The line or command, which may be long and may hold a secret. Empty if none was added."""
    twin: int = 0
    """Tells it from the other lines of its file that read the same."""

    @property
    def key(self) -> str:
        """The same for one breach, wherever its line moves and however it is indented."""
        digest = checksum("".join(self.text.split()))
        return f"{self.lesson_id}:{self.path}:{digest:x}:{self.twin}"


@dataclass
class Scan:
    findings: list[Finding] = field(default_factory=list)
    """File by file, in line order."""
    unchecked: list[Unchecked] = field(default_factory=list)
    files: int = 0
    waived: list[Finding] = field(default_factory=list)
    """What would be findings, but for an `ldd: allow`."""

    @property
    def out_of_time(self) -> bool:
        return any(each.why == "out of time" for each in self.unchecked)

    @property
    def broken(self) -> dict[str, str]:
        """The first problem of each trigger that its author must mend, by lesson id."""
        return {
            each.lesson_id: f"is invalid: {each.detail}"
            if each.why == "invalid"
            else f"was cut off on {each.path or 'a command'}"
            for each in reversed(self.unchecked)
            if each.why in ("invalid", "cut off")
        }


def fires(lesson: Lesson, change: Change, timeout: float = DEFAULT_TIMEOUT) -> list[Finding]:
    """Raises InvalidPattern or CutOff. A command lesson reads an `example` as a command."""
    if not _applies(lesson, change):
        return []
    return _Asking(change).answer(lesson, Limit(timeout)).findings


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
    return _scan(lessons, map(_Asking, changes), Limit(timeout, time.monotonic() + budget))


def scan_command(
    lessons: Iterable[Lesson],
    command: str,
    *,
    root: Path | None = None,
    cwd: Path | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    budget: float = _NEVER,
) -> Scan:
    """At most one finding a lesson. `paths` are read from `root`, and the line starts in `cwd`."""

    def folder_of(each: "Command") -> str | None:
        folder = each.folder_from(cwd or root) if root else None
        if not root or not folder:
            return None
        top, place = os.path.realpath(root), Path(os.path.realpath(folder))
        return place.relative_to(top).as_posix() if place.is_relative_to(top) else ".."

    on_commands = [lesson for lesson in lessons if lesson.on == "command"]
    asking = _Asking(example(command), folder_of)
    return _scan(on_commands, [asking], Limit(timeout, time.monotonic() + budget))


def _scan(lessons: Iterable[Lesson], askings: Iterable["_Asking"], limit: Limit) -> Scan:
    # If time runs out, the lessons that block have had it.
    waiting = sorted(lessons, key=lambda lesson: lesson.severity != "block")
    result = Scan()
    for asking in askings:
        change = asking.change
        if time.monotonic() >= limit.deadline:
            late = [each for each in waiting if _reads(each, change)]
            result.unchecked += [_unchecked(each, "out of time", change) for each in late]
            break
        result.files += 1
        found: list[Finding] = []
        for lesson in [each for each in waiting if _applies(each, change)]:
            try:
                limit.check()
                answer = asking.answer(lesson, limit)
            except InvalidPattern as error:
                result.unchecked.append(_unchecked(lesson, "invalid", change, str(error)))
                waiting = [each for each in waiting if each is not lesson]
            except CutOff:
                why: Why = "out of time" if time.monotonic() >= limit.deadline else "cut off"
                result.unchecked.append(_unchecked(lesson, why, change))
            else:
                found += answer.findings
                result.waived += answer.waived
                if change.unreadable and lesson.when and not asking.passes_over(lesson):
                    result.unchecked.append(
                        _unchecked(lesson, "unreadable", change, change.unreadable)
                    )
        result.findings += sorted(found, key=lambda finding: finding.line)
    return result


def _unchecked(lesson: Lesson, why: Why, change: Change, detail: str = "") -> Unchecked:
    return Unchecked(lesson.id, why, change.path, detail, lesson.severity == "block")


def _reads(lesson: Lesson, change: Change) -> bool:
    """Whether the lesson has a trigger for this kind of change."""
    if not change.path:
        return bool(lesson.when)
    return lesson.on != "command" and bool(lesson.when or lesson.paths)


def _applies(lesson: Lesson, change: Change) -> bool:
    if not _reads(lesson, change):
        return False
    if not change.path or not lesson.paths or path_matches(change.path, lesson.paths):
        return True
    # Moving a file out of a place changes that place.
    left = change.moved_from
    return bool(left and not (lesson.when or lesson.unless) and path_matches(left, lesson.paths))


class _Answer(NamedTuple):
    findings: list[Finding]
    waived: list[Finding]


class _Asking:
    """One change, with what is worked out about it shared by all lessons."""

    def __init__(
        self, change: Change, folder_of: Callable[["Command"], str | None] = lambda _: None
    ) -> None:
        self.change = change
        self._folder_of = folder_of
        self._is_ours = is_own_file(change.path)

    @cached_property
    def _code(self) -> Change:
        if not self.change.path.endswith(".ipynb"):
            return self.change
        from ldd_mcp.diff.notebook import as_code

        return as_code(self.change)

    @cached_property
    def _added(self) -> Searchable:
        return Searchable([text for _, text in self._code.added])

    @cached_property
    def _removed(self) -> Searchable:
        return Searchable([text for _, text in self._code.removed])

    @cached_property
    def _whole(self) -> Searchable:
        shown = sorted([*self._code.added, *self._code.context], key=lambda line: line[0])
        return Searchable([self._code.text() or "\n".join(text for _, text in shown)])

    @cached_property
    def _reading(self) -> "Reading":
        from ldd_mcp.lessons.triggers.reading import Reading

        return Reading(self._code)

    @cached_property
    def _as_new(self) -> "_Asking":
        """A moved file, for a lesson that did not read it where it was."""
        text = self.change.text()
        whole = self.change if text is None else new_file(self.change.path, text)
        return _Asking(whole._replace(moved_from=None, generated=self.change.generated))

    def answer(self, lesson: Lesson, limit: Limit) -> _Answer:
        """Raises InvalidPattern or CutOff."""
        if self._is_ours:
            return _Answer([], [])
        if lesson.on == "command":
            return self._on_command(lesson, limit)
        old_path = self.change.moved_from
        if old_path and (lesson.when or lesson.unless) and not path_matches(old_path, lesson.paths):
            return self._as_new.answer(lesson, limit)
        if not lesson.when:
            return self._on_place(lesson, limit)
        if not self._may_fire(lesson, limit) or self.passes_over(lesson):
            return _Answer([], [])
        answer = _Answer([], [])
        for (number, text), allowed, twin in self._reading.breaches(lesson, limit):
            finding = Finding(lesson.id, self.change.path, number, clean(text), twin)
            (answer.waived if allowed else answer.findings).append(finding)
        return answer

    def passes_over(self, lesson: Lesson) -> bool:
        from ldd_mcp.lessons.triggers.reading import passes_over

        return bool(self.change.path) and passes_over(lesson, self.change)

    def _may_fire(self, lesson: Lesson, limit: Limit) -> bool:
        if self.change.deleted:
            return False
        if reads_across(lesson.when):
            return bool(self._whole.candidates(lesson.when))
        if self._added.matches(lesson.when, limit):
            return True
        return bool(
            lesson.unless
            and self.change.removed
            and self._removed.matches(lesson.unless, limit)
            and self._whole.candidates(lesson.when)
        )

    def _on_place(self, lesson: Lesson, limit: Limit) -> _Answer:
        """A trigger of paths alone fires once, even on an edit that only removes lines."""
        change = self._code
        # A file that is gone, or only has another name, has nothing new to comply with.
        unwritten = change.deleted or (change.moved_from and not change.added)
        if lesson.unless and (unwritten or self._added.matches(lesson.unless, limit)):
            return _Answer([], [])
        number, text = change.added[0] if change.added else (1, "")
        found = [Finding(lesson.id, change.path, number, clean(text))]
        if marked := [line for _, line in change.added if "ldd:" in line]:
            from ldd_mcp.lessons.triggers.reading import allowed_ids

            if any(lesson.id in allowed_ids(line) for line in marked):
                return _Answer([], found)
        return _Answer(found, [])

    def _on_command(self, lesson: Lesson, limit: Limit) -> _Answer:
        """`ldd: allow` has no effect here, or an agent could bypass a block."""
        from ldd_mcp.lessons.triggers.commands import breach

        def is_in_place(command: "Command") -> bool:
            folder = self._folder_of(command) if lesson.paths else None
            return folder is None or folder_matches(folder, lesson.paths)

        found = breach(lesson, self.change.text() or "", limit, is_in_place)
        return _Answer([] if found is None else [Finding(lesson.id, "", 1, clean(found))], [])
