"""The ways in which a lesson can apply. Each matcher scores lessons for `recall.recall`."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from ldd_mcp.lessons.index import EVERY
from ldd_mcp.lessons.matching.error_output import ErrorOutput
from ldd_mcp.lessons.matching.thesis import Query, Scorer, least_shown
from ldd_mcp.lessons.view import LessonView

# What one search may read of one task type, whatever the size of the store.
_POSTINGS = 300
_CANDIDATES = 10

#: Given a task type and lessons' keys, gives the cosine of those and of the nearest others.
Nearness = Callable[[str, Collection[int]], Mapping[int, float]]


class Matcher(Protocol):
    def scores(self, view: LessonView) -> dict[str, float]:
        """The lessons that apply, by id. A clear match scores about 1 or more."""


@dataclass(frozen=True)
class ThesisMatcher:
    """Lessons whose words, or whose failed theses, a thesis resembles."""

    query: Query
    task_types: Sequence[str]
    limit: int = _CANDIDATES
    nearness: Nearness | None = None
    exclude_source: str | None = None
    """Leaves out a lesson that only this chain taught."""
    faint: bool = False
    """Keeps every match, however weak, for a person who is searching."""

    def scores(self, view: LessonView) -> dict[str, float]:
        terms = self.query.terms()
        held = {name: view.counts(name, [*terms, *self.query.context]) for name in self.task_types}
        held = {task_type: counts for task_type, counts in held.items() if counts}
        if not held:
            return {}
        first, *others = held.values()
        pooled: Counter[str] = sum(others, first)
        scorer, scores = Scorer(self.query, pooled, pooled[EVERY]), {}
        for task_type, counts in held.items():
            keys = view.search_index(
                task_type, counts, terms, postings=_POSTINGS, limit=max(_CANDIDATES, self.limit)
            )
            near = self.nearness(task_type, keys) if self.nearness else {}
            for each in view.candidates(task_type, {*keys, *near}):
                if self.exclude_source is None or each.only_source != self.exclude_source:
                    scores[each.id] = scorer.score(each.terms, near.get(each.key or 0))
        least = 0 if self.faint else least_shown(scores.values())
        return {id_: score for id_, score in scores.items() if score >= least and score > 0}


@dataclass(frozen=True)
class TopicMatcher:
    """Lessons whose topics a request, a task or a thesis names."""

    request: str
    task_types: Collection[str]

    def scores(self, view: LessonView) -> dict[str, float]:
        # Those of other task types take part, as they show which words are common.
        if not (lessons := view.with_topics()):
            return {}
        # Imported late: the failure hook never needs it.
        from ldd_mcp.lessons.matching.request import score_request

        scored = score_request(self.request, lessons)
        return {each.id: score for each, score in scored if each.task_type in self.task_types}


@dataclass(frozen=True)
class ErrorMatcher:
    """Lessons of any task type that a failed command's output clearly shows."""

    output: ErrorOutput

    def scores(self, view: LessonView) -> dict[str, float]:
        terms, scores = self.output.terms(), {}
        for task_type, held in view.counts_by_type(terms).items():
            keys = view.search_index(
                task_type, held, terms, postings=4 * _POSTINGS, limit=4 * _CANDIDATES
            )
            lessons = held[EVERY] + view.newer.passed_over
            for each in view.candidates(task_type, keys):
                scores[each.id] = self.output.score(each.terms, held, lessons)
        return {id_: score for id_, score in scores.items() if score >= 1}
