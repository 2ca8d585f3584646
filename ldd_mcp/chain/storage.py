"""Storing chains, and keeping everything that is learned from them in step."""

from collections import Counter
from collections.abc import Iterable, Iterator

from ldd_mcp.calibration import storage as calibration_storage
from ldd_mcp.calibration.calibrator import Observation
from ldd_mcp.chain import bugs, learning, record_format
from ldd_mcp.chain.state import BugClosed, Chain, ChainEvent, Outcome, Step
from ldd_mcp.chain.stats import storage as stats_storage
from ldd_mcp.chain.stats.counts import tally
from ldd_mcp.lessons.sightings import sync_source
from ldd_mcp.runs import storage as run_storage
from ldd_mcp.runs.run import Run
from ldd_mcp.store import database, records
from ldd_mcp.store.database import Db


def load(db: Db, chain_id: str) -> Chain:
    return record_format.from_record(records.load(db, chain_id, "chain"))


def scan(db: Db, *, newest_first: bool = False) -> Iterator[Chain]:
    for record in records.scan(db, "chain", newest_first=newest_first):
        yield record_format.from_record(record)


def add(db: Db, chain: Chain) -> None:
    records.insert(db, record_format.to_record(chain))
    _outline(db, chain)
    _learn(db, chain, None, chain)
    _cite_runs(db, chain.id, chain.events)


def extend(db: Db, chain: Chain, *events: ChainEvent) -> Chain:
    longer = chain.then(*events)
    for event in events:
        records.append(db, chain.id, record_format.to_event(event), state=longer.state)
    _outline(db, longer)
    _learn(db, chain, chain, longer)
    _cite_runs(db, chain.id, events)
    return longer


def remove(db: Db, chain: Chain) -> None:
    _learn(db, chain, chain, None)
    records.delete(db, chain.id)


def with_open_bugs(db: Db, limit: int, task_type: str | None = None) -> list[Chain]:
    """The chains that have an open bug, the latest bug first."""
    rows = db.execute(
        "SELECT chain_id FROM open_bugs CROSS JOIN records ON id = chain_id "
        "WHERE :type IS NULL OR task_type = :type "
        "GROUP BY chain_id ORDER BY max(at) DESC LIMIT :limit",
        {"type": task_type, "limit": limit},
    )
    return [load(db, chain_id) for (chain_id,) in rows.fetchall()]


def close_bugs_fixed_by(db: Db, run: Run) -> None:
    """Close each open bug whose evidence was a failure of the command that this run has fixed."""
    for chain_id in run_storage.records_citing_command(db, run.command_key):
        if not db.execute("SELECT 1 FROM open_bugs WHERE chain_id = ?", (chain_id,)).fetchone():
            continue
        chain = load(db, chain_id)
        for bug in bugs.open_bugs(chain):
            failure = (
                run_storage.find(db, bug.antithesis.run or "")
                if bug.antithesis.run_failed
                else None
            )
            if failure and failure.command_key == run.command_key:
                chain = extend(db, chain, BugClosed(database.now(), bug.number, run=run.id))


def changed_since(db: Db, time: str) -> Iterator[Chain]:
    query = "SELECT id FROM records WHERE kind = 'chain' AND updated_at >= ? ORDER BY opened_at"
    for (chain_id,) in db.execute(query, (time,)).fetchall():
        yield load(db, chain_id)


def derive(db: Db, chain: Chain, old: Chain | None = None) -> None:
    """Learn everything from a stored chain, but leave calibration to `calibration.catch_up`.

    `old` is the version whose counts are already in the tallies.
    """
    stats_storage.shift(db, chain.task_type, tally(old) if old else Counter(), tally(chain))
    found, rated = learning.sightings(chain), learning.ratings(chain)
    sync_source(db, chain.id, chain.task_type, found, rated)
    _outline(db, chain)
    _list_bugs(db, chain)
    _cite_runs(db, chain.id, chain.events)
    _observe(db, chain, learning.observation(chain), "later")


def _observe(
    db: Db, chain: Chain, observation: Observation | None, when: calibration_storage.When = "now"
) -> None:
    order = learning.learning_order(chain)
    calibration_storage.put(
        db,
        chain.id,
        task_type=chain.task_type,
        agent=chain.agent,
        order=order,
        observation=observation,
        when=when,
    )


def _cite_runs(db: Db, chain_id: str, events: Iterable[ChainEvent]) -> None:
    for event in events:
        if isinstance(event, Step):
            cited = [each.run for each in event.antitheses]
        else:
            cited = [event.run] if isinstance(event, Outcome | BugClosed) else []
        for run_id in filter(None, cited):
            run_storage.cite(db, run_id, chain_id)


def _outline(db: Db, chain: Chain) -> None:
    if chain.outcome:
        db.execute("DELETE FROM chain_outlines WHERE chain_id = ?", (chain.id,))
        return
    outline = {"length": len(chain.path), "ruled_out": [step.thesis for step in chain.ruled_out]}
    db.execute(
        "REPLACE INTO chain_outlines VALUES (?, ?)", (chain.id, records.masked_json(outline))
    )


def _list_bugs(db: Db, chain: Chain) -> None:
    db.execute("DELETE FROM open_bugs WHERE chain_id = ?", (chain.id,))
    db.executemany(
        "INSERT INTO open_bugs VALUES (?, ?, ?)",
        [(chain.id, bug.number, bug.step.at) for bug in bugs.open_bugs(chain)],
    )


def _learn(db: Db, chain: Chain, old: Chain | None, new: Chain | None) -> None:
    """Move what was learned from `old` to what `new` teaches, touching only what differs."""
    before, after = (tally(each) if each else Counter() for each in (old, new))
    stats_storage.shift(db, chain.task_type, before, after)

    was, now = (learning.observation(each) if each else None for each in (old, new))
    if was != now:
        _observe(db, new or chain, now, "if_quick" if old else "now")
    if new and bugs.open_bugs(new) != (bugs.open_bugs(old) if old else []):
        _list_bugs(db, new)

    known, taught = (
        (learning.sightings(each), learning.ratings(each)) if each else ([], {})
        for each in (old, new)
    )
    if known != taught:
        sync_source(db, chain.id, chain.task_type, *taught)
