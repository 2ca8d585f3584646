import os
import re
import subprocess
from contextlib import contextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from ldd_mcp.server.http import host_names
from tests.support.chains import open_chain, primers, step
from tests.support.client import PROGRAM, Agent

TOKEN = "a-long-enough-test-token"
HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    },
}


@contextmanager
def serving(root, *flags, **env):
    command = [*PROGRAM, "serve", "--http", "--port", "0", "--project", root, *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | env) as run:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/mcp", run.stderr.readline())[0]
        finally:
            run.terminate()


def status(url, **headers):
    accept = {"Accept": "application/json, text/event-stream"}
    return httpx2.post(url, json=HELLO, headers=accept | headers, timeout=60).status_code


async def test_two_agents_share_one_memory_and_can_send_a_report_as_text(root):
    thesis = "The webhook retries are idempotent"
    report = '<testsuite><testcase name="t"><failure message="twice"/></testcase></testsuite>'
    with serving(root) as url:
        async with Client(url) as first, Client(url, mode="legacy") as second:
            agent = Agent(first)
            chain_id = await open_chain(agent, thesis)
            await step(agent, chain_id, thesis)
            await agent.call("log_outcome", chain_id=chain_id, junit_xml=report, lesson="Twice.")
            assert await primers(Agent(second), thesis, "lesson")
        assert status(url, Host="evil.example") == 421
        assert status(url, Origin="http://evil.example") == 403
        assert status(url, Origin="http://localhost:3000") == 200


async def test_a_token_is_required_once_set_and_the_headers_are_still_checked(root):
    bearer = {"Authorization": f"Bearer {TOKEN}"}
    with serving(root, "--allow-host", "ldd.example", LDD_TOKEN=TOKEN) as url:
        assert status(url) == status(url, Authorization=f"Bearer {TOKEN}x") == 401
        assert status(url, Host="ldd.example", **bearer) == 200
        assert status(url, Host="evil.example", **bearer) == 421
        assert status(url, Origin="https://evil.example", **bearer) == 403
        async with (
            httpx2.AsyncClient(headers=bearer, timeout=60) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            assert (await Agent(client).call("cot_health"))["task_types"] == []


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--http", "--host", "0.0.0.0"], "needs a bearer token"),
        (["--http", "--allow-host", "ldd.example"], "needs a bearer token"),
        (["--http", "--token", "short"], "too short"),
        (["--port", "1"], "need --http"),
        (["--check", "pytest"], "NAME=COMMAND"),
    ],
)
def test_an_unsafe_or_mistaken_start_is_refused_before_listening(root, flags, named):
    run = subprocess.run([*PROGRAM, "serve", *flags], cwd=root, capture_output=True, text=True)
    assert (run.returncode != 0, named in run.stderr, run.stdout) == (True, True, "")


def test_listening_everywhere_does_not_accept_every_host():
    names = host_names("0.0.0.0", ["fd00::1"])
    assert "[fd00::1]" in names
    assert not {"0.0.0.0", "*"} & set(names)
