"""What the store and the team file offer as candidates, and which candidates they already hold."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ldd_mcp.debate.decisions import decisions
from ldd_mcp.instructions import digest, plain_words
from ldd_mcp.learn.candidate import Candidate, key_of
from ldd_mcp.learn.corrections import LIKELY, correction_score
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.sources import active_in, all_lessons
from ldd_mcp.lessons.unchecked import Unchecked
from ldd_mcp.project import Project
from ldd_mcp.store.database import Db
from ldd_mcp.text import clip

_ALL = 10**9
_LONGEST_TEXT = 2400
#: A shorter quotation, such as "no, use tabs", could be a part of any message.
_QUOTATION_WORDS = 4


class OnRecord:
    """The candidates that lessons were made from. A retired lesson counts: someone judged it."""

    def __init__(self, lessons: Iterable[Lesson]) -> None:
        self._keys: set[str] = set()
        self._digests: set[str] = set()
        self._quotations: set[str] = set()
        for lesson in lessons:
            self._keys.update(map(key_of, lesson.origin))
            self._digests.update(digest(text) for text in (lesson.text, lesson.said) if text)
            if len(lesson.said.split()) >= _QUOTATION_WORDS:
                self._quotations.add(plain_words(lesson.said))

    def holds(self, candidate: Candidate) -> bool:
        if not self._keys.isdisjoint(candidate.keys):
            return True
        if candidate.kind == "lesson":
            return False
        if digest(candidate.text) in self._digests:
            return True
        return candidate.kind == "conversation" and self._quotes_its_rule(candidate.text)

    def _quotes_its_rule(self, message: str) -> bool:
        """Whether lessons quote a part of the message, and the rest reads like no rule."""
        rest = words = plain_words(message)
        for quotation in self._quotations:
            rest = rest.replace(quotation, "")
        return rest != words and correction_score(rest) < LIKELY


def read(db: Db, project: Project, problems: list[str]) -> tuple[list[Candidate], OnRecord]:
    """Rulings, then lessons that nothing can deliver; and what is recorded."""
    unchecked: list[Unchecked] = []
    in_use = active_in(db, project, others=_ALL, unchecked=unchecked)
    problems += [each.detail for each in unchecked]
    candidates = [*_rulings(db), *_bare_lessons(in_use)]
    return candidates, OnRecord(all_lessons(db, project))


def _rulings(db: Db) -> Iterator[Candidate]:
    for each in decisions(db):
        text = clip(each.text, _LONGEST_TEXT)
        yield Candidate(each.debate_id, "ruling", f"debate {each.debate_id}", text)


def _bare_lessons(lessons: list[Lesson]) -> Iterator[Candidate]:
    for lesson in reversed(lessons):
        # One with an origin was written from a candidate, so it is not offered again.
        if lesson.text and not (lesson.topics or lesson.is_checked or lesson.origin):
            notes = {"Found while testing": lesson.thesis, "Files": ", ".join(lesson.files)}
            context = " | ".join(f"{name}: {text}" for name, text in notes.items() if text)
            source, text = f"lesson {lesson.id}", clip(lesson.text, _LONGEST_TEXT)
            context = clip(context, _LONGEST_TEXT)
            found = Candidate(lesson.id, "lesson", source, text, context=context)
            yield replace(found, scope="user") if lesson.scope == "user" else found
