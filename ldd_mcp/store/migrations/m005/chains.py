"""Format 5 stores each waiting chain's outline, and keeps self-reports apart from what was seen."""

import json
from collections import Counter

from sqlite_utils import Database

from ldd_mcp.chain.stats.scorecard import OF_VERDICTS, Tally

_AS_REPORTED = "body = json_insert(body, '$[3]', 1)"


def up(db: Database) -> None:
    _store_outlines(db)
    _set_self_reports_apart(db)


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


def _set_self_reports_apart(db: Database) -> None:
    db.execute("ALTER TABLE calibration_snapshots ADD COLUMN verified INTEGER NOT NULL DEFAULT 1")
    db.execute(
        "UPDATE tallies SET name = 'error' "
        "WHERE name = 'total' AND key IN ('absolute_error', 'brier', 'brier_raw')"
    )
    db.execute(
        "DELETE FROM tallies WHERE name IN ('agent_reported', 'step_reported') "
        "OR (name = 'total' AND key IN ('reported_right', 'reported_wrong'))"
    )
    with_reports = db.execute(
        "SELECT task_type, reported.value = outcomes.value FROM tallies AS reported "
        "JOIN tallies AS outcomes USING (task_type, name) "
        "WHERE name = 'total' AND reported.key = 'reported' AND outcomes.key = 'outcomes'"
    )
    for task_type, only_reports in with_reports.fetchall():
        (_mark_all if only_reports else _sort_out)(db, task_type)


def _mark_all(db: Database, task_type: str) -> None:
    """All that was learned stands, so no chain need be read."""
    for statement in (
        "INSERT INTO tallies SELECT task_type, 'reported_' || name, key, value FROM tallies "
        f"WHERE task_type = ? AND name IN {OF_VERDICTS}",
        "INSERT INTO tallies SELECT task_type, name, 'reported_right', value FROM tallies "
        "WHERE task_type = ? AND name = 'total' AND key = 'right'",
        f"UPDATE calibration_observations SET {_AS_REPORTED} WHERE task_type = ?",
        "UPDATE calibration_snapshots SET verified = 0 WHERE task_type = ?",
    ):
        db.execute(statement, (task_type,))


def _sort_out(db: Database, task_type: str) -> None:
    from ldd_mcp.calibration.storage import learn_again
    from ldd_mcp.chain import storage
    from ldd_mcp.chain.stats.counts import tally
    from ldd_mcp.chain.stats.storage import shift

    reported = db.execute(
        """SELECT id FROM records WHERE kind = 'chain' AND task_type = ? AND 'reported' = (
            SELECT json_extract(body, '$.verified_by') FROM events
            WHERE record_id = records.id AND kind = 'outcome' ORDER BY id DESC LIMIT 1
        )""",
        (task_type,),
    )
    added: Tally = Counter()
    for (chain_id,) in reported.fetchall():
        for (name, key), value in tally(storage.load(db.conn, chain_id)).items():
            if name.startswith("reported_") or (name, key) == ("total", "reported_right"):
                added[name, key] += value
        query = f"UPDATE calibration_observations SET {_AS_REPORTED} WHERE chain_id = ?"
        db.execute(query, (chain_id,))
    shift(db.conn, task_type, Counter(), added)
    learn_again(db.conn, task_type)
