"""How much a text resembles a lesson, by their words.

A thesis needs a score of 1. Requests, error output and new lessons each have their own threshold.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from ldd_mcp.lessons.lesson import Lesson, Sighting
from ldd_mcp.lessons.matching import vocabulary
from ldd_mcp.text import ends
from ldd_mcp.words.similarity import STOPWORDS, split_words, stem

SKIPPED = STOPWORDS | frozenset(vocabulary.FOREIGN_STOPWORDS.split())
GENERIC = frozenset(map(stem, vocabulary.GENERIC.split()))
CHORES = frozenset(map(stem, vocabulary.CHORES.split()))
# FTS5's ascii tokenizer keeps these signs inside a token, and no word can begin with one.
_FAMILY_MARK, _FILE_MARK = "¤", "§"
_FAMILY_OF = {
    stem(word): _FAMILY_MARK + family.split()[0]
    for family in vocabulary.FAMILIES.strip().splitlines()
    for word in family.split()
}

_TOKEN = re.compile(r"\w+")
_COMPOUND = re.compile(r"[_A-Z](?:(?<=[^\W_]_)_*[^\W_]|(?<=[a-z0-9][A-Z])|(?<=[A-Z]{2})[a-z]{2})")
_CODE = re.compile(r"`([^`\n]{1,60})`|\b(\w{3,60})\(")
_HIRAGANA = re.compile("[\u3040-\u309f]")
_LONGEST_NAME = 40
#: Characters that are read from each end of a failure's output, and of a thesis's context.
_EVIDENCE_END, _CONTEXT_END = 600, 400
_EVIDENCES = 3

# Weights are in units of one distinctive word that the thesis and a single lesson share.
_ENOUGH = 1.43
_GENERIC_WORD = 0.6
_FRAGMENT = 0.3
_IDENTIFIER = 0.5
_AS_CODE = 1.5
_FILE = 0.1
_CONTEXT = 0.2
_OUTSIDE_THESIS = 0.8
_CHORE = 0.6
#: The share of a thesis that a lesson must hold to count as its restatement.
_RESTATED = 0.65
# Long texts share words by chance. Below these sizes there is no such discount.
_USUAL_THESIS, _USUAL_LESSON, _LENGTH_POWER = 10, 40, 0.25
_SHORT = 0.6
# A store begins as if it held this many other lessons, each with a word at this rate.
_PRIOR_LESSONS, _PRIOR_RATE = 10, 0.01
_LEAST_RARITY = 0.05
# A model's cosine adds to the score above this level, and takes from it below.
_USUAL_NEARNESS, _MEANING = 0.3, 2.5
# The nearest of n unrelated texts is about sqrt(2 ln n) deviations out, so the level grows.
_NEARNESS_SPREAD, _USUAL_STORE = 0.1, 60
# Once one lesson is worth showing, others are shown too if they score nearly 1, and near it.
_NEARLY, _NEAR_BEST = 0.75, 0.5


@dataclass(frozen=True)
class Query:
    """A text's terms, each with its worth before rarity."""

    words: dict[str, float]
    extras: dict[str, float]
    """Identifiers, families and files: they add to a match but not to the thesis's length."""
    context: dict[str, float]

    @classmethod
    def of(cls, thesis: str, context: str = "", files: Iterable[str] = ()) -> "Query":
        context = ends(context, _CONTEXT_END)
        paths = file_terms(files)
        words = _weighed(thesis)
        if GENERIC.issuperset(words) and (context or paths):
            # "That should fix it" has its subject in what came before.
            thesis, context = f"{thesis} {context}", ""
            words = _weighed(thesis)
            if GENERIC.issuperset(words):
                return cls(dict.fromkeys(paths, 1.0) | words, {}, {})
        for quoted, called in _CODE.findall(thesis):
            if len(named := words_of(quoted or called)) == 1 and named[0] not in GENERIC:
                words[named[0]] = _AS_CODE
        extras = {_FAMILY_OF[word]: 1.0 for word in words if word in _FAMILY_OF}
        extras |= dict.fromkeys(set(identifiers_of(thesis)) - words.keys(), _IDENTIFIER)
        extras |= dict.fromkeys(paths, _FILE)
        around = set(words_of(context)).difference(GENERIC, words, extras)
        return cls(words, extras, dict.fromkeys(around, _CONTEXT))

    def terms(self) -> list[str]:
        """Those that may find a lesson. Context only strengthens one that the thesis found."""
        return [*self.words, *self.extras]


