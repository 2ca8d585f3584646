"""The demo's agent and its client: it calls a real server, fires real hooks and runs commands."""

import json
import os
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from subprocess import STDOUT
from typing import Any

import anyio
from mcp import Client

from ldd_mcp.errors import LddError
from ldd_mcp.text import Json

#: Shows a line, given who speaks and what they say. A `scene` is a heading.
Narrate = Callable[[str, str], None]

PROGRAM = (sys.executable, "-P", "-m", "ldd_mcp")


def environment(root: Path) -> dict[str, str]:
    """The demo follows none of the user's settings, and writes only beside its project."""
    kept = {n: v for n, v in os.environ.items() if not n.startswith(("LDD_", "GIT_"))}
    return kept | {
        "LDD_PROJECT": str(root),
        "XDG_CONFIG_HOME": str(root.with_name("config")),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
        # An edit within the same second must not be hidden by stale bytecode.
        "PYTHONDONTWRITEBYTECODE": "1",
        "XDG_CACHE_HOME": str(root.with_name("cache")),
        "PYTHONPATH": str(Path(__file__).parents[2]),
    }


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise LddError(f"The demo went off its script: {otherwise}. Run `ldd-mcp doctor`.")


@dataclass(frozen=True)
class Agent:
    """One conversation. Each method that fires a hook returns what the agent was told."""

    server: Client
    root: Path
    narrate: Narrate
    conversation: str

    async def call(self, tool: str, **arguments: Any) -> Json:
        result = await self.server.call_tool(tool, arguments)
        expect(not result.is_error, f"{tool} was refused: {result.content}")
        content: Json = result.structured_content or {}
        return content

    async def hook(self, event: str, **payload: Any) -> str:
        payload |= {"session_id": self.conversation, "cwd": str(self.root)}
        done = await anyio.run_process(
            [*PROGRAM, "hook", event],
            input=json.dumps(payload).encode(),
            env=environment(self.root),
        )
        reply = json.loads(done.stdout or "{}")
        output = reply.get("hookSpecificOutput", {})
        if receipt := reply.get("systemMessage"):
            self.narrate("ldd", f"To the user alone: {receipt.removeprefix('ldd: ')}")
        return str(output.get("permissionDecisionReason") or output.get("additionalContext", ""))

    async def hear(self, prompt: str) -> str:
        self.narrate("user", prompt)
        return self._shown(await self.hook("prompt", prompt=prompt))

    async def write(self, file: str, source: str) -> str:
        path = self.root / file
        before = path.read_text(encoding="utf-8") if path.exists() else ""
        path.write_text(source, encoding="utf-8")
        self.narrate("agent", f"Writes {file}: {source.splitlines()[-1].strip()}")
        told = await self.hook(
            "edit",
            tool_input={"file_path": str(path), "content": source},
            tool_response={"originalFile": before},
        )
        return self._shown(told)

    async def shell(self, line: str) -> str:
        """The refusal, if there is one. Otherwise the line runs, between its two hooks."""
        self.narrate("agent", f"$ {line}")
        call = {"tool_name": "Bash", "tool_input": {"command": line}, "tool_use_id": line}
        if refusal := await self.hook("command", **call):
            return self._shown(refusal)
        done = await anyio.run_process(
            ["sh", "-c", line],
            cwd=self.root,
            env=environment(self.root),
            stderr=STDOUT,
            check=False,
        )
        output = done.stdout.decode(errors="replace")
        expect(not done.returncode, f"`{line}` failed: {output}")
        self.narrate("shell", output.strip().rpartition("\n")[2])
        await self.hook("failure", **call, tool_response={"stdout": output})
        return ""

    async def stop(self) -> str:
        return self._shown(await self.hook("stop"))

    async def run_tests(self, *options: str) -> str:
        """The last line of `ldd-mcp run`."""
        self.narrate("agent", f"$ {shlex.join(['ldd-mcp', 'run', *options])} -- python -m unittest")
        tests = [sys.executable, "-m", "unittest"]
        done = await anyio.run_process(
            [*PROGRAM, "run", *options, "--", *tests],
            cwd=self.root,
            env=environment(self.root),
            check=False,
        )
        return self._shown(done.stderr.decode(errors="replace").splitlines()[-1])

    def _shown(self, told: str) -> str:
        if told:
            self.narrate("ldd", told.removeprefix("ldd: "))
        return told
