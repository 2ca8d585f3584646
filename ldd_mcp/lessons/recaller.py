"""Recall for a thesis, with the help of an embedding model where the user named one."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ldd_mcp.lessons import storage
from ldd_mcp.lessons.index import EVERY
from ldd_mcp.lessons.lesson import STANDING, Lesson
from ldd_mcp.lessons.lesson_store import LessonStore
from ldd_mcp.lessons.matchers import Matcher, Nearness, ThesisMatcher, TopicMatcher
from ldd_mcp.lessons.matching.thesis import Query, rarity
from ldd_mcp.lessons.recall import Probe, recall
from ldd_mcp.lessons.view import LessonView
from ldd_mcp.store.database import Db

if TYPE_CHECKING:
    from ldd_mcp.lessons.matching.semantic import Semantic

#: How many other task types are searched for a match.
_OTHER_TYPES = 3


class Recaller:
    def __init__(self, lessons: LessonStore, embedding_model: str | None) -> None:
        self._lessons = lessons
        self._semantic: Semantic | None = None
        if embedding_model:
            from ldd_mcp.lessons.matching import semantic

            self._semantic = semantic.Semantic(lessons.store, embedding_model)

    @property
    def note(self) -> str | None:
        """Why recall is doing less than it was asked to, if it is."""
        notes = (self._semantic.note if self._semantic else None, self._lessons.note)
        return " ".join(filter(None, notes)) or None

    def prepare(self, thesis: str, *, write: bool = True) -> Probe:
        """Do what is slow, or writes. Inside a transaction pass `write=False`: it never waits."""
        if write:
            self._lessons.update_if_due()
        vector = self._semantic.prepare(thesis, write=write) if self._semantic else None
        return Probe(thesis, vector)

    def wait_for_model(self) -> None:
        """For a command that asks once and ends: let the model load and embed every lesson."""
        if self._semantic:
            self._lessons.update()
            self._semantic.wait()

    def search(
        self,
        db: Db,
        probe: Probe,
        *,
        task_type: str,
        context: str = "",
        files: Sequence[str] = (),
        exclude_source: str | None = None,
        limit: int = 3,
    ) -> list[Lesson]:
        """The standing lessons, and those of this task type, that are worth showing."""
        task_types = list(dict.fromkeys((task_type, STANDING)))
        query = Query.of(probe.thesis, context, files)
        matchers: list[Matcher] = [
            ThesisMatcher(query, task_types, limit, self._nearness(db, probe), exclude_source),
            TopicMatcher(f"{probe.thesis}\n{context}", task_types),
        ]
        return recall(self._lessons.view(db), matchers, limit)

    def other_type_with_match(
        self, db: Db, probe: Probe, *, task_type: str, context: str = "", files: Sequence[str] = ()
    ) -> str | None:
        """Another task type whose chains would have been shown a lesson for this thesis."""
        view, query = self._lessons.view(db), Query.of(probe.thesis, context, files)
        held = view.counts_by_type(query.terms())

        def promise(name: str) -> tuple[float, str]:
            counts = held[name]
            shared = (term for term in query.words if term in counts)
            return -sum(rarity(counts[term], counts[EVERY]) for term in shared), name

        others = sorted(held.keys() - {task_type, STANDING}, key=promise)
        if not others:
            return None
        matchers: list[Matcher] = [ThesisMatcher(query, [name]) for name in others[:_OTHER_TYPES]]
        found = recall(view, [*matchers, TopicMatcher(f"{probe.thesis}\n{context}", others)], 1)
        return found[0].task_type if found else None

    def browse(self, words: str, *, task_type: str | None, limit: int) -> list[Lesson]:
        """For a person who is looking for something: the nearest lessons, however faint."""
        self.wait_for_model()
        probe = self.prepare(words, write=False)
        with self._lessons.read() as db:
            task_types = [task_type, STANDING] if task_type else storage.task_types(db)
            query, nearness = Query.of(words), self._nearness(db, probe)
            matchers = [
                ThesisMatcher(query, [name], limit, nearness, faint=True)
                for name in dict.fromkeys(task_types)
            ]
            return recall(LessonView(db), matchers, limit, keep_repeats=True)

    def close(self) -> None:
        if self._semantic:
            self._semantic.close()

    def _nearness(self, db: Db, probe: Probe) -> Nearness | None:
        if (semantic := self._semantic) is None or probe.vector is None:
            return None
        return lambda task_type, keys: semantic.nearness(db, task_type, probe.vector, keys)