@dataclass(frozen=True)
class SearchTerms:
    """What a lesson is found by. The store keeps these beside its row."""

    lesson: list[str]
    """From the lesson's text, failure mode and topics, with its files."""
    evidence: list[str]
    theses: list[list[str]]
    """Kept apart, so that a lesson seen often does not come to resemble everything."""

    @classmethod
    def of(cls, lesson: Lesson, sightings: Sequence[Sighting] = ()) -> "SearchTerms":
        mode = (lesson.failure_mode or "").replace("_", " ")
        theses = dict.fromkeys([lesson.thesis, *(s.thesis for s in sightings)])
        evidences = list(dict.fromkeys(s.evidence for s in sightings if s.evidence))[:_EVIDENCES]
        return cls(
            sorted(
                terms_of(f"{lesson.text} {mode} {' '.join(lesson.topics)}")
                | file_terms(lesson.files)
            ),
            sorted(terms_of("\n".join(ends(evidence, _EVIDENCE_END) for evidence in evidences))),
            [sorted(terms_of(thesis)) for thesis in theses],
        )

    def terms(self) -> set[str]:
        return set(self.lesson).union(self.evidence, *self.theses)

    def dump(self) -> str:
        return "\n".join(map(" ".join, (self.lesson, self.evidence, *self.theses)))

    @classmethod
    def load(cls, text: str) -> "SearchTerms":
        lesson, evidence, *theses = map(str.split, text.split("\n"))
        return cls(lesson, evidence, theses)


class Scorer:
    """Scores lessons against one query, given how many of `lessons` hold each term."""

    def __init__(self, query: Query, held: Mapping[str, int], lessons: int) -> None:
        def weigh(terms: dict[str, float]) -> dict[str, float]:
            return {t: worth * rarity(held.get(t, 0), lessons) for t, worth in terms.items()}

        self._words, self._context = weigh(query.words), weigh(query.context)
        self._weights = self._words | weigh(query.extras)
        self._terms, self._around = set(self._weights), set(self._context)
        self._total = sum(self._words.values())
        self._length = max(sum(query.words.values()) / _USUAL_THESIS, _SHORT)
        most, usual = (math.sqrt(2 * math.log(max(n, _USUAL_STORE))) for n in (lessons, 0))
        self._by_chance = _USUAL_NEARNESS + _NEARNESS_SPREAD * (most - usual)
        self._chores = CHORES.intersection(query.words)

    def score(self, terms: SearchTerms, nearness: float | None = None) -> float:
        """`nearness` is the cosine of the two texts, where an embedding model gave one."""
        in_lesson = self._terms.intersection(terms.lesson)
        score = max(self._against(thesis, terms.lesson, in_lesson) for thesis in terms.theses)
        if nearness is None:
            return score
        meaning = _MEANING * (nearness - self._by_chance)
        if meaning > 0 and self._chores and self._chores.isdisjoint(terms.terms()):
            meaning *= _CHORE
        return score + meaning

    def _against(self, thesis: list[str], lesson: list[str], in_lesson: set[str]) -> float:
        in_thesis = self._terms.intersection(thesis)
        shared = in_thesis | in_lesson
        if not shared:
            return 0.0
        # A family counts only where it joins two different words.
        shared -= set(map(_FAMILY_OF.get, shared))
        evidence = covered = 0.0
        for term in shared:
            evidence += self._weights[term] * (1 if term in in_thesis else _OUTSIDE_THESIS)
            covered += self._words.get(term, 0.0)
        if self._context:
            around = sum(self._context[term] for term in self._around.intersection(thesis + lesson))
            evidence += min(around, evidence / 2)
        size = max((len(thesis) + len(lesson)) / _USUAL_LESSON, _SHORT)
        score: float = evidence / (self._length * size) ** _LENGTH_POWER / _ENOUGH
        if self._chores and self._chores.isdisjoint(shared):
            score *= _CHORE
        restates = covered >= _RESTATED * self._total > 0 and (
            not GENERIC.issuperset(shared) or 0 < len(thesis) == len(in_thesis)
        )
        if not restates:
            return score
        # A restatement is enough, and scores more if the failed thesis has few other words.
        return score + covered / (_RESTATED * self._total) + len(in_thesis) / (len(thesis) or 1)


