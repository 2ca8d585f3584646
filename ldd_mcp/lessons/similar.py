"""The lessons that a new one may repeat or contradict, judged by words, topics and triggers."""

import math
import time
from collections import Counter
from collections.abc import Sequence

from ldd_mcp.diff.change import example
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.matching.scorer import GENERIC, Query, rarity
from ldd_mcp.lessons.matching.terms import words_of
from ldd_mcp.lessons.recall import ThesisMatcher
from ldd_mcp.lessons.sources import active_in
from ldd_mcp.lessons.triggers.firing import scan
from ldd_mcp.lessons.view import LessonView
from ldd_mcp.store.store import Store

_SHOWN = 3
# The score is the cosine of two lessons' weighted words, plus what their triggers show.
_ENOUGH = 0.25
_SHARE_OF_BEST = 0.6
_TOPIC_WORD, _GENERIC_WORD = 1.5, 0.3
_SAME_TOPIC = 0.05
#: One lesson's trigger fires on what the other calls good, or both fire on the same bad example.
_CONTRADICTS, _OVERLAPS = 0.25, 0.15
#: Words that share this many letters count as one, such as `indent` and `indentation`.
_PREFIX = 6
#: All the triggers together get this many times the limit of one.
_TIMEOUTS = 8


def similar_lessons(store: Store, new: Lesson, *, timeout: float) -> list[Lesson]:
    """The nearest few lessons in use, of any task type. Usually none."""
    with store.read() as db:
        view = LessonView(db, store.project)
        by_words = ThesisMatcher(Query.of(new.text), view.task_types()).scores(view)
        found = {each.id: each for each in [*active_in(db, store.project), *view.load(by_words)]}
    others = [each for each in found.values() if each.id != new.id and each.text]
    scores = _word_scores(new, others)
    for lesson_id, score in _trigger_scores(new, others, timeout).items():
        scores[lesson_id] += score
    least = max(_ENOUGH, _SHARE_OF_BEST * max(scores.values(), default=0))
    near = [each for each in others if scores[each.id] >= least]
    return sorted(near, key=lambda each: (-scores[each.id], each.id))[:_SHOWN]


def _word_scores(new: Lesson, others: Sequence[Lesson]) -> dict[str, float]:
    own, theirs = _weighted_words(new), [_weighted_words(each) for each in others]
    holders = Counter(word for words in theirs for word in words)

    def unit_vector(words: dict[str, float]) -> dict[str, float]:
        vector = {w: worth * rarity(holders[w], len(others)) for w, worth in words.items()}
        length = math.hypot(*vector.values())
        return {word: value / length for word, value in vector.items()}

    vector, topics, scores = unit_vector(own), _topics(new), {}
    for lesson, words in zip(others, theirs, strict=True):
        scores[lesson.id] = 0.0
        if shared := words.keys() & own.keys():
            other = unit_vector(words)
            same_topics = topics & _topics(lesson)
            scores[lesson.id] = sum(vector[word] * other[word] for word in shared) + sum(
                _SAME_TOPIC * rarity(min(holders[word] for word in topic), len(others))
                for topic in same_topics
            )
    return scores


def _weighted_words(lesson: Lesson) -> dict[str, float]:
    words = {
        word[:_PREFIX]: _GENERIC_WORD if word in GENERIC or word.isdigit() else 1.0
        for word in words_of(lesson.text)
    }
    return words | {word: _TOPIC_WORD for topic in _topics(lesson) for word in topic}


def _topics(lesson: Lesson) -> set[tuple[str, ...]]:
    return {tuple(word[:_PREFIX] for word in words_of(topic)) for topic in lesson.topics} - {()}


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
