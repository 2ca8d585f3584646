"""A check that could not be made. Whatever was skipped, cut off or unread is carried as one."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from ldd_mcp.text import one_line, printable

Why = Literal["invalid", "cut off", "out of time", "unreadable", "not shown", "skipped"]

_NAMED = 3
_NAME_SHOWN, _DETAIL_SHOWN = 120, 600


class Unchecked(NamedTuple):
    lesson_id: str
    """Empty if it is not known which lessons are affected."""
    why: Why
    path: str = ""
    """Empty for a command. When time is out, the files after this one were not read either."""
    detail: str = ""
    """The cause. For `skipped`, whole sentences, which also give the repair."""
    blocks: bool = False
    """Whether a lesson that blocks went unchecked, or may have."""

    @property
    def cause(self) -> str:
        """So that a hook can say it once: a faulty trigger, however many files it fails on."""
        if self.why in ("invalid", "cut off"):
            return self.lesson_id
        return f"{self.why}:{self.lesson_id}:{self.detail if self.why == 'skipped' else self.path}"


def skipped(sentences: str, *, blocks: bool = False, lesson_id: str = "") -> Unchecked:
    """For a cause outside any trigger, such as a damaged store or line of the team file."""
    return Unchecked(lesson_id, "skipped", detail=sentences, blocks=blocks)


def describe(unchecked: Iterable[Unchecked]) -> list[str]:
    """One printable line for each cause, those that affect a block first."""
    causes: dict[tuple[object, ...], list[Unchecked]] = {}
    for each in sorted(unchecked, key=lambda each: not each.blocks):
        # A faulty trigger needs its own repair, while one file or clock stops many at once.
        own = each.lesson_id if each.why in ("invalid", "cut off") else ""
        causes.setdefault((each.blocks, each.why, own, each.detail), []).append(each)
    return [printable(_sentence(alike)) for alike in causes.values()]


def _sentence(alike: list[Unchecked]) -> str:
    first = alike[0]
    ids = _some(each.lesson_id for each in alike)
    places = _some(each.path for each in alike)
    detail = one_line(first.detail, _DETAIL_SHOWN)
    mend = f"Mend it with `ldd-mcp lessons edit {first.lesson_id}`."
    if first.why == "skipped":
        return f"A block may have gone unchecked. {detail}" if first.blocks else detail
    subject = f"{'The block' if first.blocks else 'The trigger of'} {ids}" if ids else "The lessons"
    return {
        "invalid": f"{subject} is invalid: {detail}. {mend}",
        "cut off": f"{subject} was cut off on {places or 'a command'}. {mend}",
        "out of time": f"{subject} had no time left for {places or 'a command'}. "
        "`ldd-mcp review` has no such limit.",
        "unreadable": f"{subject} could not read {places}: {detail}.",
        "not shown": f"The skeptic was not shown {places}: {detail}.",
    }[first.why]


def _some(names: Iterable[str]) -> str:
    distinct = [name for name in dict.fromkeys(names) if name]
    rest = len(distinct) - _NAMED
    shown = ", ".join(one_line(name, _NAME_SHOWN) for name in distinct[:_NAMED])
    return f"{shown} and {rest:,} more" if rest > 0 else shown
