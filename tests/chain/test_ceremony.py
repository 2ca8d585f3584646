"""Shorter ways through a chain."""

from ldd_mcp.lessons.deliveries import counting
from ldd_mcp.text import compact_json
from tests.support.chains import card, doubt, finished, open_chain, primers, settled, step
from tests.support.client import cli, connect
from tests.support.runs import CHECK, commit, run

THESIS = "Slicing with items[:limit - 1] returns a full page"
LESSON = "The slice end is exclusive already."


async def test_log_step_opens_and_primes_a_chain_once(workspace):
    call = {"task_type": "code", "thesis": THESIS, "prior": 0.9, "antitheses": [doubt()]}
    async with connect(workspace) as agent:
        assert "task_type" in await agent.refused("log_step", **call | {"task_type": None})
        await finished(agent, False, THESIS, lesson=LESSON)
        opened = await agent.call("log_step", **call)
        assert await agent.call("log_step", **call) == opened
        chain = (await agent.call("cot_health", chain_id=opened["chain_id"]))["chain"]
        assert (await card(agent))["chains"] == 2
    assert (opened["step"], opened["flags"], chain["task"]) == (1, [], THESIS)
    assert LESSON in opened["missed"][0]["text"]


async def test_a_one_step_chain_through_the_tools_costs_at_most_800_characters(root, workspace):
    commit(root, {"value.txt": "1"})
    run(root, CHECK)
    commit(root, {"value.txt": "2"})
    against = doubt(0.15, 1, text="An exact multiple of the page size may add an empty page")
    opening = {"task_type": "code", "thesis": THESIS, "prior": 0.85, "antitheses": [against]}
    async with connect(workspace) as agent:
        opened = await agent.call("log_step", **opening)
        closing = {"chain_id": opened["chain_id"], "run": run(root, CHECK).id}
        closed = await agent.call("log_outcome", **closing)
    assert closed["proof"] == "fixed"
    assert sum(len(compact_json(each)) for each in (opening, opened, closing, closed)) <= 800


async def test_a_thesis_that_was_primed_or_held_back_need_not_be_retyped(workspace):
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent, THESIS)
        assert (await step(agent, chain_id, None, 0.5))["decision"] == "revise"
        again = await step(agent, chain_id, None, antitheses=[settled("refuted")], next_thesis="B.")
        assert again["flags"] == []
        await step(agent, chain_id, None)
        call = {"chain_id": chain_id, "prior": 0.9, "antitheses": [doubt()]}
        assert "none is" in await agent.refused("log_step", **call)
        for thesis in ("C.", "D."):
            await agent.call("prime_antithesis", chain_id=chain_id, thesis=thesis)
        assert "2 are" in await agent.refused("log_step", **call)
        steps = (await agent.call("cot_health", chain_id=chain_id))["chain"]["steps"]
    assert [each["thesis"] for each in steps] == [THESIS, THESIS, "B."]


async def test_a_general_primer_is_shown_once_and_can_still_be_cited(workspace):
    async with connect(workspace) as agent:
        await finished(agent, False, THESIS, lesson=LESSON, failure_mode="off_by_one")
        first, second = [[each["kind"] for each in await primers(agent, THESIS)] for _ in range(2)]
        cited = [doubt(primer_id="failure_modes"), doubt()]
        await step(agent, await open_chain(agent), antitheses=cited)
    assert ("failure_mode" in first, "failure_mode" in second, second[0]) == (True, False, "lesson")
    async with connect(workspace) as agent:
        assert await primers(agent, THESIS, "failure_mode")


async def test_a_match_in_another_task_type_is_named_and_may_be_cited(workspace):
    async with connect(workspace) as agent:
        await finished(agent, False, THESIS, task_type="paging", lesson=LESSON)
        (lesson,) = await primers(agent, THESIS, "lesson", task_type="paging")
        opened = await agent.call("prime_antithesis", task="t", task_type="code", thesis=THESIS)
        cited = [doubt(primer_id=lesson["id"]), doubt()]
        assert (await step(agent, opened["chain_id"], THESIS, antitheses=cited))["step"] == 1
    assert "paging" in opened["note"]
    assert LESSON not in str(opened)


async def test_a_standing_lesson_primes_any_chain_and_leads_the_health_check(root, workspace):
    async with connect(workspace) as agent:
        await agent.call("log_lesson", lesson="Prices are Decimal.", topics=["price", "discount"])
        for task_type in ("code", "math"):
            (lesson,) = await primers(agent, "Discount the price", "lesson", task_type=task_type)
            assert lesson["text"].endswith("“Prices are Decimal.”")
    assert "told" in cli(root, "cot", "health").output.split("code:")[0].lower()


async def test_a_right_chains_lesson_is_about_the_thesis_that_was_held_back(workspace):
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent, THESIS)
        await step(agent, chain_id, THESIS, 0.5)
        await step(agent, chain_id, "Use islice.")
        await agent.call(
            "log_outcome", chain_id=chain_id, correct=True, evidence="e", lesson=LESSON
        )
        (lesson,) = await primers(agent, THESIS, "lesson")
    assert THESIS in lesson["text"]


async def test_a_proxys_fillers_are_unset(workspace):
    blank = dict.fromkeys(("task", "task_type", "synthesis", "next_thesis"), "")
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent)
        await step(agent, chain_id)
        assert (await step(agent, chain_id, "B.", backtrack_to=0, files=[], **blank))["step"] == 2
        assert (await step(agent, chain_id, "C.", backtrack_to=0))["step"] == 1
        fillers = {"failed_step": 0, "close_bug": 0, "correct": False, "run": "", "amend": False}
        closed = await agent.call(
            "log_outcome", chain_id=chain_id, answer="1", ground_truth="1", **fillers
        )
    assert closed["state"] == "complete"


async def test_health_leads_with_lessons_where_there_are_no_chains(workspace):
    async with connect(workspace) as agent:
        recorded = await agent.call("log_lesson", lesson="Prices are Decimal.", topics=["price"])
        counting.record(workspace.store, "prompt", 40, [recorded["lesson_id"]])
        first, last = (await agent.call("cot_health"))["summary"].split("\n\n")
    assert ("40 characters" in first, last) == (True, "No chains yet.")


def test_a_missing_check_names_the_shells_own_option(root):
    opening = '{"task": "t", "task_type": "code", "thesis": "x"}'
    chain_id = cli(root, "call", "prime_antithesis", opening).output.split('"')[3]
    refusal = cli(root, "call", "log_outcome", f'{{"chain_id": "{chain_id}", "check": "tests"}}')
    assert "call --check" in refusal.output
