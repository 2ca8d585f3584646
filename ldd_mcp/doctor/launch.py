"""Starting a server as a client would, with its program, folder and environment.

A project's settings come with its repository and are not trusted: they cannot make us start their
own programs, or choose a program's environment.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from ldd_mcp import __version__
from ldd_mcp.clients.fields import object_at, objects_at, parse_object
from ldd_mcp.clients.settings import FORWARDED, WORKSPACE
from ldd_mcp.errors import LddError
from ldd_mcp.files import MAX_BYTES
from ldd_mcp.install.command import Invocation
from ldd_mcp.install.environment import PROGRAM, PYTHON_FLAGS, launcher_python
from ldd_mcp.install.pending_edits import PendingEdits
from ldd_mcp.install.target import Target
from ldd_mcp.text import Json, one_line, pluralize, quoted

_SECONDS = 30
_CLIENT_INFO = {"name": PROGRAM, "version": __version__}
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


def safe_argv(invocation: Invocation, target: Target) -> list[str]:
    program, flags = locate(invocation, target)
    root = target.scope.root
    ours = program.parent == Path(sys.executable).parent.resolve()
    if not (target.scope.user or ours) and program.is_relative_to(root):
        raise LddError(f"{program} is inside the project and is not this ldd-mcp, so was not run.")
    if "--http" in invocation.options:
        raise LddError("The entry passes --http, where the client expects stdio. Remove that.")
    options = [word.replace(WORKSPACE, str(root)) for word in invocation.options]
    # Without -P, `python -m` would run a folder named ldd_mcp in the project.
    return [str(program), *(("-P", *flags) if flags else ()), "serve", *options]


def locate(invocation: Invocation, target: Target) -> tuple[Path, tuple[str, ...]]:
    """The program that a command ends up running, and the flags for Python if it is Python."""
    start = invocation.start
    if invocation.is_portable:
        if not shutil.which(start[0]):
            raise LddError(f"The program {quoted(start[0])} is missing.")
        git_folder = target.scope.git_folder
        python = git_folder and launcher_python(PendingEdits(target.scope), git_folder)
        falls_back = not python or (not shutil.which(python) and shutil.which(PROGRAM))
        start = (PROGRAM,) if falls_back else (str(python), *PYTHON_FLAGS)
    name = start[0]
    if not target.scope.user and Path(name).name != name:
        name = str(target.scope.root / name)
    found = shutil.which(name) if name.isprintable() else None
    if found is None:
        raise LddError(f"The program {quoted(start[0], 200)} is missing.")
    # Only the folder is resolved: an environment's python is a link, known by where it stands.
    return Path(found).parent.resolve() / Path(found).name, start[1:]


def working_folder(target: Target) -> Path:
    return target.scope.base if target.settings.starts_elsewhere else target.scope.root


def environment(target: Target, entry: dict[str, Any]) -> dict[str, str]:
    """What is added to HOME, PATH and the few others that every client always passes."""
    env = target.client.inherited_environment(entry)
    given = entry.get("env") or entry.get("environment")
    for name, value in given.items() if isinstance(given, dict) else ():
        if target.scope.user or name in FORWARDED:
            text = str(value).replace(WORKSPACE, str(target.scope.root))
            env[name] = _VARIABLE.sub(lambda match: os.environ.get(match[1], match[2] or ""), text)
    return env


async def probe(argv: list[str], cwd: Path, env: Mapping[str, str], *, legacy: bool = False) -> str:
    """What the server offered. Calls no tool, so it runs no check and asks no model."""
    # Not even an embedding model that a project's settings name may be fetched.
    offline = {**env, "HF_HUB_OFFLINE": "1"}
    server = StdioServerParameters(command=argv[0], args=argv[1:], cwd=cwd, env=offline)
    started = time.monotonic()
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        try:
            with anyio.fail_after(_SECONDS):
                transport = stdio_client(server, errlog=log)
                async with Client(transport, mode="legacy" if legacy else "auto") as client:
                    tools = (await client.list_tools()).tools
                    version = client.server_info.version if client.server_info else __version__
                    seconds = time.monotonic() - started
        # The SDK raises any kind of error here, inside nested groups.
        except Exception as error:
            log.seek(0)
            said = log.read().strip().rpartition("\n")[2]
            raise LddError(f"The server did not start: {_reason(error, said)}") from error
    text = f"The server started in {seconds:.1f} s with {pluralize(len(tools), 'tool')}."
    if version != __version__:
        text += f" It is release {one_line(version, 20)}, and this one is {__version__}."
    return text


async def listed_hooks(app_server: tuple[str, ...], root: Path) -> list[Json] | None:
    """The hooks that a client lists for a project, each with its trust. None if it cannot say."""
    program = shutil.which(app_server[0])
    if program is None or not Path(program).is_absolute():
        return None
    requests = (
        {"id": 1, "method": "initialize", "params": {"clientInfo": _CLIENT_INFO}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(root)]}},
    )
    ended = (anyio.IncompleteRead, anyio.DelimiterNotFound, anyio.BrokenResourceError)
    with suppress(OSError, *ended), anyio.move_on_after(_SECONDS):
        argv = [program, *app_server[1:]]
        async with await anyio.open_process(
            argv, stderr=subprocess.DEVNULL, cwd=Path.home()
        ) as run:
            assert run.stdin is not None
            assert run.stdout is not None
            await run.stdin.send("".join(f"{json.dumps(each)}\n" for each in requests).encode())
            lines, reply = BufferedByteReceiveStream(run.stdout), Json()
            while reply.get("id") != 2:
                reply = parse_object(await lines.receive_until(b"\n", MAX_BYTES))
            if projects := objects_at(object_at(reply, "result"), "data"):
                return objects_at(projects[0], "hooks")
    return None


def _reason(error: BaseException, said: str) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"it gave no answer in {_SECONDS} s."
    return one_line(said or str(error) or type(error).__name__, 400).rstrip(".") + "."
