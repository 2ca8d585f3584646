"""The lessons that one search can see: the store's through its index, and a file's in memory."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from ldd_mcp.lessons import index, sources
from ldd_mcp.lessons.index import EVERY, IndexPartition
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.matching.terms import SearchTerms
from ldd_mcp.project import Project
from ldd_mcp.store.database import Db

_SHORTLIST = 50
# A server searches the same lines again and again.
_terms_of = lru_cache(maxsize=2**14)(SearchTerms.of)


class IndexedLesson(NamedTuple):
    id: str
    terms: SearchTerms
    key: int
    """Its row, or a negative number for a lesson that a file has."""
    only_source: str | None = None


class _FileIndex:
    """The files' lessons that the store's index lacks, or has in other words."""

    def __init__(self, db: Db | None, shared: sources.Shared, about: Collection[str] | None):
        self.shared = shared
        self.entries: dict[int, IndexedLesson] = {}
        self.postings: dict[str, dict[str, list[int]]] = {}
        #: What the store's counts of terms are out by, for each task type.
        self.corrections: dict[str, Counter[str]] = defaultdict(Counter)
        rows = shared.rows
        differing = [
            x
            for x in shared.lessons.values()
            if x.id not in rows or x != Lesson.from_row(rows[x.id])
        ]
        self.hidden = {each.id for each in differing} & rows.keys()
        stored = {}
        if db and self.hidden:
            for id_, task_type, retired, terms, only_source in db.execute(
                "SELECT id, task_type, retired, terms, only_source FROM lessons "
                "WHERE id IN (SELECT value FROM json_each(?))",
                (json.dumps(list(self.hidden)),),
            ):
                stored[id_] = SearchTerms.load(terms), only_source
                if not retired:
                    self.corrections[task_type].subtract((EVERY, *stored[id_][0].terms()))
        in_use = [each for each in differing if not each.retired]
        listed = in_use if about is None else _shortlist(in_use, about)
        self.passed_over = len(in_use) - len(listed)
        for number, lesson in enumerate(listed, 1):
            terms, only_source = _terms_of(lesson.fields()), None
            if lesson.id in stored:
                # Its failures here still find it.
                seen, only_source = stored[lesson.id]
                terms = SearchTerms(terms.lesson, seen.evidence, terms.theses + seen.theses[1:])
            self.entries[-number] = IndexedLesson(lesson.id, terms, -number, only_source)
            self.corrections[lesson.task_type].update((EVERY, *terms.terms()))
            postings = self.postings.setdefault(lesson.task_type, {})
            for term in (EVERY, *terms.terms()):
                postings.setdefault(term, []).append(-number)

    def search(self, task_type: str, terms: Iterable[str], limit: int) -> list[int]:
        postings = self.postings.get(task_type, {})
        weights: dict[int, float] = defaultdict(float)
        for term in sorted(postings.keys() & set(terms)):
            weight = math.log(1 + len(postings[EVERY]) / len(postings[term]))
            for key in postings[term]:
                weights[key] += weight
        return sorted(weights, key=lambda key: (-weights[key], key))[:limit]


def _shortlist(lessons: list[Lesson], terms: Collection[str]) -> list[Lesson]:
    def hits(lesson: Lesson) -> int:
        said = (
            lesson.text,
            lesson.thesis,
            lesson.failure_mode or "",
            *lesson.topics,
            *lesson.files,
        )
        bare = " ".join(said).casefold().replace("_", "")
        return sum(term in bare for term in terms)

    return sorted(lessons, key=hits, reverse=True)[:_SHORTLIST]


_latest = _FileIndex(None, sources.Shared(), None)


class LessonView:
    def __init__(self, db: Db | None, project: Project, about: Collection[str] | None = None):
        """A hook that searches once gives the terms that it is `about`. Then only the likeliest of
        a file's lessons are indexed, and they are not masked."""
        global _latest
        shared, files = sources.shared(db, project, masked=about is None), _latest
        if about is not None:
            files = _FileIndex(db, shared, about)
        elif files.shared is not shared:
            files = _latest = _FileIndex(db, shared, None)
        self.db, self.note, self.passed_over = db, shared.note, files.passed_over
        self._shared, self._files = shared.lessons, files

    def task_types(self) -> list[str]:
        return sorted(self.counts_by_type(()))

    def counts(self, task_type: str, terms: Collection[str]) -> Counter[str]:
        """How many lessons of a task type hold each term. `EVERY` counts the lessons."""
        stored = index.counts(self.db, IndexPartition(task_type), terms) if self.db else {}
        return self._corrected(task_type, stored, terms)

    def counts_by_type(self, terms: Collection[str]) -> dict[str, Counter[str]]:
        stored = index.counts_by_type(self.db, terms) if self.db else {}
        names = sorted({*stored, *self._files.postings})
        counts = {name: self._corrected(name, stored.get(name, {}), terms) for name in names}
        return {name: held for name, held in counts.items() if held}

    def _corrected(self, name: str, stored: dict[str, int], terms: Iterable[str]) -> Counter[str]:
        if not (corrections := self._files.corrections.get(name)):
            return Counter(stored)
        return Counter(stored) + Counter({term: corrections[term] for term in (EVERY, *terms)})

    def search_index(
        self, task_type: str, held: Counter[str], terms: Iterable[str], *, postings: int, limit: int
    ) -> list[int]:
        """Keys of the lessons that share most of these terms. `held` is from `counts`."""
        finders = {term: held[term] for term in (EVERY, *terms) if term in held}
        keys = self._files.search(task_type, finders.keys() - {EVERY}, limit)
        if self.db:
            partition = IndexPartition(task_type)
            keys += index.candidates(self.db, partition, finders, postings=postings, limit=limit)
        return keys

    def candidates(self, task_type: str, keys: Collection[int]) -> Iterator[IndexedLesson]:
        """The lessons in use with these keys."""
        yield from (self._files.entries[key] for key in keys if key < 0)
        if self.db is None or not keys:
            return
        rows = self.db.execute(
            "SELECT lessons.id, terms, lessons.key, only_source FROM json_each(?) "
            "CROSS JOIN lessons ON lessons.key = value WHERE task_type = ? AND NOT retired",
            (json.dumps(list(keys)), task_type),
        )
        for lesson_id, terms, key, only_source in rows:
            if lesson_id not in self._files.hidden:
                yield IndexedLesson(lesson_id, SearchTerms.load(terms), key, only_source)

    def in_files(self, task_type: str | None = None) -> dict[int, Lesson]:
        """The lessons with negative keys."""
        found = {key: self._shared[entry.id] for key, entry in self._files.entries.items()}
        return {key: each for key, each in found.items() if task_type in (None, each.task_type)}

    def with_topics(self) -> list[Lesson]:
        stored = self._select("deliberate AND json_type(details, '$.topics') IS NOT NULL")
        return stored + [x for x in self._shared.values() if x.topics and not x.retired]

    def load(self, ids: Collection[str]) -> list[Lesson]:
        if not ids:
            return []
        stored = self._select("id IN (SELECT value FROM json_each(?))", json.dumps(list(ids)))
        return stored + [x for id_ in ids if (x := self._shared.get(id_)) and not x.retired]

    def _select(self, condition: str, *values: str) -> list[Lesson]:
        found = sources.select(self.db, f"{condition} AND NOT retired", *values)
        return [lesson for lesson in found if lesson.id not in self._shared]
