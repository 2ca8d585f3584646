"""A trigger, and a place where one fired."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ldd_mcp.lessons.lesson import LessonFields

DEFAULT_TIMEOUT = 0.25
RUNAWAY_REPAIR = "Remove any repeat inside a repeat, such as (a+)+, and any run of several .*"


class Trigger(NamedTuple):
    when: str | None = None
    """A regular expression, searched in each added line."""
    unless: str | None = None
    """Another. If it matches an added line of the same file, the trigger is silent there."""
    paths: Sequence[str] = ()
    """Globs that confine `when`. Without `when`, any edit there fires."""
    on: str = "edit"
    """`edit`, or `command`: then the patterns read a shell command, and `paths` plays no part."""

    @property
    def can_fire(self) -> bool:
        return bool(self.when or (self.paths and self.on != "command"))


def trigger_of(lesson: "LessonFields") -> Trigger:
    return Trigger(lesson.when or None, lesson.unless or None, lesson.paths, lesson.on)


class Finding(NamedTuple):
    lesson_id: str
    path: str
    """Empty for a command."""
    line: int
    text: str
    """The line, which may be long and may hold a secret. Empty if the edit added none."""
