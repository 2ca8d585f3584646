"""A bug that a chain confirmed stays listed until someone closes it."""

import pytest

from tests.support.chains import open_chain, settled, step
from tests.support.client import cli, connect

BUG = "An empty cart raises IndexError."


async def listed(agent):
    return [bug["text"] for bug in (await agent.call("cot_health")).get("open_bugs", [])]


async def close(agent, chain_id, correct=True):
    return await agent.call("log_outcome", chain_id=chain_id, correct=correct, evidence="Saw it.")


@pytest.mark.parametrize(
    ("impact", "correct", "task_type", "stays"),
    [
        (0, True, "code", True),
        (0.1, True, "code", True),
        (1, True, "code", False),
        (1, False, "code", True),
        (0.1, True, "math", False),
    ],
)
async def test_which_confirmed_doubts_stay_open(workspace, impact, correct, task_type, stays):
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent, task_type=task_type)
        await step(agent, chain_id, antitheses=[settled("confirmed", BUG, impact=impact)])
        await step(agent, chain_id, "Another idea.")
        assert ("open_bugs" in await close(agent, chain_id, correct)) == stays
        assert await listed(agent) == [BUG] * stays


async def test_a_later_step_that_refutes_it_closes_it(workspace):
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent)
        for thesis in ("One.", "Two."):
            await step(agent, chain_id, thesis, antitheses=[settled("confirmed", BUG, impact=0.1)])
        assert await listed(agent) == [BUG]
        await step(agent, chain_id, "Carts are guarded.", antitheses=[settled("refuted", BUG)])
        assert await listed(agent) == []


async def test_an_agent_and_a_person_can_each_close_one(root, workspace):
    bugs = [settled("confirmed", text, impact=0) for text in (BUG, "Refunds round twice.")]
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent)
        await step(agent, chain_id, antitheses=bugs)
        await close(agent, chain_id)
        closing = {"chain_id": chain_id, "close_bug": 1}
        assert "evidence" in await agent.refused("log_outcome", **closing)
        closing["evidence"] = "Guarded in cart.py."
        assert "one of 1, 2" in await agent.refused("log_outcome", **closing | {"close_bug": 3})
        first, retried = [await agent.call("log_outcome", **closing) for _ in range(2)]
        assert (first, first["state"]) == (retried, "complete")
        assert cli(root, "cot", "aggregate").exit_code == 0
        assert await listed(agent) == ["Refunds round twice."]
        assert f"ldd-mcp cot close {chain_id} 2" in cli(root, "show", chain_id).output
        assert "Refunds round twice." in cli(root, "cot", "health").output
        assert cli(root, "cot", "close", chain_id, 2).exit_code == 0
        assert await listed(agent) == []
    assert "Guarded in cart.py." in cli(root, "show", chain_id).output
