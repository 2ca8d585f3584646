"""Copying a command's output to ours as it comes, and keeping the end of it."""

import os
import select
import sys
import threading
import time
from contextlib import suppress
from typing import Self

_KEPT_BYTES = 65_536
_CHUNK = 65_536
# No pipe holds more. Anything further comes from a process that outlived the command.
_PIPE_BYTES = 2**20
_POLL = 0.05
_STDOUT, _STDERR = 1, 2


class Relay:
    """Give the command `stdout` and `stderr` to write to, then call `start`.

    A `silent` one keeps their end and passes nothing on.
    """

    def __init__(self, *, silent: bool = False) -> None:
        self._silent = silent
        self.reader_left = False
        self.mid_line = False
        self._tail = bytearray()
        self._keeping = threading.Lock()
        self._finishing = False
        self._threads: list[threading.Thread] = []
        if silent:
            self._channels = {_STDERR: os.pipe()}
            self.stdout = self.stderr = self._channels[_STDERR][1]
            return
        for target in (_STDOUT, _STDERR):
            _open_if_closed(target)
        # With `2>&1` one channel serves both, which keeps their lines in order.
        merged = sys.platform != "win32" and os.path.sameopenfile(_STDOUT, _STDERR)
        self._channels = {target: _channel(target) for target in (_STDERR, _STDOUT)[: 2 - merged]}
        self.stderr = self._channels[_STDERR][1]
        self.stdout = self._channels[_STDERR if merged else _STDOUT][1]
        self.copy_window_size()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._threads:
            for ends in self._channels.values():
                for end in ends:
                    os.close(end)

    @property
    def tail(self) -> bytes:
        with self._keeping:
            if len(self._tail) < _KEPT_BYTES:
                return bytes(self._tail)
            # The first word may be half of a secret, which masking would not recognise.
            return b"".join(self._tail.split(maxsplit=1)[1:]) or bytes(self._tail)

    def start(self) -> None:
        for target, (source, sink) in self._channels.items():
            os.close(sink)
            thread = threading.Thread(target=self._copy, args=(source, target), daemon=True)
            self._threads.append(thread)
            thread.start()

    def wait(self, seconds: float) -> None:
        """Wait at most this long for every writer to close its end."""
        deadline = time.monotonic() + seconds
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def finish(self) -> None:
        """Copy what has been written, however slow our reader, but wait for nothing more."""
        self._finishing = True
        for thread in self._threads:
            # Windows cannot ask whether a pipe is empty.
            thread.join(2 if sys.platform == "win32" else None)

    def copy_window_size(self) -> None:
        for target, (source, _) in self._channels.items():
            if sys.platform != "win32" and os.isatty(target):
                import termios

                with suppress(termios.error):
                    termios.tcsetwinsize(source, termios.tcgetwinsize(target))

    def _copy(self, source: int, target: int) -> None:
        allowance = _PIPE_BYTES
        try:
            while allowance > 0 and (chunk := self._read(source)):
                allowance -= len(chunk) if self._finishing else 0
                with self._keeping:
                    self._tail += chunk
                    del self._tail[:-_KEPT_BYTES]
                    self.mid_line = (
                        not chunk.endswith(b"\n") if target == _STDERR else self.mid_line
                    )
                if not self._silent:
                    write_all(target, chunk)
        except OSError:
            self.reader_left = True
        finally:
            # If our reader has left, this gives the command its SIGPIPE.
            os.close(source)

    def _read(self, source: int) -> bytes:
        while sys.platform != "win32":
            finishing = self._finishing
            if select.select([source], [], [], 0 if finishing else _POLL)[0]:
                break
            if finishing:
                return b""
        try:
            return os.read(source, _CHUNK)
        except OSError:
            # A pseudo-terminal reports its end as an error.
            return b""


def write_all(target: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(target, data) :]
        except BlockingIOError:
            select.select([], [target], [])


def _channel(target: int) -> tuple[int, int]:
    """A pipe, or a pseudo-terminal if `target` is a terminal, so that colours still show."""
    if sys.platform != "win32" and os.isatty(target):
        import termios

        with suppress(OSError, termios.error):
            source, sink = os.openpty()
            modes = termios.tcgetattr(sink)
            # The real terminal translates line ends.
            modes[1] &= ~termios.OPOST
            termios.tcsetattr(sink, termios.TCSANOW, modes)
            return source, sink
    return os.pipe()


def _open_if_closed(target: int) -> None:
    """Otherwise a new pipe would take the number of a closed stream."""
    try:
        os.fstat(target)
    except OSError:
        if (null := os.open(os.devnull, os.O_WRONLY)) != target:
            os.dup2(null, target)
            os.close(null)
