import shutil
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from sqlite_utils import Database

from ldd_mcp.chain import outline, storage
from ldd_mcp.chain.stats import storage as stats_storage
from ldd_mcp.chain.stats.counts import tally
from ldd_mcp.project import find_project
from ldd_mcp.store.migrations.m005 import chains
from ldd_mcp.store.store import Store
from tests.support.chains import finished, open_chain, step
from tests.support.client import connect

STORES = sorted(Path(__file__).parents[1].glob("released/*/memory.db"))


def assert_as_the_chains_say(db):
    expected = Counter()
    for chain in storage.scan(db):
        expected[chain.task_type] += tally(chain)["total", "reported_right"]
        found = outline.find(db, chain.id)
        rejected = [each.thesis for each in chain.ruled_out]
        assert (found and (found.length, found.ruled_out)) == (
            None if chain.outcome else (len(chain.path), rejected)
        )
    assert expected
    for task_type, right in expected.items():
        assert stats_storage.scorecard(db, task_type).totals["reported_right"] == right


@pytest.mark.parametrize("released", STORES, ids=lambda path: path.parent.name)
def test_a_released_store_gains_outlines_and_sums(root, released):
    (root / ".ldd").mkdir()
    shutil.copy(released, root / ".ldd")
    with closing(Store(find_project(root))) as store, store.read() as db:
        assert_as_the_chains_say(db)


async def test_amended_outcomes_and_backtracks_are_migrated_as_they_stand(workspace):
    async with connect(workspace) as agent:
        await finished(agent, False)
        for correct in (True, False, True, False):
            chain_id = await open_chain(agent)
            await agent.call("log_outcome", chain_id=chain_id, correct=correct, evidence="e")
        await agent.call("log_outcome", chain_id=chain_id, correct=True, evidence="e", amend=True)
        chain_id = await open_chain(agent)
        for thesis, prior in (("One holds.", 0.95), ("Two holds.", 0.95), ("Three holds.", 0.1)):
            await step(agent, chain_id, thesis, prior)
        await step(agent, chain_id, "Four holds.", 0.95, backtrack_to=0)
    with workspace.store.write() as db:
        db.execute("DROP TABLE chain_outlines")
        db.execute("UPDATE tallies SET value = 1 WHERE key = 'reported_right'")
        chains.up(Database(db))
        assert_as_the_chains_say(db)
        assert stats_storage.scorecard(db, "code").totals["reported_right"] == 3
