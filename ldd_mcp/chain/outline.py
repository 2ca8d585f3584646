"""Where each chain with no outcome stands. `storage` keeps it, so that hooks decode no chain."""

import json
from typing import NamedTuple

from ldd_mcp.store.database import Db


class Outline(NamedTuple):
    id: str
    task: str
    task_type: str
    state: str
    """`open`, or `partial` if it ran out of backtracks."""
    length: int
    """Steps on the chain as it stands."""
    ruled_out: list[str]
    """The rejected theses, oldest first."""


def open_ids(db: Db, limit: int) -> list[str]:
    """The open chains, newest first."""
    # The `+` keeps SQLite off the index by kind, which would walk through the closed chains too.
    rows = db.execute(
        "SELECT id FROM records WHERE state = 'open' AND +kind = 'chain' "
        "ORDER BY opened_at DESC LIMIT ?",
        (limit,),
    )
    return [chain_id for (chain_id,) in rows]


def find(db: Db, chain_id: str) -> Outline | None:
    """None if there is no such chain, or it has an outcome."""
    row = db.execute(
        "SELECT json_extract(head, '$.task'), task_type, state, outline "
        "FROM chain_outlines JOIN records ON id = chain_id WHERE chain_id = ?",
        (chain_id,),
    ).fetchone()
    if row is None:
        return None
    task, task_type, state, outline = row
    return Outline(chain_id, task, task_type, state, **json.loads(outline))
