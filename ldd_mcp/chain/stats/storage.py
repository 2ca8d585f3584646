"""The running sums behind every statistic. Derived: `cot aggregate` can rebuild them."""

from collections import Counter, defaultdict

from ldd_mcp.chain.stats.scorecard import (
    UNIT,
    Confidence,
    FailureCount,
    Scorecard,
    StepRecord,
    Tally,
)
from ldd_mcp.store.database import Db

_AGENT = ("agent_n", "agent_raw", "agent_right", "agent_steps")
# Failure modes and step types are left out: a project may have thousands of each.
_CARD = (
    *("total", "state", "decision", "flag"),
    *(prefix + name for prefix in ("", "reported_") for name in ("error", *_AGENT)),
)


def shift(db: Db, task_type: str, old: Tally, new: Tally) -> None:
    """Replace one chain's share of the sums."""
    changes = [
        (task_type, *key, new[key] - old[key])
        for key in old.keys() | new.keys()
        if new[key] != old[key]
    ]
    db.executemany(
        "INSERT INTO tallies VALUES (?, ?, ?, ?) "
        "ON CONFLICT DO UPDATE SET value = value + excluded.value",
        changes,
    )
    db.executemany(
        "DELETE FROM tallies WHERE task_type = ? AND name = ? AND key = ? AND value = 0",
        [change[:3] for change in changes if change[3] < 0],
    )


def task_types(db: Db, limit: int | None = None) -> list[str]:
    """The task types in use, those with most chains first."""
    # Hops from one task type to the next along the key, instead of reading every row.
    rows = db.execute(
        """WITH RECURSIVE types (name) AS (
            SELECT min(task_type) FROM tallies
            UNION ALL
            SELECT (SELECT min(task_type) FROM tallies WHERE task_type > types.name)
            FROM types WHERE name IS NOT NULL
        )
        SELECT task_type FROM types CROSS JOIN tallies
        ON task_type = types.name AND tallies.name = 'total' AND key = 'chains'
        ORDER BY value DESC, task_type LIMIT ?""",
        (-1 if limit is None else limit,),
    )
    return [name for (name,) in rows]


def total(db: Db, task_type: str, name: str) -> int:
    """One of a scorecard's `totals`."""
    return _value(db, task_type, "total", name)


def scorecard(db: Db, task_type: str) -> Scorecard:
    """A figure that has any verified outcome behind it leaves the self-reported ones out."""
    sums: defaultdict[str, Counter[str]] = defaultdict(Counter)
    marks = ", ".join("?" * len(_CARD))
    query = f"SELECT name, key, value FROM tallies WHERE task_type = ? AND name IN ({marks})"
    for name, key, value in db.execute(query, (task_type, *_CARD)):
        sums[name][key] = value
    agents = {}
    for agent, every in sums["agent_n"].most_common():
        verified = sums["reported_agent_n"][agent] < every
        n, raw, right, steps = (
            sums[name][agent] - verified * sums[f"reported_{name}"][agent] for name in _AGENT
        )
        agents[agent] = Confidence(n, raw / UNIT, right, 0 if verified else n, steps)
    if any(not each.reported for each in agents.values()):
        sums["error"].subtract(sums["reported_error"])
    states, decisions, flags = sums["state"], sums["decision"], dict(sums["flag"].most_common())
    return Scorecard(
        task_type, sums["total"], dict(states), dict(decisions), flags, agents, sums["error"]
    )


def all_failure_modes(db: Db, limit: int) -> list[FailureCount]:
    """Over all task types, the commonest first."""
    rows = db.execute(
        "SELECT key, sum(value * (name = 'failure_mode')) AS n, "
        "sum(value * (name != 'failure_mode')) FROM tallies "
        "WHERE name IN ('failure_mode', 'failure_mode_reported') "
        "GROUP BY key ORDER BY n DESC, key LIMIT ?",
        (limit,),
    )
    return list(map(FailureCount._make, rows))


def failure_modes(db: Db, task_type: str, limit: int) -> list[FailureCount]:
    rows = db.execute(
        "SELECT key, value FROM tallies INDEXED BY tallies_top_failures "
        "WHERE task_type = ? AND name = 'failure_mode' ORDER BY value DESC, key LIMIT ?",
        (task_type, limit),
    ).fetchall()
    return [
        FailureCount(mode, count, _value(db, task_type, "failure_mode_reported", mode))
        for mode, count in rows
    ]


def step_record(db: Db, task_type: str, step_type: str) -> StepRecord:
    names = ("step_n", "step_held", "reported_step_n", "reported_step_held")
    n, held, reported, reported_held = (_value(db, task_type, name, step_type) for name in names)
    if reported < n:
        return StepRecord(n - reported, held - reported_held, 0)
    return StepRecord(n, held, reported)


def step_records(db: Db, task_type: str, limit: int | None = None) -> dict[str, StepRecord]:
    """The step types with most results."""
    rows = db.execute(
        "SELECT key FROM tallies WHERE task_type = ? AND name = 'step_n' "
        "ORDER BY value DESC, key LIMIT ?",
        (task_type, -1 if limit is None else limit),
    ).fetchall()
    return {step_type: step_record(db, task_type, step_type) for (step_type,) in rows}


def _value(db: Db, task_type: str, name: str, key: str) -> int:
    row = db.execute(
        "SELECT value FROM tallies WHERE task_type = ? AND name = ? AND key = ?",
        (task_type, name, key),
    ).fetchone()
    return int(row[0]) if row else 0
