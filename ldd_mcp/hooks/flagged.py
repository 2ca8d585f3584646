"""Running the triggers for a hook, and wording what they flag."""

from __future__ import annotations

from collections import Counter
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from ldd_mcp.hooks import faults, telling
from ldd_mcp.lessons.deliveries import log
from ldd_mcp.lessons.deliveries.catches import new_catch, shown_line, trigger_digest
from ldd_mcp.lessons.deliveries.entries import CutOff, timestamp
from ldd_mcp.lessons.quoting import inline, lesson_line, under_recorders
from ldd_mcp.lessons.triggers.scanner import Scanner
from ldd_mcp.lessons.triggers.trigger import Finding, trigger_of
from ldd_mcp.shrink import take_within

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence
    from pathlib import Path

    from ldd_mcp.hooks.call import HookCall
    from ldd_mcp.hooks.conversation import State
    from ldd_mcp.lessons.lesson import Lesson

_SCAN_SECONDS = 3.0
_PATH_SHOWN, _LINES_SHOWN = 200, 5
#: Each catch reads its file again, so one message logs at most this many.
_CATCHES = 20


class Flag(NamedTuple):
    """One lesson, and the lines of one file on which it fires."""

    lesson: Lesson
    root: Path
    findings: list[Finding]

    @property
    def key(self) -> str:
        return telling.key(self.lesson.id, self.findings[0].path)

    @property
    def place(self) -> str:
        first = self.findings[0]
        has_line = first.line and first.text
        return inline(first.path, _PATH_SHOWN) + (f":{first.line}" if has_line else "")

    @property
    def blocks(self) -> bool:
        return self.lesson.severity == "block"


@contextmanager
def scanning(call: HookCall, lessons: Sequence[Lesson]) -> Iterator[Scanner]:
    """A scanner of these lessons' triggers. Those that it gives up on are logged for `doctor`."""
    triggers = [(each.id, trigger_of(each)) for each in lessons]
    timeout, root = call.settings.trigger_timeout, call.project.root
    with Scanner(triggers, timeout=timeout, budget=_SCAN_SECONDS, root=root) as scanner:
        yield scanner
    if scanner.out_of_time:
        faults.report(call.event, f"some lines were not searched within {_SCAN_SECONDS:g} seconds")
    if scanner.broken:
        cut_offs = [
            CutOff(id_, timestamp(), reason, trigger_digest(call.lessons[id_]))
            for id_, reason in scanner.broken.items()
        ]
        log.append(call.project, cut_offs)


def flags_of(call: HookCall, root: Path, findings: Iterable[Finding]) -> list[Flag]:
    flags: dict[tuple[str, str], Flag] = {}
    for finding in findings:
        blank = Flag(call.lessons[finding.lesson_id], root, [])
        flag = flags.setdefault((finding.lesson_id, finding.path), blank)
        # One more than is shown tells that there are more.
        if len(flag.findings) <= _LINES_SHOWN:
            flag.findings.append(finding)
    return list(flags.values())


def by_lesson(call: HookCall, state: State, flags: Iterable[Flag]) -> list[list[Flag]]:
    """Each lesson's flags, the lessons that matter most first."""
    groups: dict[str, list[Flag]] = {}
    for flag in flags:
        groups.setdefault(flag.lesson.id, []).append(flag)
    known = telling.lessons_told(call, state)
    flagged_before = {each.partition(" ")[0] for each in state.catches}

    def rank(group: list[Flag]) -> tuple[bool, ...]:
        lesson = group[0].lesson
        return (
            not group[0].blocks,
            lesson.id in flagged_before,
            not lesson.when,
            # The agent has the text of a lesson that the brief or the prompt brought.
            lesson.id in known,
            # The request's topics and the code agree, which is the best sign that it applies.
            lesson.id not in state.prompt_lessons,
            not lesson.proven,
        )

    # Every flagged line gets one lesson before any line gets a second.
    on_line: Counter[tuple[str, int]] = Counter()
    rounds = {}
    ranked = sorted(groups.values(), key=rank)
    for first, *_ in ranked:
        line = (first.findings[0].path, first.findings[0].line if first.lesson.when else 0)
        rounds[first.lesson.id] = 0 if first.blocks else on_line[line]
        on_line[line] += 1
    return sorted(ranked, key=lambda group: rounds[group[0].lesson.id])


def fitting(groups: list[list[Flag]], room: int) -> list[list[Flag]]:
    """The leading lessons that fit. The first is always told: silence would cost more."""
    return groups[: max(len(take_within(describe(groups), room, lambda text: len(text) + 1)), 1)]


def describe(groups: Iterable[Sequence[Flag]]) -> list[str]:
    """Each lesson, and under it each place where it fires."""
    quoted: set[str] = set()
    return under_recorders((group[0].lesson, _entry(group, quoted)) for group in groups)


def _entry(group: Sequence[Flag], quoted: set[str]) -> str:
    """`quoted` holds the places whose line this message has quoted already, and is added to."""
    lesson = group[0].lesson
    lines = [lesson_line(lesson)]
    for flag in group[:_LINES_SHOWN]:
        first, *others = flag.findings
        place = flag.place
        if lesson.when and place not in quoted:
            quoted.add(place)
            place += f" “{shown_line(first.text)}”"
        if numbers := [str(each.line) for each in others if each.line]:
            if len(numbers) == _LINES_SHOWN:
                numbers[-1] = "and more"
            place += f", and at line {', '.join(numbers)}"
        lines.append(f"  at {place}")
    if rest := group[_LINES_SHOWN:]:
        names = ", ".join(flag.findings[0].path for flag in rest)
        lines.append(f"  and in {len(rest):,} more: {inline(names, _PATH_SHOWN)}")
    return "\n".join(lines)


def log_flags(call: HookCall, text: str, flags: Sequence[Flag]) -> None:
    """Log a message with its catches, and keep their ids so that `stop` can judge them."""

    def log_catches() -> None:
        catches = {
            flag.key: new_catch(flag.root, call.event, flag.lesson, flag.findings[0])
            for flag in flags[:_CATCHES]
        }
        log.append(call.project, catches.values())
        with call.conversation.update() as state:
            state.catches |= {key: catch.id for key, catch in catches.items()}

    telling.log_message(call, call.event, text, [flag.lesson.id for flag in flags])
    call.after_reply.append(log_catches)
