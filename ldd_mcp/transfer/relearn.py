"""Teaching calibration about imported chains that are older than those in the store.

Calibration learns in order, so each such chain would have it learn all later ones again. They are
set aside instead, and their task type is learned once, in memory, while others go on writing.
"""

from contextlib import closing

from ldd_mcp.calibration import storage as calibration
from ldd_mcp.chain import learning as chain_learning
from ldd_mcp.chain import storage as chains
from ldd_mcp.chain.state import Chain
from ldd_mcp.store.store import Db, Store, empty_database

_TABLES = ("calibration_observations", "calibration_snapshots")
#: With no more than this many later observations, learning them again at once is cheaper.
_FEW = 8


class Backlog:
    def __init__(self) -> None:
        self._task_types: set[str] = set()

    def learn(self, db: Db, chain: Chain) -> None:
        """Learn from a chain that was just stored: now if that is cheap, else in `settle`."""
        if chain.task_type in self._task_types:
            return
        if all(outcome.correct is None for outcome in chain.outcomes):
            return
        far_back = db.execute(
            "SELECT 1 FROM calibration_observations WHERE task_type = ? AND sort_key > ? "
            "LIMIT 1 OFFSET ?",
            (chain.task_type, chain_learning.learning_order(chain), _FEW),
        ).fetchone()
        if far_back:
            self._task_types.add(chain.task_type)
        else:
            chains.calibrate_on(db, chain)

    def check(self, db: Db, chain: Chain) -> None:
        """Note a stored chain that an import set aside and, being killed, never settled."""
        query = "SELECT 1 FROM calibration_observations WHERE chain_id = ?"
        if chain_learning.observation(chain) and not db.execute(query, (chain.id,)).fetchone():
            self._task_types.add(chain.task_type)

    def settle(self, store: Store) -> None:
        while self._task_types:
            _relearn(store, self._task_types.pop())


def _relearn(store: Store, task_type: str) -> None:
    with closing(empty_database()) as scratch:
        with store.read() as db:
            seen = _follow(db, scratch, task_type, {})
        with store.write() as db:
            _follow(db, scratch, task_type, seen)
            for table in _TABLES:
                db.execute(f"DELETE FROM {table} WHERE task_type = ?", (task_type,))
                rows = scratch.execute(f"SELECT * FROM {table}")
                marks = ", ".join("?" * len(rows.description))
                db.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)


def _follow(db: Db, scratch: Db, task_type: str, seen: dict[str, str]) -> dict[str, str]:
    """Teach `scratch` whatever has changed since `seen`. Gives when each chain last changed."""
    query = "SELECT id, updated_at FROM records WHERE kind = 'chain' AND task_type = ?"
    current: dict[str, str] = dict(db.execute(query, (task_type,)))
    changes = [("", gone, "", None) for gone in seen.keys() - current.keys()] + [
        (chain_learning.learning_order(each), each.id, each.agent, chain_learning.observation(each))
        for each in (chains.load(db, key) for key, at in current.items() if seen.get(key) != at)
    ]
    for order, chain_id, agent, observation in sorted(changes, key=lambda change: change[:2]):
        calibration.put(
            scratch,
            chain_id,
            task_type=task_type,
            agent=agent,
            order=order,
            observation=observation,
        )
    return current
