"""What the store and the team file offer as candidates, and which candidates they already hold."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain

from ldd_mcp.debate.decisions import decisions
from ldd_mcp.instructions import plain_words
from ldd_mcp.learn.candidate import Candidate, digest, key_of
from ldd_mcp.learn.corrections import LIKELY, correction_score
from ldd_mcp.lessons import storage, team_file
from ldd_mcp.lessons.active import active_in
from ldd_mcp.lessons.lesson import LessonFields
from ldd_mcp.masking.mask import mask
from ldd_mcp.project import Project
from ldd_mcp.store.database import Db
from ldd_mcp.store.read_only import ReadOnlyStore
from ldd_mcp.text import clip

_ALL = 10**9
_LONGEST_TEXT = 2400
#: A shorter quotation, such as "no, use tabs", could be a part of any message.
_QUOTATION_WORDS = 4


class OnRecord:
    """The candidates that lessons were made from. A retired lesson counts: someone judged it."""

    def __init__(self, lessons: Iterable[LessonFields]) -> None:
        self.keys: set[str] = set()
        self._digests: set[str] = set()
        self._quotations: set[str] = set()
        for lesson in lessons:
            self.keys.update(map(key_of, lesson.origin))
            self._digests.update(digest(text) for text in (lesson.text, lesson.said) if text)
            if len(lesson.said.split()) >= _QUOTATION_WORDS:
                self._quotations.add(plain_words(lesson.said))

    def holds(self, candidate: Candidate) -> bool:
        if key_of(candidate.id) in self.keys:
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


def read(project: Project, problems: list[str]) -> tuple[list[Candidate], OnRecord]:
    """Rulings, then lessons that nothing can deliver; and what is recorded. Nothing is written."""
    shared = [line.fields for line in team_file.read(project.team_lessons_path).lessons.values()]
    with _store(project) as db:
        candidates = [*(_rulings(db) if db else ()), *_bare_lessons(db, project, problems)]
        return candidates, OnRecord(chain(shared, storage.listing(db) if db else ()))


@contextmanager
def _store(project: Project) -> Iterator[Db | None]:
    store = ReadOnlyStore(project)
    if store.exists():
        with store.read() as db:
            yield db
    else:
        yield None


def _rulings(db: Db) -> Iterator[Candidate]:
    for each in decisions(db):
        yield Candidate(each.debate_id, "ruling", f"debate {each.debate_id}", _shown(each.text))


def _bare_lessons(db: Db | None, project: Project, problems: list[str]) -> Iterator[Candidate]:
    for lesson in reversed(active_in(db, project, others=_ALL, problems=problems)):
        # One with an origin was written from a candidate, so it is not offered again.
        if lesson.text and not (lesson.topics or lesson.has_trigger or lesson.origin):
            notes = {"Found while testing": lesson.thesis, "Files": ", ".join(lesson.files)}
            context = " | ".join(f"{name}: {text}" for name, text in notes.items() if text)
            source, text = f"lesson {lesson.id}", _shown(lesson.text)
            yield Candidate(lesson.id, "lesson", source, text, context=_shown(context))


def _shown(text: str) -> str:
    # An earlier release may have stored a secret that it did not recognise.
    return clip(mask(text), _LONGEST_TEXT)
