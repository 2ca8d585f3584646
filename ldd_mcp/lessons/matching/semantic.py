"""Nearness in meaning between a thesis and lessons, from an embedding model that may be absent."""

import json
import threading
import time
from collections.abc import Collection
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field

from ldd_mcp.errors import LddError, StoreError
from ldd_mcp.lessons.index import LessonView
from ldd_mcp.lessons.lesson import COLUMNS, Lesson
from ldd_mcp.lessons.matching.embedding import Embedder, Vector
from ldd_mcp.store.database import Db
from ldd_mcp.store.store import Store
from ldd_mcp.text import one_line, quoted

#: Seconds for which the first search waits: enough to load from disk, not to download.
_LOAD_WAIT = 3.0
_AT_ONCE, _BATCH = 8, 32
_NOMINEES = 8
_MAX_BLOCKS = 32

# Models differ in how near they put unrelated texts. These are mutually unrelated, so the part
# that their vectors share is the model's bias, and is taken out of every vector.
_UNRELATED = (
    "The function returns before the lock is released.",
    "I'll move the button to the left of the form.",
    "The average is the sum divided by the number of items.",
    "The container image is built on every push.",
    "This query joins the two tables on the account id.",
    "The compiler warns about an unused variable.",
    "We should ask the customer which plan they meant.",
    "The packet is dropped by the firewall rule.",
    "Training loss falls when the learning rate is halved.",
    "The witness could not have seen the car at night.",
    "I'll explain the new flag in the release notes.",
    "Memory grows because the listener is never removed.",
)


@dataclass
class _Vectors:
    """One task type's vectors. They only nominate lessons, so a stale one does no harm."""

    blocks: list[tuple[list[int], Vector]] = field(default_factory=list)
    last_id: int = 0


def _words(lesson: Lesson) -> str:
    return f"{lesson.thesis} {(lesson.failure_mode or '').replace('_', ' ')}. {lesson.text}"


