import json

import pytest

from tests.support.chains import card, finished, open_chain, settled, step
from tests.support.client import cli, connect


async def test_an_empty_project_says_so_and_gets_no_store(root, workspace):
    async with connect(workspace) as agent:
        health = await agent.call("cot_health")
    assert (health["summary"], health["task_types"], health["open"]) == ("No chains yet.", [], [])
    assert not (root / ".ldd").exists()


async def test_an_agent_that_lost_its_id_can_go_on(workspace):
    async with connect(workspace) as agent:
        older = await open_chain(agent, task="Older work")
        await step(agent, older, "It is the proxy.", antitheses=[settled("confirmed", "No proxy.")])
        await finished(agent, True)
        newer = await open_chain(agent, task="Newer work")
        unfinished = (await agent.call("cot_health"))["open"]
        (ruled_out,) = (await agent.call("cot_health", chain_id=older))["chain"]["steps"]
    assert unfinished == [
        {"id": newer, "kind": "chain", "title": "Newer work"},
        {"id": older, "kind": "chain", "title": "Older work"},
    ]
    assert (ruled_out["decision"], ruled_out["antitheses"][0]["text"]) == ("reject", "No proxy.")


async def test_the_figures_follow_their_definitions(root, workspace):
    results, errors = [True, True, True, True, False], []
    async with connect(workspace) as agent:
        for correct in results:
            assert errors == [] or not (await card(agent))["drift_warning"]
            chain_id = await finished(agent, correct, prior=0.8)
            chain = (await agent.call("cot_health", chain_id=chain_id))["chain"]
            errors.append(abs(chain["outcome"]["predicted"] - correct))
        await step(agent, await open_chain(agent), "Unrelated to the priming.", 0.1)
        figures = await card(agent)
    assert figures["mae"] == pytest.approx(sum(errors) / 5, abs=1e-4)
    assert figures["brier"] == pytest.approx(sum(error**2 for error in errors) / 5, abs=1e-4)
    assert (figures["brier_raw"], figures["accuracy"]) == (0.16, 0.8)
    # A perfectly calibrated agent trips the drift rule, which is why advice reads the verdict.
    assert (figures["drift_warning"], figures["verdict"]) == (True, "calibrated")
    assert (figures["chains"], figures["outcomes"], figures["never_closed"]) == (6, 5, 1)
    assert (figures["decisions"]["reject"], figures["backtracks"]) == (1, 1)
    assert figures["flags"] == {"unprimed_step": 1}
    assert json.loads(cli(root, "cot", "health", "--json").output)["task_types"] == [figures]
    assert figures["verified"] == {"n": 5, "right": 4, "accuracy": 0.8, "fixed": 0}
    assert "4 of 5 right (80%)" in cli(root, "cot", "health").output


@pytest.mark.parametrize(
    ("failed_step", "expected"),
    [(2, {"first": 1, "second": 0}), (None, {"first": 0, "second": 0, "third": 0})],
)
async def test_steps_after_the_failed_one_are_unknown(workspace, failed_step, expected):
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent)
        for name in ("first", "second", "third"):
            await step(agent, chain_id, name, step_type=name)
        await agent.call(
            "log_outcome", chain_id=chain_id, correct=False, evidence="e", failed_step=failed_step
        )
        rates = (await card(agent))["step_effectiveness"]
    assert rates == {
        name: {"success_rate": rate, "n": 1, "reported": 1} for name, rate in expected.items()
    }


async def test_each_agent_has_its_own_gate(workspace):
    async with connect(workspace) as agent:
        for number in range(20):
            await finished(agent, True, agent="careful")
            await finished(agent, number % 3 == 0, agent="hasty")
        agents = {row["agent"]: row for row in (await card(agent))["agents"]}
        needed = agents["careful"]["raw_commit_threshold"]["unchecked"]
        dry = await agent.call(
            "quant_synthesis", task_type="code", agent="careful", prior=needed + 0.01, antitheses=[]
        )
    assert (agents["hasty"]["verdict"], dry["decision"]) == ("overconfident", "commit")
    assert (agents["hasty"]["raw_commit_threshold"]["unchecked"] or 1) > 0.9 > needed


async def test_a_crowded_project_says_what_was_cut(workspace):
    async with connect(workspace) as agent:
        for number in range(30):
            await finished(agent, False, task_type=f"type {number}", failure_mode="m" * 200)
            await open_chain(agent, task="long " * 4000, task_type=f"type {number}")
        health = await agent.call("cot_health")
    assert {note.partition(":")[0] for note in health["cut"]} >= {"task_types", "open"}


async def test_the_verified_record_stands_apart_from_the_agents_word(root, workspace):
    async with connect(workspace) as agent:
        for correct in (True, False, False):
            await finished(agent, correct)
        for correct in (True, True, False, False):
            chain_id = await open_chain(agent)
            await agent.call("log_outcome", chain_id=chain_id, correct=correct, evidence="e")
        await agent.call("log_outcome", chain_id=chain_id, correct=True, evidence="e", amend=True)
        figures = await card(agent)
    assert [figures["verified"][key] for key in ("n", "right")] == [3, 1]
    assert figures["self_reported"] == {"n": 4, "right": 3, "accuracy": 0.75}
    assert "3 of 4 right" in cli(root, "cot", "health").output


async def test_it_says_by_how_much_the_agent_is_overconfident(workspace):
    async with connect(workspace) as agent:
        for number in range(10):
            await finished(agent, number < 2, prior=0.9)
        health = await agent.call("cot_health")
    assert health["task_types"][0]["confidence_gap"] == 0.7
    assert "overconfident by 70 points" in health["summary"]
