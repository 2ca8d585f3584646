import json
import re

import pytest

from ldd_mcp import guides
from ldd_mcp.config import Settings
from ldd_mcp.dialogue import service
from ldd_mcp.dialogue.moves import DialogueMove
from ldd_mcp.server.tools.dialogue import TOOLS
from ldd_mcp.store import records
from ldd_mcp.text import compact_json
from tests.support import relay
from tests.support.client import cli, connect, spawn
from tests.support.dialogue import long_dialogue, state_in

TOOL = "run_socratic"


async def begin(agent, *positions, **more):
    """The id of a new dialogue, as the argument that goes on with it."""
    stated = [{"text": text} for text in positions]
    result = await agent.call(TOOL, message="My plan", positions=stated, **more)
    return {"dialogue_id": result["dialogue_id"]}


def ids(items):
    return [item["id"] for item in items]


def open_ids(workspace):
    with workspace.store.read() as db:
        return ids(records.unfinished(db, 10))


def test_the_definition_is_small():
    assert len(compact_json(TOOLS[0].definition()).encode()) <= 1130


def test_the_skill_agrees_with_the_code():
    skill = guides.read("socratic-dialogue/SKILL.md")
    assert DialogueMove.parse(re.search(r"```json\n(.*?)```", skill, re.DOTALL)[1]).positions
    assert ("every sixth turn" in skill, Settings().summary_every) == (True, 6)


async def test_the_prompt_is_rebuilt_from_the_whole_state(workspace):
    async with connect(workspace) as agent:
        same = await begin(agent, "Cache every page", topic="Caching", assumptions=["Pages repeat"])
        result = await agent.call(
            TOOL,
            message="Checkout must be fresh.",
            question="Even checkout?",
            positions=[{"text": "Never cache checkout", "contradicts": ["p1"], "reason": "A page"}],
            **same,
        )
    assert result["turn"] == 2
    assert result["contradictions"] == [
        {"id": "x1", "earlier": "p1", "later": "p2", "turn": 2, "reason": "A page"}
    ]
    assert not {"reply", "cut", "notes"} & set(result)
    assert state_in(result["prompt"]) == {
        "turn": 2,
        "topic": "Caching",
        "last_message": "Checkout must be fresh.",
        "last_question": "Even checkout?",
        "positions": [
            {"id": "p1", "text": "Cache every page"},
            {"id": "p2", "text": "Never cache checkout"},
        ],
        "contradictions": [
            {
                "id": "x1",
                "between": ["Cache every page", "Never cache checkout"],
                "reason": "A page",
            }
        ],
        "assumptions": [{"id": "a1", "text": "Pages repeat"}],
    }


async def test_duplicates_merge_and_refinements_replace(workspace):
    async with connect(workspace) as agent:
        same = await begin(agent, "Lying is wrong", "lying is wrong!", "Promises bind")
        stated = [
            "I think lying is wrong",
            {"text": "Lying is not wrong"},
            {"text": "Freely made promises bind", "refines": "P2"},
        ]
        result = await agent.call(TOOL, message="More", positions=json.dumps(stated), **same)
    assert result["positions"] == [
        {"id": "p1", "text": "Lying is wrong"},
        {"id": "p3", "text": "Lying is not wrong"},
        {"id": "p4", "text": "Freely made promises bind"},
    ]


