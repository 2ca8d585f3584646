"""Format 5 stores the outline of each chain with no outcome, and fills in a sum that 3 lacked."""

import json

from sqlite_utils import Database


def up(db: Database) -> None:
    _store_outlines(db)
    _count_reported_right(db)


def _store_outlines(db: Database) -> None:
    db.execute(
        """CREATE TABLE chain_outlines (
            chain_id TEXT PRIMARY KEY REFERENCES records (id) ON DELETE CASCADE,
            outline TEXT NOT NULL
        ) WITHOUT ROWID"""
    )
    waiting = db.execute(
        """SELECT id FROM records WHERE kind = 'chain' AND state IN ('open', 'partial')
        AND NOT EXISTS (SELECT 1 FROM events WHERE record_id = records.id AND kind = 'outcome')"""
    )
    for (chain_id,) in waiting.fetchall():
        length, ruled_out = 0, []
        query = "SELECT body FROM events WHERE record_id = ? AND kind = 'step' ORDER BY id"
        for (body,) in db.execute(query, (chain_id,)).fetchall():
            step = json.loads(body)
            length = min(length, step["number"] - 1) + step["joined"]
            if step["decision"] == "reject":
                ruled_out.append(step["thesis"])
        outline = json.dumps({"length": length, "ruled_out": ruled_out})
        db.execute("INSERT INTO chain_outlines VALUES (?, ?)", (chain_id, outline))


def _count_reported_right(db: Database) -> None:
    """As the self-reported outcomes less the wrong ones, which are fewer to read."""
    db.execute(
        "DELETE FROM tallies WHERE name = 'total' AND key IN ('reported_right', 'reported_wrong')"
    )
    wrong = dict(
        db.execute(
            """SELECT task_type, count(*) FROM records
            WHERE kind = 'chain' AND state IN ('failed', 'partial') AND (
                SELECT json_extract(body, '$.verified_by') = 'reported'
                    AND NOT json_extract(body, '$.correct')
                FROM events WHERE record_id = records.id AND kind = 'outcome'
                ORDER BY id DESC LIMIT 1
            ) GROUP BY task_type"""
        )
    )
    query = "SELECT task_type, value FROM tallies WHERE name = 'total' AND key = 'reported'"
    for task_type, reported in db.execute(query).fetchall():
        if right := reported - wrong.get(task_type, 0):
            db.execute(
                "INSERT INTO tallies VALUES (?, 'total', 'reported_right', ?)", (task_type, right)
            )
