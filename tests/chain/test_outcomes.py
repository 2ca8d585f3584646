import os
import shlex
import sys

import anyio
import pytest

from tests.support.chains import card, contents, finished, open_chain, primers, step
from tests.support.client import connect

THESIS = "The cache key includes the tenant id"
LESSON = "cache_key leaves the tenant id out, so tenants saw each other's rows."
PASSING = '<testsuite><testcase name="a"/></testsuite>'
FAILING = '<testsuite><testcase name="test_a"><failure message="boom"/></testcase></testsuite>'


async def gated(agent):
    chain_id = await open_chain(agent, THESIS)
    await step(agent, chain_id, THESIS)
    return chain_id


@pytest.mark.parametrize(
    ("source", "verified_by", "correct", "state"),
    [
        ({"answer": "$1,234", "ground_truth": 1234}, "ground_truth", True, "complete"),
        ({"answer": 142, "ground_truth": "42"}, "ground_truth", False, "failed"),
        ({"junit_report": "out.xml"}, "junit", False, "failed"),
        ({"junit_xml": PASSING, "correct": True}, "junit", True, "complete"),
        ({"check": "good"}, "check", True, "complete"),
        ({"check": "bad"}, "check", False, "failed"),
        ({"correct": "false", "evidence": "It crashed."}, "reported", False, "failed"),
        ({"answer": "7"}, "none", None, "unverified"),
    ],
)
async def test_one_source_decides(root, workspace, source, verified_by, correct, state):
    workspace.checks |= {"good": "test -f out.xml", "bad": "exit 3"}
    async with connect(workspace) as agent:
        chain_id = await gated(agent)
        (root / "out.xml").write_text(FAILING)
        result = await agent.call("log_outcome", chain_id=chain_id, **source)
        figures = await card(agent)
    assert (result["verified_by"], result.get("correct")) == (verified_by, correct)
    assert (result["state"], result["predicted"]) == (state, 0.9)
    assert figures["outcomes"] == (correct is not None)
    assert figures["reported"] == (verified_by == "reported")


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"ground_truth": "1"}, "answer: is needed"),
        ({"answer": "1,234", "ground_truth": "1.234"}, "ambiguous"),
        ({"answer": "1", "ground_truth": "2", "correct": True}, "contradicts"),
        ({"answer": "1", "ground_truth": "1", "check": "good"}, "only one source"),
        ({"answer": "1", "ground_truth": "1", "failed_step": 1}, "failed_step"),
        ({"correct": True}, "needs evidence"),
        ({"correct": False, "evidence": "e", "failed_step": 0}, "from 1 to 1"),
        ({"correct": False, "evidence": "e", "failed_step": 2}, "from 1 to 1"),
        ({"check": "echo mine"}, "Use one of: good"),
        ({"junit_report": "stale.xml"}, "junit_report"),
        ({"junit_report": "../outside.xml"}, "junit_report"),
        ({"amend": True}, "needs a new verdict"),
    ],
)
async def test_a_refused_outcome_changes_nothing(root, workspace, arguments, named):
    workspace.checks["good"] = "true"
    (root / "stale.xml").write_text(PASSING)
    os.utime(root / "stale.xml", (1e9, 1e9))
    async with connect(workspace) as agent:
        chain_id = await gated(agent)
        (root.parent / "outside.xml").write_text(PASSING)
        before = contents(workspace)
        assert named in await agent.refused("log_outcome", chain_id=chain_id, **arguments)
    assert contents(workspace) == before


