"""Waiting for a lock: one time limit for the whole call, cut short if the call is cancelled."""

import math
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, NamedTuple

from ldd_mcp.store.errors import BUSY, code_of

#: The longest that one attempt on a lock blocks. SQLite's own waits grow to 100 ms, which lets
#: newcomers overtake a writer again and again.
ATTEMPT_SECONDS = 0.02
# While others keep committing the lock is busy, not stuck, and a call waits this much longer.
_BUSY_FACTOR = 3


class Caller(NamedTuple):
    queued: float = 0.0
    """Seconds that the call has already waited, for a thread."""
    raise_if_cancelled: Callable[[], None] | None = None


caller: ContextVar[Caller | None] = ContextVar("caller", default=None)


class WriterActivity:
    """When any writer was last seen to commit. One store's callers share it."""

    last_commit: float = -math.inf


class LockDeadline:
    def __init__(self, timeout: float, activity: WriterActivity | None = None) -> None:
        self.timeout, self._activity = timeout, activity or WriterActivity()
        self._caller = caller.get() or Caller()
        self._since = time.monotonic() - self._caller.queued

    def _seconds_left(self) -> float:
        stuck = max(self._since, self._activity.last_commit) + self.timeout
        return min(stuck, self._since + _BUSY_FACTOR * self.timeout) - time.monotonic()

    def should_retry(self) -> bool:
        """Whether to try once more, after a failed attempt."""
        if self._caller.raise_if_cancelled:
            self._caller.raise_if_cancelled()
        time.sleep(0.001)
        return self._seconds_left() > 0

    def acquire(self, lock: threading.Lock) -> bool:
        # Long attempts, since each new one goes to the back of the lock's queue.
        while not lock.acquire(timeout=min(max(self._seconds_left(), ATTEMPT_SECONDS), 1)):
            if not self.should_retry():
                return False
        return True

    def execute(self, db: sqlite3.Connection, statement: str) -> list[Any]:
        """The statement's rows, once the database is free."""
        seen = None
        while True:
            try:
                return db.execute(statement).fetchall()
            except sqlite3.OperationalError as error:
                if code_of(error) not in BUSY or not self.should_retry():
                    raise
            with suppress(sqlite3.OperationalError):
                before, seen = seen, db.execute("PRAGMA data_version").fetchone()
                if before not in (None, seen):
                    self._activity.last_commit = time.monotonic()
