import json
import re

import pytest

from ldd_mcp import guides
from ldd_mcp.debate.prompts import handoff
from tests.support import relay
from tests.support.client import connect
from tests.support.debate import FRAMING, RULING, TURNS, argue, furnish

TOOL = "run_dialectic"


@pytest.fixture(autouse=True)
def notes(root):
    furnish(root)


async def opened(agent):
    return {"debate_id": (await agent.call(TOOL, mode="delegated", **FRAMING))["debate_id"]}


@pytest.mark.parametrize("way", ["tool", "shell"])
@pytest.mark.parametrize(("turns", "stubborn"), [(5, False), (9, False), (9, True)])
async def test_the_relay_carries_at_most_3000_characters(workspace, root, way, turns, stubborn):
    async with connect(workspace) as agent:
        call = relay.by_tool(agent) if way == "tool" else relay.by_shell(root)
        characters, closed = await relay.delegated_debate(call, turns, stubborn=stubborn)
    assert characters <= 3000
    assert (closed["state"], closed["turns"], closed["outcome"]) == ("closed", turns, "crux")
    assert relay.RULING["crux"] in closed["report"]
    assert relay.RULING["recommendation"] in closed["report"]
    if not stubborn:
        assert relay.RULING["grounds"] in closed["report"]


async def test_a_player_gets_its_own_prompt_and_never_the_next_one(workspace):
    async with connect(workspace) as agent:
        at = await opened(agent)
        own = await agent.call(TOOL, **at, role="a")
        waiting = [await agent.call(TOOL, **at, role=role) for role in ("B", "referee")]
        stored = await agent.call(TOOL, **at, role="A", turn=TURNS[0])
        assert await agent.call(TOOL, **at, role="A", turn=TURNS[0]) == stored
        later = [await agent.call(TOOL, **at, role="A"), await agent.call(TOOL, **at)]
        without_role = await agent.call(TOOL, **at, turn=TURNS[1])
    assert "You are side A" in own["prompt"]
    template = json.loads(own["prompt"].splitlines()[-1])
    assert (template["debate_id"], template["role"]) == (at["debate_id"], "A")
    assert not any("prompt" in shown for shown in [*waiting, stored, *later, without_role])
    assert [cited["status"] for cited in stored["citations"]] == ["verified", "unchecked"]
    assert '"next: B"' in stored["next"]
    assert later[1]["handoff"] == handoff(at["debate_id"], "B")


async def test_a_move_under_the_wrong_role_is_not_stored(workspace):
    async with connect(workspace) as agent:
        at = await opened(agent)
        await agent.call(TOOL, **at, role="A", turn=TURNS[0])
        assert '"next: B"' in await agent.refused(TOOL, **at, role="A", turn=TURNS[1])
        assert "`turn`" in await agent.refused(TOOL, **at, role="B", ruling=RULING)
        # The same words from the other side are a new move, not a resent call.
        assert "unanswered" in await agent.refused(TOOL, **at, role="B", turn=TURNS[0])
        assert "debate_id" in await agent.refused(TOOL, **FRAMING, role="A")
        assert (await agent.call(TOOL, **at))["turns"] == 1


async def test_a_debate_can_change_between_delegated_and_refereed(workspace):
    async with connect(workspace) as agent:
        at = {"debate_id": (await argue(agent, TURNS))["debate_id"]}
        assert '"referee"' in (await agent.call(TOOL, **at, mode="delegated"))["handoff"]
        ruled = await agent.call(TOOL, **at, role="referee", ruling=RULING)
        short = await agent.call(TOOL, **at, mode="delegated")
        assert "prompt" in await agent.call(TOOL, **await opened(agent), mode="refereed")
    assert '"closed"' in ruled["next"]
    assert short["winner"] == "B"
    for part in ("Conclusion: Move it to Redis", RULING["grounds"], "Concurrent writers drop jobs"):
        assert part in short["report"]


async def test_the_skill_shows_the_real_opening_and_brief(workspace):
    skill = guides.read("dialectic/SKILL.md")
    async with connect(workspace) as agent:
        shown = await agent.call(TOOL, **json.loads(re.search(r"```json\n(.*)", skill)[1]))
    assert shown["handoff"].replace(shown["debate_id"], "d_0123456789ab") in skill
