"""The attempts that batches have finished, so that running one again repeats none of them.

A line holds a digest, a verdict and counts. It holds no text, so `forget` leaves none behind.
"""

import json
import os
from contextlib import suppress
from dataclasses import asdict

from pydantic import TypeAdapter, ValidationError

from ldd_mcp.chain.auto.attempts import Attempt
from ldd_mcp.errors import LddError
from ldd_mcp.project import Project

NAME = "batch_results.jsonl"
_HEADER = b'{"format": "ldd-mcp batch results", "version": 1}'


class Journal:
    def __init__(self, project: Project) -> None:
        self.path = project.private_file(NAME)
        self.finished: dict[str, Attempt] = {}
        try:
            lines = self.path.read_bytes().splitlines() if self.path.exists() else []
        except OSError as error:
            raise self._failed(error) from error
        if self.path.is_symlink() or lines[:1] not in ([], [_HEADER]):
            raise LddError(
                f"{self.path} exists and ldd-mcp did not write it, so it is left alone. "
                "Move it away."
            )
        if not lines:
            self._append(_HEADER)
        reader = TypeAdapter(dict[str, Attempt])
        for line in lines[1:]:
            # A line that a crash tore is an attempt still to be made.
            with suppress(ValidationError):
                self.finished |= reader.validate_json(line)

    def add(self, key: str, attempt: Attempt) -> None:
        kept = {name: v for name, v in asdict(attempt).items() if name not in ("answer", "note")}
        # The line break comes first, so that a torn line cannot take the next one with it.
        self._append(b"\n" + json.dumps({key: kept}).encode())

    def _append(self, data: bytes) -> None:
        try:
            with self.path.open("ab") as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
        except OSError as error:
            raise self._failed(error) from error

    def _failed(self, error: OSError) -> LddError:
        return LddError(
            f"Cannot use {self.path}: {error.strerror}. Check its folder's space and permissions."
        )