def score_all(query: Query, lessons: Sequence[SearchTerms]) -> list[float]:
    """For lessons that are in no index. Pass all of them, since they show which words are rare."""
    held = Counter(term for each in lessons for term in each.terms())
    return list(map(Scorer(query, held, len(lessons)).score, lessons))


def least_shown(scores: Iterable[float]) -> float:
    """The least score that is shown among these. Infinite when the best is not enough."""
    best = max(scores, default=0.0)
    return max(_NEARLY, min(best * _NEAR_BEST, 2.0)) if best >= 1 else math.inf


@lru_cache(maxsize=512)
def rarity(holders: float, lessons: int) -> float:
    """Inverse document frequency, scaled so that a term which one lesson holds weighs 1.

    The prior keeps it sound from the first lesson on. The scale makes a larger store, with its
    greater chance of a coincidence, ask for more evidence.
    """
    unseen, size = _PRIOR_LESSONS * _PRIOR_RATE - 0.5, lessons + _PRIOR_LESSONS
    surprise = math.log(size / (max(holders, 1) + unseen)) / math.log(size / (1 + unseen))
    return max(surprise, _LEAST_RARITY)


def word_weight(word: str) -> float:
    """What a word is worth before any store has counted it."""
    if word in GENERIC:
        return _GENERIC_WORD
    if word.isascii():
        return _FRAGMENT if len(word) == 1 or (len(word) == 2 and word.isdigit()) else 1.0
    if "가" <= word[0] <= "힣":
        # Most Korean nouns have two syllables.
        return 1.0 if len(word) > 1 else _GENERIC_WORD
    if kana := len(_HIRAGANA.findall(word)):
        # Hiragana mostly spells particles and endings.
        return _FRAGMENT**kana
    # Pairs of characters overlap, so each is less than a word.
    return _GENERIC_WORD if len(word) <= 2 else 1.0


def terms_of(text: str) -> set[str]:
    words = set(words_of(text))
    return words.union(identifiers_of(text), (_FAMILY_OF[w] for w in words if w in _FAMILY_OF))


def words_of(text: str) -> list[str]:
    return [stem(word) for word in split_words(text) if word not in SKIPPED]


def identifiers_of(text: str) -> list[str]:
    """Neighbouring parts of each identifier, joined: `parseDate` and `test_parse_date` both give
    `parsedate`, which says more than the two words do apart."""
    if not _COMPOUND.search(text):
        return []
    return [
        stem(first + second)
        for token in _TOKEN.findall(text)
        if (not token.islower() or "_" in token) and _COMPOUND.search(token)
        for first, second in pairwise(split_words(token))
    ]


def file_terms(files: Iterable[str]) -> set[str]:
    """Each file's name, alone and with its folder, so that absolute and relative paths match."""
    terms = set()
    for path in files:
        parts = [
            "".join(split_words(part))[:_LONGEST_NAME] for part in re.split(r"[\\/]", path)[-2:]
        ]
        if parts[-1]:
            terms |= {_FILE_MARK + parts[-1], _FILE_MARK + _FILE_MARK.join(filter(None, parts))}
    return terms


def stems(words: str) -> frozenset[str]:
    return frozenset(map(stem, words.split()))


def _weighed(text: str) -> dict[str, float]:
    return {word: word_weight(word) for word in words_of(text)}
