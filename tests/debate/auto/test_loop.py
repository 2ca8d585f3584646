import threading
import time
from dataclasses import replace

import anyio
import pytest

from ldd_mcp.config import Endpoint
from ldd_mcp.debate import record_format, service
from ldd_mcp.debate.auto.player import LOOKUPS, ROUNDS
from ldd_mcp.debate.report import markdown
from ldd_mcp.model.tokens import estimate_tokens
from ldd_mcp.server.tools import debate as debate_tool
from tests.support.client import connect
from tests.support.debate import FRAMING, RULING, TURNS, argue, claim, furnish, player, reply
from tests.support.endpoint import OVERFLOW, serve, slow, status

TOOL = "run_dialectic"
AUTO = FRAMING | {"mode": "auto"}


@pytest.fixture(autouse=True)
def notes(root):
    furnish(root)


def configure(root, text):
    (root / ".ldd").mkdir(exist_ok=True)
    (root / ".ldd/config.toml").write_text(text)


def only_debate(workspace):
    with workspace.store.read() as db:
        ((debate_id,),) = db.execute("SELECT id FROM records")
    return service.load(workspace, debate_id)


async def test_the_same_moves_leave_the_same_record_in_both_modes(workspace):
    with serve(player()) as server:
        async with connect(workspace, server.endpoint) as agent:
            auto = await agent.call(TOOL, **AUTO)
            asked = len(server.requests)
            last = await argue(agent, TURNS)
            by_hand = await agent.call(TOOL, debate_id=last["debate_id"], ruling=RULING)
    assert len(server.requests) == asked
    assert server.requests[-1].text == last["prompt"]
    assert auto["report"] == by_hand["report"]
    one, two = (service.load_record(workspace, r["debate_id"]) for r in (auto, by_hand))
    assert record_format.from_record(one).moves == record_format.from_record(two).moves
    assert markdown(one) == markdown(replace(two, id=one.id, opened_at=one.opened_at))


async def test_the_schema_asks_for_what_the_move_needs(workspace):
    with serve(player()) as server:
        async with connect(workspace, server.endpoint) as agent:
            await agent.call(TOOL, **AUTO)
    opening, second, *_, ruling = (
        request["response_format"]["json_schema"]["schema"]["properties"]
        for request in server.requests
        if request.shape != "Research"
    )
    assert list(opening) == ["claims"]
    assert second["answers"]["items"]["properties"]["point"]["enum"] == ["A1", "A2"]
    assert second["answers"]["minItems"] == 2
    assert ruling["outcome"]["enum"] == ["convinced", "crux", "continue"]


async def test_each_move_is_reported_as_progress(workspace):
    told = []

    async def listen(done, total, message):
        told.append((done, message))

    with serve(player()) as server:
        async with connect(workspace, server.endpoint) as agent:
            await agent.client.call_tool(TOOL, AUTO, progress_callback=listen)
    assert told[0] == (1, "Turn 1, side A: 2 claims (1 verified)")
    assert told[-1] == (6, "The referee ruled: convinced")


async def test_research_is_bounded_and_keeps_to_the_file_rules(workspace, root):
    (root / ".gitignore").write_text("*.env")
    for name in ("a.env", "../outside.md"):
        (root / name).write_text("writers launch on Tuesday")

    def greedy(request):
        fresh = [f"word{len(server.requests)}x{n}" for n in range(9)]
        return {"search": ["writers", *fresh], "read": ["notes.md:5", "a.env", "../outside.md"]}

    with serve(player(research=greedy)) as server:
        async with connect(workspace, server.endpoint) as agent:
            assert (await agent.call(TOOL, **AUTO))["state"] == "closed"
    assert len(server.requests) == len(TURNS) * (ROUNDS + 1) + 1
    first_turn = server.requests[ROUNDS].text
    assert "notes.md:3| Eight writers lost 3 jobs" in first_turn
    assert "5| No server is needed." in first_turn
    assert first_turn.count("Search for") <= ROUNDS * LOOKUPS
    assert "Eight writers" not in server.requests[ROUNDS + 1].text
    assert not any("Tuesday" in request.text for request in server.requests)


async def test_a_model_may_skip_research_or_fail_at_it(workspace):
    with serve([TURNS[0], "I would rather not.", *TURNS[1:], RULING]) as server:
        async with connect(workspace, server.endpoint) as agent:
            assert (await agent.call(TOOL, **AUTO))["winner"] == "B"


async def test_an_endpoint_without_structured_output_can_debate(workspace):
    moves = player()

    def plain(request):
        return (
            status(400, "No response_format.") if "response_format" in request else moves(request)
        )

    with serve(plain) as server:
        async with connect(workspace, server.endpoint) as agent:
            assert (await agent.call(TOOL, **AUTO))["state"] == "closed"


async def test_a_refused_turn_goes_back_to_the_model(workspace):
    with serve(player([TURNS[0], reply(["A1"]), *TURNS[1:], RULING])) as server:
        async with connect(workspace, server.endpoint) as agent:
            assert (await agent.call(TOOL, **AUTO))["turns"] == 5
    assert sum("leaves 1 point unanswered: A2" in r.text for r in server.requests) == 1


