"""Recall for a failed command's output. It only reads, so that a hook can use it."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ldd_mcp.lessons import team_state
from ldd_mcp.lessons.index import EVERY
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.matchers import CANDIDATES, POSTINGS
from ldd_mcp.lessons.matching.error_output import ErrorOutput
from ldd_mcp.lessons.overlay import overlay
from ldd_mcp.lessons.recall import recall
from ldd_mcp.lessons.view import LessonView

if TYPE_CHECKING:
    from ldd_mcp.store.read_only import ReadOnlyStore


@dataclass(frozen=True)
class ErrorMatcher:
    """Lessons of any task type that a failed command's output clearly shows."""

    output: ErrorOutput

    def scores(self, view: LessonView) -> dict[str, float]:
        terms, scores = self.output.terms(), {}
        for task_type, held in view.counts_by_type(terms).items():
            keys = view.search_index(
                task_type, held, terms, postings=4 * POSTINGS, limit=4 * CANDIDATES
            )
            lessons = held[EVERY] + view.newer.passed_over
            for each in view.candidates(task_type, keys):
                scores[each.id] = self.output.score(each.terms, held, lessons)
        return {id_: score for id_, score in scores.items() if score >= 1}


def recall_error(store: ReadOnlyStore, error: str, *, limit: int = 1) -> list[Lesson]:
    """The lessons, of any task type, that a failed command's output clearly shows."""
    output = ErrorOutput.of(error)
    # Making an empty store in memory is too slow for a hook.
    with store.read() if store.exists() else nullcontext() as db:
        changed = team_state.changed_files(db, store.project)
        about = set().union(*output.messages)
        view = LessonView(db, overlay(db, store.project.team_lessons_path, changed, about))
        return recall(view, [ErrorMatcher(output)], limit)
