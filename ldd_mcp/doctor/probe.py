"""Starting a server the way a client does, and asking for its tools."""

import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from ldd_mcp import __version__
from ldd_mcp.errors import LddError
from ldd_mcp.text import one_line, pluralize

_SECONDS = 30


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


def _reason(error: BaseException, said: str) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"it gave no answer in {_SECONDS} s."
    return one_line(said or str(error) or type(error).__name__, 400).rstrip(".") + "."