async def test_a_lesson_may_come_later_and_attaches_to_the_failed_step(workspace):
    async with connect(workspace) as agent:
        chain_id = await gated(agent)
        await step(agent, chain_id, "Restart the workers afterwards.")
        first = await agent.call("log_outcome", chain_id=chain_id, correct=False, evidence="Leak.")
        assert "lesson" in first["next"]
        later = await agent.call(
            "log_outcome", chain_id=chain_id, lesson=LESSON, failed_step=1, failure_mode="Bad-key"
        )
        (lesson,) = await primers(agent, THESIS, "lesson")
        assert await primers(agent, "Restart the workers afterwards.", "lesson") == []
    assert (later["correct"], later["verified_by"], later["state"]) == (False, "reported", "failed")
    assert THESIS in lesson["text"]
    assert LESSON in lesson["text"]
    assert lesson["failure_mode"] == "bad_key"


async def test_another_verdict_needs_an_amendment_and_the_old_one_stays_on_record(workspace):
    async with connect(workspace) as agent:
        chain_id = await finished(agent, False, THESIS, lesson=LESSON, failure_mode="bad_key")
        turned = {"chain_id": chain_id, "correct": True, "evidence": "The answer key was wrong."}
        assert "amend: true" in await agent.refused("log_outcome", **turned)
        unexplained = {"chain_id": chain_id, "answer": "2", "ground_truth": "2", "amend": True}
        assert "evidence" in await agent.refused("log_outcome", **unexplained)
        assert (await agent.call("log_outcome", amend=True, **turned))["state"] == "complete"
        figures = await card(agent)
        chain = (await agent.call("cot_health", chain_id=chain_id))["chain"]
        assert await primers(agent, THESIS, "lesson") == []
        dry = await agent.call("quant_synthesis", task_type="code", prior=0.8, antitheses=[])
    assert (figures["outcomes"], figures["accuracy"], figures["reported"]) == (1, 1, 1)
    assert figures["common_failure_modes"] == []
    assert [old["correct"] for old in chain["earlier_outcomes"]] == [False]
    assert dry["predicted"] > 0.8


async def test_a_verifier_can_confirm_the_agents_word_but_not_the_reverse(workspace):
    async with connect(workspace) as agent:
        chain_id = await gated(agent)
        await agent.call("log_outcome", chain_id=chain_id)
        word = {"chain_id": chain_id, "correct": True, "evidence": "I saw it pass."}
        assert (await agent.call("log_outcome", **word))["verified_by"] == "reported"
        await agent.call("log_outcome", chain_id=chain_id, junit_xml=PASSING)
        assert (await agent.call("log_outcome", **word))["verified_by"] == "junit"
        assert (await card(agent))["reported"] == 0


async def test_a_chain_without_steps_predicted_nothing(workspace):
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent)
        result = await agent.call("log_outcome", chain_id=chain_id, correct=True, evidence="Ran.")
        figures = await card(agent)
    assert "predicted" not in result
    assert result["flags"] == ["ungated_chain"]
    assert (figures["outcomes"], figures["brier"]) == (1, None)


async def test_a_repeated_call_does_not_run_the_check_again(root, workspace):
    workspace.checks["count"] = "echo ran >> runs"
    async with connect(workspace) as agent:
        call = {"chain_id": await gated(agent), "check": "count"}
        assert await agent.call("log_outcome", **call) == await agent.call("log_outcome", **call)
    assert (root / "runs").read_text() == "ran\n"


async def test_the_store_is_free_during_a_check_and_a_late_step_voids_it(root, workspace):
    wait = "import os, time\nopen('began', 'w')\nwhile not os.path.exists('go'): time.sleep(0.02)"
    workspace.checks["slow"] = shlex.join([sys.executable, "-c", wait])
    async with connect(workspace) as agent, anyio.create_task_group() as group:
        chain_id = await gated(agent)

        async def interfere():
            while not (root / "began").exists():
                await anyio.sleep(0.02)
            # One server would queue this step behind the outcome, so it comes through another.
            async with connect(workspace) as other:
                await step(other, chain_id, "One more.")
            (root / "go").touch()

        group.start_soon(interfere)
        refusal = await agent.refused("log_outcome", chain_id=chain_id, check="slow")
    assert "while the chain was being verified" in refusal
