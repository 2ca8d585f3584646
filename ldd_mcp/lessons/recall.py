"""Finding the lessons that a thesis, or an error, resembles."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ldd_mcp.lessons import index as lesson_index
from ldd_mcp.lessons import storage as lessons
from ldd_mcp.lessons import team_file as team
from ldd_mcp.lessons.curation import TeamLine
from ldd_mcp.lessons.index import EVERY, IndexPartition
from ldd_mcp.lessons.lesson import Lesson, repeats
from ldd_mcp.lessons.matching import thesis as resemblance
from ldd_mcp.lessons.matching.error_output import ErrorOutput
from ldd_mcp.lessons.matching.terms import SearchTerms
from ldd_mcp.lessons.matching.thesis import Query, Scorer
from ldd_mcp.lessons.rows import COLUMNS, as_lesson
from ldd_mcp.store.store import Db, Store

if TYPE_CHECKING:
    from ldd_mcp.lessons.matching.embedding import Vector
    from ldd_mcp.lessons.matching.semantic import Semantic

# What one search may read, whatever the size of the store.
_POSTINGS = 300
_CANDIDATES = 10


@dataclass(frozen=True)
class Probe:
    thesis: str
    team_stamp: str
    vector: "Vector | None" = None


class _Entry(NamedTuple):
    """A candidate: a stored lesson's key, or a line of the team file that the store lacks."""

    source: int | Lesson
    cues: SearchTerms
    only_chain: str | None = None


_Scored = tuple[float, _Entry]


class Recaller:
    def __init__(self, store: Store, team_file: Path, embedding_model: str | None) -> None:
        self._store, self._team_file = store, team_file
        self._taken_in: str | None = None
        self._parsed: tuple[str, team.Contents] | None = None
        self._team_note: str | None = None
        self._semantic: Semantic | None = None
        if embedding_model:
            from ldd_mcp.lessons.matching import semantic

            self._semantic = semantic.Semantic(store, embedding_model)

    @property
    def note(self) -> str | None:
        """Why recall is doing less than it was asked to, if it is."""
        notes = (self._semantic.note if self._semantic else None, self._team_note)
        return " ".join(filter(None, notes)) or None

    def prepare(self, thesis: str, *, write: bool = True) -> Probe:
        """Do what is slow, or writes. Call it outside any transaction."""
        stamp = self.take_in_team_file() if write else team.stamp(self._team_file)
        vector = self._semantic.prepare(thesis, write=write) if self._semantic else None
        return Probe(thesis, stamp, vector)

    def take_in_team_file(self) -> str:
        """Bring the store up to date with the team file, and give the file's stamp."""
        stamp = team.stamp(self._team_file)
        if stamp != self._taken_in and (stamp or self._store.exists()):
            with self._store.read() as db:
                current = team.taken_in(db, self._team_file)[0] == stamp
            if not current:
                contents = team.read(self._team_file)
                with self._store.write() as db:
                    team.take_in(db, self._team_file, stamp, contents)
            with self._store.read() as db:
                self._team_note = team.taken_in(db, self._team_file)[1]
            self._taken_in = stamp
        return stamp

    def wait_for_model(self) -> None:
        """For a command that asks once and ends: let the model load and embed every lesson."""
        if self._semantic:
            self._semantic.wait()

    def search(
        self,
        db: Db,
        probe: Probe,
        *,
        task_type: str,
        context: str = "",
        files: Sequence[str] = (),
        exclude_chain: str | None = None,
        limit: int = 3,
    ) -> list[Lesson]:
        """The lessons worth showing, best first. Usually there are none."""
        scored = [
            (score, entry)
            for score, entry in self._scored(db, probe, task_type, context, files, limit)
            if exclude_chain is None or entry.only_chain != exclude_chain
        ]
        least = resemblance.shown([score for score, _ in scored])
        return _best(db, [(score, entry) for score, entry in scored if score >= least], limit)

    def browse(
        self, db: Db, probe: Probe, *, task_types: Iterable[str], limit: int
    ) -> list[Lesson]:
        """For a person who is looking for something: the nearest lessons, however faint."""
        scored = [
            (score, entry)
            for task_type in task_types
            for score, entry in self._scored(db, probe, task_type, "", (), limit)
            if score > 0
        ]
        return list(islice(_ranked(db, scored), limit))

    def close(self) -> None:
        if self._semantic:
            self._semantic.close()

    def _scored(
        self, db: Db, probe: Probe, task_type: str, context: str, files: Sequence[str], limit: int
    ) -> list[_Scored]:
        pending = _pending(db, self._unread_lines(db, probe, task_type))
        query, partition = Query.of(probe.thesis, context, files), IndexPartition(task_type)
        terms = query.terms()
        held = lesson_index.counts(db, partition, [*terms, *query.context])
        if not held and not pending:
            return []
        finders = {term: held[term] for term in (EVERY, *terms) if term in held}
        keys = lesson_index.candidates(
            db, partition, finders, postings=_POSTINGS, limit=max(_CANDIDATES, limit)
        )
        nearness: Mapping[int, float] = {}
        if self._semantic and probe.vector is not None:
            nearness = self._semantic.nearness(db, task_type, probe.vector, keys)
        entries = _entries(db, partition, {*keys, *nearness}, pending)
        held = _with_pending(held, pending, task_type)
        scorer = Scorer(query, held, held.get(EVERY, 0))
        return [
            (scorer.score(e.cues, nearness.get(e.source) if isinstance(e.source, int) else None), e)
            for e in entries
        ]

    def _unread_lines(self, db: Db, probe: Probe, task_type: str) -> list[TeamLine]:
        """The team file's lines, if this search may not write and the store lacks them."""
        if not probe.team_stamp:
            return []
        stamp, self._team_note = team.taken_in(db, self._team_file)
        if stamp == probe.team_stamp:
            return []
        self._taken_in = None
        if self._parsed is None or self._parsed[0] != probe.team_stamp:
            self._parsed = probe.team_stamp, team.read(self._team_file)
        contents = self._parsed[1]
        self._team_note = contents.note(self._team_file)
        return [line for line in contents.lessons.values() if line.task_type == task_type]


