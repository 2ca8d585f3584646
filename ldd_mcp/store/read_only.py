"""The store as hooks and `doctor` see it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from ldd_mcp.store import errors as store_errors
from ldd_mcp.store.connections import without_writing
from ldd_mcp.store.store import Db, Store


class ReadOnlyStore(Store):
    """Reads a store that exists, and never migrates it or folds its log into it."""

    @contextmanager
    def read(self) -> Iterator[Db]:
        try:
            with without_writing(self.path, self._timeout) as db:
                yield db
        except sqlite3.Error as error:
            raise store_errors.explained(self.path, error, self._timeout) from error
