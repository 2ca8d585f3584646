"""Finding the lessons that a thesis, or an error, resembles."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ldd_mcp.core.cues import Cues, terms
from ldd_mcp.core.lesson import Lesson
from ldd_mcp.memory import lesson_index
from ldd_mcp.memory.lesson_index import Shelf
from ldd_mcp.memory.lesson_rows import COLUMNS, as_lesson
from ldd_mcp.memory.store import Db, Store


@dataclass(frozen=True)
class Probe:
    terms: list[str]


class Recaller:
    def __init__(self, store: Store, team_file: Path, embedding_model: str | None) -> None:
        self.note: str | None = None

    def prepare(self, thesis: str, *, write: bool = True) -> Probe:
        return Probe(terms(thesis))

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
        held = lesson_index.counts(db, Shelf(task_type), probe.terms)
        found = []
        for key in lesson_index.candidates(db, Shelf(task_type), held, postings=1000, limit=20):
            only_chain, cues, *row = db.execute(
                f"SELECT only_chain, cues, {COLUMNS} FROM lessons WHERE key = ?", (key,)
            ).fetchone()
            shared = Cues.load(cues).terms().intersection(probe.terms)
            if len(shared) >= len(probe.terms) / 3 and (only_chain or "") != exclude_chain:
                found.append(as_lesson(row))
        return found[:limit]

    def close(self) -> None: ...


def match_error(store: Store, team_file: Path, error: str, *, limit: int = 1) -> list[Lesson]:
    if not store.exists():
        return []
    recaller = Recaller(store, team_file, None)
    with store.read() as db:
        types = db.execute("SELECT DISTINCT task_type FROM lessons").fetchall()
        probe = recaller.prepare(error, write=False)
        return [x for (t,) in types for x in recaller.search(db, probe, task_type=t)][:limit]
