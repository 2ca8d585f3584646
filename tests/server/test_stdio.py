import json
import os
import signal
import socket
import subprocess

import pytest

from tests.faults.wire import Wire
from tests.support.chains import card, doubt, open_chain, step
from tests.support.client import PROGRAM, spawn


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_chain_runs_in_both_protocol_eras(root, mode):
    async with spawn(root, "--check", "tests=test 1 = 2", mode=mode) as agent:
        # A lone surrogate can arrive inside a JSON string, and would kill the SDK's writer.
        broken = '[{"text": "half \\ud800 a pair\\u0000", "probability": 0.5, "impact": 1}]'
        chain_id = await open_chain(agent)
        revised = await step(agent, chain_id, antitheses=broken)
        outcome = await agent.call("log_outcome", chain_id=chain_id, check="tests")
    assert revised["dominant"]["text"] == "half \ufffd a pair\ufffd"
    assert (outcome["verified_by"], outcome["correct"]) == ("check", False)


async def test_a_chain_goes_on_after_the_server_is_killed(root):
    def send(number, method, **params):
        request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        print(json.dumps(request), file=server.stdin, flush=True)
        return json.loads(server.stdout.readline())["result"]

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*PROGRAM, "serve"], cwd=root, **pipes) as server:
        client = {"name": "first-client", "version": "1"}
        send(1, "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        opening = {"task": "t", "task_type": "code", "thesis": "One."}
        opened = send(2, "tools/call", name="prime_antithesis", arguments=opening)
        chain_id = opened["structuredContent"]["chain_id"]
        move = {"chain_id": chain_id, "thesis": "One.", "prior": 0.9, "antitheses": [doubt()]}
        first = send(3, "tools/call", name="log_step", arguments=move)["structuredContent"]
        os.kill(server.pid, signal.SIGKILL)
    async with spawn(root) as agent:
        assert await agent.call("log_step", **move) == first
        assert (await step(agent, chain_id, "Two."))["step"] == 2
        await agent.call("log_outcome", chain_id=chain_id, answer="1", ground_truth="1")
        assert (await card(agent))["agents"][0]["agent"] == "first-client"


HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}


def line(number, method, params):
    request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
    return json.dumps(request, ensure_ascii=False).encode() + b"\r\n"


def test_one_socket_carries_split_requests_and_more_replies_than_it_holds(root):
    ours, theirs = socket.socketpair()
    with ours, subprocess.Popen([*PROGRAM, "serve"], cwd=root, stdin=theirs, stdout=theirs) as run:
        theirs.close()
        with ours.makefile("rb") as replies:
            for byte in line("é", "initialize", HELLO):
                ours.sendall(bytes([byte]))
            assert json.loads(replies.readline())["id"] == "é"
            ours.sendall(b"".join(line(number, "tools/list", {}) for number in range(100)))
            answered = [json.loads(replies.readline()) for _ in range(100)]
        ours.shutdown(socket.SHUT_WR)
    assert sorted(reply["id"] for reply in answered) == list(range(100))
    assert run.returncode == 0


def test_a_file_serves_as_input_too(root):
    (root / "requests").write_bytes(line(1, "initialize", HELLO))
    with (root / "requests").open("rb") as requests:
        run = subprocess.run([*PROGRAM, "serve"], cwd=root, stdin=requests, capture_output=True)
    assert json.loads(run.stdout)["result"]["serverInfo"]["name"] == "ldd"


def test_serve_warns_of_a_check_whose_pipe_hides_its_status(root):
    with Wire(root, "--check", "piped=false | tail -5", "--check", "plain=false") as server:
        (warning,) = server.log.splitlines()
    assert warning.startswith('Warning: check "piped"')
