"""Serving on standard input and output.

The SDK hands each read, write and flush to a worker thread, which takes as long as a small call
itself. Pipes and sockets, which is what clients give us, can wait in the event loop instead.
"""

import os
import select
import stat
import sys
from collections.abc import AsyncIterator
from typing import Any

import anyio
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

_READ_SIZE = 65_536


async def serve(server: Server[Any]) -> None:
    """Serve until the input ends. The process's standard streams are not given back."""
    streams: tuple[Any, ...] = ()
    if sys.platform != "win32" and _can_wait_on(0) and _can_wait_on(1):
        streams = _lines(os.dup(0)), _Output(os.dup(1))
        # As the SDK does: a stray print, or a child process, must not reach the protocol's streams.
        with open(os.devnull, "rb") as nothing:  # noqa: ASYNC230, PTH123 - cannot block
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
    async with stdio_server(*streams) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def _can_wait_on(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


async def _lines(descriptor: int) -> AsyncIterator[str]:
    pending = bytearray()
    while True:
        await anyio.wait_readable(descriptor)
        try:
            chunk = os.read(descriptor, _READ_SIZE)
        except ConnectionResetError:
            chunk = b""
        if not chunk:
            break
        pending += chunk
        if b"\n" in chunk:
            *lines, pending = pending.split(b"\n")
            for line in lines:
                yield line.decode(errors="replace")
    if pending:
        yield pending.decode(errors="replace")


class _Output:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    async def write(self, text: str) -> None:
        # A writable pipe takes PIPE_BUF bytes without blocking, so a slow reader stalls no one.
        rest = memoryview(text.encode())
        while rest:
            if not select.select((), (self._descriptor,), (), 0)[1]:
                await anyio.wait_writable(self._descriptor)
            rest = rest[os.write(self._descriptor, rest[: select.PIPE_BUF]) :]

    async def flush(self) -> None:
        """Nothing is buffered."""
