import json
import tempfile

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldd_mcp.calibration import storage as calibration_storage
from ldd_mcp.chain.stats import aggregate as aggregating
from ldd_mcp.chain.stats.aggregate import aggregate
from ldd_mcp.forget import forget
from ldd_mcp.lessons import storage as lesson_storage
from ldd_mcp.project import find_project
from ldd_mcp.store import store
from ldd_mcp.workspace import Workspace
from tests.support.chains import doubt, finished, open_chain, primers, settled
from tests.support.client import cli, connect

THESES = ["The cache key has the tenant", "The cron job runs in UTC", "Retries are idempotent"]
maybe = lambda *values: st.sampled_from([None, *values])  # noqa: E731
steps = st.fixed_dictionaries(
    {
        "thesis": st.sampled_from(THESES),
        "prior": st.sampled_from([0.2, 0.5, 0.8, 0.95]),
        "antitheses": st.sampled_from(
            [[doubt()], [settled("refuted")], [settled("confirmed", failure_mode="probe")]]
        ),
        "step_type": maybe("fix", "diagnosis"),
        "synthesis": maybe("Only on Linux"),
        "backtrack_to": maybe(None, None, 0),
    }
)
outcomes = st.fixed_dictionaries(
    {
        "correct": st.booleans(),
        "evidence": st.just("Ran it."),
        "amend": st.booleans(),
        "failed_step": maybe(None, 1, 2),
        "failure_mode": maybe("race", "typo"),
        "lesson": maybe("Tenants shared a key.", "Cron used local time."),
    }
)
moves = st.tuples(
    st.integers(0, 4),
    st.one_of(
        st.tuples(st.just("log_step"), steps),
        st.tuples(st.just("log_outcome"), outcomes),
        st.tuples(st.just("log_outcome"), outcomes),
    ),
)


async def learned(workspace, agent):
    with workspace.store.read() as db:
        known = list(lesson_storage.listing(db))
    predictions = [
        await agent.call("quant_synthesis", task_type="code", agent=name, prior=0.8, antitheses=[])
        for name in ("even", "odd", "new")
    ]
    return (await agent.call("cot_health"))["task_types"], known, predictions


@settings(max_examples=25)
@given(st.lists(moves, min_size=8, max_size=30), maybe(0, 1, 2))
def test_a_rebuild_gives_what_the_incremental_path_gave(played, forgotten):
    async def play(workspace):
        async with connect(workspace) as agent:
            ids = [await open_chain(agent, agent=("even", "odd")[n % 2]) for n in range(5)]
            for chain_id in ids:
                move = {"thesis": THESES[0], "prior": 0.9, "antitheses": [doubt()]}
                await agent.call("log_step", chain_id=chain_id, **move)
            for index, (tool, arguments) in played:
                result = await agent.client.call_tool(tool, {"chain_id": ids[index]} | arguments)
                assert "a fault of its own" not in result.content[0].text
            if forgotten is not None:
                forget(workspace, ids[forgotten])
            before = await learned(workspace, agent)
            aggregate(workspace)
            return before, await learned(workspace, agent)

    with tempfile.TemporaryDirectory() as folder, Workspace(find_project(folder)) as workspace:
        before, after = anyio.run(play, workspace)
    assert before == after


async def test_it_repairs_lost_statistics_and_writes_the_summary(root, workspace):
    async with connect(workspace) as agent:
        await finished(agent, False, step_type="fix", failure_mode="race")
    with workspace.store.write() as db:
        db.execute("DELETE FROM tallies")
    for _ in range(2):
        assert cli(root, "cot", "aggregate").exit_code == 0
    summary = json.loads((root / ".ldd" / "cot_memory.json").read_text())
    assert summary["step_effectiveness_by_type"]["code"]["fix"]["success_rate"] == 0
    assert summary["common_failure_modes"]["code"][0]["failure_mode"] == "race"
    assert (summary["calibration"]["code"]["n"], summary["calibration"]["code"]["mae"]) == (1, 0.9)


@pytest.mark.parametrize("stage", ["counting", "between transactions", "calibrating"])
def test_other_agents_write_during_a_rebuild_and_are_counted(root, workspace, monkeypatch, stage):
    async def work(where, chains):
        async with connect(where) as agent:
            for number in range(chains):
                await finished(agent, number % 2 == 0, lesson=f"Lesson {number}.")
            return await learned(where, agent)

    owner, name = {
        "counting": (aggregating, "tally"),
        "between transactions": (store.time, "sleep"),
        "calibrating": (calibration_storage, "learn"),
    }[stage]
    original, seen = getattr(owner, name), []

    def meanwhile(*arguments):
        monkeypatch.setattr(owner, name, original)
        with Workspace(find_project(root)) as other:
            seen.append(anyio.run(work, other, 2))
        return original(*arguments)

    anyio.run(work, workspace, 3)
    monkeypatch.setattr(store, "_TRANSACTION_SECONDS", 0)
    monkeypatch.setattr(store, "_PAUSE_SECONDS", 0)
    monkeypatch.setattr(owner, name, meanwhile)
    aggregate(workspace)
    assert seen == [anyio.run(work, workspace, 0)]


@pytest.mark.parametrize(
    "table", ["tallies", "lessons", "lesson_terms", "lesson_sightings", "calibration_snapshots"]
)
async def test_each_derived_table_is_rebuilt(workspace, table):
    async with connect(workspace) as agent:
        await finished(agent, False, THESES[0], lesson="Tenants shared a key.")
        before = await learned(workspace, agent)
        with workspace.store.write() as db:
            db.execute(f"DELETE FROM {table}")
        aggregate(workspace)
        assert await learned(workspace, agent) == before
        assert await primers(agent, THESES[0], "lesson")


def test_another_tools_summary_is_left_alone(root):
    theirs = root / ".ldd" / "cot_memory.json"
    theirs.parent.mkdir()
    theirs.write_text('{"schema_version": 1, "by_task_type": {}}')
    result = cli(root, "cot", "aggregate")
    assert result.exit_code == 1
    assert "name another file" in result.output
    assert theirs.read_text() == '{"schema_version": 1, "by_task_type": {}}'
    assert cli(root, "cot", "aggregate", root / "ours.json").exit_code == 0
