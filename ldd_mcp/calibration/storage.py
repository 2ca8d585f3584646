"""Each task type's observations in order, and the calibrators learned from them.

Learning depends on order, so a change rewinds to the last snapshot before it and learns the rest
again. Recent observations each have a snapshot, and older ones share one for each block.

A change far back would hold the write lock for seconds. It can be deferred: the old snapshots
serve until `catch_up` has learned everything again from a read-only view.
"""

import json
import time
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from ldd_mcp.calibration.calibrator import Calibrator, Forecast, Observation, learn
from ldd_mcp.calibration.curves import Belief
from ldd_mcp.store.database import Db
from ldd_mcp.store.store import Store

_POOL = "pool"
_RECENT = 16
_BLOCK = 64
_MOST_UNDER_LOCK = 500
_ABANDONED_AFTER = 600.0
_CATCH_UP_ROUNDS = 3

#: When a change is learned. What is not learned at once waits for `catch_up`.
When = Literal["now", "if_quick", "later"]
#: Where an observation sorts within its task type: its order, then its chain's id.
_Place = tuple[str, str]
_Snapshot = tuple[str, str, int, str, str, bytes | None, bytes | None, bool]


class _Replay(NamedTuple):
    task_type: str
    start: int
    before: dict[str, Calibrator]
    """Each learner's state at position `start`."""
    rows: list[tuple[str, str, str, str]]


def load(db: Db, task_type: str, agent: str | None) -> Calibrator:
    """The agent's calibrator, or with `None` the one pooled over all agents."""
    pool = _latest(db, task_type, _POOL)
    if agent is None:
        return pool
    return _latest(db, task_type, _learner(agent)).backed_by(pool)


def put(
    db: Db,
    chain_id: str,
    *,
    task_type: str,
    agent: str,
    order: str,
    observation: Observation | None,
    when: When = "now",
) -> None:
    """Make `observation` the one thing learned from this chain; `None` unlearns the chain."""
    old = db.execute(
        "SELECT task_type, sort_key, agent, body FROM calibration_observations WHERE chain_id = ?",
        (chain_id,),
    ).fetchone()
    new = None if observation is None else (task_type, order, agent, _encode(observation))
    if old == new:
        return
    changed: dict[str, str] = {}
    if old is not None:
        db.execute("DELETE FROM calibration_observations WHERE chain_id = ?", (chain_id,))
        changed[old[0]] = old[1]
    if new is not None:
        db.execute(
            "INSERT INTO calibration_observations (task_type, sort_key, agent, body, chain_id) "
            "VALUES (?, ?, ?, ?, ?)",
            (*new, chain_id),
        )
        changed[task_type] = min(order, changed.get(task_type, order))
    for changed_type, earliest in changed.items():
        _relearn(db, changed_type, (earliest, chain_id), when)


def start_over(db: Db) -> None:
    """Drop the observations of chains that are gone, and have `catch_up` learn everything again."""
    db.execute(
        "DELETE FROM calibration_observations WHERE chain_id NOT IN (SELECT id FROM records)"
    )
    rows = db.execute(
        "SELECT task_type FROM calibration_observations "
        "UNION SELECT task_type FROM calibration_snapshots"
    )
    for (task_type,) in rows.fetchall():
        _relearn(db, task_type, ("", ""), "later")


def learn_again(db: Db, task_type: str) -> None:
    _relearn(db, task_type, ("", ""), "if_quick")


def needs_catch_up(db: Db, chain_id: str) -> bool:
    """Whether a change to this chain was deferred, or one to another chain was left unfinished."""
    query = (
        "SELECT 1 FROM calibration_backlog "
        "WHERE deferred_at NOT NULL AND (chain_id = ? OR deferred_at < ?)"
    )
    return db.execute(query, (chain_id, time.time() - _ABANDONED_AFTER)).fetchone() is not None


def catch_up(store: Store) -> None:
    """Learn what `put` deferred. Call it outside a transaction: it locks only to save."""
    for _ in range(_CATCH_UP_ROUNDS):
        with store.read() as db:
            query = "SELECT DISTINCT task_type FROM calibration_backlog"
            task_types = [name for (name,) in db.execute(query)]
        if not task_types:
            return
        for task_type in task_types:
            _catch_up_on(store, task_type)


def _catch_up_on(store: Store, task_type: str) -> None:
    with store.read() as db:
        backlog = _backlog(db, task_type)
        if not backlog:
            return
        replay = _prepare_replay(db, task_type, min(backlog.values()))
    snapshots = list(_snapshots(replay))
    with store.write() as db:
        later = _backlog(db, task_type)
        if not backlog.keys() <= later.keys():
            # Another process has caught up, or has rebuilt everything.
            return
        _save(db, replay, snapshots)
        db.execute("DELETE FROM calibration_backlog WHERE task_type = ?", (task_type,))
        if meanwhile := [place for key, place in later.items() if key not in backlog]:
            _relearn(db, task_type, min(meanwhile), "if_quick")


def _backlog(db: Db, task_type: str) -> dict[int, _Place]:
    query = "SELECT id, sort_key, chain_id FROM calibration_backlog WHERE task_type = ?"
    return {key: (order, chain_id) for key, order, chain_id in db.execute(query, (task_type,))}


