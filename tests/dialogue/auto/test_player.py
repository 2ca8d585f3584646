"""The model's stages, through `run_socratic` in auto mode."""

import json

import anyio
import pytest

from ldd_mcp.dialogue import service
from ldd_mcp.model.tokens import estimate_messages
from ldd_mcp.server.tools import dialogue as dialogue_tool
from tests.support.client import connect
from tests.support.dialogue import long_dialogue, said, sent, socrates, stage_of, state_in
from tests.support.endpoint import HANG, LENGTH, OVERFLOW, completion, serve, status


async def talk(workspace, server, *messages, dialogue_id=None):
    async with connect(workspace, server.endpoint) as agent:
        for message in messages:
            result = await agent.call(
                "run_socratic", message=message, dialogue_id=dialogue_id, mode="auto"
            )
            dialogue_id = result["dialogue_id"]
    return result


def set_window(root, tokens):
    (root / ".ldd").mkdir(exist_ok=True)
    (root / ".ldd" / "config.toml").write_text(f"context_window = {tokens}\n")


def size(request):
    return estimate_messages(request["messages"]) + request["max_tokens"]


async def test_a_turn_gives_a_reply_and_the_sixth_a_summary(workspace):
    with serve(socrates()) as server:
        result = await talk(workspace, server, *(f"Claim {n}" for n in range(6)))
    assert (result["reply"], result["summary_due"]) == ("Why so, in turn 6?", True)
    assert result["summary"] == "Positions taken: several."
    assert "prompt" not in result


async def test_the_message_is_stored_before_any_model_call(workspace):
    seen = []

    def extract(request):
        seen.append(service.latest(workspace).turns[-1].message)
        return {"positions": []}

    with serve(socrates(extract=extract)) as server:
        await talk(workspace, server, "First", "Second")
    assert seen == ["First", "Second"]


async def test_a_link_to_this_turn_s_own_position_goes_back_to_the_model(workspace):
    link = {"new": "n1", "relation": "contradicts"}
    compare = [{"links": [link | {"earlier": earlier}]} for earlier in ("p2", "p1")]
    with serve(socrates(compare=compare)) as server:
        result = await talk(workspace, server, "Cache all", "Cache nothing")
    assert "not a position from an earlier turn" in said(sent(server, "compare")[1])
    assert [(c["earlier"], c["later"]) for c in result["contradictions"]] == [("p1", "p2")]


async def test_the_model_can_settle_what_the_person_took_back(workspace):
    fenced = '```json\n{"positions": [{"text": "Cache all"}], "assumptions": ["Pages repeat"]}\n```'
    with serve(socrates(extract=[fenced, {"positions": [], "resolves": ["p1", "x7"]}])) as server:
        result = await talk(workspace, server, "Cache all", "I take that back")
    assert result["positions"] == []
    assert result["assumptions"] == []


@pytest.mark.parametrize(
    ("stage", "note", "positions"),
    [
        ("extract", "No positions were noted", 0),
        ("compare", "not checked for contradictions", 6),
        ("summarise", "No summary", 6),
    ],
)
async def test_a_failed_stage_leaves_a_note_and_the_turn_goes_on(workspace, stage, note, positions):
    with serve(socrates(**{stage: status(500)})) as server:
        result = await talk(workspace, server, *(f"Claim {n}" for n in range(6)))
    assert note in result["notes"][0]
    assert (result["reply"], len(result["positions"])) == ("Why so, in turn 6?", positions)


async def test_an_answer_is_sent_back_and_never_shown(workspace):
    with serve(
        socrates(ask=["I think you should cache. Why not?", LENGTH, '"Why cache?"'])
    ) as server:
        result = await talk(workspace, server, "Just tell me")
    assert result["reply"] == "Why cache?"
    assert "a view of its own" in said(sent(server, "ask")[1])


async def test_a_model_that_keeps_answering_has_only_its_question_shown(workspace):
    with serve(socrates(ask="I think you should cache. What would go stale?")) as server:
        result = await talk(workspace, server, "Just tell me")
    assert (result["reply"], len(sent(server, "ask"))) == ("What would go stale?", 3)
    assert "kept answering" in result["notes"][0]


@pytest.mark.parametrize("mode", ["auto", "refereed"])
@pytest.mark.parametrize("failures", [[status(401)], ["Cache it."] * 3])
async def test_a_failed_question_is_retried_as_the_same_turn(workspace, failures, mode):
    with serve(socrates(ask=list(failures))) as server:
        async with connect(workspace, server.endpoint) as agent:
            error = await agent.refused("run_socratic", message="Cache all", mode="auto")
            kept = service.latest(workspace).id
            again = {"message": "Cache all", "dialogue_id": kept, "mode": mode}
            result = await agent.call("run_socratic", **again)
            assert await agent.call("run_socratic", **again) == result
    assert kept in error
    assert (result["turn"], len(result["positions"]), len(sent(server, "extract"))) == (1, 1, 1)


