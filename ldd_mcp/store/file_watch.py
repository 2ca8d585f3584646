"""Noticing when the store's files are deleted, replaced or cut short while they are open.

SQLite does not check. It would acknowledge writes to a deleted file, and copy its write-ahead log
("the log") into whatever file has taken the store's place.
"""

from __future__ import annotations

import os
import stat
import sys
import threading
import time
from collections import Counter, namedtuple
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

from ldd_mcp.store import errors
from ldd_mcp.store.migrations import APPLICATION_ID

# Hooks import this module, and `typing` is slow to import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ldd_mcp.store.lock_wait import LockDeadline

_MAGIC = b"SQLite format 3\0"
_HEADER_BYTES = 100
_NO_HEADER = "it does not begin as a database does"

# Closing any descriptor of a file drops all of this process's POSIX locks on it, SQLite's
# included. So each file is opened once, and closed after the last connection to it.
_streams: dict[tuple[int, int], FileIO] = {}
_users: Counter[tuple[int, int]] = Counter()
_streams_lock = threading.Lock()


Stamp = namedtuple("Stamp", "device inode size changed")


class _Header:
    """The fields of SQLite's file header that tell one database, or state of it, from another."""

    def __init__(self, data: bytes) -> None:
        #: False for a backup.
        self.wal_mode = data[18] == 2
        page = int.from_bytes(data[16:18])
        self.size = int.from_bytes(data[28:32]) * (65_536 if page == 1 else page)
        self.schema = int.from_bytes(data[40:44])
        self.application = int.from_bytes(data[68:72])


def _read_header(data: bytes) -> _Header | None:
    return _Header(data) if len(data) >= _HEADER_BYTES and data.startswith(_MAGIC) else None


def stamp_of(path: str | Path) -> Stamp | None:
    try:
        found = os.stat(path)  # noqa: PTH116 - several times a transaction
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise errors.from_system(Path(path), error) from error
    return Stamp(found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns)


def _inode_of(path: str) -> int | None:
    try:
        return os.stat(path).st_ino  # noqa: PTH116
    except OSError:
        return None


def has_log(path: Path) -> bool:
    """Whether some of the store's contents may be in its log alone."""
    log = stamp_of(f"{path}-wal")
    return log is not None and log.size > 0


class StoreFile:
    """Watches one file. Close it after the connections that were opened under it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = str(path)
        real = path.resolve()
        self._logs = (f"{real}-wal", f"{real}-shm")
        self._log_inodes: list[int | None] = []
        self._least_size = 0
        found = path.stat()
        if not stat.S_ISREG(found.st_mode):
            raise errors.inaccessible(path, "it is not a file")
        self._key = found.st_dev, found.st_ino
        with _streams_lock:
            if self._key not in _streams:
                _streams[self._key] = FileIO(path)
            _users[self._key] += 1
        # In this order: a log is only ever made after the header that announces it.
        self.had_log = has_log(real)
        self._size = os.fstat(_streams[self._key].fileno()).st_size
        self._start = self._read()
        self._header = _read_header(self._start)

    def require_database(self) -> None:
        """Refuse a file that is not our database, before SQLite applies the log to it."""
        if self._header is None and (self._start or self.had_log):
            raise errors.damaged(self.path, _NO_HEADER)
        if self._header and self._header.application not in (0, APPLICATION_ID):
            raise errors.foreign(self.path)

    @property
    def is_backup(self) -> bool:
        header = self._header
        return header is not None and not header.wal_mode and header.application == APPLICATION_ID

    @property
    def is_shorter_than_header(self) -> bool:
        """True for a truncated file, and also in the middle of a checkpoint."""
        return self._header is not None and self._size < self._header.size

    def remember_files(self) -> None:
        """Record the files as they are now, with connections open, for `check` to compare with."""
        self._log_inodes = self._inodes_of_logs()
        self._start = self._read()
        self._header = _read_header(self._start)

    def check(self) -> Stamp:
        """Raise if the file has changed as no checkpoint would change it."""
        now = stamp_of(self.name)
        if now is None:
            raise errors.deleted(self.path)
        if now[:2] != self._key:
            raise errors.replaced(self.path)
        start, before = self._read(), self._header
        header = before if start == self._start else _read_header(start)
        if header is None or before is None:
            raise errors.damaged(self.path, _NO_HEADER)
        # Only VACUUM shrinks a store, and it counts as a change of schema.
        older = (header.schema, header.size) < (before.schema, before.size)
        if older or not header.wal_mode or before.application not in (0, header.application):
            raise errors.replaced(self.path)
        if start != self._start:
            self._start, self._header = start, header
            if header.schema != before.schema:
                self._least_size = 0
            # The size is reliable only if the header was the same before and after it was read.
            return self.check()
        if now.size < self._least_size:
            raise errors.damaged(self.path, "it was cut short")
        self._least_size = min(now.size, header.size)
        return now

    def logs_are_ours(self) -> bool:
        return self._inodes_of_logs() == self._log_inodes

    def log_is_lost(self) -> bool:
        """Whether our log was removed, and nobody has written to a new one."""
        log = stamp_of(self._logs[0])
        return log is None or (log.inode != self._log_inodes[0] and not log.size)

    def detach_log(self, deadline: LockDeadline) -> None:
        """Keep our log from being applied to the database that has taken the file's place."""
        with folder_lock(self.path, deadline):
            if self._inodes_of_logs()[:1] == self._log_inodes[:1]:
                set_log_aside(self.path)

    def close(self) -> None:
        with _streams_lock:
            _users[self._key] -= 1
            if not _users[self._key]:
                del _users[self._key]
                _streams.pop(self._key).close()

    def _inodes_of_logs(self) -> list[int | None]:
        return [_inode_of(name) for name in self._logs]

    def _read(self) -> bytes:
        stream = _streams[self._key]
        if sys.platform != "win32":
            return os.pread(stream.fileno(), _HEADER_BYTES, 0)
        with _streams_lock:
            stream.seek(0)
            return stream.read(_HEADER_BYTES)


def open_or_create(path: Path, deadline: LockDeadline) -> StoreFile:
    """The file, created if it is missing. A log left by an earlier file is set aside."""
    with folder_lock(path, deadline):
        if not path.exists():
            set_log_aside(path)
            # Whoever may write in the folder could replace the store anyway. SQLite gives its
            # other files the same mode.
            writers = path.parent.stat().st_mode & 0o022
            path.touch(mode=0o600 | writers | writers << 1)
        file = StoreFile(path)
        try:
            file.require_database()
            if file.is_backup and file.had_log:
                set_log_aside(path)
        except BaseException:
            file.close()
            raise
        return file


def set_log_aside(path: Path) -> None:
    """The log is kept, since it holds the last writes to a file that may only have been moved."""
    path = path.resolve()
    log = Path(f"{path}-wal")
    if has_log(path):
        log.rename(f"{log}.orphan-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}")
    log.unlink(missing_ok=True)
    Path(f"{path}-shm").unlink(missing_ok=True)


@contextmanager
def folder_lock(path: Path, deadline: LockDeadline) -> Iterator[None]:
    """One process at a time makes or moves the store's files."""
    if sys.platform == "win32":
        # There, a file that is in use cannot be moved.
        yield
        return
    import fcntl

    folder = os.open(path.parent, os.O_RDONLY)
    try:
        # Some network file systems have no such lock.
        with suppress(OSError):
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                if not deadline.should_retry():
                    raise errors.locked(path, deadline.timeout)
        yield
    finally:
        os.close(folder)
