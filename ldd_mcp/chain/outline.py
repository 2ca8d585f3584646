"""Where a stored chain stands, for hooks: importing what builds a `Chain` takes too long."""

from typing import NamedTuple

from ldd_mcp.store.database import Db


class Outline(NamedTuple):
    id: str
    task: str
    task_type: str
    state: str
    length: int
    """Steps on the chain as it stands."""
    ruled_out: list[str]
    """The rejected theses, oldest first."""
    has_outcome: bool


def open_ids(db: Db, limit: int) -> list[str]:
    """The open chains, newest first."""
    rows = db.execute(
        "SELECT id FROM records WHERE state = 'open' AND +kind = 'chain' "
        "ORDER BY opened_at DESC LIMIT ?",
        (limit,),
    )
    return [chain_id for (chain_id,) in rows]


def find(db: Db, chain_id: str) -> Outline | None:
    head = db.execute(
        "SELECT json_extract(head, '$.task'), task_type, state, "
        "EXISTS (SELECT 1 FROM events WHERE record_id = records.id AND kind = 'outcome') "
        "FROM records WHERE id = ? AND kind = 'chain'",
        (chain_id,),
    ).fetchone()
    if head is None:
        return None
    task, task_type, state, has_outcome = head
    length, ruled_out = 0, []
    for number, joined, decision, thesis in db.execute(
        "SELECT json_extract(body, '$.number'), json_extract(body, '$.joined'), "
        "json_extract(body, '$.decision'), json_extract(body, '$.thesis') "
        "FROM events WHERE record_id = ? AND kind = 'step' ORDER BY id",
        (chain_id,),
    ):
        length = min(length, number - 1) + joined
        if decision == "reject":
            ruled_out.append(thesis)
    return Outline(chain_id, task, task_type or "", state, length, ruled_out, bool(has_outcome))
