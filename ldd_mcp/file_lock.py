"""A lock between processes, for the small files that hooks share."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_WAIT_SECONDS = 3.0
#: A cloned repository can put a link or a pipe where our file belongs.
_PLAIN_FILE = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


def open_private(path: str | Path, flags: int) -> int:
    """An `opener` that follows no link, and creates files that only their owner can read."""
    return os.open(path, flags | _PLAIN_FILE, 0o600)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock file `path`, or raise OSError. The system frees it if the process dies."""
    descriptor = open_private(path, os.O_RDWR | os.O_CREAT)
    try:
        give_up = time.monotonic() + _WAIT_SECONDS
        while not _try_lock(descriptor):
            if time.monotonic() > give_up:
                raise TimeoutError(f"{path} is locked by another process")
            time.sleep(0.005)
        yield
    finally:
        os.close(descriptor)


def replace_text(path: Path, text: str) -> None:
    """Replace a file in one step, so that a reader never sees half of it. Hold its lock."""
    draft = path.with_name(f"{path.name}.tmp")
    with open(draft, "w", encoding="utf-8", opener=open_private) as stream:
        stream.write(text)
    draft.replace(path)


def _try_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
