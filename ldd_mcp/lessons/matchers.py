"""The ways in which a lesson can apply. Each matcher scores lessons for `recall.recall`.

The matcher for a failed command's output is in `error_recall`, since only a hook loads it.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from ldd_mcp.lessons.index import EVERY
from ldd_mcp.lessons.matching.thesis import Query, Scorer, least_shown
from ldd_mcp.lessons.view import LessonView

# What one search may read of one task type, whatever the size of the store.
POSTINGS = 300
CANDIDATES = 10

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
    limit: int = CANDIDATES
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
                task_type, counts, terms, postings=POSTINGS, limit=max(CANDIDATES, self.limit)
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
