"""Recall: searches score lessons, and the best are ranked by score and by their record."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple

from ldd_mcp.lessons.index import CANDIDATES, EVERY, POSTINGS, LessonView, Nearness, Scores
from ldd_mcp.lessons.lesson import STANDING, Lesson, repeats
from ldd_mcp.lessons.matching.scorer import Query, rarity
from ldd_mcp.lessons.sources import without_reversed
from ldd_mcp.store.database import Db
from ldd_mcp.store.store import Store

if TYPE_CHECKING:
    from ldd_mcp.lessons.matching.semantic import Semantic

#: How many other task types are searched for a match.
_OTHER_TYPES = 3


class Probe(NamedTuple):
    """A thesis that is ready to be searched for inside a transaction."""

    thesis: str
    vector: Any = None
    """Its embedding, where a model gave one."""


class Recaller:
    """A workspace's searches, by meaning too where it has an embedding model."""

    def __init__(self, store: Store, embedding_model: str | None) -> None:
        self._store = store
        self._files_note: str | None = None
        self._semantic: Semantic | None = None
        if embedding_model:
            from ldd_mcp.lessons.matching import semantic

            self._semantic = semantic.Semantic(store, embedding_model)

    @property
    def note(self) -> str | None:
        """Why recall is doing less than it was asked to, if it is."""
        notes = (self._semantic.note if self._semantic else None, self._files_note)
        return " ".join(filter(None, notes)) or None

    def prepare(self, thesis: str, *, write: bool = True) -> Probe:
        """Do what is slow, or writes. Inside a transaction pass `write=False`: it never waits."""
        vector = self._semantic.prepare(thesis, write=write) if self._semantic else None
        return Probe(thesis, vector)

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
        exclude_source: str | None = None,
        limit: int = 3,
    ) -> list[Lesson]:
        """The standing lessons, and those of this task type, that are worth showing."""
        task_types = list(dict.fromkeys((task_type, STANDING)))
        view, query = self._view(db), Query.of(probe.thesis, context, files)
        nearness = self._nearness(view, probe)
        searches = [
            view.by_thesis(query, task_types, limit, nearness, exclude_source=exclude_source),
            _by_topics(view, f"{probe.thesis}\n{context}", task_types),
        ]
        return without_reversed(self._store.project, _ranked(view, searches, limit))[0]

    def other_type_with_match(
        self, db: Db, probe: Probe, *, task_type: str, context: str = "", files: Sequence[str] = ()
    ) -> str | None:
        """Another task type whose chains would have been shown a lesson for this thesis."""
        view, query = self._view(db), Query.of(probe.thesis, context, files)
        held = view.counts_by_type(query.terms())

        def promise(name: str) -> tuple[float, str]:
            counts = held[name]
            shared = (term for term in query.words if term in counts)
            return -sum(rarity(counts[term], counts[EVERY]) for term in shared), name

        others = sorted(held.keys() - {task_type, STANDING}, key=promise)
        if not others:
            return None
        searches = [view.by_thesis(query, [name]) for name in others[:_OTHER_TYPES]]
        found = _ranked(
            view, [*searches, _by_topics(view, f"{probe.thesis}\n{context}", others)], 1
        )
        return found[0].task_type if found else None

    def browse(self, words: str, *, task_type: str | None, limit: int) -> list[Lesson]:
        """For a person who is looking for something: the nearest lessons, however faint."""
        self.wait_for_model()
        probe = self.prepare(words, write=False)
        with self._store.read() as db:
            view = self._view(db)
            task_types = [task_type, STANDING] if task_type else view.task_types()
            query, nearness = Query.of(words), self._nearness(view, probe)
            searches = [
                view.by_thesis(query, [name], limit, nearness, faint=True)
                for name in dict.fromkeys(task_types)
            ]
            return _ranked(view, searches, limit, keep_repeats=True)

    def close(self) -> None:
        if self._semantic:
            self._semantic.close()

    def _view(self, db: Db) -> LessonView:
        view = LessonView(db, self._store.project)
        self._files_note = view.note
        return view

    def _nearness(self, view: LessonView, probe: Probe) -> Nearness | None:
        if (semantic := self._semantic) is None or probe.vector is None:
            return None
        return lambda task_type, keys: semantic.nearness(view, task_type, probe.vector, keys)


def recall_error(store: Store, error: str, *, limit: int = 1) -> list[Lesson]:
    """The lessons, of any task type, that a failed command's output clearly shows.

    Those of a file are not masked, so the caller must mask what it shows.
    """
    # Imported late: only a hook needs it.
    from ldd_mcp.lessons.matching.error_output import ErrorOutput

    output = ErrorOutput.of(error)
    terms, scores = output.terms(), {}
    # Making an empty store in memory is too slow for a hook.
    with store.read() if store.exists() else nullcontext() as db:
        view = LessonView(db, store.project, about=set().union(*output.messages))
        for task_type, held in view.counts_by_type(terms).items():
            keys = view.search_index(
                task_type, held, terms, postings=4 * POSTINGS, limit=4 * CANDIDATES
            )
            for each in view.candidates(task_type, keys):
                scores[each.id] = output.score(each.terms, held, held[EVERY] + view.passed_over)
        found = _ranked(view, [{id_: x for id_, x in scores.items() if x >= 1}], limit)
    return without_reversed(store.project, found)[0]


def _by_topics(view: LessonView, request: str, task_types: Collection[str]) -> Scores:
    """Lessons whose topics a task or a thesis names."""
    # Those of other task types take part, as they show which words are common.
    if not (lessons := view.with_topics()):
        return {}
    # Imported late: the failure hook never needs it.
    from ldd_mcp.lessons.matching.request import score_request

    scored = score_request(request, lessons)
    return {each.id: score for each, score in scored if each.task_type in task_types}


def _ranked(
    view: LessonView, searches: Sequence[Scores], limit: int, *, keep_repeats: bool = False
) -> list[Lesson]:
    """The lessons that apply, best first. One that several searches find gets their sum."""
    scores: Scores = defaultdict(float)
    for found in searches:
        for lesson_id, score in found.items():
            scores[lesson_id] += score

    def rank(lesson: Lesson) -> tuple[float, str]:
        # Rounded, as a sum over a set may differ in its last digit from run to run.
        return -round(scores[lesson.id] * _track_record(lesson), 9), lesson.id

    chosen: list[Lesson] = []
    for lesson in sorted(view.load(scores), key=rank):
        if len(chosen) >= limit:
            break
        # One lesson may be on record twice: from two teammates, or as standing and from a chain.
        if keep_repeats or not any(repeats(lesson, other) for other in chosen):
            chosen.append(lesson)
    return chosen


def _track_record(lesson: Lesson) -> float:
    """From 0.5 to about 1.6: up when checks confirmed the lesson, down when they refuted it."""
    confirmed = (lesson.confirmed + 2) / (lesson.confirmed + lesson.refuted + 4)
    return (0.5 + confirmed) * (1.1 - 0.1 / lesson.seen)
