"""Which lessons a user's request calls for.

A lesson's topics were written to be found, so one distinctive topic is enough. Its other words
were not: they support a topic, and stand alone only when the word scorer finds them a clear match.
"""

import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise

from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.matching import vocabulary
from ldd_mcp.lessons.matching.scorer import (
    CHORES,
    GENERIC,
    SKIPPED,
    Query,
    Scorer,
    SearchTerms,
    rarity,
    stems,
    word_weight,
    words_of,
)
from ldd_mcp.text import ends
from ldd_mcp.words.similarity import STOPWORDS, split_words, stem

_UPKEEP = CHORES - stems(vocabulary.CHORES_IN_CODE)
_EVERYDAY = GENERIC | stems(vocabulary.EVERYDAY)

# Weights are in units of one distinctive word that no other lesson holds.
#: A request is less exact than a thesis, so a word with many senses says less in it.
_EVERYDAY_WORD = 0.55
#: Words that weigh no more than this together do not back a topic.
_NO_BACKING = 0.35
#: Lessons that name a word as a topic make it less common than those that use it in passing.
_AS_TOPIC = 0.15
#: A topic that the lesson's own text never mentions is probably not its main subject.
_NOT_IN_TEXT = 0.8
#: One word with nothing to back it says less when it is one of more topics than this.
_FEW_TOPICS = 4
#: A phrase whose words are near each other, but not side by side.
_SCATTERED, _NEAR = 0.8, 4
#: A word without the sign or small word that its topic gives it, as in `C++` or `log in`.
_IN_PART = 0.45
#: Each word that is in the lesson but completes no topic, and all such words together.
_SUPPORT, _MOST_SUPPORT = 0.25, 0.75
#: What the word scorer must give a lesson for it to match with no topic.
_BY_WORDS = 1.1

#: What topics must weigh. Longer requests meet more lessons by chance, so it grows with them.
_LEAST_NEEDED, _MOST_NEEDED, _PER_DOUBLING, _SHORT_REQUEST = 0.4, 0.75, 0.15, 3
#: A request for docs or other upkeep names code that it does not change, so it needs more.
_FOR_UPKEEP = 2.0
#: A lesson that scores under this share of the best one matched by chance.
_SHARE_OF_BEST = 0.35
#: Fewer lessons cannot show which topics are common. Among more, one that a handful hold is rare.
_USUAL_LESSONS = 100

#: People say what they want before and after what they paste. Words only in between count less.
_EDGE, _PASTED = 8000, 0.7
_MAX_REQUEST = 200_000
_SIGNED = re.compile(r"^[-_.@$]|[+#]$")
_FIRST_CLAUSE = re.compile(r"[^\n]{0,200}?(?:[.?!;:,](?=\s)| and |\n|$)")


def score_request(request: str, lessons: Sequence[Lesson]) -> list[tuple[Lesson, float]]:
    """Each matching lesson with its score, which is 1 or more, best first. Often none.

    Pass every lesson in use, since the others show which words are rare.
    """
    asked = _Request(request)
    if not asked.places:
        return []
    scores = _Matching(asked, lessons).scores()
    least = max(1.0, _SHARE_OF_BEST * max(scores, default=0))
    matches = [pair for pair in zip(lessons, scores, strict=True) if pair[1] >= least]
    return sorted(matches, key=lambda pair: -pair[1])


def _word_set(text: str) -> set[str]:
    return set(map(stem, set(split_words(text)) - SKIPPED))


def _worth(word: str) -> float:
    return word_weight(word) * (_EVERYDAY_WORD if word in _EVERYDAY or word.isdigit() else 1)


