"""Many agents at once, against one HTTP server on loopback."""

import json
import re
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from http.client import HTTPConnection
from itertools import islice

from benchmarks.speed.wire import Json, environment
from benchmarks.speed.workload import AGENT, Plan, Plans, play

_VERSION = "2026-07-28"
_META = {
    "io.modelcontextprotocol/protocolVersion": _VERSION,
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": {"name": AGENT, "version": "1"},
}


@dataclass
class Load:
    times: list[float] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    seconds: float = 0.0


def run(serve: Sequence[str], plans: Plans, *, agents: int, chains_each: int) -> Load:
    """Each agent plays its chains with no pause between calls."""
    load = Load()
    work = [list(islice(plans, chains_each)) for _ in range(agents)]
    command = [*serve, "--http", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment()) as server:
        try:
            assert server.stderr
            port = int(re.findall(r":(\d+)/mcp", server.stderr.readline())[0])
            _agent(port, [next(plans)], Load())
            began = time.perf_counter()
            with ThreadPoolExecutor(agents) as pool:
                list(pool.map(lambda own: _agent(port, own, load), work))
            load.seconds = time.perf_counter() - began
        finally:
            server.terminate()
    return load


def _agent(port: int, plans: Sequence[Plan], load: Load) -> None:
    def call(tool: str, arguments: Json) -> Json:
        params = {"name": tool, "arguments": arguments, "_meta": _META}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        headers = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": _VERSION,
            "Mcp-Method": "tools/call",
            "Mcp-Name": tool,
        }
        began = time.perf_counter()
        connection.request("POST", "/mcp", body.encode(), headers)
        reply = json.load(connection.getresponse())
        load.times.append((time.perf_counter() - began) * 1000)
        if "result" not in reply or reply["result"].get("isError"):
            raise ValueError(reply)
        content: Json = reply["result"]["structuredContent"]
        return content

    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        for plan in plans:
            try:
                play(call, plan)
            except (OSError, ValueError) as error:
                load.errors.append(repr(error))
                connection.close()