class Semantic:
    def __init__(self, store: Store, model: str) -> None:
        self._store, self._model = store, model
        self._embedder: Embedder | None = None
        self._bias: Vector = None
        self._fault: str | None = None
        self._vectors: dict[str, _Vectors] = {}
        #: The vectors of a file's lessons, which are never stored, by their words.
        self._unstored: dict[str, Vector] = {}
        self._lock = threading.Lock()
        self._loaded, self._behind, self._closed = (threading.Event() for _ in range(3))
        self._deadline: float | None = None
        self._worker = threading.Thread(target=self._work, name="ldd-embedding", daemon=True)

    @property
    def note(self) -> str | None:
        if self._embedder or self._deadline is None:
            return None
        why = f"did not load: {self._fault}" if self._fault else "is still loading"
        return f"Recall used words alone, as the embedding model {quoted(self._model, 100)} {why}."

    def prepare(self, thesis: str, *, write: bool) -> Vector | None:
        deadline = self._start()
        # A caller that may not write may hold the store's write lock, which others wait for.
        if write:
            self._loaded.wait(max(deadline - time.monotonic(), 0))
        if self._embedder is None:
            return None
        # The newest lessons are embedded now, and a longer backlog in the background.
        if write and not self._behind.is_set() and self._catch_up(_AT_ONCE):
            self._behind.set()
        return self._embed(self._embedder, thesis)

    def wait(self) -> None:
        """Until the model has loaded, or failed to, and every lesson has its vector."""
        self._start()
        self._loaded.wait()
        while self._catch_up(_BATCH):
            pass

    def nearness(
        self, view: LessonView, task_type: str, vector: Vector, keys: Collection[int]
    ) -> dict[int, float]:
        """The cosine of `vector` with these lessons and with the nearest others, by key."""
        if (embedder := self._embedder) is None or (db := view.db) is None:
            return {}
        in_files = {
            key: float(known @ vector)
            for key, lesson in view.in_files(task_type).items()
            if (known := self._unstored.get(_words(lesson))) is not None
        }
        nearest = [(cosine, key) for key, cosine in in_files.items()]
        for block_keys, matrix in self._blocks(db, embedder, task_type):
            cosines = matrix @ vector
            nearest += [(cosines[i], block_keys[i]) for i in cosines.argsort()[-_NOMINEES:]]
        wanted = [*keys, *(key for _, key in sorted(nearest)[-_NOMINEES:])]
        rows = db.execute(
            "SELECT key, vector FROM lesson_vectors "
            "WHERE model = ? AND key IN (SELECT value FROM json_each(?))",
            (embedder.fingerprint, json.dumps(wanted)),
        )
        found = {key: float(embedder.stack([stored])[0] @ vector) for key, stored in rows}
        return found | {key: in_files[key] for key in wanted if key in in_files}

    def close(self) -> None:
        self._closed.set()
        self._behind.set()
        # A download cannot be interrupted, and is not worth waiting for.
        if self._worker.is_alive():
            self._worker.join(_LOAD_WAIT)

    def _start(self) -> float:
        """Begin to load the model, if that has not begun. Gives the time until which to wait."""
        with self._lock:
            if self._deadline is None:
                self._deadline = time.monotonic() + _LOAD_WAIT
                self._worker.start()
            return self._deadline

    def _work(self) -> None:
        try:
            embedder = Embedder(self._model)
            self._bias = sum(map(embedder.embed, _UNRELATED)) / len(_UNRELATED)
            self._embedder = embedder
        except LddError as error:
            self._fault = str(error)
        except Exception as error:  # noqa: BLE001 - onnxruntime and tokenizers raise bare ones
            self._fault = f"{one_line(str(error), 200).rstrip('.')}. Name another model"
        self._loaded.set()
        while self._embedder and self._behind.wait() and not self._closed.is_set():
            # The next tool call will get the same store error, and report it.
            with suppress(StoreError):
                while not self._closed.is_set() and self._catch_up(_BATCH):
                    pass
            self._behind.clear()
            if self._closed.is_set():
                return

    def _embed(self, embedder: Embedder, text: str) -> Vector:
        vector = embedder.embed(text) - self._bias
        return vector / (float(vector @ vector) ** 0.5 or 1)

    def _catch_up(self, limit: int) -> bool:
        """Embed up to `limit` of the lessons that lack a vector. True if more may be left."""
        if (embedder := self._embedder) is None:
            return False
        has_store = self._store.exists()
        with self._store.read() if has_store else nullcontext() as db:
            wanted = map(_words, LessonView(db, self._store.project).in_files().values())
        lacking = [words for words in wanted if words not in self._unstored]
        for words in lacking[:limit]:
            self._unstored[words] = self._embed(embedder, words)
        return (has_store and self._catch_up_stored(embedder, limit)) or len(lacking) > limit

    def _catch_up_stored(self, embedder: Embedder, limit: int) -> bool:
        values = {"model": embedder.fingerprint, "limit": limit}
        with self._store.read() as db:
            (missing,) = db.execute(
                "SELECT (SELECT count(*) FROM lessons) - count(*) FROM lesson_vectors "
                "WHERE model = :model",
                values,
            ).fetchone()
            if not missing:
                return False
            rows = db.execute(
                f"SELECT key, terms, {COLUMNS} FROM lessons WHERE key NOT IN "
                "(SELECT key FROM lesson_vectors WHERE model = :model) "
                "ORDER BY key DESC LIMIT :limit",
                values,
            ).fetchall()
        made = []
        for key, terms, *row in rows:
            said = _words(Lesson.from_row(tuple(row)))
            made.append((embedder.fingerprint, self._embed(embedder, said).tobytes(), key, terms))
        with self._store.write() as db:
            # The lesson may have been edited or forgotten meanwhile.
            db.executemany(
                "INSERT OR IGNORE INTO lesson_vectors (key, model, vector) "
                "SELECT key, ?, ? FROM lessons WHERE key = ? AND terms = ?",
                made,
            )
        return bool(missing > len(rows))

    def _blocks(self, db: Db, embedder: Embedder, task_type: str) -> list[tuple[list[int], Vector]]:
        with self._lock:
            (last_id,) = db.execute("SELECT coalesce(max(id), 0) FROM lesson_vectors").fetchone()
            loaded = self._vectors.get(task_type)
            if loaded is None or loaded.last_id > last_id or len(loaded.blocks) > _MAX_BLOCKS:
                loaded = self._vectors[task_type] = _Vectors()
            rows = db.execute(
                "SELECT key, vector FROM lesson_vectors AS v CROSS JOIN lessons USING (key) "
                "WHERE v.id > ? AND model = ? AND task_type = ? AND NOT retired",
                (loaded.last_id, embedder.fingerprint, task_type),
            ).fetchall()
            if rows:
                loaded.blocks.append(
                    ([key for key, _ in rows], embedder.stack([v for _, v in rows]))
                )
            loaded.last_id = last_id
            return list(loaded.blocks)
