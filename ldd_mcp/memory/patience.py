"""Waiting for a lock: one limit for the whole call, and an early end if nobody is listening."""

import sqlite3
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

from ldd_mcp.memory.store_errors import BUSY, code_of

#: The longest that one attempt on a lock blocks. SQLite's own waits grow to 100 ms, which lets
#: newcomers overtake a writer again and again.
ATTEMPT = 0.02


class Caller(NamedTuple):
    queued: float = 0.0
    """Seconds that the call has already waited, for a thread."""
    raise_if_gone: Callable[[], None] | None = None


caller: ContextVar[Caller | None] = ContextVar("caller", default=None)


class Patience:
    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._caller = caller.get() or Caller()
        self._deadline = time.monotonic() + timeout - self._caller.queued

    def lasts(self) -> bool:
        """Whether to try once more, after a failed attempt."""
        if self._caller.raise_if_gone:
            self._caller.raise_if_gone()
        time.sleep(0.001)
        return time.monotonic() < self._deadline

    def acquire(self, lock: threading.Lock) -> bool:
        # Long attempts, since each new one goes to the back of the lock's queue.
        while not lock.acquire(timeout=min(max(self._deadline - time.monotonic(), ATTEMPT), 1)):
            if not self.lasts():
                return False
        return True

    def execute(self, db: sqlite3.Connection, statement: str) -> list[Any]:
        """The statement's rows, once the database is free."""
        while True:
            try:
                return db.execute(statement).fetchall()
            except sqlite3.OperationalError as error:
                if code_of(error) not in BUSY or not self.lasts():
                    raise
