"""The attempts that batches have finished, so that running one again repeats none of them.

A line holds a digest of the task, a verdict and counts. It holds no text, so `forget` leaves none.
They are kept in a file, because deleting that file is a released way to start a batch again.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from ldd_mcp.errors import LddError
from ldd_mcp.project import Project
from ldd_mcp.text import Json

_FILE = "batch_results.jsonl"
_HEADER = b'{"format": "ldd-mcp batch results", "version": 1}'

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


def read_attempt(row: Json) -> FinishedAttempt:
    """One line of an export."""
    try:
        return FinishedAttempt.model_validate(row)
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise LddError(f"A batch attempt has no valid {field}. Export it again.") from None


def load(project: Project) -> dict[str, FinishedAttempt]:
    """By key. A later line for the same task replaces an earlier one."""
    attempts: dict[str, FinishedAttempt] = {}
    for line in _lines(project.folder / _FILE) or ():
        # A line that a crash cut short is an attempt still to be made.
        with suppress(ValueError, TypeError, AttributeError, RecursionError):
            for key, result in json.loads(line).items():
                if result is None:
                    attempts.pop(key, None)
                else:
                    attempts[key] = FinishedAttempt(key=key, **result)
    return attempts


def require_ours(project: Project) -> None:
    path = project.folder / _FILE
    if _lines(path) is None:
        raise LddError(
            f"{path} exists and ldd-mcp did not write it, so it is left alone. Move it away."
        )


def save(project: Project, attempts: Iterable[FinishedAttempt]) -> None:
    _append(project, ({each.key: each.model_dump(exclude={"key"})} for each in attempts))


def discard(project: Project, keys: Iterable[str]) -> None:
    _append(project, ({key: None} for key in keys))


def restore(project: Project, attempts: Iterable[FinishedAttempt]) -> int:
    """Add those that are not here yet, and give their number."""
    require_ours(project)
    known = load(project)
    new = {each.key: each for each in attempts if each.key not in known}
    save(project, new.values())
    return len(new)


def _lines(path: Path) -> list[bytes] | None:
    """The lines below the header. None if the file is someone else's."""
    if path.is_symlink():
        return None
    try:
        lines = path.read_bytes().splitlines() if path.exists() else []
    except OSError as error:
        raise _unusable(path, error) from error
    return lines[1:] if lines[:1] in ([], [_HEADER]) else None


def _append(project: Project, rows: Iterable[Json]) -> None:
    path = project.private_file(_FILE)
    # The line break comes first, so that a torn line cannot damage the next one.
    data = b"".join(b"\n" + json.dumps(row).encode() for row in rows)
    try:
        with path.open("ab") as stream:
            stream.write(data if stream.tell() else _HEADER + data)
            stream.flush()
            os.fsync(stream.fileno())
    except OSError as error:
        raise _unusable(path, error) from error


def _unusable(path: Path, error: OSError) -> LddError:
    return LddError(
        f"Cannot use {path}: {error.strerror}. Check its folder's space and permissions."
    )
