"""Which lessons a user's request calls for.

A lesson's topics were written to be found, so one distinctive topic is enough. Its other words
were not: they support a topic, and stand alone only when several rare ones agree. A word counts
for less the more lessons hold it, so a project's everyday words call for none.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol, TypeVar

from ldd_mcp.lessons.matching import vocabulary
from ldd_mcp.lessons.matching.terms import stem, stems
from ldd_mcp.similarity import STOPWORDS, split_words

_GENERIC = stems(vocabulary.GENERIC)
_SKIPPED = STOPWORDS | frozenset(vocabulary.FOREIGN_STOPWORDS.split())

# Weights are in units of one word that no other lesson holds.
_ENOUGH = 0.7
_ENOUGH_WITHOUT_TOPIC = 2.5
_GENERIC_WORD = 0.4
#: A phrase whose words are near each other, but not side by side.
_SCATTERED = 0.6
_NEAR = 4
_SUPPORT, _MOST_SUPPORT = 0.2, 0.6
#: A lesson that scores under this share of the best one matched by chance.
_SHARE_OF_BEST = 0.4
#: A few lessons cannot show which words are common, so rarity is judged as if among this many.
_FEWEST_LESSONS = 100
#: A request with more distinct words than this meets more lessons by chance.
_ORDINARY_WORDS = 60


class Topical(Protocol):
    @property
    def text(self) -> str: ...

    @property
    def topics(self) -> Sequence[str]: ...


L = TypeVar("L", bound=Topical)


def match_request(request: str, lessons: Sequence[L], limit: int = 3) -> list[L]:
    """The lessons that the request clearly calls for, best first. Often none.

    Pass every lesson in use, since the others show which words are rare.
    """
    return [lesson for lesson, _ in score_request(request, lessons)[:limit]]


def score_request(request: str, lessons: Sequence[L]) -> list[tuple[L, float]]:
    """Each matching lesson with its score, which is 1 or more, best first."""
    asked = _Request(request)
    if not asked.places:
        return []
    shared = [asked.words_shared_with(f"{each.text} {' '.join(each.topics)}") for each in lessons]
    holders = Counter(word for words in shared for word in words)
    weights = _Weights(holders, len(lessons))
    chance = 1 + max(math.log10(len(asked.places) / _ORDINARY_WORDS), 0) / 3
    scores = [
        _score(asked, lesson.topics, words, weights) / chance if words else 0.0
        for lesson, words in zip(lessons, shared, strict=True)
    ]
    least = max(1.0, _SHARE_OF_BEST * max(scores, default=0))
    matches = [pair for pair in zip(lessons, scores, strict=True) if pair[1] >= least]
    return sorted(matches, key=lambda pair: -pair[1])


class _Weights(NamedTuple):
    holders: Counter[str]
    lessons: int

    def of(self, word: str) -> float:
        lessons = max(self.lessons, _FEWEST_LESSONS)
        rarity = 1 - math.log(max(self.holders[word], 1)) / math.log(lessons)
        return rarity * (_GENERIC_WORD if word in _GENERIC or word.isdigit() else 1)

    def total(self, words: Iterable[str]) -> float:
        return sum(map(self.of, words))


class _Request:
    def __init__(self, text: str) -> None:
        self.places: dict[str, list[int]] = {}
        """Where each stem stands among the words that carry meaning."""
        words = split_words(text)
        for place, word in enumerate(word for word in words if word not in _SKIPPED):
            self.places.setdefault(stem(word), []).append(place)

    def words_shared_with(self, text: str) -> set[str]:
        return {stem(word) for word in set(split_words(text)) - _SKIPPED} & self.places.keys()

    def closeness(self, phrase: Sequence[str]) -> float:
        if not phrase or any(word not in self.places for word in phrase):
            return 0.0
        gaps = [
            min(abs(b - a - 1) for a in self.places[x][:50] for b in self.places[y][:50])
            for x, y in pairwise(phrase)
        ]
        return 1.0 if not any(gaps) else _SCATTERED if max(gaps) <= _NEAR else 0.0


def _score(asked: _Request, topics: Sequence[str], shared: set[str], weights: _Weights) -> float:
    in_topics: dict[str, float] = {}
    for topic in topics:
        phrase = [stem(word) for word in split_words(topic) if word not in _SKIPPED]
        if closeness := asked.closeness(phrase):
            for word in phrase:
                in_topics[word] = max(in_topics.get(word, 0), closeness * weights.of(word))
    others = weights.total(shared - in_topics.keys())
    if not in_topics:
        return others / _ENOUGH_WITHOUT_TOPIC
    return (sum(in_topics.values()) + min(_SUPPORT * others, _MOST_SUPPORT)) / _ENOUGH