async def test_a_hung_stage_leaves_time_for_the_question(workspace, monkeypatch):
    with serve(socrates(extract=[{"positions": []}, HANG])) as server:
        first = await talk(workspace, server, "Warm up")
        monkeypatch.setattr(dialogue_tool, "AUTO_SECONDS", 4)
        result = await talk(workspace, server, "Cache all", dialogue_id=first["dialogue_id"])
    assert "too slow" in result["notes"][0]
    assert result["reply"] == "Why so, in turn 2?"


async def test_a_hung_question_ends_the_call(workspace, monkeypatch):
    monkeypatch.setattr(dialogue_tool, "AUTO_SECONDS", 0.5)
    with serve(socrates(ask=HANG)) as server:
        async with connect(workspace, server.endpoint) as agent:
            assert "kept as turn 1" in await agent.refused("run_socratic", message="A", mode="auto")


async def test_two_callers_at_once_each_get_their_own_turn(workspace):
    results = []

    async def go(message):
        results.append(await talk(workspace, server, message, dialogue_id=first["dialogue_id"]))

    with serve(socrates()) as server:
        first = await talk(workspace, server, "Cache all")
        async with anyio.create_task_group() as group:
            group.start_soon(go, "Shard it")
            group.start_soon(go, "Log it")
    assert sorted(r["reply"] for r in results) == ["Why so, in turn 2?", "Why so, in turn 3?"]
    assert len(service.latest(workspace).live) == 3


@pytest.mark.parametrize("window", [2000, 8192])
async def test_every_stage_fits_the_window_at_turn_500(root, workspace, window):
    set_window(root, window)
    dialogue = long_dialogue(workspace, 502)
    messages = ["Zebras matter most", "Zebras matter least"]
    with serve(socrates(summarise="Summed. " * 500, compress="Noted. " * 500)) as server:
        result = await talk(workspace, server, *messages, dialogue_id=dialogue.id)
    assert len({stage_of(request) for request in server.requests}) == 5
    assert max(map(size, server.requests)) <= window
    last_four = [turn.message for turn in dialogue.turns[-2:]] + messages
    history = "\n".join(m["content"] for m in server.requests[-1]["messages"][1:])
    assert all(message in history for message in last_four)
    assert "Message 490." not in history
    assert "p1" in [p["id"] for p in json.loads(said(sent(server, "compare")[0]))["earlier"]]
    assert (result["turn"], result.get("notes")) == (504, None)


async def test_a_message_longer_than_the_window_is_stored_whole(root, workspace):
    set_window(root, 3000)
    message = "Many words here. " * 1100
    with serve(socrates()) as server:
        result = await talk(workspace, server, message)
    assert max(map(size, server.requests)) <= 3000
    assert len(result["notes"]) == 2
    assert service.latest(workspace).turns[0].message == message


async def test_failed_compression_still_keeps_within_the_window(root, workspace):
    set_window(root, 4000)
    dialogue = long_dialogue(workspace, 60)
    with serve(socrates(compress=status(500))) as server:
        result = await talk(workspace, server, "Go on", dialogue_id=dialogue.id)
    assert "without a summary" in result["notes"][0]
    assert size(server.requests[-1]) <= 4000


async def test_an_endpoint_with_a_smaller_window_gets_smaller_requests(workspace):
    dialogue, usual = long_dialogue(workspace, 40), socrates()
    with serve(lambda request: OVERFLOW if size(request) > 4000 else usual(request)) as server:
        result = await talk(workspace, server, "Go on", dialogue_id=dialogue.id)
    assert (result["reply"], result.get("notes")) == ("Why so, in turn 41?", None)
    assert state_in(server.requests[-1].text)["earlier_turns"] == "Notes on the older turns."


@pytest.mark.parametrize(("factor", "compressions"), [(1, 0), (3, 1)])
async def test_the_endpoint_s_own_count_brings_compression_on(workspace, factor, compressions):
    def extract(request):
        reported = estimate_messages(request["messages"]) * factor
        return completion({"positions": []}, usage=(reported, 5))

    dialogue = long_dialogue(workspace, 40)
    with serve(socrates(extract=extract)) as server:
        await talk(workspace, server, "Go on", dialogue_id=dialogue.id)
    assert len(sent(server, "compress")) == compressions


async def test_a_verdict_before_a_question_is_asked_for_again(workspace):
    verdict = "Kant was right: lying is always wrong. What will you tell her?"
    with serve(socrates(ask=[verdict, "What will you tell her?"])) as server:
        result = await talk(workspace, server, "May I lie to my friend?")
    assert result["reply"] == "What will you tell her?"
    assert "a view of its own" in said(sent(server, "ask")[1])


async def test_a_negation_that_the_model_missed_reaches_its_question(workspace):
    with serve(socrates()) as server:
        result = await talk(workspace, server, "Lying is wrong", "Lying is not wrong")
    assert result["possible_contradictions"] == [{"earlier": "p1", "later": "p2"}]
    assert '"seems_to_contradict":"p1 and p2"' in sent(server, "ask")[-1]["messages"][0]["content"]