def _relearn(db: Db, task_type: str, changed: _Place, when: When) -> None:
    deferred = when == "later" or (when == "if_quick" and _is_far_back(db, task_type, changed))
    # A catch-up that is under way must learn of every change that it has not read.
    query = "SELECT 1 FROM calibration_backlog WHERE task_type = ?"
    if deferred or db.execute(query, (task_type,)).fetchone():
        db.execute(
            "INSERT INTO calibration_backlog VALUES (NULL, ?, ?, ?, ?)",
            (task_type, *changed, time.time() if deferred else None),
        )
    if not deferred:
        replay = _prepare_replay(db, task_type, changed)
        _save(db, replay, _snapshots(replay))


def _is_far_back(db: Db, task_type: str, place: _Place) -> bool:
    query = (
        "SELECT 1 FROM calibration_observations "
        "WHERE task_type = ? AND (sort_key, chain_id) > (?, ?) LIMIT 1 OFFSET ?"
    )
    return db.execute(query, (task_type, *place, _MOST_UNDER_LOCK)).fetchone() is not None


def _prepare_replay(db: Db, task_type: str, changed: _Place) -> _Replay:
    """Read the last snapshots before a change, and the observations after them."""
    row = db.execute(
        "SELECT position, sort_key, chain_id, unchecked, checked, verified "
        "FROM calibration_snapshots "
        "WHERE task_type = ? AND learner = ? AND (sort_key, chain_id) < (?, ?) "
        "ORDER BY position DESC LIMIT 1",
        (task_type, _POOL, *changed),
    ).fetchone()
    start, order, chain_id, *pool = row or (0, "", "", None, None, False)
    rows = db.execute(
        "SELECT sort_key, chain_id, agent, body FROM calibration_observations "
        "WHERE task_type = ? AND (sort_key, chain_id) > (?, ?) ORDER BY sort_key, chain_id",
        (task_type, order, chain_id),
    ).fetchall()
    learners = {_learner(agent) for _, _, agent, _ in rows}
    before = {name: _latest(db, task_type, name, up_to=start) for name in learners}
    return _Replay(task_type, start, before | {_POOL: _unpack(*pool)}, rows)


def _snapshots(replay: _Replay) -> Iterator[_Snapshot]:
    current, end = dict(replay.before), replay.start + len(replay.rows)
    unsaved: set[str] = set()
    for position, (order, chain_id, agent, body) in enumerate(replay.rows, replay.start + 1):
        learner = _learner(agent)
        current[_POOL], current[learner] = learn(current[_POOL], current[learner], _decode(body))
        unsaved.add(learner)
        if position % _BLOCK == 0 or position > end - _RECENT:
            for name in (_POOL, *sorted(unsaved)):
                yield replay.task_type, name, position, order, chain_id, *_pack(current[name])
            unsaved.clear()


def _save(db: Db, replay: _Replay, snapshots: Iterable[_Snapshot]) -> None:
    db.execute(
        "DELETE FROM calibration_snapshots WHERE task_type = ? AND position > ?",
        (replay.task_type, replay.start),
    )
    db.executemany("INSERT INTO calibration_snapshots VALUES (?, ?, ?, ?, ?, ?, ?, ?)", snapshots)
    # Only the block in which the replay began, and the one before, can hold older extra snapshots.
    end = replay.start + len(replay.rows)
    for position in range(replay.start + 1, min(end, replay.start + 2 * _BLOCK) + 1):
        if position % _BLOCK == _RECENT:
            _thin(db, replay.task_type, position - _RECENT)


def _thin(db: Db, task_type: str, end: int) -> None:
    """Keep only each learner's last snapshot of the block that ends at `end`."""
    block = "FROM calibration_snapshots WHERE task_type = :type AND position BETWEEN :from AND :to"
    db.execute(
        f"DELETE {block} AND (learner, position) NOT IN "
        f"(SELECT learner, max(position) {block} GROUP BY +learner)",
        {"type": task_type, "from": end - _BLOCK + 1, "to": end},
    )


def _latest(db: Db, task_type: str, learner: str, *, up_to: int = 2**62) -> Calibrator:
    row = db.execute(
        "SELECT unchecked, checked, verified FROM calibration_snapshots "
        "WHERE task_type = ? AND learner = ? AND position <= ? ORDER BY position DESC LIMIT 1",
        (task_type, learner, up_to),
    ).fetchone()
    return _unpack(*row) if row else Calibrator()


def _pack(calibrator: Calibrator) -> tuple[bytes | None, bytes | None, bool]:
    return calibrator.unchecked.pack(), calibrator.checked.pack(), calibrator.verified


def _unpack(unchecked: bytes | None, checked: bytes | None, verified: int) -> Calibrator:
    return Calibrator(Belief.unpack(unchecked), Belief.unpack(checked), bool(verified))


def _learner(agent: str) -> str:
    # Prefixed, so that no agent's name can be taken for the pool's.
    return f"agent:{agent}"


def _encode(observation: Observation) -> str:
    steps = [(step.raw, int(step.checked)) for step in observation.steps]
    fields = (steps, int(observation.correct), observation.failed_step)
    return json.dumps((*fields, 1) if observation.reported else fields, separators=(",", ":"))


def _decode(body: str) -> Observation:
    steps, correct, failed_step, *reported = json.loads(body)
    forecasts = tuple(Forecast(raw, bool(checked)) for raw, checked in steps)
    return Observation(forecasts, bool(correct), failed_step, bool(reported))
