"""Finding the stored lesson that a new one repeats."""

from collections.abc import Iterator

from ldd_mcp.lessons import index
from ldd_mcp.lessons.identity import lesson_id, repeats
from ldd_mcp.lessons.index import IndexPartition
from ldd_mcp.lessons.lesson import LessonFields, Sighting
from ldd_mcp.lessons.matching.terms import words_of
from ldd_mcp.lessons.overlay import curation_of
from ldd_mcp.lessons.rows import task_type_of
from ldd_mcp.store.database import Db

_CANDIDATES = 8


def id_for(db: Db, task_type: str, fields: LessonFields | Sighting) -> str:
    """The id of the lesson that this one repeats, or else an id of its own."""
    own = lesson_id(task_type, fields)
    # The id may be taken by a lesson that was reworded, moved to another task type in the team
    # file, or differs only in the case of its code.
    while True:
        stored = _words(db, "id", own)
        if task_type_of(db, own) in (None, task_type):
            if stored is None:
                break
            if repeats(stored, fields) or _is_reworded_failure(db, own, fields):
                return own
        own = lesson_id(task_type, LessonFields(text=own))
    return next(_repeated(db, task_type, fields), own)


def _is_reworded_failure(db: Db, stored_id: str, fields: LessonFields | Sighting) -> bool:
    """A failure that recurs still counts toward its lesson after a person has reworded that."""
    return isinstance(fields, Sighting) and curation_of(db, stored_id).latest_revision > 0


def _repeated(db: Db, task_type: str, fields: LessonFields | Sighting) -> Iterator[str]:
    words = set(words_of(fields.text or fields.thesis))
    for retired in (False, True):
        for key in index.holding_all(db, IndexPartition(task_type, retired), words, _CANDIDATES):
            if (stored := _words(db, "key", key)) and repeats(stored, fields):
                yield db.execute("SELECT id FROM lessons WHERE key = ?", (key,)).fetchone()[0]


def _words(db: Db, column: str, value: str | int) -> LessonFields | None:
    row = db.execute(f"SELECT thesis, text FROM lessons WHERE {column} = ?", (value,)).fetchone()
    return LessonFields(*row) if row else None
