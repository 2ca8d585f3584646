"""Short ways to drive a chain through the tools."""

import sqlite3
from contextlib import closing
from itertools import count

_DOUBTS = count(1)


def doubt(probability=0.1, impact=0.5, **more):
    """An independent antithesis, different each time."""
    text = f"Caller {next(_DOUBTS)} passes a proxy object."
    return {"text": text, "probability": probability, "impact": impact} | more


def settled(status, text="The probe disagrees.", **more):
    return doubt(0.5, 1, text=text, status=status, evidence="Ran the probe and read it.") | more


async def open_chain(agent, /, thesis="The first idea works.", task_type="code", **more):
    arguments = {"task": "Mend the thing", "task_type": task_type, "thesis": thesis} | more
    return (await agent.call("prime_antithesis", **arguments))["chain_id"]


async def step(agent, chain_id, thesis="The first idea works.", prior=0.9, antitheses=None, **more):
    antitheses = [doubt()] if antitheses is None else antitheses
    return await agent.call(
        "log_step", chain_id=chain_id, thesis=thesis, prior=prior, antitheses=antitheses, **more
    )


async def finished(
    agent, /, correct, thesis="The first idea works.", *, task_type="code", prior=0.9, **more
):
    """A one-step chain, verified against a ground truth. Gives its id."""
    opening = {name: more.pop(name) for name in ("agent", "step_type") if name in more}
    chain_id = await open_chain(agent, thesis, task_type, **opening)
    await step(agent, chain_id, thesis, prior, synthesis=thesis)
    answer = "1" if correct else "2"
    await agent.call("log_outcome", chain_id=chain_id, answer=answer, ground_truth="1", **more)
    return chain_id


async def primers(agent, /, thesis, kind=None, task_type="code", **more):
    arguments = {"task": "Another job", "task_type": task_type, "thesis": thesis} | more
    found = (await agent.call("prime_antithesis", **arguments))["primers"]
    return [primer for primer in found if kind in (None, primer["kind"])]


async def card(agent, task_type="code"):
    (only,) = (await agent.call("cot_health", task_type=task_type))["task_types"]
    return only


def contents(workspace):
    """Every row of the store, to show that a call changed nothing."""
    if not workspace.store.exists():
        return None
    with closing(sqlite3.connect(workspace.store.path)) as db:
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {name: db.execute(f'SELECT * FROM "{name}"').fetchall() for (name,) in tables}


def on_disk(root):
    """Every byte in the project's `.ldd` folder."""
    return b"".join(path.read_bytes() for path in (root / ".ldd").iterdir())
