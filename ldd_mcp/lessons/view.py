"""The lessons that one search can see: the store's, corrected by a team file that is newer."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from ldd_mcp.lessons import index
from ldd_mcp.lessons.columns import COLUMNS, as_lesson
from ldd_mcp.lessons.index import EVERY, IndexPartition
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.matching.terms import SearchTerms
from ldd_mcp.lessons.overlay import Overlay
from ldd_mcp.store.database import Db


class IndexedLesson(NamedTuple):
    id: str
    terms: SearchTerms
    key: int | None = None
    """Its row. None for a line of the team file that the store has not taken in."""
    only_source: str | None = None


class LessonView:
    def __init__(self, db: Db | None, newer: Overlay | None = None) -> None:
        self.db, self.newer = db, newer or Overlay()

    def counts(self, task_type: str, terms: Iterable[str]) -> Counter[str]:
        """How many lessons of a task type hold each term. `EVERY` counts the lessons."""
        held = Counter(index.counts(self.db, IndexPartition(task_type), terms) if self.db else {})
        for candidate in self._unstored.get(task_type, ()):
            held.update((EVERY, *candidate.terms.terms()))
        return held

    def counts_by_type(self, terms: Collection[str]) -> dict[str, Counter[str]]:
        stored = index.counts_by_type(self.db, terms) if self.db else {}
        counts = {task_type: Counter(held) for task_type, held in stored.items()}
        return counts | {task_type: self.counts(task_type, terms) for task_type in self._unstored}

    def search_index(
        self, task_type: str, held: Counter[str], terms: Iterable[str], *, postings: int, limit: int
    ) -> list[int]:
        """Keys of the stored lessons that share most of these terms. `held` is from `counts`."""
        if self.db is None:
            return []
        finders = {term: held[term] for term in (EVERY, *terms) if term in held}
        partition = IndexPartition(task_type)
        return index.candidates(self.db, partition, finders, postings=postings, limit=limit)

    def candidates(self, task_type: str, keys: Collection[int]) -> Iterator[IndexedLesson]:
        """The lessons in use with these keys, and those that are only in the team file."""
        yield from self._unstored.get(task_type, ())
        if self.db is None or not keys:
            return
        rows = self.db.execute(
            "SELECT lessons.id, cues, lessons.key, only_chain FROM json_each(?) CROSS JOIN lessons "
            "ON lessons.key = value WHERE task_type = ? AND NOT retired",
            (json.dumps(list(keys)), task_type),
        )
        for lesson_id, terms, key, only_source in rows:
            if lesson_id not in self.newer.hidden:
                yield IndexedLesson(lesson_id, SearchTerms.load(terms), key, only_source)

    def with_topics(self) -> list[Lesson]:
        # The first condition lets SQLite use the index `lessons_with_details`.
        stored = self._select("details != '{}' AND json_type(details, '$.topics') IS NOT NULL")
        return stored + [lesson for lesson in self.newer.lessons if lesson.topics]

    def load(self, ids: Collection[str]) -> list[Lesson]:
        if not ids:
            return []
        stored = self._select("id IN (SELECT value FROM json_each(?))", json.dumps(list(ids)))
        return stored + [lesson for lesson in self.newer.lessons if lesson.id in ids]

    def _select(self, condition: str, *values: str) -> list[Lesson]:
        if self.db is None:
            return []
        query = f"SELECT {COLUMNS} FROM lessons WHERE {condition} AND NOT retired"
        found = map(as_lesson, self.db.execute(query, values))
        return [lesson for lesson in found if lesson.id not in self.newer.hidden]

    @cached_property
    def _unstored(self) -> dict[str, list[IndexedLesson]]:
        by_type: dict[str, list[IndexedLesson]] = {}
        for lesson in self.newer.lessons:
            candidate = IndexedLesson(lesson.id, SearchTerms.of(lesson))
            by_type.setdefault(lesson.task_type, []).append(candidate)
        return by_type
