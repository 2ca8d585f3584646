"""The terms by which a lesson is found: words, identifiers, word families and files."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ldd_mcp.lessons.lesson import LessonFields, Sighting
from ldd_mcp.lessons.matching import vocabulary
from ldd_mcp.shrink import ends
from ldd_mcp.words.similarity import STOPWORDS, split_words
from ldd_mcp.words.stemming import stem

# FTS5's ascii tokenizer keeps these signs inside a token, and no word can begin with one.
_FAMILY_MARK, _FILE_MARK = "¤", "§"

_LONGEST = 40
_EVIDENCE_END = 600
_EVIDENCES = 3
SKIPPED = STOPWORDS | frozenset(vocabulary.FOREIGN_STOPWORDS.split())
_TOKEN = re.compile(r"\w+")
_COMPOUND = re.compile(r"[_A-Z](?:(?<=[^\W_]_)_*[^\W_]|(?<=[a-z0-9][A-Z])|(?<=[A-Z]{2})[a-z]{2})")


def stems(words: str) -> frozenset[str]:
    return frozenset(map(stem, words.split()))


FAMILY_OF = {
    stem(word): _FAMILY_MARK + family.split()[0]
    for family in vocabulary.FAMILIES.strip().splitlines()
    for word in family.split()
}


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


def terms_of(text: str) -> set[str]:
    words = set(words_of(text))
    return words.union(identifiers_of(text), (FAMILY_OF[w] for w in words if w in FAMILY_OF))


def file_terms(files: Iterable[str]) -> set[str]:
    """Each file's name, alone and with its folder, so that absolute and relative paths match."""
    terms = set()
    for path in files:
        parts = ["".join(split_words(part))[:_LONGEST] for part in re.split(r"[\\/]", path)[-2:]]
        if parts[-1]:
            terms |= {_FILE_MARK + parts[-1], _FILE_MARK + _FILE_MARK.join(filter(None, parts))}
    return terms


@dataclass(frozen=True)
class SearchTerms:
    lesson: list[str]
    """From the lesson's text, failure mode and topics, with its files."""
    evidence: list[str]
    theses: list[list[str]]
    """Kept apart, so that a lesson seen often does not come to resemble everything."""

    @classmethod
    def of(cls, fields: LessonFields, sightings: Sequence[Sighting] = ()) -> "SearchTerms":
        mode = (fields.failure_mode or "").replace("_", " ")
        theses = dict.fromkeys([fields.thesis, *(s.thesis for s in sightings)])
        evidences = list(dict.fromkeys(s.evidence for s in sightings if s.evidence))[:_EVIDENCES]
        return cls(
            sorted(
                terms_of(f"{fields.text} {mode} {' '.join(fields.topics)}")
                | file_terms(fields.files)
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
