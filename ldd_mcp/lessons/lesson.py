"""What a chain hands to memory, and what memory hands back."""

import hashlib
import re
from dataclasses import dataclass

from ldd_mcp.similarity import NEGATIONS, content_words, same_claim, split_words
from ldd_mcp.text import normalised

# With one of these, the same words in another order say something else.
_ORDERING = NEGATIONS | {"before", "after", "then", "than", "instead", "over", "first", "from"}
_NUMBER = re.compile(r"\d+")


@dataclass(frozen=True)
class Sighting:
    """One failure that happened: a wrong outcome or a confirmed antithesis."""

    slot: str
    """Its place in the chain, which stays the same as the chain grows."""
    at: str
    thesis: str
    text: str
    """Empty when a chain failed and nobody said why."""
    failure_mode: str | None = None
    files: tuple[str, ...] = ()
    evidence: str = ""
    """What the failure looked like, to match later errors against. Never a ground truth."""


@dataclass(frozen=True)
class Rating:
    """How often one chain's evidence bore out, or ruled out, a lesson that it was shown."""

    confirmed: int = 0
    refuted: int = 0


@dataclass(frozen=True)
class Lesson:
    """Sightings of one mistake, merged."""

    id: str
    task_type: str
    thesis: str
    text: str
    failure_mode: str | None
    files: tuple[str, ...]
    seen: int
    confirmed: int
    refuted: int
    retired: bool

    def wording(self) -> "LessonFields":
        return LessonFields(self.thesis, self.text, self.failure_mode, self.files)


@dataclass(frozen=True)
class LessonFields:
    """The part of a lesson that a person may write or edit."""

    thesis: str
    text: str
    failure_mode: str | None = None
    files: tuple[str, ...] = ()


def lesson_id(task_type: str, wording: LessonFields | Sighting) -> str:
    """The same on every machine. An unexplained failure is known by its thesis."""
    said = normalised("NFKC", wording.text or wording.thesis).casefold()
    key = f"{task_type}\n{bool(wording.text)}\n{' '.join(said.split()).rstrip('.!')}"
    return "l_" + hashlib.blake2b(key.encode(), digest_size=6).hexdigest()


def repeats(first: LessonFields | Sighting, second: LessonFields | Sighting) -> bool:
    """Whether two lessons are one. A wrong merge loses a lesson, so doubt keeps them apart."""
    if bool(first.text) != bool(second.text):
        return False
    one, other = first.text or first.thesis, second.text or second.thesis
    # Numbers are the quickest difference to see.
    if set(_NUMBER.findall(one)) != set(_NUMBER.findall(other)) or not same_claim(one, other):
        return False
    a, b = content_words(one), content_words(other)
    shared = set(a) & set(b)
    if not _ORDERING.isdisjoint(split_words(one)) and (
        [word for word in a if word in shared] != [word for word in b if word in shared]
    ):
        return False
    if shared in (set(a), set(b)):
        return True
    # A swapped word may be the whole point ("csv" for "json"), unless the same thesis failed.
    return bool(first.text) and (
        _ORDERING.intersection(split_words(one)) == _ORDERING.intersection(split_words(other))
        and bool(first.thesis)
        and content_words(first.thesis) == content_words(second.thesis)
        and same_claim(one, other, 0.9)
    )
