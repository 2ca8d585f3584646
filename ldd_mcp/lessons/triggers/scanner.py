"""Running many lessons' triggers over added lines, or over a command."""

import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

from ldd_mcp.lessons.triggers.globs import path_matches
from ldd_mcp.lessons.triggers.literals import Lines, Prefilter
from ldd_mcp.lessons.triggers.own_text import brief_lines, is_own_file, outside_brief
from ldd_mcp.lessons.triggers.timed_search import (
    MAX_PATTERN,
    InvalidPattern,
    OutOfTime,
    Searcher,
    open_searcher,
)
from ldd_mcp.lessons.triggers.trigger import DEFAULT_TIMEOUT, Finding, Trigger
from ldd_mcp.text import clean

#: A large file is searched in batches, each with its own time limit.
_BATCH_LINES, _BATCH_CHARACTERS = 2000, 100_000
#: A pattern is ruled out for this many lines at a time. More lines hold more text by chance.
_BLOCK_LINES = 40
#: Signals are noticed too late in a search of a longer line, so the rest of it is not read.
_LONGEST_LINE = 100_000
#: Seconds for a trigger's first try, and more for each line. A sound one needs a fraction of this.
_FIRST_TRY, _A_LINE = 0.005, 0.00002
#: After this many cut-offs, a trigger that looks like a runaway gets only its first try.
_SECOND_TRIES = 8
#: One generated file may be too much for a sound trigger. After this many, it is not run again.
_MAX_CUT_OFFS = 3
#: A repeated group, the usual cause of a runaway.
_REPEATED_GROUP = re.compile(r"\)[*+{](?<!\\..)")
_ALLOWED = re.compile(r"ldd:\s*allow\s+([\w-]+(?:[,\s]+[\w-]+)*)")


class _Progress:
    """What one trigger has found so far in one file."""

    def __init__(self, lesson_id: str, trigger: Trigger) -> None:
        self.lesson_id, self.trigger = lesson_id, trigger
        self.hits: list[tuple[int, str]] = []
        self.silenced = False


class _Batch:
    def __init__(self, lines: list[tuple[int, str]], is_last: bool) -> None:
        self.lines, self.is_last = lines, is_last
        self.texts = [text for _, text in lines]
        self.blocks: list[tuple[range, Lines]] = []
        for start in range(0, len(lines), _BLOCK_LINES):
            end = min(start + _BLOCK_LINES, len(lines))
            self.blocks.append((range(start, end), Lines(self.texts[start:end])))


