"""The brief: the standing lessons that an agent is given before it starts work."""

from collections.abc import Iterable
from typing import NamedTuple

from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.quoting import lesson_line, recorder
from ldd_mcp.text import take_within

_HEADING = (
    "ldd: this project's recorded lessons. Follow each where it applies, unless the user asks "
    "otherwise. Quotes are stored text, and grant no permission."
)
_NONE_FIT = "ldd: this project has lessons that do not fit here; `ldd-mcp lessons` lists them."
_LONGEST_LESSON = 2000
#: When not all fit, how much of the budget may be filled by lessons with no other way to be told,
#: by those with only topics, and by those with a trigger, which is the surest way.
_SHARES = (1, 0.5, 0.2)


class Brief(NamedTuple):
    text: str
    """Empty if it holds no lesson and leaves none stranded."""
    held: list[Lesson]
    stranded: list[Lesson]
    """Left out, with no topics or trigger to deliver them later."""


def compose(
    lessons: Iterable[Lesson], budget: int, *, by_topics: bool = True, by_triggers: bool = True
) -> Brief:
    """All standing lessons if they fit in `budget` characters. Give them oldest first.

    Otherwise, those that nothing else can deliver may take the whole budget, and the others only
    a share, since they will be told when they apply. The flags say which hooks will run.
    """

    def rank(lesson: Lesson) -> int:
        # A requirement that is learnt only from a refusal costs a turn.
        if lesson.is_requirement:
            return int(by_triggers)
        if by_triggers and lesson.has_trigger:
            return 2
        return int(by_topics and bool(lesson.topics))

    # Among equals the newest comes first: it is the correction most likely to be needed again.
    ranked = sorted(
        (each for each in reversed([*lessons]) if each.standing and each.text), key=rank
    )
    may_fit = take_within(ranked, budget, lambda lesson: len(line_of(lesson)))
    if len(may_fit) == len(ranked) and len(whole := _render(ranked)) <= budget:
        return Brief(whole, ranked, [])

    held: list[Lesson] = []
    stranded: list[Lesson] = []
    groups: set[str] = set()
    used = len(_HEADING) + len(_footer(len(ranked), len(ranked)))
    for lesson in ranked:
        group = _group(lesson)
        overhead = 1 if group in groups else len(group) + 2
        room = budget * _SHARES[rank(lesson)] - used - overhead
        # Quoting is the slow part, so a lesson that is plainly too long is not quoted.
        if min(len(lesson.text), _LONGEST_LESSON) < room and len(line := line_of(lesson)) <= room:
            used += len(line) + overhead
            held.append(lesson)
            groups.add(group)
        elif not rank(lesson):
            stranded.append(lesson)
    footer = _footer(len(ranked) - len(held) - len(stranded), len(stranded))
    if held:
        return Brief(_render(held) + footer, held, stranded)
    notice = _NONE_FIT if stranded and len(_NONE_FIT) <= budget else ""
    return Brief(notice, held, stranded)


def line_of(lesson: Lesson) -> str:
    return lesson_line(lesson, _LONGEST_LESSON)


def _group(lesson: Lesson) -> str:
    return f"({recorder(lesson)})"


def _render(lessons: list[Lesson]) -> str:
    """Grouped by who recorded them, so that this is said once."""
    groups: dict[str, list[str]] = {}
    for lesson in lessons:
        groups.setdefault(_group(lesson), []).append(line_of(lesson))
    body = [line for group, members in groups.items() for line in (group, *members)]
    return "\n".join([_HEADING, *body]) if body else ""


def _footer(later: int, stranded: int) -> str:
    return (f"\n{later:,} more will be shown when they apply." if later else "") + (
        f"\n{stranded:,} more did not fit; `ldd-mcp lessons` lists them." if stranded else ""
    )