class _Request:
    def __init__(self, text: str) -> None:
        text = ends(text.strip(), _MAX_REQUEST // 2)
        self.places: dict[str, list[int]] = {}
        """Where each word stands among those that carry meaning."""
        for place, word in enumerate(words_of(text)):
            self.places.setdefault(word, []).append(place)
        self.own_text = ends(text, _EDGE)
        own = split_words(self.own_text)
        self.own_words = _word_set(self.own_text)
        self.spellings = set(map(stem, [*own, *map("".join, pairwise(own))])) - STOPWORDS
        """Its words, and neighbours as one, so that `time zone` meets `timezone`."""
        opening = _FIRST_CLAUSE.match(text)
        self.upkeep = _UPKEEP & _word_set(opening[0] if opening else "")

    def closeness(self, phrase: Sequence[str]) -> float:
        """How nearly the request holds a phrase, all of whose words it has."""
        closeness = 1.0
        for first, second in pairwise(phrase):
            gap = _least_gap(self.places[first], self.places[second])
            closeness = min(closeness, 1 if gap <= 1 else _SCATTERED if gap <= _NEAR else 0)
        return closeness


class _Matching:
    def __init__(self, asked: _Request, lessons: Sequence[Lesson]) -> None:
        self._asked = asked
        texts = [_word_set(f"{lesson.text} {lesson.thesis}") for lesson in lessons]
        topics = [_word_set(" ; ".join(lesson.topics)) for lesson in lessons]
        self._candidates = list(zip(lessons, texts, topics, strict=True))
        self._phrases = Counter(topic for lesson in lessons for topic in set(lesson.topics))
        self._as_topic = Counter(chain.from_iterable(topics))
        self._in_passing = Counter(chain.from_iterable(map(set.difference, texts, topics)))
        self._lessons = max(len(lessons), _USUAL_LESSONS)
        words = {word: _worth(word) for word in asked.own_words}
        self._scorer = Scorer(Query(words, {}, {}), self._as_topic + self._in_passing, len(lessons))
        doublings = max(math.log2(len(asked.places) / _SHORT_REQUEST), 0)
        self._needed = min(_LEAST_NEEDED + _PER_DOUBLING * doublings, _MOST_NEEDED)
        self._topics: dict[str, dict[str, float]] = {}

    def scores(self) -> list[float]:
        return [self._score(*candidate) for candidate in self._candidates]

    def _score(self, lesson: Lesson, in_text: set[str], in_topics: set[str]) -> float:
        shared = (in_text | in_topics) & self._asked.own_words
        score = self._by_topics(lesson, in_text, shared) / self._needed
        if len(shared) > 1:
            terms = SearchTerms([*in_text | in_topics], [], [[*_word_set(lesson.thesis)]])
            score = max(score, self._scorer.score(terms) / _BY_WORDS)
        if self._asked.upkeep and self._asked.upkeep.isdisjoint(in_topics or in_text):
            return score / _FOR_UPKEEP
        return score

    def _by_topics(self, lesson: Lesson, in_text: set[str], shared: set[str]) -> float:
        matched: dict[str, float] = {}
        for topic in lesson.topics:
            if topic not in self._topics:
                self._topics[topic] = self._match_topic(topic)
            for word, weight in self._topics[topic].items():
                central = 1 if word in in_text else _NOT_IN_TEXT
                matched[word] = max(matched.get(word, 0), central * weight)
        if not matched:
            return 0.0
        others = self._total(shared.difference(matched))
        evidence = sum(matched.values()) + min(_SUPPORT * others, _MOST_SUPPORT)
        if len(matched) == 1 and others <= _NO_BACKING:
            evidence *= min(_FEW_TOPICS / len(lesson.topics), 1)
        return evidence

    def _match_topic(self, topic: str) -> dict[str, float]:
        """The topic's words that the request holds, each with its weight as evidence."""
        asked = self._asked
        spelled = [word for word in split_words(topic) if word not in ("a", "an", "the")]
        phrase = [stem(word) for word in spelled if word not in SKIPPED]
        found = [word for word in phrase if word in asked.places]
        joined = stem("".join(spelled))
        # Written as one word or as two, it is the same term.
        if len(found) < len(spelled) and joined in asked.spellings:
            return {joined: self._weight(joined)}
        if _is_one_character_word(topic):
            return {topic: self._weight(topic)} if topic in asked.own_text else {}
        if not found:
            return {}
        if len(spelled) == 1 and _SIGNED.search(topic):
            typed = topic.lower() in asked.own_text.lower()
            return {found[0]: 1 if typed else _IN_PART * self._weight(found[0])}
        closeness = asked.closeness(phrase) if found == phrase else 0
        if len(phrase) == 1 and len(spelled) > 1:
            closeness = _IN_PART
        if closeness == 1 and len(phrase) > 1:
            # A phrase can be rare although each of its words is common.
            closeness = max(self._rarity(self._phrases[topic]) / (self._total(phrase) or 1), 1)
        if not closeness:
            # Part of a phrase counts by how much of the phrase's meaning it carries.
            best = max(found, key=self._weight)
            closeness = self._weight(best) / (self._total(phrase) or 1)
            found = [best]
        return {
            word: closeness * self._weight(word) * (1 if word in asked.own_words else _PASTED)
            for word in found
        }

    def _weight(self, word: str) -> float:
        holders = self._in_passing[word] + _AS_TOPIC * self._as_topic[word]
        # A topic is a whole word, however short: `R`, or two Chinese characters.
        worth = _worth(word) if word in _EVERYDAY or word.isdigit() else 1
        return worth * self._rarity(holders)

    def _rarity(self, holders: float) -> float:
        return rarity(holders / math.sqrt(self._lessons / _USUAL_LESSONS), self._lessons)

    def _total(self, words: Iterable[str]) -> float:
        return sum(map(self._weight, words))


def _is_one_character_word(topic: str) -> bool:
    """Chinese and Japanese are split into pairs of characters, which such a word never equals."""
    return len(topic) == 1 and topic >= "\u3400"


def _least_gap(first: list[int], second: list[int]) -> int:
    """The least distance between places of two words, in either order. Both lists are sorted."""
    if len(first) > len(second):
        first, second = second, first
    least = _MAX_REQUEST
    for place in first:
        after = bisect_left(second, place)
        least = min(least, *(abs(other - place) for other in second[max(after - 1, 0) : after + 1]))
        if least <= 1:
            break
    return least
