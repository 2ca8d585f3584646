"""Rebuilding the statistics, and writing them to a file for other programs."""

import json
from collections import Counter, defaultdict
from pathlib import Path

from ldd_mcp import files
from ldd_mcp.calibration import storage as calibration_storage
from ldd_mcp.chain import record_format
from ldd_mcp.chain import storage as chain_storage
from ldd_mcp.chain.moves import HealthArguments
from ldd_mcp.chain.stats import storage
from ldd_mcp.chain.stats.counts import tally
from ldd_mcp.chain.stats.health import health
from ldd_mcp.chain.stats.scorecard import Tally
from ldd_mcp.errors import LddError
from ldd_mcp.lessons import storage as lesson_storage
from ldd_mcp.lessons.index import EVERY
from ldd_mcp.store import records
from ldd_mcp.store.database import Db
from ldd_mcp.store.store import Store, write_in_batches
from ldd_mcp.workspace import Workspace

SUMMARY_NAME = "cot_memory.json"

_FORMAT = "ldd-mcp/statistics"
_CALIBRATION = ("reported", "mae", "drift_warning", "brier", "brier_raw", "verdict", "agents")


def aggregate(workspace: Workspace, path: Path | None = None) -> tuple[Path, int]:
    """Gives the file written and the number of chains."""
    if path is None:
        path = workspace.project.private_file(SUMMARY_NAME)
    with files.replacing(path, is_ours=is_summary) as stream:
        count = rebuild(workspace.store) if workspace.store.exists() else 0
        cards = health(workspace, HealthArguments(), whole=True)["task_types"]
        by_type = {card["task_type"]: card for card in cards}
        summary = {
            "format": _FORMAT,
            "version": 1,
            "chains": count,
            "step_effectiveness_by_type": {k: v["step_effectiveness"] for k, v in by_type.items()},
            "common_failure_modes": {k: v["common_failure_modes"] for k, v in by_type.items()},
            "calibration": {
                name: {"n": card["predictions"]} | {key: card[key] for key in _CALIBRATION}
                for name, card in by_type.items()
            },
        }
        stream.write(json.dumps(summary, indent=2, ensure_ascii=False) + "\n")
    return path, count


def rebuild(store: Store) -> int:
    """Derive everything afresh from the records, while other agents go on writing.

    Gives the number of chains.
    """
    with store.read() as db:
        chain_ids, stored, correct = _count(db)
    with store.write() as db:
        # Other writers only add to the sums, so the difference still holds after their writes.
        for task_type in stored.keys() | correct.keys():
            storage.shift(db, task_type, stored[task_type], correct[task_type])
    write_in_batches(store, chain_ids, _relearn_chain)
    with store.write() as db:
        calibration_storage.start_over(db)
        lesson_ids = lesson_storage.all_ids(db)
        # This rewrite cannot be split into short transactions, so it is done only when needed.
        if not _index_holds_every_lesson(db):
            lesson_storage.purge(db)
    calibration_storage.catch_up(store)
    write_in_batches(store, lesson_ids, lambda db, pair: lesson_storage.refresh(db, *pair))
    return len(chain_ids)


def _count(db: Db) -> tuple[list[str], dict[str, Tally], dict[str, Tally]]:
    """Every chain's id, and each task type's sums as stored and as they should be."""
    stored: defaultdict[str, Tally] = defaultdict(Counter)
    correct: defaultdict[str, Tally] = defaultdict(Counter)
    for task_type, name, key, value in db.execute("SELECT * FROM tallies"):
        stored[task_type][name, key] = value
    chain_ids = []
    for chain in chain_storage.scan(db):
        chain_ids.append(chain.id)
        correct[chain.task_type].update(tally(chain))
    return chain_ids, stored, correct


def _index_holds_every_lesson(db: Db) -> bool:
    counts = db.execute(
        "SELECT (SELECT count(*) FROM lessons), (SELECT count(*) FROM lesson_index), "
        "(SELECT total(lessons) FROM lesson_terms WHERE term = ?)",
        (EVERY,),
    ).fetchone()
    return len(set(counts)) == 1


def _relearn_chain(db: Db, chain_id: str) -> None:
    # It may have been forgotten since it was counted.
    if record := records.find(db, chain_id):
        chain = record_format.from_record(record)
        chain_storage.derive(db, chain, chain)


def is_summary(path: Path) -> bool:
    """Whether we wrote this file. The `ldd_trace` tool uses the same name."""
    try:
        summary = json.loads(files.read_text(path))
    except (LddError, ValueError, RecursionError):
        return False
    return isinstance(summary, dict) and summary.get("format") == _FORMAT
