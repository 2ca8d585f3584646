import random

import pytest

from ldd_mcp.chain import outline, storage
from ldd_mcp.chain.outline import Outline
from tests.support.chains import open_chain, step
from tests.support.client import connect


@pytest.mark.parametrize("seed", range(8))
async def test_an_outline_agrees_with_the_whole_chain_after_every_move(workspace, seed):
    pick = random.Random(seed)

    def compare():
        with workspace.store.read() as db:
            chain = storage.load(db, chain_id)
            rejected = [each.thesis for each in chain.ruled_out]
            expected = Outline(chain_id, task, "code", chain.state, len(chain.path), rejected)
            assert outline.find(db, chain_id) == (None if chain.outcome else expected)
            assert outline.open_ids(db, 5) == [chain_id] * (chain.state == "open")
        return chain

    task = 'Mend "the" 날짜 parser\n' + "at length " * 30 + "please"
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent, task=task)
        for number in range(12):
            if (chain := compare()).state != "open":
                break
            more = pick.choice([{}, {}, {"synthesis": f"Only case {number} holds."}])
            if chain.path and pick.random() < 0.2:
                more["backtrack_to"] = pick.randrange(len(chain.path))
            prior = pick.choice([0.95, 0.95, 0.95, 0.6, 0.2])
            await step(agent, chain_id, f"Idea {number} “works”.", prior, **more)
        await agent.call("log_outcome", chain_id=chain_id)
        compare()
