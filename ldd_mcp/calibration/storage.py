"""Each task type's observations in order, and the calibrators learned from them.

Learning depends on order, so a change rewinds to the last snapshot before it and learns the rest
again. Recent observations each have a snapshot, and older ones share one for each block.
"""

import json

from ldd_mcp.calibration.calibrator import Calibrator, Forecast, Observation, learn
from ldd_mcp.calibration.curves import Belief
from ldd_mcp.store.store import Db

_POOL = "pool"
_RECENT = 16
_BLOCK = 64

#: Where an observation sorts within its task type: its order, then its chain's id.
_Place = tuple[str, str]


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
        _relearn(db, changed_type, (earliest, chain_id))


def clear(db: Db) -> None:
    db.execute("DELETE FROM calibration_observations")
    db.execute("DELETE FROM calibration_snapshots")


def _relearn(db: Db, task_type: str, changed: _Place) -> None:
    start, place, pool = _rewind(db, task_type, changed)
    rows = db.execute(
        "SELECT sort_key, chain_id, agent, body FROM calibration_observations "
        "WHERE task_type = ? AND (sort_key, chain_id) > (?, ?) ORDER BY sort_key, chain_id",
        (task_type, *place),
    ).fetchall()
    end = start + len(rows)
    agents: dict[str, Calibrator] = {}
    for position, (order, chain_id, agent, body) in enumerate(rows, start + 1):
        learner, observation = _learner(agent), _decode(body)
        own = agents.get(learner) or _latest(db, task_type, learner)
        pool, agents[learner] = learn(pool, own, observation)
        if position % _BLOCK == 0 or position > end - _RECENT:
            db.executemany(
                "INSERT INTO calibration_snapshots VALUES (?, ?, ?, ?, ?, ?, ?)",
                [
                    (task_type, name, position, order, chain_id, *_pack(calibrator))
                    for name, calibrator in {_POOL: pool, **agents}.items()
                ],
            )
            agents.clear()
        if position % _BLOCK == _RECENT:
            _thin(db, task_type, position - _RECENT)


def _rewind(db: Db, task_type: str, changed: _Place) -> tuple[int, _Place, Calibrator]:
    """Drop the snapshots that a change spoils, and give the pool's last good one."""
    row = db.execute(
        "SELECT position, sort_key, chain_id, unchecked, checked FROM calibration_snapshots "
        "WHERE task_type = ? AND learner = ? AND (sort_key, chain_id) < (?, ?) "
        "ORDER BY position DESC LIMIT 1",
        (task_type, _POOL, *changed),
    ).fetchone()
    position, order, chain_id, unchecked, checked = row or (0, "", "", None, None)
    db.execute(
        "DELETE FROM calibration_snapshots WHERE task_type = ? AND position > ?",
        (task_type, position),
    )
    return position, (order, chain_id), _unpack(unchecked, checked)


def _thin(db: Db, task_type: str, end: int) -> None:
    """Keep only each learner's last snapshot of the block that ends at `end`."""
    block = "FROM calibration_snapshots WHERE task_type = :type AND position BETWEEN :from AND :to"
    db.execute(
        f"DELETE {block} AND (learner, position) NOT IN "
        f"(SELECT learner, max(position) {block} GROUP BY +learner)",
        {"type": task_type, "from": end - _BLOCK + 1, "to": end},
    )


def _latest(db: Db, task_type: str, learner: str) -> Calibrator:
    row = db.execute(
        "SELECT unchecked, checked FROM calibration_snapshots "
        "WHERE task_type = ? AND learner = ? ORDER BY position DESC LIMIT 1",
        (task_type, learner),
    ).fetchone()
    return _unpack(*row) if row else Calibrator()


def _pack(calibrator: Calibrator) -> tuple[bytes | None, bytes | None]:
    return calibrator.unchecked.pack(), calibrator.checked.pack()


def _unpack(unchecked: bytes | None, checked: bytes | None) -> Calibrator:
    return Calibrator(Belief.unpack(unchecked), Belief.unpack(checked))


def _learner(agent: str) -> str:
    # Prefixed, so that no agent's name can be taken for the pool's.
    return f"agent:{agent}"


def _encode(observation: Observation) -> str:
    steps = [(step.raw, int(step.checked)) for step in observation.steps]
    fields = (steps, int(observation.correct), observation.failed_step)
    return json.dumps(fields, separators=(",", ":"))


def _decode(body: str) -> Observation:
    steps, correct, failed_step = json.loads(body)
    forecasts = tuple(Forecast(raw, bool(checked)) for raw, checked in steps)
    return Observation(forecasts, bool(correct), failed_step)
