"""`ldd-mcp run --claim` is a whole chain."""

import pytest

from tests.support.chains import card, finished, primers
from tests.support.client import PROGRAM, cli, connect
from tests.support.runs import CHECK, CLAIM, commit, run


@pytest.fixture(autouse=True)
def project(root):
    commit(root, {"value.txt": "1"})


async def chain_of(workspace, done):
    async with connect(workspace) as agent:
        return (await agent.call("cot_health", chain_id=done.chain_id))["chain"]


async def test_the_run_settles_the_doubt_and_closes_the_chain(root, workspace):
    failing = run(root, CHECK, *CLAIM)
    wrong = await chain_of(workspace, failing)
    assert (failing.returncode, wrong["state"], wrong["task_type"]) == (1, "failed", "code")
    assert wrong["steps"][0]["antitheses"][0]["status"] == "confirmed"
    assert (wrong["outcome"]["predicted"], len(wrong["open_bugs"])) == (0.9, 1)

    (root / "value.txt").write_text("2")
    passing = run(root, CHECK, *CLAIM)
    right = await chain_of(workspace, passing)
    assert (right["state"], right["outcome"]["proof"]) == ("complete", "fixed")
    assert right["steps"][0]["antitheses"][0]["status"] == "refuted"
    assert (right["steps"][0]["raw"], right["outcome"]["predicted"] < 0.9) == (0.9, True)
    assert passing.stderr.decode().count("It may still be one.") == 1
    assert "open_bugs" not in await chain_of(workspace, failing)
    async with connect(workspace) as agent:
        assert (await card(agent))["flags"] == {}


def test_the_prediction_is_stored_before_the_command_starts(root):
    done = run(root, [*PROGRAM, "cot", "health"], *CLAIM, "--task-type", "Math")
    assert b"math: 1 chain, 1 never closed" in done.stdout
    assert b"1 commit" in done.stdout


async def test_a_failure_does_not_confirm_one_of_several_doubts(root, workspace):
    chain = await chain_of(workspace, run(root, CHECK, *CLAIM, "--against", "It may be gone."))
    assert (chain["state"], chain["steps"][0].get("antitheses")) == ("failed", None)
    async with connect(workspace) as agent:
        (lesson,) = await primers(agent, CLAIM[1], "lesson")
    assert "no cause was logged" in lesson["text"]


async def test_a_run_without_a_verdict_teaches_nothing(root, workspace):
    chain = await chain_of(workspace, run(root, ["no-such-command"], *CLAIM))
    assert (chain["state"], "open_bugs" in chain) == ("unverified", False)


async def test_another_task_type_does_not_prime_it(root, workspace):
    async with connect(workspace) as agent:
        await finished(agent, False, CLAIM[1], task_type="math", lesson="Carry the one.")
    assert b"Carry" not in run(root, ["true"], *CLAIM).stderr


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (CLAIM[:4], "--against"),
        (CLAIM[2:], "--claim"),
        ([*CLAIM[:3], "90", *CLAIM[4:]], "prior"),
        ([*CLAIM[:5], "?"], "independent"),
    ],
)
def test_a_malformed_claim_is_refused_before_anything_runs(root, options, named):
    done = run(root, ["touch", "ran"], *options)
    assert (done.returncode, named in done.last_line, (root / "ran").exists()) == (2, True, False)
    assert "Nothing is stored" in cli(root, "show").output
