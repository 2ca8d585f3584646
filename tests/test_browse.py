import json

from tests.support.chains import card, finished, on_disk, open_chain, settled, step
from tests.support.client import cli, connect

THESIS = "The quokka importer trims whitespace"
KEY = "sk-" + "a1B2" * 8


async def test_show_prints_a_chain_with_its_rejected_steps_and_lists_ids(root, workspace):
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent, task="Mend \x1b[2Jit")
        await step(agent, chain_id, "It is the proxy.", antitheses=[settled("confirmed")])
        await step(agent, chain_id, "It is DNS. <img src=x>")
        await agent.call("log_outcome", chain_id=chain_id, answer="a", ground_truth="b")
    shown = cli(root, "show", chain_id).output
    for part in ("# Mend it", "reject, rejected", "It is the proxy.", "## Outcome: wrong"):
        assert part in shown
    assert "DNS. &lt;img" in shown
    assert chain_id in cli(root, "show").output


def test_an_unknown_id_is_named_and_makes_no_store(root):
    for command in ("show", "forget"):
        result = cli(root, command, "c_nope")
        assert (result.exit_code, "c_nope" in result.output) == (1, True)
    assert not (root / ".ldd").exists()


async def test_secrets_are_masked_before_they_are_stored_but_after_they_are_compared(
    root, workspace
):
    workspace.checks["leaky"] = f"echo {KEY}; exit 1"
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent, f"Use {KEY}", task=KEY, files=[KEY])
        await step(agent, chain_id, KEY, antitheses=[settled("confirmed", KEY, evidence=KEY)])
        outcome = await agent.call(
            "log_outcome", chain_id=chain_id, answer=KEY, ground_truth=KEY + "x", lesson=KEY
        )
        await agent.call("log_outcome", chain_id=chain_id, check="leaky")
    assert outcome["correct"] is False
    assert b"a1b2a1b2" not in on_disk(root).lower()


async def test_primers_from_the_command_line_open_no_chain(root, workspace):
    async with connect(workspace) as agent:
        await finished(agent, False, THESIS, lesson="Tabs survive the trim.")
        words = ["prime-antithesis", "--thesis", THESIS, "--task-type", "Code"]
        more = ["--chain-context", "Import the file", "--files", "a.py,b.py", "c.py", "--json"]
        assert "Tabs survive the trim." in cli(root, *words).output
        assert json.loads(cli(root, *words, *more).output)["primers"][0]["kind"] == "lesson"
        assert (await card(agent))["chains"] == 1


def test_a_lessons_trigger_is_shown_as_typed(root):
    lesson = {"lesson": "No images.", "when": "<img", "bad": "<img src=x>", "topics": ["html"]}
    lesson_id = json.loads(cli(root, "call", "log_lesson", json.dumps(lesson)).stdout)["lesson_id"]
    shown = cli(root, "show", lesson_id).stdout
    for part in ("standing", "- Lesson: No images.", "- When: `<img`", "- Topics: html"):
        assert part in shown