@pytest.mark.parametrize(
    ("failure", "named"), [([status(401)], "HTTP 401"), ([reply([])] * 3, "no valid move")]
)
async def test_a_failure_keeps_the_finished_turns_and_the_debate_goes_on(workspace, failure, named):
    with serve(player([*TURNS[:2], *failure, *TURNS[2:], RULING])) as server:
        async with connect(workspace, server.endpoint) as agent:
            text = await agent.refused(TOOL, **AUTO)
            debate = only_debate(workspace)
            assert named in text
            assert f"Debate {debate.id} is open and keeps its 2 finished turns" in text
            assert (await agent.call(TOOL, debate_id=debate.id))["state"] == "closed"


async def test_a_stopped_debate_keeps_its_model_or_is_finished_by_hand(workspace):
    with serve(player([TURNS[0], status(401)])) as server:
        async with connect(workspace, server.endpoint) as agent:
            await agent.refused(TOOL, **AUTO)
            at = {"debate_id": only_debate(workspace).id}
            assert (await agent.call(TOOL, **at, mode="refereed"))["points"] == ["A1", "A2"]
        async with connect(workspace, Endpoint("stronger", server.url)) as agent:
            assert "same model" in await agent.refused(TOOL, **at)
    async with connect(workspace) as agent:
        assert "prompt" in await agent.call(TOOL, **at)
        assert (await agent.call(TOOL, **at, turn=TURNS[1]))["speaker"] == "A"


async def test_a_model_slower_than_a_call_gets_on_across_calls(workspace, monkeypatch):
    monkeypatch.setattr(debate_tool, "AUTO_SECONDS", 0.02)
    with serve(player([slow(move, 0.1) for move in (*TURNS, RULING)])) as server:
        async with connect(workspace, server.endpoint) as agent:
            result = await agent.call(TOOL, **AUTO)
            assert (result["state"], result["turns"]) == ("open", 0)
            assert "call again" in result["next"]
            with anyio.fail_after(60):
                while result["state"] == "open":
                    result = await agent.call(TOOL, debate_id=result["debate_id"])
    assert len(server.requests) == 2 * len(TURNS) + 1


async def test_no_new_move_begins_while_nobody_waits(workspace, monkeypatch):
    monkeypatch.setattr(debate_tool, "AUTO_SECONDS", 0)
    with serve(player()) as server:
        async with connect(workspace, server.endpoint) as agent:
            await agent.call(TOOL, **AUTO)
            with anyio.fail_after(60):
                while not only_debate(workspace).turns:
                    await anyio.sleep(0.02)
            await anyio.sleep(0.3)
    assert len(server.requests) == 2


async def test_a_move_that_another_player_made_first_is_dropped(workspace, monkeypatch):
    monkeypatch.setattr(debate_tool, "AUTO_SECONDS", 0.05)
    overtaken, moves = threading.Event(), player([{"claims": claim("Late.")}, *TURNS[1:], RULING])
    with serve(lambda request: overtaken.wait(60) and moves(request)) as server:
        async with connect(workspace, server.endpoint) as agent:
            at = {"debate_id": (await agent.call(TOOL, **AUTO))["debate_id"]}
            deadline = time.monotonic() + 60
            while not server.requests and time.monotonic() < deadline:
                await anyio.sleep(0.02)
            await agent.call(TOOL, **at, turn=TURNS[0])
            overtaken.set()
            monkeypatch.setattr(debate_tool, "AUTO_SECONDS", 60)
            assert (await agent.call(TOOL, **at))["state"] == "closed"
    assert "Late." not in str(only_debate(workspace))


async def test_the_token_budget_holds_across_moves_and_calls(workspace, root):
    configure(root, "token_budget = 1500")
    with serve(player()) as server:
        async with connect(workspace, server.endpoint) as agent:
            assert "token_budget" in await agent.refused(TOOL, **AUTO)
            debate, asked = only_debate(workspace), len(server.requests)
            assert "token_budget" in await agent.refused(TOOL, debate_id=debate.id)
    assert debate.turns
    assert len(server.requests) == asked
    assert record_format.tokens_spent(service.load_record(workspace, debate.id)) == 120 * asked


async def test_prompts_shrink_to_a_window_smaller_than_the_setting(workspace):
    moves = player()

    def small(request):
        return OVERFLOW if estimate_tokens(request.text) > 4000 else moves(request)

    with serve(small) as server:
        async with connect(workspace, server.endpoint) as agent:
            assert (await agent.call(TOOL, **AUTO, context="fact " * 4000))["state"] == "closed"


async def test_a_model_is_never_asked_to_run_a_command(workspace, root):
    configure(root, "context_window = 4000")
    with serve(player()) as server:
        async with connect(workspace, server.endpoint) as agent:
            await agent.call(TOOL, **AUTO, context="A long setting. " * 1000)
    assert any("shortened to fit" in request.text for request in server.requests)
    for request in server.requests:
        assert not any(word in request.text for word in ("ldd-mcp", "command", "shell"))
