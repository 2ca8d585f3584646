"""Which lessons a user's request calls for.

A lesson's topics were written to be found, so one distinctive topic is enough. Its other words
were not: they support a topic, and stand alone only when several rare ones agree. A word counts
for less the more lessons hold it, so a project's everyday words call for none.
"""

import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import Protocol, TypeVar

from ldd_mcp.lessons.matching import request_words, vocabulary
from ldd_mcp.lessons.matching.terms import SKIPPED, stems, words_of
from ldd_mcp.shrink import ends
from ldd_mcp.words.similarity import STOPWORDS, split_words
from ldd_mcp.words.stemming import stem

_UPKEEP = stems(request_words.UPKEEP)

# Weights are in units of one distinctive word that no other lesson holds.
_EVERYDAY_WORD, _GENERIC_WORD = 0.55, 0.35
_COMMON_WORDS = dict.fromkeys(stems(request_words.EVERYDAY), _EVERYDAY_WORD)
_COMMON_WORDS |= dict.fromkeys(stems(vocabulary.GENERIC), _GENERIC_WORD)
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
#: What those words must weigh to match by themselves, as a multiple of what a topic must.
_BESIDE_TOPICS, _WITHOUT_TOPICS = 3.6, 2.6

#: What a match must weigh. Longer requests meet more lessons by chance, so it grows with them.
_LEAST_NEEDED, _MOST_NEEDED, _PER_DOUBLING, _SHORT_REQUEST = 0.4, 0.75, 0.15, 3
#: In a request with more distinct words than this, every lesson shares a few.
_ORDINARY_REQUEST = 40
#: A request for docs or other upkeep names code that it does not change, so it needs more.
_FOR_UPKEEP = 2.0
#: A lesson that scores under this share of the best one matched by chance.
_SHARE_OF_BEST = 0.35
#: A few lessons cannot show which words are common, so rarity is judged as if among this many.
_FEWEST_LESSONS = 100

#: People say what they want before and after what they paste. Words only in between count less.
_EDGE, _PASTED = 8000, 0.7
_MAX_REQUEST = 200_000
_SIGNED = re.compile(r"^[-_.@$]|[+#]$")
_FIRST_CLAUSE = re.compile(r"[^\n]{0,200}?(?:[.?!;:,](?=\s)| and |\n|$)")


class Topical(Protocol):
    @property
    def text(self) -> str: ...

    @property
    def thesis(self) -> str: ...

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
    scores = _Scorer(asked, lessons).scores()
    least = max(1.0, _SHARE_OF_BEST * max(scores, default=0))
    matches = [pair for pair in zip(lessons, scores, strict=True) if pair[1] >= least]
    return sorted(matches, key=lambda pair: -pair[1])


def _word_set(text: str) -> set[str]:
    return set(map(stem, set(split_words(text)) - SKIPPED))


class _Request:
    def __init__(self, text: str) -> None:
        text = ends(text.strip(), _MAX_REQUEST // 2)
        self.places: dict[str, list[int]] = {}
        """Where each word stands among those that carry meaning."""
        for place, word in enumerate(words_of(text)):
            self.places.setdefault(word, []).append(place)
        self.own_text = ends(text, _EDGE)
        own = split_words(self.own_text)
        self.own_words = set(map(stem, own))
        self.joined = {stem(first + second) for first, second in pairwise(own)}
        """Neighbouring words as one, so that `time zone` meets `timezone`."""
        opening = _FIRST_CLAUSE.match(text)
        self.upkeep = _UPKEEP & _word_set(opening[0] if opening else "")

    def closeness(self, phrase: Sequence[str]) -> float:
        """How nearly the request holds a phrase, all of whose words it has."""
        closeness = 1.0
        for first, second in pairwise(phrase):
            gap = _least_gap(self.places[first], self.places[second])
            closeness = min(closeness, 1 if gap <= 1 else _SCATTERED if gap <= _NEAR else 0)
        return closeness


class _Scorer:
    def __init__(self, asked: _Request, lessons: Sequence[Topical]) -> None:
        self._asked = asked
        texts = [_word_set(f"{lesson.text} {lesson.thesis}") for lesson in lessons]
        topics = [_word_set(" ; ".join(lesson.topics)) for lesson in lessons]
        self._candidates = list(zip(lessons, texts, topics, strict=True))
        self._phrases = Counter(topic for lesson in lessons for topic in set(lesson.topics))
        self._as_topic = Counter(chain.from_iterable(topics))
        self._in_passing = Counter(chain.from_iterable(map(set.difference, texts, topics)))
        self._lessons = max(len(texts), _FEWEST_LESSONS)
        # Among very many lessons, a word that a handful hold is still rare.
        self._rarest = math.log(self._lessons * _FEWEST_LESSONS) / 2
        doublings = max(math.log2(len(asked.places) / _SHORT_REQUEST), 0)
        self._needed = min(_LEAST_NEEDED + _PER_DOUBLING * doublings, _MOST_NEEDED)
        self._by_chance = max(math.sqrt(len(asked.own_words) / _ORDINARY_REQUEST), 1)
        self._spellings = (asked.joined | asked.own_words) - STOPWORDS
        self._topics: dict[str, dict[str, float]] = {}

    def scores(self) -> list[float]:
        return [self._score(*candidate) for candidate in self._candidates]

    def _score(self, lesson: Topical, in_text: set[str], in_topics: set[str]) -> float:
        matched: dict[str, float] = {}
        for topic in lesson.topics:
            if topic not in self._topics:
                self._topics[topic] = self._match_topic(topic)
            for word, weight in self._topics[topic].items():
                central = 1 if word in in_text else _NOT_IN_TEXT
                matched[word] = max(matched.get(word, 0), central * weight)
        shared = (in_text | in_topics) & self._asked.places.keys()
        others = self._total(shared.difference(matched) & self._asked.own_words)
        evidence = sum(matched.values()) + min(_SUPPORT * others, _MOST_SUPPORT) if matched else 0
        if len(matched) == 1 and others <= _GENERIC_WORD:
            evidence *= min(_FEW_TOPICS / max(len(lesson.topics), 1), 1)
        if len(shared) > 1:
            multiple = _BESIDE_TOPICS if in_topics else _WITHOUT_TOPICS
            evidence = max(evidence, (sum(matched.values()) + others / self._by_chance) / multiple)
        about_upkeep = self._asked.upkeep & (in_topics or in_text)
        needed = self._needed * (_FOR_UPKEEP if self._asked.upkeep and not about_upkeep else 1)
        return evidence / needed

    def _match_topic(self, topic: str) -> dict[str, float]:
        """The topic's words that the request holds, each with its weight as evidence."""
        asked = self._asked
        spelled = [word for word in split_words(topic) if word not in ("a", "an", "the")]
        phrase = [stem(word) for word in spelled if word not in SKIPPED]
        found = [word for word in phrase if word in asked.places]
        joined = stem("".join(spelled))
        # Written as one word or as two, it is the same term.
        if len(found) < len(spelled) and joined in self._spellings:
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
        known = _GENERIC_WORD if word.isdigit() else _COMMON_WORDS.get(word, 1)
        return known * self._rarity(holders)

    def _rarity(self, holders: float) -> float:
        return min(math.log(self._lessons / max(holders, 1)) / self._rarest, 1)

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
