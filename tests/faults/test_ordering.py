"""Calls on one record keep their order, and hold up no other record."""

import json
import random
import re
import sys

import anyio
import pytest
from mcp import Client

from tests.faults.wire import DOUBT, Wire, until
from tests.server.test_http import serving
from tests.support.chains import open_chain
from tests.support.client import Agent
from tests.support.debate import FRAMING

# Runs until the test lets it end.
HELD = (
    f'held={sys.executable} -c "import os, time\n'
    "open('started', 'w').close()\nwhile not os.path.exists('go'): time.sleep(0.01)\""
)


def chain_calls(rng):
    def one():
        thesis = f"Idea {rng.randrange(4)} works."
        step = {"thesis": thesis, "prior": rng.choice([0.2, 0.9]), "antitheses": [DOUBT]}
        verdict = {"correct": rng.random() < 0.5, "evidence": "Ran it.", "amend": True}
        calls = [("log_step", step)] * 4 + [("cot_health", {}), ("log_outcome", verdict)]
        return rng.choice([*calls, ("log_outcome", {"answer": "1", "ground_truth": "2"})])

    return [one() for _ in range(6)]


def debate_calls(rng):
    turn = {"claims": [{"text": f"Queue {rng.randrange(9)} loses jobs on restart."}]}
    return [("run_dialectic", rng.choice([{}, {"turn": turn}])) for _ in range(4)]


def dialogue_calls(rng):
    return [("run_socratic", {"message": f"Point {rng.random()}."}) for _ in range(4)]


def open_record(server, calls, number):
    if calls is chain_calls:
        # A task type of its own, so that no earlier chain changes its results.
        return {"chain_id": server.open_chain(task_type=f"type{number:03}")}
    if calls is debate_calls:
        return {"debate_id": server.call("run_dialectic", **FRAMING)["debate_id"]}
    return {"dialogue_id": server.call("run_socratic", message="Hello.")["dialogue_id"]}


def comparable(outcome):
    if isinstance(outcome, dict) and "chain" in outcome:
        outcome = outcome["chain"]
    varying = r"\b[cdsl]_[0-9a-f]{6,}|type\d{3}|\d{4}-\d\d-\d\dT[\d:.]+Z"
    return re.sub(varying, "*", json.dumps(outcome))


def test_calls_sent_without_waiting_give_what_they_give_one_at_a_time(root):
    with Wire(root) as server:
        for seed in range(40):
            calls = (chain_calls, chain_calls, debate_calls, dialogue_calls)[seed % 4]
            script = calls(random.Random(seed))
            record = open_record(server, calls, 2 * seed)
            in_turn = [server.attempt(tool, **record, **sent) for tool, sent in script]
            record = open_record(server, calls, 2 * seed + 1)
            numbers = [server.begin(tool, **record, **sent) for tool, sent in script]
            at_once = [server.outcome(number) for number in numbers]
            assert list(map(comparable, at_once)) == list(map(comparable, in_turn)), seed


def test_a_cancelled_call_leaves_the_queue_and_other_records_go_on(root):
    with Wire(root, "--check", HELD) as server:
        chain_id = server.open_chain()
        check = server.begin("log_outcome", chain_id=chain_id, check="held")
        cancelled = server.begin("log_outcome", chain_id=chain_id, lesson="Never stored.")
        health = server.begin("cot_health", chain_id=chain_id)
        until((root / "started").exists)
        server.notify("notifications/cancelled", requestId=cancelled)
        server.call("log_outcome", chain_id=server.open_chain(), correct=True, evidence="Ran it.")
        assert not server.answered(health)
        (root / "go").touch()
        assert server.outcome(check)["correct"]
        assert server.outcome(health)["chain"]["state"] == "complete"
        assert "Never stored" not in json.dumps(server.call("cot_health", chain_id=chain_id))


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_order_holds_across_http_connections(root, mode):
    with serving(root, "--check", HELD) as url:
        async with Client(url, mode=mode) as first, Client(url, mode=mode) as second:
            one, other = Agent(first), Agent(second)
            chain_id, seen = await open_chain(one), []

            async def look():
                seen.append((await other.call("cot_health", chain_id=chain_id))["chain"]["state"])

            async with anyio.create_task_group() as group:
                group.start_soon(lambda: one.call("log_outcome", chain_id=chain_id, check="held"))
                await anyio.to_thread.run_sync(until, (root / "started").exists)
                group.start_soon(look)
                await open_chain(other)
                (root / "go").touch()
    assert seen == ["complete"]
