"""Finding lessons by their terms: the store's in its FTS5 index, and a file's in memory.

Every token carries its task type as a prefix, so a search reads only that type's postings.
Retired lessons have a partition of their own: repeats still merge into them, but they weigh on no
search.
"""

import hashlib
import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from ldd_mcp.lessons import sources
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.matching.scorer import Query, Scorer, SearchTerms, least_shown
from ldd_mcp.project import Project
from ldd_mcp.store.database import Db

#: Every lesson holds this term, so its count is the size of the partition.
EVERY = ""
#: The lessons that apply, by id. A clear match scores about 1 or more.
Scores = dict[str, float]
#: Given a task type and lessons' keys, gives the cosine of those and of the nearest others.
Nearness = Callable[[str, Collection[int]], Mapping[int, float]]

#: What one search may read of one task type, whatever the size of the store.
POSTINGS, CANDIDATES = 300, 10
#: A search takes this many terms one by one. If under `_FEW` are rare enough, it asks for the
#: lessons that hold the `_TOGETHER` rarest.
_MAX_TERMS, _FEW, _TOGETHER = 32, 4, 12
#: How many of a file's lessons a hook indexes.
_SHORTLIST = 50
# A server searches the same lines again and again.
_terms_of = lru_cache(maxsize=2**14)(SearchTerms.of)


class IndexPartition(NamedTuple):
    task_type: str
    retired: bool = False

    def prefix(self) -> str:
        name = f"{self.retired:d}{self.task_type}"
        return hashlib.blake2b(name.encode(), digest_size=5).hexdigest()


class IndexedLesson(NamedTuple):
    id: str
    terms: SearchTerms
    key: int
    """Its row, or a negative number for a lesson that a file has."""
    only_source: str | None = None


class LessonView:
    """The lessons in use, for one search, whether the store or a file has them."""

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

    def by_thesis(
        self,
        query: Query,
        task_types: Sequence[str],
        limit: int = CANDIDATES,
        nearness: Nearness | None = None,
        *,
        exclude_source: str | None = None,
        faint: bool = False,
    ) -> Scores:
        """Lessons whose words, or whose failed theses, a thesis resembles.

        `exclude_source` leaves out a lesson that only this chain taught. `faint` keeps every match,
        however weak, for a person who is searching.
        """
        terms = query.terms()
        held = {name: self._counts(name, [*terms, *query.context]) for name in task_types}
        held = {task_type: counts for task_type, counts in held.items() if counts}
        if not held:
            return {}
        first, *others = held.values()
        pooled: Counter[str] = sum(others, first)
        scorer, scores = Scorer(query, pooled, pooled[EVERY]), {}
        for task_type, counts in held.items():
            keys = self.search_index(
                task_type, counts, terms, postings=POSTINGS, limit=max(CANDIDATES, limit)
            )
            near = nearness(task_type, keys) if nearness else {}
            for each in self.candidates(task_type, {*keys, *near}):
                if exclude_source is None or each.only_source != exclude_source:
                    scores[each.id] = scorer.score(each.terms, near.get(each.key))
        least = 0 if faint else least_shown(scores.values())
        return {id_: score for id_, score in scores.items() if score >= least and score > 0}

    def task_types(self) -> list[str]:
        return sorted(self.counts_by_type(()))

    def _counts(self, task_type: str, terms: Collection[str]) -> Counter[str]:
        stored = _counts(self.db, IndexPartition(task_type), terms) if self.db else {}
        return self._corrected(task_type, stored, terms)

    def counts_by_type(self, terms: Collection[str]) -> dict[str, Counter[str]]:
        """By task type, how many lessons hold each term. `EVERY` counts the lessons."""
        query = (
            "SELECT task_type, term, lessons FROM json_each(?) CROSS JOIN lesson_terms "
            "ON term = value AND NOT retired"
        )
        stored: dict[str, dict[str, int]] = {}
        for name, term, n in (
            self.db.execute(query, (json.dumps([EVERY, *terms]),)) if self.db else ()
        ):
            stored.setdefault(name, {})[term] = n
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
        """Keys of the lessons that share most of these terms. `held` is from `counts_by_type`."""
        finders = {term: held[term] for term in (EVERY, *terms) if term in held}
        keys = self._files.search(task_type, finders.keys() - {EVERY}, limit)
        if self.db:
            partition = IndexPartition(task_type)
            keys += _sharing_most(self.db, partition, finders, postings=postings, limit=limit)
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


