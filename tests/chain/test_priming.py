import pytest

from ldd_mcp.chain.priming import catalog
from tests.support.chains import card, doubt, finished, open_chain, primers, settled, step
from tests.support.client import cli, connect

THESIS = "Slicing with items[:limit - 1] returns a full page"
LESSON = 'The slice end is "exclusive" already,\nso the page lost its last item.'
CATALOGUED = "The loop bounds now include the last element"


async def test_a_failure_warns_a_like_thesis_and_no_other(workspace):
    async with connect(workspace) as agent:
        await finished(agent, False, THESIS, lesson=LESSON)
        found = await primers(agent, "For the next page I will slice items up to limit - 1")
        assert await primers(agent, "Reword the contributing guide", "lesson") == []
    assert found[0]["kind"] == "lesson"
    assert LESSON in found[0]["text"]
    assert found[0]["text"].endswith(f"“{LESSON}”")


async def test_a_failure_that_nobody_explained_still_warns(workspace):
    async with connect(workspace) as agent:
        await finished(agent, False, THESIS)
        (lesson,) = await primers(agent, THESIS, "lesson")
    assert THESIS in lesson["text"]


async def test_only_what_happened_is_learned(workspace):
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent, THESIS)
        await step(agent, chain_id, THESIS, antitheses=[doubt(0.9, 1, failure_mode="feared")])
        await finished(agent, True, THESIS, lesson="All went well.", failure_mode="imagined")
        assert await primers(agent, THESIS, "lesson") == []
        fact = settled("confirmed", "A page of ten has nine rows.", failure_mode="off by one")
        await step(agent, chain_id, THESIS, antitheses=[fact])
        (lesson,) = await primers(agent, THESIS, "lesson")
        modes = (await card(agent))["common_failure_modes"]
    assert "A page of ten has nine rows." in lesson["text"]
    assert [mode["failure_mode"] for mode in modes] == ["off_by_one"]


async def test_a_confirmed_primer_is_rated_and_not_learned_again(root, workspace):
    async with connect(workspace) as agent:
        await finished(agent, False, THESIS, lesson=LESSON)
        opened = await agent.call("prime_antithesis", task="t", task_type="code", thesis=THESIS)
        shown = opened["primers"][0]
        echo = settled("confirmed", shown["text"], primer_id=shown["id"])
        await step(agent, opened["chain_id"], THESIS, antitheses=[echo, doubt()])
        assert await primers(agent, THESIS, "lesson") == [shown]
    assert "confirmed 1 and refuted 0" in cli(root, "show", shown["id"]).output


async def test_the_record_speaks_once_there_is_one_and_the_catalog_falls_silent(workspace):
    async with connect(workspace) as agent:
        for _ in range(4):
            await finished(agent, False, step_type="Quick fix", failure_mode="stale cache")
        assert await primers(agent, CATALOGUED, "catalog")
        await finished(agent, False, step_type="quick-fix")
    async with connect(workspace) as agent:
        found = await primers(agent, CATALOGUED, step_type="quick_fix")
        stranger = await primers(agent, "Something else", agent="another-model")
    texts = {primer["kind"]: primer["text"] for primer in found}
    assert list(texts) == ["calibration", "step_effectiveness", "failure_mode"]
    assert "overconfident here by 90 points" in texts["calibration"]
    assert "0% of the time here (n=5)" in texts["step_effectiveness"]
    assert "stale_cache (n=4)" in texts["failure_mode"]
    assert [primer["kind"] for primer in stranger] == ["failure_mode"]


async def test_an_underconfident_agent_is_told_so(workspace):
    async with connect(workspace) as agent:
        for _ in range(12):
            await finished(agent, True, prior=0.5)
    async with connect(workspace) as agent:
        (primer,) = await primers(agent, "Anything")
    assert "underconfident" in primer["text"]


async def test_at_most_five_primers_and_three_lessons(workspace):
    causes = ["ties reorder rows", "negative limits wrap", "generators lack len", "offset drifts"]
    async with connect(workspace) as agent:
        for cause in causes:
            await finished(agent, False, THESIS, lesson=cause, failure_mode=cause)
    async with connect(workspace) as agent:
        found = await primers(agent, f"{THESIS}, up to the last element of the range")
    kinds = [primer["kind"] for primer in found]
    assert len(kinds) == 5
    assert kinds.count("lesson") == 3


@pytest.mark.parametrize("task_type", ["code", "debugging", "math", "logic"])
def test_the_catalog_covers(task_type):
    assert len(catalog()[task_type]) >= 5


async def test_the_catalog_fits_the_thesis_and_the_task_type(workspace):
    async with connect(workspace) as agent:
        fitting = await primers(agent, "Convert the minutes to hours", task_type="Maths")
        assert await primers(agent, "Convert the minutes to hours", task_type="poetry") == []
        assert await primers(agent, "The README explains the licence") == []
    assert fitting[0]["id"] == "catalog:unit_mismatch"


async def test_a_ground_truth_enters_no_primer(workspace):
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent, THESIS)
        await step(agent, chain_id, THESIS)
        await agent.call(
            "log_outcome", chain_id=chain_id, answer="9", ground_truth="zebra", evidence="zebra"
        )
        found = await primers(agent, THESIS)
    assert found[0]["kind"] == "lesson"
    assert "zebra" not in str(found)


@pytest.mark.parametrize(
    ("used", "new", "warned"),
    [("debugging", "bugfix", True), ("deploy", "deploys", True), ("math", "code", False)],
)
async def test_another_name_for_a_task_type_in_use_is_pointed_out(workspace, used, new, warned):
    async with connect(workspace) as agent:
        await open_chain(agent, task_type=used)
        opened = await agent.call("prime_antithesis", task="t", task_type=new, thesis=THESIS)
    assert (used in opened.get("note", "")) == warned
