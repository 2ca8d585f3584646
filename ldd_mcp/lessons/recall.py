"""Recall: matchers score lessons, and the best are ranked by score and by their record."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ldd_mcp.lessons.identity import repeats
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.matchers import Matcher
from ldd_mcp.lessons.view import LessonView


@dataclass(frozen=True)
class Probe:
    """A thesis that is ready to be searched for inside a transaction."""

    thesis: str
    vector: Any = None
    """Its embedding, where a model gave one."""


def recall(
    view: LessonView, matchers: Sequence[Matcher], limit: int, *, keep_repeats: bool = False
) -> list[Lesson]:
    """The lessons that apply, best first. One that several matchers find gets their sum."""
    scores: dict[str, float] = defaultdict(float)
    for matcher in matchers:
        for lesson_id, score in matcher.scores(view).items():
            scores[lesson_id] += score

    def rank(lesson: Lesson) -> tuple[float, str]:
        # Rounded, as a sum over a set may differ in its last digit from run to run.
        return -round(scores[lesson.id] * _track_record(lesson), 9), lesson.id

    chosen: list[Lesson] = []
    for lesson in sorted(view.load(scores), key=rank):
        if len(chosen) >= limit:
            break
        # One lesson may be on record twice: from two teammates, or as standing and from a chain.
        if keep_repeats or not any(repeats(lesson, other) for other in chosen):
            chosen.append(lesson)
    return chosen


def _track_record(lesson: Lesson) -> float:
    """From 0.5 to about 1.6: up when checks confirmed the lesson, down when they refuted it."""
    confirmed = (lesson.confirmed + 2) / (lesson.confirmed + lesson.refuted + 4)
    return (0.5 + confirmed) * (1.1 - 0.1 / lesson.seen)
