"""The candidates that someone judged to be no rule."""

from collections.abc import Collection, Iterable

from ldd_mcp.errors import LddError
from ldd_mcp.learn.candidate import key_of
from ldd_mcp.store.database import Db
from ldd_mcp.store.store import Store
from ldd_mcp.text import Json, clean


def by_key(db: Db) -> dict[str, str]:
    """Each dismissed candidate's id."""
    return dict(db.execute("SELECT key, id FROM dismissals ORDER BY key"))


def add(store: Store, ids: Collection[str]) -> None:
    if ids:
        with store.write() as db:
            for each in ids:
                _insert(db, each)


def remove(store: Store, keys: Iterable[str]) -> None:
    with store.write() as db:
        db.executemany("DELETE FROM dismissals WHERE key = ?", ((key,) for key in keys))


def dump(db: Db) -> list[str]:
    return list(by_key(db).values())


def restore(db: Db, item: Json) -> bool:
    """Store an exported dismissal. False if it was there already."""
    candidate_id = item.get("id")
    if not isinstance(candidate_id, str) or not key_of(candidate_id):
        raise LddError("a dismissal needs its candidate's `id`")
    return _insert(db, clean(candidate_id))


def _insert(db: Db, candidate_id: str) -> bool:
    row = key_of(candidate_id), candidate_id
    return db.execute("INSERT OR IGNORE INTO dismissals VALUES (?, ?)", row).rowcount > 0