def match_error(store: Store, team_file: Path, error: str, *, limit: int = 1) -> list[Lesson]:
    """The lessons, of any task type, that a failed command's output clearly shows."""
    symptoms, stamp = ErrorOutput.of(error), team.stamp(team_file)
    terms = symptoms.terms()
    scored = []
    # Even an empty store in memory would cost a hook more time than it has.
    with store.read() if store.exists() else nullcontext() as db:
        pending, passed_over = {}, 0
        if stamp and (db is None or team.taken_in(db, team_file)[0] != stamp):
            contents = team.read(team_file, about=set().union(*symptoms.messages))
            pending, passed_over = _pending(db, contents.lessons.values()), contents.passed_over
        by_type = lesson_index.counts_by_type(db, terms) if db else {}
        for task_type in by_type.keys() | {lesson.task_type for lesson in pending}:
            partition, held = IndexPartition(task_type), by_type.get(task_type, {})
            keys = []
            if db:
                keys = lesson_index.candidates(
                    db, partition, held, postings=4 * _POSTINGS, limit=4 * _CANDIDATES
                )
            held = _with_pending(held, pending, task_type)
            scored += [
                (symptoms.score(entry.cues, held, held[EVERY] + passed_over), entry)
                for entry in _entries(db, partition, keys, pending)
            ]
        return _best(db, [(score, entry) for score, entry in scored if score >= 1], limit)


def _pending(db: Db | None, lines: Iterable[TeamLine]) -> dict[Lesson, SearchTerms]:
    """The lessons that would be new or different if the store took these lines in."""
    pending = {}
    for line in filter(None, (team.resolve(db, line) for line in lines)):
        stored = lessons.get(db, line.id) if db else None
        blank = Lesson(line.id, line.task_type, "", "", None, (), 1, 0, 0, False)
        lesson = replace(stored or blank, **vars(line.wording), retired=line.flips % 2 == 1)
        if lesson != stored:
            pending[lesson] = SearchTerms.of(line.wording)
    return pending


def _in_use(pending: dict[Lesson, SearchTerms], task_type: str) -> list[_Entry]:
    return [
        _Entry(lesson, cues)
        for lesson, cues in pending.items()
        if lesson.task_type == task_type and not lesson.retired
    ]


def _with_pending(
    held: dict[str, int], pending: dict[Lesson, SearchTerms], task_type: str
) -> dict[str, int]:
    if not pending:
        return held
    counts = Counter(held)
    for entry in _in_use(pending, task_type):
        counts.update((EVERY, *entry.cues.terms()))
    return counts


def _entries(
    db: Db | None,
    partition: IndexPartition,
    keys: Iterable[int],
    pending: dict[Lesson, SearchTerms],
) -> list[_Entry]:
    entries = _in_use(pending, partition.task_type)
    if db:
        replaced = {lesson.id for lesson in pending}
        rows = db.execute(
            "SELECT lessons.key, lessons.id, cues, only_chain FROM json_each(?) CROSS JOIN lessons "
            "ON lessons.key = value WHERE task_type = ? AND NOT retired",
            (json.dumps(list(keys)), partition.task_type),
        )
        entries += [
            _Entry(key, SearchTerms.load(cues), only_chain)
            for key, lesson_id, cues, only_chain in rows
            if lesson_id not in replaced
        ]
    return entries


def _ranked(db: Db | None, scored: list[_Scored]) -> Iterator[Lesson]:
    """Best first, by resemblance and by how each lesson has fared when shown."""
    found = [(score, e.source) for score, e in scored if isinstance(e.source, Lesson)]
    by_key = {e.source: score for score, e in scored if isinstance(e.source, int)}
    if db and by_key:
        rows = db.execute(
            f"SELECT key, {COLUMNS} FROM lessons WHERE key IN (SELECT value FROM json_each(?))",
            (json.dumps(list(by_key)),),
        )
        found += [(by_key[key], as_lesson(row)) for key, *row in rows]
    # Rounded, as a sum over a set may differ in its last digit from run to run.
    found.sort(key=lambda pair: (-round(pair[0] * resemblance.standing(pair[1]), 9), pair[1].id))
    return (lesson for _, lesson in found)


def _best(db: Db | None, scored: list[_Scored], limit: int) -> list[Lesson]:
    chosen: list[Lesson] = []
    for lesson in _ranked(db, scored):
        if len(chosen) >= limit:
            break
        # Teammates may have put one lesson in slightly different words.
        if not any(repeats(lesson.wording(), other.wording()) for other in chosen):
            chosen.append(lesson)
    return chosen
