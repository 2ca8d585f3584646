"""The terms by which a lesson is found."""

from collections.abc import Iterable
from dataclasses import dataclass

from ldd_mcp.core.likeness import content_words


def terms(text: str) -> list[str]:
    return list(dict.fromkeys(content_words(text)))


@dataclass(frozen=True)
class Cues:
    lesson: list[str]
    theses: list[list[str]]
    evidence: list[str]

    @classmethod
    def of(cls, lesson: str, theses: Iterable[str], evidence: str, files: Iterable[str]) -> "Cues":
        return cls(terms(lesson), [terms(thesis) for thesis in theses], terms(evidence))

    def terms(self) -> set[str]:
        return set(self.lesson).union(*self.theses, self.evidence)

    def dump(self) -> str:
        return "\n".join(map(" ".join, (self.lesson, self.evidence, *self.theses)))

    @classmethod
    def load(cls, text: str) -> "Cues":
        lesson, evidence, *theses = map(str.split, text.split("\n"))
        return cls(lesson, theses, evidence)
