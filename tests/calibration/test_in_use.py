from tests.support.client import connect

DOUBT = {"text": "The cache may be stale.", "probability": 0.05, "impact": 1}
SETTLED = {**DOUBT, "status": "refuted", "evidence": "Ran the cache test, which passed."}


async def closed_chain(agent, **outcome):
    thesis = "The parser drops the last line."
    opened = await agent.call("prime_antithesis", thesis=thesis, task="Fix it.", task_type="code")
    chain_id = opened["chain_id"]
    step = {"thesis": thesis, "synthesis": "It drops blank last lines.", "antitheses": [DOUBT]}
    await agent.call("log_step", chain_id=chain_id, prior=0.9, **step)
    await agent.call("log_outcome", chain_id=chain_id, evidence="Ran the tests.", **outcome)
    return chain_id


async def scored(agent, antithesis):
    return await agent.call("quant_synthesis", task_type="code", prior=0.9, antitheses=[antithesis])


async def test_a_poor_record_holds_an_agent_back_until_it_runs_a_check(workspace):
    async with connect(workspace) as agent:
        for number in range(10):
            await closed_chain(agent, correct=number % 3 == 0)
        held = await scored(agent, DOUBT)
        assert held["decision"] == "revise"
        assert "check" in held["next"]
        assert (await scored(agent, SETTLED))["decision"] == "commit"


async def test_an_amended_verdict_is_unlearned(workspace):
    async with connect(workspace) as agent:
        chain_id = await closed_chain(agent, correct=False)
        assert (await scored(agent, DOUBT))["predicted"] < 0.9
        amended = {"correct": True, "amend": True, "evidence": "The test itself was wrong."}
        await agent.call("log_outcome", chain_id=chain_id, **amended)
        assert (await scored(agent, DOUBT))["predicted"] >= 0.9
