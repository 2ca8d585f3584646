"""Keeps calls on one record in the order in which they arrived.

The SDK runs each request as a task of its own, so a quick call would overtake a slow one.
"""

from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio


class RecordQueues:
    """A first-come, first-served queue for each record that has a call in progress."""

    def __init__(self) -> None:
        self._locks: dict[str, anyio.Lock] = {}
        self._callers: Counter[str] = Counter()

    @asynccontextmanager
    async def turn(self, record_id: str | None) -> AsyncIterator[None]:
        """Wait for the earlier calls on this record. A call on no record never waits."""
        if record_id is None:
            yield
            return
        if record_id not in self._locks:
            self._locks[record_id] = anyio.Lock(fast_acquire=True)
        self._callers[record_id] += 1
        try:
            async with self._locks[record_id]:
                yield
        finally:
            self._callers[record_id] -= 1
            if not self._callers[record_id]:
                del self._callers[record_id], self._locks[record_id]
