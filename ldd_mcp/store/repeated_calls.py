"""Each record keeps the result of its last write, so that a call sent twice is stored once."""

import hashlib
import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from ldd_mcp.store.database import Db
from ldd_mcp.store.records import masked_json
from ldd_mcp.text import Json


def fingerprint(tool: str, arguments: Mapping[str, Any]) -> str:
    text = json.dumps([tool, arguments], sort_keys=True)
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def save_result(db: Db, record_id: str, call: str, result: Json) -> None:
    """Save the result of the write just made, for a client that sends the call again."""
    db.execute(
        "UPDATE records SET last_call = ?, last_result = ? WHERE id = ?",
        (call, masked_json(result), record_id),
    )


def saved_result(db: Db, record_id: str, call: str, *, within: float | None = None) -> Json | None:
    """The earlier result, if `call` was this record's last write (at most `within` seconds ago)."""
    row = db.execute(
        "SELECT last_result, updated_at FROM records WHERE id = ? AND last_call = ?",
        (record_id, call),
    ).fetchone()
    if row is None:
        return None
    if within is not None:
        age = datetime.now(UTC) - datetime.fromisoformat(row[1])
        if age.total_seconds() > within:
            return None
    result: Json = json.loads(row[0])
    return result


def drop_saved_results(db: Db) -> None:
    """Delete the saved results. They quote lessons and other records, which may be forgotten."""
    db.execute("UPDATE records SET last_call = NULL, last_result = NULL WHERE last_call NOT NULL")
