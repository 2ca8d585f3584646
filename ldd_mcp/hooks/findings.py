"""Asking the triggers for a hook, and choosing and wording what they find."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ldd_mcp.diff.change import Change
from ldd_mcp.hooks import faults
from ldd_mcp.hooks.call import HookCall
from ldd_mcp.hooks.conversation import State
from ldd_mcp.lessons.deliveries import counting
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.quoting import inline, lesson_line, under_recorders
from ldd_mcp.lessons.triggers.firing import Finding, Scan, scan, scan_command
from ldd_mcp.shrink import take_within

_SCAN_SECONDS = 3.0
_PATH_SHOWN, _LINES_SHOWN = 200, 5

#: One lesson, and its findings.
Group = tuple[Lesson, list[Finding]]


def in_changes(call: HookCall, changes: Iterable[Change]) -> Scan:
    lessons, timeout = call.triggered_on("edit"), call.settings.trigger_timeout
    return _noted(call, scan(lessons, changes, timeout=timeout, budget=_SCAN_SECONDS))


def in_command(call: HookCall) -> Scan:
    lessons, timeout = call.triggered_on("command"), call.settings.trigger_timeout
    result = scan_command(lessons, call.hook.command, timeout=timeout, budget=_SCAN_SECONDS)
    return _noted(call, result)


def _noted(call: HookCall, result: Scan) -> Scan:
    """Triggers that could not be applied are recorded for `doctor`."""
    if result.out_of_time:
        faults.report(call.event, f"some lines were not searched within {_SCAN_SECONDS:g} seconds")
    if broken := [(call.lessons[id_], problem) for id_, problem in result.broken.items()]:
        call.after_reply.append(lambda: counting.record_cut_offs(call.store, broken))
    return result


def by_lesson(call: HookCall, state: State, found: Iterable[Finding]) -> list[Group]:
    """The lessons that matter most come first."""
    grouped: dict[str, list[Finding]] = {}
    for finding in found:
        grouped.setdefault(finding.lesson_id, []).append(finding)
    told = state.told.get(call.audience, {})

    def rank(lesson: Lesson) -> tuple[bool, ...]:
        return (
            lesson.severity != "block",
            # It was told at some other place already.
            bool(told.get(lesson.id)),
            not lesson.when,
            # The agent has the text of a lesson that the brief or the prompt brought.
            lesson.id in told,
            # The request's topics and the code agree, which is the best sign that it applies.
            lesson.id not in state.prompt_lessons,
            not lesson.proven,
        )

    # Every flagged line gets one lesson before any line gets a second.
    on_line: Counter[tuple[str, int]] = Counter()
    rounds = {}
    ranked = sorted((call.lessons[id_] for id_ in grouped), key=rank)
    for lesson in ranked:
        first = grouped[lesson.id][0]
        line = (first.path, first.line if lesson.when else 0)
        rounds[lesson.id] = 0 if lesson.severity == "block" else on_line[line]
        on_line[line] += 1
    return [(each, grouped[each.id]) for each in sorted(ranked, key=lambda each: rounds[each.id])]


def fitting(groups: list[Group], room: int) -> list[Group]:
    """The leading lessons that fit. The first is always told: silence would cost more."""
    return groups[: max(len(take_within(describe(groups), room, lambda text: len(text) + 1)), 1)]


def describe(groups: Iterable[Group]) -> list[str]:
    """Each lesson, and under it each place where it fires."""
    quoted: set[str] = set()
    return under_recorders((lesson, _entry(lesson, found, quoted)) for lesson, found in groups)


def place_of(finding: Finding) -> str:
    has_line = finding.line and finding.text
    return inline(finding.path, _PATH_SHOWN) + (f":{finding.line}" if has_line else "")


def tell(
    call: HookCall, state: State, text: str, groups: Sequence[Group], roots: Mapping[str, Path]
) -> None:
    """Note that `text` tells these findings. `roots` has the work tree of each path."""
    flagged = [
        counting.Flagged(lesson, roots[path], in_file[0])
        for lesson, found in groups
        for path, in_file in _by_path(found).items()
    ]
    for each in flagged:
        state.tell(call.audience, each.lesson.id, each.finding.path)
    state.spend(call.audience, text)
    call.count(call.event, text, [each.lesson.id for each in flagged], flagged)


def _by_path(found: Iterable[Finding]) -> dict[str, list[Finding]]:
    files: dict[str, list[Finding]] = {}
    for finding in found:
        files.setdefault(finding.path, []).append(finding)
    return files


def _entry(lesson: Lesson, found: list[Finding], quoted: set[str]) -> str:
    """`quoted` holds the places whose line this message has quoted already, and is added to."""
    lines, files = [lesson_line(lesson)], _by_path(found)
    for first, *others in list(files.values())[:_LINES_SHOWN]:
        place = place_of(first)
        if lesson.when and place not in quoted:
            quoted.add(place)
            place += f" “{counting.shown_line(first.text)}”"
        if numbers := [str(each.line) for each in others[:_LINES_SHOWN] if each.line]:
            if len(numbers) == _LINES_SHOWN:
                numbers[-1] = "and more"
            place += f", and at line {', '.join(numbers)}"
        lines.append(f"  at {place}")
    if rest := list(files)[_LINES_SHOWN:]:
        lines.append(f"  and in {len(rest):,} more: {inline(', '.join(rest), _PATH_SHOWN)}")
    return "\n".join(lines)
