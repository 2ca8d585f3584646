"""Storing chains, and keeping everything that is learned from them in step."""

from collections import Counter
from collections.abc import Iterator

from ldd_mcp.calibration import storage as calibration
from ldd_mcp.calibration.calibrator import Observation
from ldd_mcp.chain import learning, record_format
from ldd_mcp.chain.state import Chain, ChainEvent
from ldd_mcp.chain.stats import storage as tallies
from ldd_mcp.chain.stats.counts import tally
from ldd_mcp.lessons import storage as lessons
from ldd_mcp.store import records
from ldd_mcp.store.store import Db


def load(db: Db, chain_id: str) -> Chain:
    return record_format.from_record(records.load(db, chain_id, "chain"))


def scan(db: Db, *, newest_first: bool = False) -> Iterator[Chain]:
    for record in records.scan(db, "chain", newest_first=newest_first):
        yield record_format.from_record(record)


def add(db: Db, chain: Chain) -> None:
    records.insert(db, record_format.to_record(chain))
    _learn(db, chain, None, chain)


def extend(db: Db, chain: Chain, *events: ChainEvent) -> Chain:
    longer = chain.then(*events)
    for event in events:
        records.append(db, chain.id, record_format.to_event(event), state=longer.state)
    _learn(db, chain, chain, longer)
    return longer


def remove(db: Db, chain: Chain) -> None:
    _learn(db, chain, chain, None)
    records.delete(db, chain.id)


def rebuild(db: Db) -> int:
    """Derive everything afresh from the records. Gives the number of chains."""
    tallies.clear(db)
    calibration.clear(db)
    observed = []
    count = 0
    for chain in scan(db):
        count += 1
        absorb(db, chain)
        if observation := learning.observation(chain):
            order = learning.learning_order(chain)
            observed.append((order, chain.id, chain.task_type, chain.agent, observation))
    for order, chain_id, task_type, agent, observation in sorted(observed):
        calibration.put(
            db, chain_id, task_type=task_type, agent=agent, order=order, observation=observation
        )
    lessons.reindex(db)
    return count


def absorb(db: Db, chain: Chain, old: Chain | None = None) -> None:
    """Learn counts and lessons, for a caller that teaches calibration later and in order."""
    tallies.shift(db, chain.task_type, tally(old) if old else Counter(), tally(chain))
    found, rated = learning.sightings(chain), learning.ratings(chain)
    lessons.sync_chain(db, chain.id, chain.task_type, found, rated)


def calibrate_on(db: Db, chain: Chain) -> None:
    """What `absorb` leaves out."""
    _observe(db, chain, learning.observation(chain))


def _observe(db: Db, chain: Chain, observation: Observation | None) -> None:
    order = learning.learning_order(chain)
    calibration.put(
        db,
        chain.id,
        task_type=chain.task_type,
        agent=chain.agent,
        order=order,
        observation=observation,
    )


def _learn(db: Db, chain: Chain, old: Chain | None, new: Chain | None) -> None:
    """Move what was learned from `old` to what `new` teaches, touching only what differs."""
    before, after = (tally(each) if each else Counter() for each in (old, new))
    tallies.shift(db, chain.task_type, before, after)

    was, now = (learning.observation(each) if each else None for each in (old, new))
    if was != now:
        _observe(db, new or chain, now)

    known, taught = (
        (learning.sightings(each), learning.ratings(each)) if each else ([], {})
        for each in (old, new)
    )
    if known != taught:
        lessons.sync_chain(db, chain.id, chain.task_type, *taught)
