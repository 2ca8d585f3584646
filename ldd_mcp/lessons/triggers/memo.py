"""Keeping prepared patterns between hooks: each is a new process, and compiling is slow.

The file is only a cache, in the user's own folder: if it is missing or damaged, the work is redone.
"""

import os
import pickle
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, wraps
from pathlib import Path
from typing import TypeVar, cast

from ldd_mcp.project import cache_folder

_MAX_ENTRIES = 30_000
#: What is kept is no use once these have changed.
_MAKERS = ("patterns.py", "literals.py")

_Entries = dict[tuple[str, ...], bytes]
_Function = TypeVar("_Function", bound=Callable[..., object])
_in_use: list[_Entries] = []


def kept(function: _Function) -> _Function:
    """Cache a function of strings in this process, and within `for_project` on disk too."""

    @wraps(function)
    def lookup(*arguments: str) -> object:
        if not _in_use:
            return function(*arguments)
        entries, key = _in_use[-1], (function.__name__, *arguments)
        if key in entries:
            return pickle.loads(entries[key])
        result = function(*arguments)
        entries[key] = pickle.dumps(result)
        return result

    return cast(_Function, lru_cache(maxsize=_MAX_ENTRIES)(lookup))


@contextmanager
def for_project(root: Path) -> Iterator[None]:
    """For a hook, which has one thread."""
    entries: _Entries = {}
    with suppress(OSError, RuntimeError), file_for(root).open("rb") as file:
        # Loading a pickle can run code, so it must not be another user's.
        is_own = not hasattr(os, "getuid") or os.fstat(file.fileno()).st_uid == os.getuid()
        saved = file.read()
        # The checksum also rejects a file that another hook is still writing.
        if is_own and saved[:4] == _checksum(saved[4:]):
            entries = pickle.loads(saved[4:])
    known = len(entries)
    _in_use.append(entries)
    try:
        yield
    finally:
        _in_use.pop()
    if len(entries) > known:
        data = pickle.dumps(entries if len(entries) <= _MAX_ENTRIES else {})
        with suppress(OSError, RuntimeError):
            file_for(root).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            file_for(root).touch(mode=0o600)
            file_for(root).write_bytes(_checksum(data) + data)


def file_for(root: Path) -> Path:
    return cache_folder() / "patterns" / f"{zlib.crc32(os.fsencode(root)):x}"


def _checksum(data: bytes) -> bytes:
    stamp = repr([Path(__file__).with_name(name).stat().st_mtime_ns for name in _MAKERS])
    return zlib.crc32(data, zlib.crc32(stamp.encode())).to_bytes(4)
