"""Long writes, split into short transactions so that other agents can write between them."""

import time
from collections.abc import Callable, Iterable
from typing import TypeVar

from ldd_mcp.store.database import Db
from ldd_mcp.store.store import Store

T = TypeVar("T")
R = TypeVar("R")

_TRANSACTION_SECONDS = 0.5
# SQLite has no queue. A waiting writer tries again within 100 ms, and must find the lock free.
_PAUSE_SECONDS = 0.11


def write_in_batches(
    store: Store,
    items: Iterable[T],
    write: Callable[[Db, T], R],
    on_commit: Callable[[list[R]], None] | None = None,
) -> None:
    """Call `write` on each item. `on_commit` gets the results of each transaction."""
    remaining = iter(items)
    for first in remaining:
        with store.write() as db:
            until = time.monotonic() + _TRANSACTION_SECONDS
            results = [write(db, first)]
            more = False
            for item in remaining:
                results.append(write(db, item))
                if more := time.monotonic() > until:
                    break
        if on_commit:
            on_commit(results)
        if more:
            time.sleep(_PAUSE_SECONDS)