@pytest.mark.parametrize(
    ("settling", "live", "how"),
    [
        ({"resolves": "x1"}, ["p1", "p2"], "reconciled"),
        ({"resolves": ["p1"]}, ["p2"], "p1 was withdrawn"),
        ({"positions": {"text": "Cache most", "refines": "p1"}}, ["p2", "p3"], "refined into p3"),
    ],
)
async def test_a_contradiction_can_be_resolved(workspace, settling, live, how):
    async with connect(workspace) as agent:
        same = await begin(agent, "Cache all")
        against = {"text": "Skip checkout", "contradicts": "p1"}
        await agent.call(TOOL, message="But", positions=against, **same)
        again = await agent.call(TOOL, message="I insist", positions=against, **same)
        result = await agent.call(TOOL, message="I see", **settling, **same)
    assert ids(again["contradictions"]) == ["x1"]
    assert (result["contradictions"], ids(result["positions"])) == ([], live)
    assert how in service.latest(workspace).contradictions[0].resolution


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ({"positions": ["New", {"text": "Not new", "contradicts": ["p3"]}]}, "earlier turn"),
        ({"positions": [{"text": "New", "refines": "p9"}]}, "positions[0].refines"),
        ({"positions": [{"text": "New", "contradicts": ["p1"]}]}, "replaced by p2"),
        ({"positions": [{"text": "New", "refines": "p2", "contradicts": ["p2"]}]}, "both"),
        ({"positions": [{"text": "Cache some", "contradicts": ["p2"]}]}, "itself"),
        ({"resolves": ["x1"]}, "resolves[0]"),
        ({"message": " "}, "message"),
        ({"mode": "auto"}, "LDD_MODEL"),
        ({"dialogue_id": "s_none"}, "dialogue_id"),
    ],
)
async def test_a_refusal_changes_nothing(workspace, fault, named):
    async with connect(workspace) as agent:
        same = await begin(agent, "Cache all")
        refined = {"text": "Cache some", "refines": "p1"}
        await agent.call(TOOL, message="Well", positions=refined, **same)
        before = service.load_record(workspace, same["dialogue_id"])
        assert named in await agent.refused(TOOL, **({"message": "More"} | same | fault))
    assert service.load_record(workspace, same["dialogue_id"]) == before


async def test_a_refused_opening_leaves_no_dialogue(workspace):
    async with connect(workspace) as agent:
        await agent.refused(TOOL, message="Hi", positions={"text": "A", "contradicts": "p1"})
    assert open_ids(workspace) == []


async def test_a_summary_is_due_every_sixth_turn_and_enters_the_prompt(workspace):
    async with connect(workspace) as agent:
        same = await begin(agent)
        results = [
            await agent.call(TOOL, message=f"Turn {n}", summary="So far" if n == 7 else "", **same)
            for n in range(2, 14)
        ]
    assert [result["turn"] for result in results if result["summary_due"]] == [6, 12]
    assert [r["turn"] for r in results if "A summary is due" in r["prompt"]] == [6, 12]
    assert state_in(results[-1]["prompt"])["summary"] == "So far"
    assert service.latest(workspace).summaries[0].turn == 6


async def test_a_resent_call_is_one_turn_but_a_later_yes_is_another(workspace, monkeypatch):
    async with connect(workspace) as agent:
        same, other = await begin(agent), await begin(agent)
        first = await agent.call(TOOL, message="yes", **same)
        assert await agent.call(TOOL, message="yes", **same) == first
        monkeypatch.setattr(service, "REPEAT_SECONDS", 0)
        assert (await agent.call(TOOL, message="yes", **same))["turn"] == 3
    assert same != other


async def test_a_closed_dialogue_leaves_the_open_list_until_it_goes_on(workspace):
    async with connect(workspace) as agent:
        same = await begin(agent, "Cache all", assumptions=["Pages repeat", "Disks are slow"])
        closed = await agent.call(TOOL, message="Enough", close=True, resolves="a1", **same)
        assert (closed["state"], ids(closed["assumptions"])) == ("closed", ["a2"])
        assert open_ids(workspace) == []
        assert (await agent.call(TOOL, message="One more thing", **same))["turn"] == 3
    assert open_ids(workspace) == [same["dialogue_id"]]


async def test_a_caller_that_answered_is_told_so_and_the_turn_is_kept(workspace):
    async with connect(workspace) as agent:
        same = await begin(agent)
        result = await agent.call(TOOL, message="Fine", question="I think Redis is best.", **same)
    assert result["turn"] == 2
    assert "left the method" in result["notes"][0]


