"""An agent's word never outweighs or overturns what a machine saw."""

import pytest

from ldd_mcp.chain.stats import storage as stats_storage
from tests.support.chains import card, open_chain, step
from tests.support.client import cli, connect
from tests.support.project_files import write

PASSING = '<testsuite tests="1"><testcase classname="a" name="b"/></testsuite>'
FAILING = '<testsuite tests="1"><testcase classname="a" name="b"><failure/></testcase></testsuite>'


async def play(agent, task_type, outcomes):
    for seen, right in outcomes:
        chain_id = await open_chain(agent, task_type=task_type)
        await step(agent, chain_id, prior=0.9, step_type="fix")
        key = {"answer": "1", "ground_truth": "1" if right else "2"}
        verdict = key if seen else {"correct": right, "evidence": "I looked."}
        await agent.call("log_outcome", chain_id=chain_id, **verdict)


async def standing(agent, task_type):
    gate = await step(agent, await open_chain(agent, task_type=task_type), prior=0.9)
    (health,) = (await agent.call("cot_health", task_type=task_type))["task_types"]
    names = ("verdict", "confidence_gap", "brier_raw", "agents", "step_effectiveness")
    return gate["predicted"], {name: health[name] for name in names}


@pytest.mark.parametrize("right", [False, True])
@pytest.mark.parametrize("order", ["first", "last", "between"])
async def test_self_reports_change_no_figure_that_a_machine_stands_behind(workspace, right, order):
    seen, said = [(True, right)] * 5, [(False, not right)] * 8
    mixed = {"first": said + seen, "last": seen + said, "between": seen[:2] + said + seen[2:]}
    async with connect(workspace) as agent:
        await play(agent, "alone", seen)
        await play(agent, "mixed", mixed[order])
        assert await standing(agent, "mixed") == await standing(agent, "alone")


async def test_self_reports_alone_teach_as_much_as_verdicts(workspace):
    async with connect(workspace) as agent:
        await play(agent, "seen", [(True, False)] * 5)
        await play(agent, "said", [(False, False)] * 5)
        (seen, _), (said, figures) = await standing(agent, "seen"), await standing(agent, "said")
    assert said == seen < 0.9
    assert figures["verdict"] == "overconfident"


async def test_another_agents_word_does_not_sway_the_task_types_verdict(root, workspace):
    async with connect(workspace) as agent:
        await play(agent, "code", [(True, False)] * 5)
        for _ in range(10):
            chain_id = await open_chain(agent, agent="another")
            await step(agent, chain_id, prior=0.9)
            await agent.call("log_outcome", chain_id=chain_id, correct=True, evidence="I looked.")
        figures = await card(agent)
    assert (figures["verdict"], figures["predictions"]) == ("overconfident", 5)
    with workspace.store.read() as db:
        assert stats_storage.scorecard(db, "code").confidence.right == 0
    cli(root, "report", root / "page.html")
    assert "0% were (n=5)" in (root / "page.html").read_text()


@pytest.mark.parametrize("right", [False, True])
async def test_only_a_machine_overturns_a_machines_verdict(root, workspace, right):
    async with connect(workspace) as agent:
        same = {"chain_id": await open_chain(agent), "amend": True, "evidence": "It looks so."}
        await agent.call("log_outcome", **same, junit_xml=PASSING if right else FAILING)
        # An answer key that agrees must not take the report's place, to be amended in its turn.
        await agent.call("log_outcome", **same, answer="1", ground_truth="1" if right else "2")
        made_up = {"answer": "1", "ground_truth": "2" if right else "1"}
        for word in ({"correct": not right}, made_up):
            assert "only a machine" in await agent.refused("log_outcome", **same, **word)
        write(root / "junit.xml", FAILING if right else PASSING)
        closed = await agent.call("log_outcome", **same, junit_report="junit.xml")
    assert closed["state"] == ("failed" if right else "complete")


@pytest.mark.parametrize(
    "rest",
    [
        {"evidence": "It broke.", "lesson": ""},
        {"lesson": ""},
        {"evidence": "It broke.", "lesson": "", "run": "", "amend": False, "close_bug": 0},
    ],
)
@pytest.mark.parametrize("passing", [{"junit_xml": PASSING}, {"answer": "1", "ground_truth": "1"}])
async def test_a_call_that_contradicts_itself_is_refused(workspace, rest, passing):
    async with connect(workspace) as agent:
        call = {"chain_id": await open_chain(agent), "correct": False, **passing, **rest}
        assert "contradicts" in await agent.refused("log_outcome", **call)
