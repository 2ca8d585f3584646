"""The lessons that a new one may repeat or contradict, judged by words, topics and triggers."""

import time
from collections.abc import Sequence

from ldd_mcp.diff.change import example
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.matching.scorer import Query, score_all
from ldd_mcp.lessons.matching.terms import SearchTerms
from ldd_mcp.lessons.recall import ThesisMatcher
from ldd_mcp.lessons.sources import active_in
from ldd_mcp.lessons.triggers.firing import scan
from ldd_mcp.lessons.view import LessonView
from ldd_mcp.store.store import Store

_SHOWN = 3
# The score is that of two lessons' words and topics, plus what their triggers show.
_ENOUGH = 1.5
_SHARE_OF_BEST = 0.6
#: One lesson's trigger fires on what the other calls good, or both fire on the same bad example.
_CONTRADICTS, _OVERLAPS = 1.5, 0.9
#: All the triggers together get this many times the limit of one.
_TIMEOUTS = 8


def similar_lessons(store: Store, new: Lesson, *, timeout: float) -> list[Lesson]:
    """The nearest few lessons in use, of any task type. Usually none."""
    with store.read() as db:
        view = LessonView(db, store.project)
        by_words = ThesisMatcher(Query.of(new.text), view.task_types()).scores(view)
        found = {each.id: each for each in [*active_in(db, store.project), *view.load(by_words)]}
    others = [each for each in found.values() if each.id != new.id and each.text]
    query = Query.of(" ".join([new.text, *new.topics]))
    word_scores = score_all(query, [SearchTerms.of(each) for each in others])
    scores = {each.id: score for each, score in zip(others, word_scores, strict=True)}
    for lesson_id, score in _trigger_scores(new, others, timeout).items():
        scores[lesson_id] += score
    least = max(_ENOUGH, _SHARE_OF_BEST * max(scores.values(), default=0))
    near = [each for each in others if scores[each.id] >= least]
    return sorted(near, key=lambda each: (-scores[each.id], each.id))[:_SHOWN]


def _trigger_scores(new: Lesson, others: Sequence[Lesson], timeout: float) -> dict[str, float]:
    others = [each for each in others if each.on == new.on]
    scores = {each.id: _ENOUGH for each in others if new.when and each.when == new.when}

    def note(lesson: Lesson, score: float) -> None:
        scores[lesson.id] = max(scores.get(lesson.id, 0), score)

    deadline = time.monotonic() + _TIMEOUTS * timeout

    def firing(lessons: Sequence[Lesson], text: str) -> set[str]:
        changes = [example(text)] if text else []
        found = scan(lessons, changes, timeout=timeout, budget=deadline - time.monotonic())
        return {finding.lesson_id for finding in found.findings}

    on_good, on_bad = firing(others, new.good), firing(others, new.bad)
    for each in others:
        # An unproven trigger may only mark a place, so firing on good code is no verdict.
        if each.id in on_good:
            note(each, _CONTRADICTS if each.proven else _OVERLAPS)
        if firing([new], each.good):
            note(each, _CONTRADICTS if new.proven else _OVERLAPS)
        elif each.id in on_bad or firing([new], each.bad):
            note(each, _OVERLAPS)
    return scores
