"""Recall: matchers score lessons, and the best are ranked by score and by their record."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ldd_mcp.lessons import team_state
from ldd_mcp.lessons.identity import repeats
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.matchers import ErrorMatcher, Matcher
from ldd_mcp.lessons.matching.error_output import ErrorOutput
from ldd_mcp.lessons.overlay import overlay
from ldd_mcp.lessons.view import LessonView
from ldd_mcp.project import Project

if TYPE_CHECKING:
    from ldd_mcp.store.database import Db
    from ldd_mcp.store.read_only import ReadOnlyStore
    from ldd_mcp.store.store import Store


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


def current_view(
    db: Db | None, project: Project, about: Collection[str] | None = None
) -> LessonView:
    """A view that includes what the store has not yet taken in from the team file."""
    changed = team_state.changed_files(db, project)
    return LessonView(db, overlay(db, project.team_lessons_path, changed, about))


def recall_error(store: ReadOnlyStore | Store, error: str, *, limit: int = 1) -> list[Lesson]:
    """The lessons, of any task type, that a failed command's output clearly shows."""
    output = ErrorOutput.of(error)
    # Making an empty store in memory is too slow for a hook.
    with store.read() if store.exists() else nullcontext() as db:
        view = current_view(db, store.project, about=set().union(*output.messages))
        return recall(view, [ErrorMatcher(output)], limit)


def _track_record(lesson: Lesson) -> float:
    """From 0.5 to about 1.6: up when checks confirmed the lesson, down when they refuted it."""
    confirmed = (lesson.confirmed + 2) / (lesson.confirmed + lesson.refuted + 4)
    return (0.5 + confirmed) * (1.1 - 0.1 / lesson.seen)
