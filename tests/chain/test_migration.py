import shutil
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from sqlite_utils import Database

from ldd_mcp.chain import outline, storage
from ldd_mcp.chain.stats.aggregate import rebuild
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
        expected.update({(chain.task_type, *key): n for key, n in tally(chain).items()})
        found = outline.find(db, chain.id)
        rejected = [each.thesis for each in chain.ruled_out]
        assert (found and (found.length, found.ruled_out)) == (
            None if chain.outcome else (len(chain.path), rejected)
        )
    assert expected
    assert {row[:3]: row[3] for row in db.execute("SELECT * FROM tallies")} == +expected


def learned(db):
    tables = ("calibration_observations", "calibration_snapshots")
    return [sorted(db.execute(f"SELECT * FROM {table}")) for table in tables]


@pytest.mark.parametrize("released", STORES, ids=lambda path: path.parent.name)
def test_a_released_store_gains_outlines_and_sums(root, released):
    (root / ".ldd").mkdir()
    shutil.copy(released, root / ".ldd")
    with closing(Store(find_project(root))) as store:
        with store.read() as db:
            assert_as_the_chains_say(db)
            migrated = learned(db)
        rebuild(store)
        with store.read() as db:
            assert learned(db)[0] == migrated[0]


@pytest.mark.parametrize("verified", [0, 1])
async def test_amended_outcomes_and_backtracks_are_migrated_as_they_stand(workspace, verified):
    async with connect(workspace) as agent:
        if verified:
            await finished(agent, False)
        for correct in (True, False, True, False):
            chain_id = await open_chain(agent)
            await step(agent, chain_id, step_type="fix")
            await agent.call("log_outcome", chain_id=chain_id, correct=correct, evidence="e")
        await agent.call("log_outcome", chain_id=chain_id, correct=True, evidence="e", amend=True)
        chain_id = await open_chain(agent)
        for thesis, prior in (("One holds.", 0.95), ("Two holds.", 0.95), ("Three holds.", 0.1)):
            await step(agent, chain_id, thesis, prior)
        await step(agent, chain_id, "Four holds.", 0.95, backtrack_to=0)
    with workspace.store.write() as db:
        before = learned(db)
        for as_in_format_4 in (
            "DROP TABLE chain_outlines",
            "ALTER TABLE calibration_snapshots DROP COLUMN verified",
            "UPDATE calibration_observations SET body = json_remove(body, '$[3]')",
            "DELETE FROM tallies WHERE name LIKE 'reported%'",
            "UPDATE tallies SET name = 'total' WHERE name = 'error'",
            "UPDATE tallies SET value = 1 WHERE key = 'reported_right'",
        ):
            db.execute(as_in_format_4)
        chains.up(Database(db))
        assert_as_the_chains_say(db)
        assert learned(db) == before