async def test_turn_500_fits_and_says_what_it_left_out(workspace):
    same = {"dialogue_id": long_dialogue(workspace, 499).id}
    async with connect(workspace) as agent:
        result = await agent.call(TOOL, message="Back to zebras", positions=["Newest"], **same)
    state = state_in(result["prompt"])
    assert result["turn"] == 500
    assert {"p1", "p500"} <= set(ids(result["positions"])) & set(ids(state["positions"]))
    assert len(state["positions"]) + state["left_out"]["positions"] == 500
    assert f"positions: {len(result['positions'])} of 500" in result["cut"][0]
    assert result["cut"][-1].endswith("prints everything")


@pytest.mark.parametrize("filler", ["word ", '"\\', "\x01", "語"])
async def test_the_longest_texts_leave_the_prompt_whole(workspace, filler):
    huge = (filler * 20_000)[:19_990]
    async with connect(workspace) as agent:
        result = await agent.call(
            TOOL,
            **dict.fromkeys(["message", "topic", "question", "summary"], huge),
            positions=[f"{n} {huge}" for n in range(3)],
            assumptions=[huge],
        )
    assert state_in(result["prompt"])["positions"]
    assert result["cut"][-1].endswith("prints everything")


async def test_a_dialogue_goes_on_in_another_process_with_secrets_masked(root, workspace):
    async with connect(workspace) as agent:
        same = await begin(agent, "Keep sk-abcdefghij0123456789ABCD in git")
    async with spawn(root, mode="legacy") as agent:
        result = await agent.call(TOOL, message="Still here", **same)
    assert result["positions"] == [{"id": "p1", "text": "Keep [masked] in git"}]


def test_an_unknown_id_creates_no_store(root):
    result = cli(root, "call", TOOL, json.dumps({"message": "Hi", "dialogue_id": "s_0123456789ab"}))
    assert result.exit_code == 1
    assert "s_0123456789ab" in result.stderr
    assert not (root / ".ldd").exists()


async def test_the_skills_path_costs_under_half_and_leaves_out_only_the_prompt(workspace):
    example = re.search(r"```json\n(.*?)```", guides.read("socratic-dialogue/SKILL.md"), re.DOTALL)
    options = {"compact": json.loads(example[1])["compact"]}
    async with connect(workspace) as agent:
        before, full = await relay.dialogue(relay.by_tool(agent))
        after, compact = await relay.dialogue(relay.by_tool(agent), **options)
    assert after <= min(7500, before / 2)
    for one, other in zip(full, compact, strict=True):
        assert one.keys() - other.keys() == {"prompt"}
        assert {name for name in other if one[name] != other[name]} == {"dialogue_id", "next"}
    assert "x1" in compact[1]["next"]
    assert "summary" in compact[5]["next"]


async def test_an_unlinked_negation_is_pointed_out_and_can_be_linked_later(workspace):
    denial = "We should not cache checkout"
    async with connect(workspace) as agent:
        same = await begin(agent, "We should cache checkout", "Pages are slow")
        noticed = await agent.call(TOOL, message="No", positions=[denial], **same)
        link = {"text": denial, "contradicts": ["p1"]}
        linked = await agent.call(TOOL, message="Both", positions=[link], **same)
    assert noticed["possible_contradictions"] == [{"earlier": "p1", "later": "p3"}]
    assert noticed["contradictions"] == []
    assert "We should cache checkout" in noticed["notes"][0]
    assert state_in(noticed["prompt"])["seems_to_contradict"] == "p1 and p3"
    assert [(c["earlier"], c["later"]) for c in linked["contradictions"]] == [("p1", "p3")]
    assert "possible_contradictions" not in linked


@pytest.mark.parametrize(
    "move",
    [
        {"positions": {"text": "Do not cache it", "contradicts": "p1"}},
        {"positions": {"text": "Do not cache it", "refines": "p1"}},
        {"positions": "Do not cache it", "resolves": "p1"},
    ],
)
async def test_a_negation_that_the_caller_dealt_with_is_not_pointed_out(workspace, move):
    async with connect(workspace) as agent:
        result = await agent.call(TOOL, message="No", **move, **await begin(agent, "Cache it"))
    assert not {"possible_contradictions", "notes"} & result.keys()
