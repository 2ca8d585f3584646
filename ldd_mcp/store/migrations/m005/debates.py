"""Format 5 masks the secrets that debates of format 3 could hold."""

import json

from sqlite_utils import Database

from ldd_mcp.masking.mask import mask
from ldd_mcp.store.records import masked_json


def up(db: Database) -> None:
    debates = db.execute("SELECT id, title, head FROM records WHERE kind = 'debate'").fetchall()
    for debate_id, title, head in debates:
        db.execute(
            "UPDATE records SET title = ?, head = ?, last_call = NULL, last_result = NULL "
            "WHERE id = ?",
            (mask(title), masked_json(json.loads(head)), debate_id),
        )
        events = db.execute("SELECT id, body FROM events WHERE record_id = ?", (debate_id,))
        for event_id, body in events.fetchall():
            masked = masked_json(json.loads(body))
            db.execute("UPDATE events SET body = ? WHERE id = ?", (masked, event_id))
