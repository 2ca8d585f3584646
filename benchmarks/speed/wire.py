"""A bare JSON-RPC client over stdio, so that the times are the servers' and not a client's."""

import json
import os
import subprocess
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Self

Json = dict[str, Any]


def environment() -> dict[str, str]:
    """No keys, models or Python switches of the caller's."""
    return {name: os.environ[name] for name in ("PATH", "HOME", "LANG") if name in os.environ}


class Wire:
    def __init__(self, command: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        began = time.perf_counter()
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment() | dict(env or {}),
        )
        self._sent = 0
        self.times: defaultdict[str, list[float]] = defaultdict(list)
        client = {"name": "benchmark", "version": "1"}
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
        self._request("initialize", hello)
        self._send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        self.tools: list[Json] = self._request("tools/list", {})["tools"]
        self.start_ms = (time.perf_counter() - began) * 1000

    def call(self, tool: str, arguments: Json) -> Json:
        began = time.perf_counter()
        result = self._request("tools/call", {"name": tool, "arguments": arguments})
        self.times[tool].append((time.perf_counter() - began) * 1000)
        if result.get("isError"):
            raise RuntimeError(f"{tool} was refused: {result['content']}")
        content: Json = result.get("structuredContent", {})
        return content

    def megabytes(self) -> float:
        """Resident memory."""
        command = ["ps", "-o", "rss=", "-p", str(self._process.pid)]
        return int(subprocess.check_output(command)) / 1024

    def _request(self, method: str, params: Json) -> Json:
        self._sent += 1
        self._send({"jsonrpc": "2.0", "id": self._sent, "method": method, "params": params})
        assert self._process.stdout
        while (reply := json.loads(self._process.stdout.readline())).get("id") != self._sent:
            pass
        result: Json = reply["result"]
        return result

    def _send(self, message: Json) -> None:
        assert self._process.stdin
        self._process.stdin.write(json.dumps(message).encode() + b"\n")
        self._process.stdin.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        self._process.communicate()
