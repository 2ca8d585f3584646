"""The attempts that batches have finished, so that running one again repeats none of them.

A row holds a digest of the task, a verdict and counts. It holds no text.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from ldd_mcp.errors import LddError
from ldd_mcp.project import Project
from ldd_mcp.store.store import Db, Store
from ldd_mcp.text import Json

# Where release 0.1.0 kept this state.
_OLD_FILE = "batch_results.jsonl"
_OLD_HEADER = b'{"format": "ldd-mcp batch results", "version": 1}'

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


def find(db: Db, key: str) -> FinishedAttempt | None:
    row = db.execute("SELECT result FROM batch_attempts WHERE key = ?", (key,)).fetchone()
    return FinishedAttempt.model_validate_json(row[0]) if row else None


def save(db: Db, attempt: FinishedAttempt, *, replace: bool = True) -> bool:
    """Whether it was stored. Without `replace`, an attempt already there is kept."""
    cursor = db.execute(
        f"INSERT OR {'REPLACE' if replace else 'IGNORE'} INTO batch_attempts VALUES (?, ?, ?)",
        (attempt.key, attempt.chain_id, attempt.model_dump_json()),
    )
    return cursor.rowcount > 0


def discard(db: Db, keys: Iterable[str]) -> None:
    for key in keys:
        db.execute("DELETE FROM batch_attempts WHERE key = ?", (key,))


def dump(db: Db) -> Iterator[Json]:
    """Every finished attempt, as the JSON that `restore` takes."""
    for (result,) in db.execute("SELECT result FROM batch_attempts ORDER BY key"):
        yield json.loads(result)


def restore(db: Db, row: Json) -> bool:
    """Store one row of a `dump`. False if the store has that attempt already."""
    try:
        return save(db, FinishedAttempt.model_validate(row), replace=False)
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise LddError(f"A batch attempt has no valid {field}. Export it again.") from None


def forget(db: Db, chain_id: str) -> None:
    """Drop the attempt that made this chain, so that its task is run again."""
    db.execute("DELETE FROM batch_attempts WHERE chain_id = ?", (chain_id,))


def adopt_old_file(project: Project, store: Store) -> None:
    """Move what release 0.1.0 left beside the store into it. Call it outside a transaction."""
    path = project.folder / _OLD_FILE
    if path.is_symlink() or not path.is_file():
        return
    try:
        lines = path.read_bytes().splitlines()
    except OSError as error:
        raise LddError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
    if lines[:1] != [_OLD_HEADER]:
        return
    with store.write() as db:
        # Last first, since a later line for the same task replaced an earlier one.
        for line in reversed(lines[1:]):
            # A line that a crash cut short is an attempt still to be made.
            with suppress(ValueError, TypeError, AttributeError, RecursionError):
                for key, result in json.loads(line).items():
                    save(db, FinishedAttempt(key=key, **result), replace=False)
    with suppress(OSError):
        path.unlink()
