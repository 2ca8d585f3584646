"""The attempts that batches have finished, so that running one again repeats none of them.

A row holds a digest of the task, a verdict and counts. It holds no text, so `forget` leaves none.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from ldd_mcp.errors import LddError
from ldd_mcp.store.database import Db
from ldd_mcp.text import Json

_Word = Annotated[str, Field(pattern=r"^[\w:.-]{1,200}$")]
_Count = Annotated[int, Field(ge=0, le=10**15)]


class FinishedAttempt(BaseModel):
    """The stored part of an `Attempt`. Its answer and note are ignored."""

    key: _Word
    ended: _Word
    correct: bool | None = None
    chain_id: _Word | None = None
    prompt_tokens: _Count = 0
    completion_tokens: _Count = 0
    calls: _Count = 0
    tokens_estimated: bool = False


def load(db: Db) -> dict[str, FinishedAttempt]:
    attempts = {}
    for key, result in db.execute("SELECT key, result FROM batch_attempts ORDER BY key"):
        # Format 4 had these in a file that anyone could edit. A faulty one is still to be made.
        with suppress(ValidationError):
            attempts[key] = FinishedAttempt.model_validate(json.loads(result) | {"key": key})
    return attempts


def save(db: Db, attempt: FinishedAttempt) -> None:
    result = attempt.model_dump_json(exclude={"key"})
    db.execute("REPLACE INTO batch_attempts VALUES (?, ?)", (attempt.key, result))


def discard(db: Db, keys: Iterable[str]) -> None:
    db.executemany("DELETE FROM batch_attempts WHERE key = ?", ((key,) for key in keys))


def dump(db: Db) -> Iterator[Json]:
    return (attempt.model_dump() for attempt in load(db).values())


def restore(db: Db, line: Json) -> bool:
    """Add one line of an export, and say if it was new."""
    try:
        attempt = FinishedAttempt.model_validate(line)
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise LddError(f"A batch attempt has no valid {field}. Export it again.") from None
    if db.execute("SELECT 1 FROM batch_attempts WHERE key = ?", (attempt.key,)).fetchone():
        return False
    save(db, attempt)
    return True