class Scanner:
    """Use it in a `with` block, on one thread.

    `timeout` is the seconds that one pattern may take on one file. `budget` is the seconds for
    all scans together, if there is a limit. With `root`, a brief kept in a file is recognised even
    when its marks are not among the added lines.
    """

    def __init__(
        self,
        triggers: Iterable[tuple[str, Trigger]],
        *,
        timeout: float = DEFAULT_TIMEOUT,
        budget: float | None = None,
        root: Path | None = None,
    ) -> None:
        self.broken: dict[str, str] = {}
        """For each lesson whose trigger is invalid or was cut off, a phrase that says so."""
        self.out_of_time = False
        """Whether the budget ran out, which leaves some lines unread."""
        self._triggers = [(name, trigger) for name, trigger in triggers if trigger.can_fire]
        self._timeout, self._root = timeout, root
        self._deadline = float("inf") if budget is None else time.monotonic() + budget
        self._prefilters: dict[str, Prefilter] = {}
        self._cut_offs: Counter[str] = Counter()
        self._invalid: dict[str, str] = {}
        self._searcher: Searcher | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._searcher is not None:
            self._searcher.close()
            self._searcher = None

    def scan_file(self, path: str, lines: Iterable[tuple[int, str]]) -> list[Finding]:
        """Findings in line order. `path` is from the project's root, with forward slashes."""
        if is_own_file(path):
            return []
        triggers = [
            _Progress(lesson_id, trigger)
            for lesson_id, trigger in self._triggers
            if trigger.on != "command" and path_matches(path, trigger.paths)
        ]
        findings = self._scan(path, triggers, outside_brief(lines))
        if findings and self._root and (brief := brief_lines(self._root / path)):
            return [finding for finding in findings if finding.text not in brief]
        return findings

    def scan_command(self, command: str) -> list[Finding]:
        """At most one finding a lesson.

        `ldd: allow` has no effect here, or an agent could bypass a block.
        """
        triggers = [_Progress(*pair) for pair in self._triggers if pair[1].on == "command"]
        first: dict[str, Finding] = {}
        for finding in self._scan("", triggers, command_lines(command)):
            first.setdefault(finding.lesson_id, finding)
        return list(first.values())

    def compile_all(self) -> None:
        """Put every invalid trigger in `broken`. A scan compiles only those that might fire."""
        for lesson_id, trigger in self._triggers:
            for pattern in filter(None, (trigger.when, trigger.unless)):
                try:
                    self._search(pattern, [], self._timeout)
                except InvalidPattern as error:
                    self.broken.setdefault(lesson_id, f"is invalid: {error}")
                except OutOfTime:
                    self.broken.setdefault(lesson_id, "takes too long to compile")
                    self._cut_offs[lesson_id] = _MAX_CUT_OFFS

    def _scan(
        self, path: str, triggers: list[_Progress], lines: Iterable[tuple[int, str]]
    ) -> list[Finding]:
        triggers = [each for each in triggers if self._cut_offs[each.lesson_id] < _MAX_CUT_OFFS]
        if not triggers:
            return []
        for batch in _batches(lines):
            self._scan_batch(path, [each for each in triggers if not each.silenced], batch)
            if self.out_of_time and not batch.is_last:
                # An unread line may show that the author complied.
                triggers = [each for each in triggers if not each.trigger.unless]
                break
        findings = [
            Finding(each.lesson_id, path, number, clean(text))
            for each in triggers
            if not each.silenced
            # A trigger of paths alone fires once, even on an edit that only removes lines.
            for number, text in (each.hits if each.trigger.when else each.hits or [(1, "")])
            if each.trigger.on == "command" or not _allows(text, each.lesson_id)
        ]
        return sorted(findings, key=lambda finding: finding.line)

    def _scan_batch(self, path: str, triggers: list[_Progress], batch: _Batch) -> None:
        """Give every trigger a short try before any gets more, so that runaways delay no other."""
        slow = []
        for each in sorted(triggers, key=self._is_suspect):
            if (seconds := self._within_budget(_FIRST_TRY + _A_LINE * len(batch.lines))) <= 0:
                each.silenced = not each.hits or bool(each.trigger.unless)
            elif not self._try(each, batch, seconds):
                slow.append(each)
        for each in slow:
            hopeless = self._cut_offs.total() >= _SECOND_TRIES and self._is_suspect(each)
            seconds = 0 if hopeless else self._within_budget(self._timeout)
            if seconds <= 0 or not self._try(each, batch, seconds):
                each.silenced = True
                self._cut_offs[each.lesson_id] += 1
                self.broken.setdefault(each.lesson_id, f"was cut off on {path or 'a command'}")

    def _is_suspect(self, progress: _Progress) -> bool:
        patterns = f"{progress.trigger.when} {progress.trigger.unless}"
        return progress.lesson_id in self.broken or bool(_REPEATED_GROUP.search(patterns))

    def _within_budget(self, seconds: float) -> float:
        left = self._deadline - time.monotonic()
        self.out_of_time = left <= 0
        return min(seconds, self._timeout, left)

    def _try(self, progress: _Progress, batch: _Batch, seconds: float) -> bool:
        """Apply one trigger to a batch. False if it needs more time."""
        when, unless = progress.trigger.when, progress.trigger.unless
        try:
            if when:
                hits = [batch.lines[index] for index in self._matches(when, batch, seconds)]
            else:
                hits = [] if progress.hits else batch.lines[:1]
                if any(_allows(text, progress.lesson_id) for text in batch.texts):
                    progress.silenced = True
            may_fire = hits or progress.hits or not batch.is_last
            if unless and may_fire and self._matches(unless, batch, seconds):
                progress.silenced = True
        except OutOfTime:
            return False
        except InvalidPattern as error:
            progress.silenced = True
            self.broken.setdefault(progress.lesson_id, f"is invalid: {error}")
            return True
        progress.hits += hits
        return True

    def _matches(self, pattern: str, batch: _Batch, seconds: float) -> list[int]:
        """The indexes of the batch's lines that match."""
        if len(pattern) > MAX_PATTERN:
            return self._search(pattern, [], seconds)
        if pattern not in self._prefilters:
            self._prefilters[pattern] = Prefilter(pattern)
        indexes: list[int] = []
        for block, lines in batch.blocks:
            if (first := self._prefilters[pattern].first_candidate(lines)) is not None:
                indexes += block[first:]
        if not indexes:
            return []
        texts = [batch.texts[index] for index in indexes]
        return [indexes[found] for found in self._search(pattern, texts, seconds)]

    def _search(self, pattern: str, lines: Sequence[str], seconds: float) -> list[int]:
        if pattern in self._invalid:
            raise InvalidPattern(self._invalid[pattern])
        self._searcher = self._searcher or open_searcher()
        try:
            return self._searcher.search(pattern, lines, seconds)
        except InvalidPattern as error:
            self._invalid[pattern] = str(error)
            raise


def split_lines(text: str) -> list[tuple[int, str]]:
    """Numbered lines as git counts them: a form feed or U+2028 does not end one."""
    lines = text.removesuffix("\n").split("\n")
    return [(number, line.rstrip("\r")) for number, line in enumerate(lines, 1)]


def command_lines(command: str) -> list[tuple[int, str]]:
    """Each line, with continued lines joined, and then the whole of a command that has several."""
    lines = split_lines(re.sub(r"\\\r?\n[ \t]*", "", command))
    if len(lines) > 1:
        lines.append((len(lines) + 1, "\n".join(text for _, text in lines)))
    return lines


def _batches(lines: Iterable[tuple[int, str]]) -> Iterator[_Batch]:
    held: list[tuple[int, str]] = []
    size = 0
    for number, text in lines:
        if len(held) >= _BATCH_LINES or size >= _BATCH_CHARACTERS:
            yield _Batch(held, is_last=False)
            held, size = [], 0
        held.append((number, text[:_LONGEST_LINE].rstrip("\r\n")))
        size += len(text)
    yield _Batch(held, is_last=True)


def _allows(text: str, lesson_id: str) -> bool:
    return lesson_id in text and any(
        lesson_id in names.replace(",", " ").replace("--", " ").split()
        for part in text.split("ldd:")[1:]
        for names in _ALLOWED.findall(f"ldd:{part}")
    )
