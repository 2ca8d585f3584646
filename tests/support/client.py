"""Reaching the product as its users do: through an MCP client or the command line."""

import json
import os
import signal
import sys
from contextlib import asynccontextmanager

from click.testing import CliRunner
from mcp import Client, StdioServerParameters
from mcp.types import Implementation

from ldd_mcp.cli.root import root as program
from ldd_mcp.server.app import build_server

PROGRAM = [sys.executable, "-m", "ldd_mcp"]


def allow_interrupt():
    """A `preexec_fn`. A suite started in a shell's background would pass on an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Agent:
    """Calls tools, and holds every result to the rules that all of them share."""

    def __init__(self, client):
        self.client = client

    async def call(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        text = result.content[0].text
        assert not result.is_error, text
        assert json.loads(text) == result.structured_content
        assert len(text) < 12_000
        assert result.structured_content["next"]
        return result.structured_content

    async def refused(self, tool, /, **arguments):
        """The text of the refusal that this call must get."""
        result = await self.client.call_tool(tool, arguments)
        text = result.content[0].text
        assert result.is_error, text
        assert "a fault of its own" not in text
        return text


@asynccontextmanager
async def connect(workspace, endpoint=None, *, mode="auto", name="tester"):
    """An agent on an in-process server. Open it inside the test, never in a fixture."""
    info = Implementation(name=name, version="1")
    async with Client(build_server(workspace, endpoint), mode=mode, client_info=info) as client:
        yield Agent(client)


@asynccontextmanager
async def spawn(root, *flags, mode="auto", env=None):
    """An agent on a real server process, over stdio."""
    server = StdioServerParameters(
        command=PROGRAM[0],
        args=[*PROGRAM[1:], "serve", "--project", str(root), *flags],
        env={**os.environ, **(env or {})},
    )
    async with Client(server, mode=mode) as client:
        yield Agent(client)


def cli(root, *words, input=None, env=None):
    """Run a command in this process, in the project at `root`. Not for use in async tests."""
    env = {"LDD_PROJECT": str(root), **(env or {})}
    words = [str(word) for word in words]
    return CliRunner().invoke(program, words, input=input, env=env, catch_exceptions=False)