def holding_all(db: Db, partition: IndexPartition, terms: Collection[str], limit: int) -> list[int]:
    """Keys of the newest lessons that hold every one of these terms."""
    held = _counts(db, partition, terms)
    if not terms or len(held) <= len(terms):
        return []
    rarest = sorted(terms, key=lambda term: (held[term], term))[:_TOGETHER]
    return _holding(db, partition, rarest, limit)


def add(db: Db, key: int, partition: IndexPartition, terms: Collection[str]) -> None:
    db.execute(
        "INSERT INTO lesson_index (rowid, terms) VALUES (?, ?)", (key, _text(partition, terms))
    )
    db.execute(
        "INSERT INTO lesson_terms SELECT value, ?, ?, 1 FROM json_each(?) WHERE true "
        "ON CONFLICT DO UPDATE SET lessons = lessons + 1",
        (*partition, json.dumps([EVERY, *terms])),
    )


def remove(db: Db, key: int, partition: IndexPartition, terms: Collection[str]) -> None:
    db.execute(
        "INSERT INTO lesson_index (lesson_index, rowid, terms) VALUES ('delete', ?, ?)",
        (key, _text(partition, terms)),
    )
    where = "task_type = ? AND retired = ? AND term IN (SELECT value FROM json_each(?))"
    values = (*partition, json.dumps([EVERY, *terms]))
    db.execute(f"DELETE FROM lesson_terms WHERE lessons = 1 AND {where}", values)
    db.execute(f"UPDATE lesson_terms SET lessons = lessons - 1 WHERE {where}", values)


def rebuild(db: Db) -> None:
    db.execute("INSERT INTO lesson_index (lesson_index) VALUES ('delete-all')")
    db.execute("DELETE FROM lesson_terms")
    for key, task_type, retired, terms in db.execute(
        "SELECT key, task_type, retired, terms FROM lessons"
    ):
        add(db, key, IndexPartition(task_type, retired), SearchTerms.load(terms).terms())


def _counts(db: Db, partition: IndexPartition, terms: Iterable[str]) -> dict[str, int]:
    """How many lessons hold each term. Terms that none holds are left out."""
    rows = db.execute(
        "SELECT term, lessons FROM json_each(?) CROSS JOIN lesson_terms "
        "ON term = value AND task_type = ? AND retired = ?",
        (json.dumps([EVERY, *terms]), *partition),
    )
    return dict(rows)


def _sharing_most(
    db: Db, partition: IndexPartition, held: Mapping[str, int], *, postings: int, limit: int
) -> list[int]:
    """Keys of the lessons that share most of these terms, reading about `postings` entries.

    `held` is what `_counts` gave. The rarest terms go first, as they say most and cost least.
    """
    ranked = sorted((n, term) for term, n in held.items() if term != EVERY)
    if not ranked:
        return []
    prefix, weights, spent = partition.prefix(), {}, 0
    for n, term in ranked[:_MAX_TERMS]:
        spent += n
        if spent > postings:
            break
        weights[f'"{prefix}{term}"'] = math.log(1 + held[EVERY] / n)
    rows = db.execute(
        "SELECT lesson_index.rowid FROM json_each(?) AS wanted CROSS JOIN lesson_index "
        "ON lesson_index MATCH wanted.key GROUP BY 1 ORDER BY sum(wanted.value) DESC, 1 DESC "
        "LIMIT ?",
        (json.dumps(weights), limit),
    )
    keys = [key for (key,) in rows]
    if len(weights) < min(_FEW, len(ranked)):
        # Nearly every term is common, so only their combination can single a lesson out.
        rarest = [term for _, term in ranked[:_TOGETHER]]
        keys += _holding(db, partition, rarest, min(limit, _FEW))
    return list(dict.fromkeys(keys))


def _holding(db: Db, partition: IndexPartition, terms: Iterable[str], limit: int) -> list[int]:
    prefix = partition.prefix()
    rows = db.execute(
        "SELECT rowid FROM lesson_index WHERE lesson_index MATCH ? ORDER BY rowid DESC LIMIT ?",
        (" AND ".join(f'"{prefix}{term}"' for term in terms), limit),
    )
    return [key for (key,) in rows]


def _text(partition: IndexPartition, terms: Iterable[str]) -> str:
    prefix = partition.prefix()
    return " ".join(prefix + term for term in terms)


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
            terms, only_source = _terms_of(lesson), None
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


#: The last one that was made, which holds for as long as the files and their merge do.
_latest = _FileIndex(None, sources.Shared(), None)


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
