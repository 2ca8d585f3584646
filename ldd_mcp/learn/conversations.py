"""The user's messages in all of a project's transcripts, likeliest corrections first.

They are ranked in a SQLite index, which bounds memory. The index holds ids, scores and offsets but
no text, and for large transcripts it is kept in the user's cache so that later pages are quick.
"""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ldd_mcp import __version__
from ldd_mcp.clients.client import Client
from ldd_mcp.clients.history import project_transcripts
from ldd_mcp.errors import LddError
from ldd_mcp.learn.candidate import Candidate
from ldd_mcp.learn.corrections import LIKELY, correction_score
from ldd_mcp.learn.messages import messages
from ldd_mcp.project import Project, cache_folder
from ldd_mcp.text import clean

#: Gets the bytes read so far, and the bytes to read.
Progress = Callable[[int, int], None]

#: Transcripts smaller than this in all are read again each time, and nothing is written.
CACHED_FROM_BYTES = 5_000_000
_PROGRESS_STEP = 1_000_000
_SCHEMA = """
CREATE TABLE IF NOT EXISTS transcripts (stamp TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS messages (stamp TEXT, id TEXT, score INT, time TEXT, offset INT);
CREATE INDEX IF NOT EXISTS messages_by_stamp ON messages (stamp);
CREATE TEMP TABLE hidden (id TEXT PRIMARY KEY);
"""
# With max(), SQLite takes the other columns from the latest of a message's repeats.
_RANK = """
CREATE TEMP TABLE ranked AS
SELECT id, stamp, offset, score, count(*) AS repeats, max(time) AS latest
FROM messages WHERE id NOT IN hidden
GROUP BY id ORDER BY score DESC, repeats DESC, latest DESC, id
"""


class _Transcript(NamedTuple):
    client: Client
    path: Path
    size: int


class Conversations:
    def __init__(self, db: sqlite3.Connection, files: dict[str, _Transcript], root: Path) -> None:
        self._db, self._files, self._root = db, files, root
        self.transcripts = len(files)
        self.count: int = db.execute("SELECT count(*) FROM ranked").fetchone()[0]

    def candidates(self, *, likely: bool) -> Iterator[Candidate | None]:
        """Those that read like corrections, or the rest. None for one whose file has changed."""
        rows = self._db.execute(
            "SELECT id, stamp, offset FROM ranked WHERE (score >= ?) = ? ORDER BY rowid",
            (LIKELY, likely),
        )
        for message_id, stamp, offset in rows:
            message = None
            if file := self._files.get(stamp):
                found = messages(file.client, file.path, offset)
                message = next((each for each in found if each.id == message_id), None)
            yield message.as_candidate(file.client, self._root) if file and message else None


@contextmanager
def conversations(
    project: Project, hidden: Collection[str], progress: Progress
) -> Iterator[Conversations]:
    """Read the transcripts that are new or changed. Messages with a `hidden` id are left out."""
    files = dict(_stamped_transcripts(project))
    is_large = sum(file.size for file in files.values()) >= CACHED_FROM_BYTES
    db = is_large and _cached_index(project, files, progress)
    try:
        with closing(db or _index("", files, progress)) as db:
            db.executemany("INSERT INTO hidden VALUES (?)", ((clean(each),) for each in hidden))
            db.execute(_RANK)
            db.commit()
            yield Conversations(db, files, project.root)
    except sqlite3.Error as error:
        raise LddError(
            f"Cannot sort the conversations: {error}. Check the space in the temporary folder."
        ) from error


def _stamped_transcripts(project: Project) -> Iterator[tuple[str, _Transcript]]:
    """A stamp changes with the file, and with the release that scores its messages."""
    for client, path in project_transcripts(project):
        with suppress(OSError):
            status = path.stat()
            stamp = _hash(f"{__version__} {status.st_size} {status.st_mtime_ns} {path}")
            yield stamp, _Transcript(client, path, status.st_size)


def _cached_index(
    project: Project, files: dict[str, _Transcript], progress: Progress
) -> sqlite3.Connection | None:
    """None if the cache cannot be used, which costs only time."""
    with suppress(OSError, RuntimeError, sqlite3.Error):
        folder = cache_folder()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = folder / f"conversations-{_hash(str(project.folder))}.db"
        try:
            return _index(path, files, progress)
        except sqlite3.OperationalError:
            # Busy, full or read-only. Any other error means that the file is damaged.
            return None
        except sqlite3.DatabaseError:
            path.unlink()
            return _index(path, files, progress)
    return None


def _index(
    path: Path | str, files: dict[str, _Transcript], progress: Progress
) -> sqlite3.Connection:
    """An up-to-date index. With an empty path, it is a temporary one."""
    db = sqlite3.connect(path)
    try:
        db.executescript(_SCHEMA)
        indexed = {stamp for (stamp,) in db.execute("SELECT stamp FROM transcripts")}
        with db:
            for table in ("transcripts", "messages"):
                gone = ((stamp,) for stamp in indexed - files.keys())
                db.executemany(f"DELETE FROM {table} WHERE stamp = ?", gone)
        _add(db, {stamp: file for stamp, file in files.items() if stamp not in indexed}, progress)
    except BaseException:
        db.close()
        raise
    return db


def _add(db: sqlite3.Connection, files: dict[str, _Transcript], progress: Progress) -> None:
    total = sum(file.size for file in files.values())
    done = reported = saved = 0

    def on_read(size: int) -> None:
        nonlocal done, reported
        done += size
        if done - reported >= _PROGRESS_STEP and done < total:
            progress(reported := done, total)

    for stamp, file in files.items():
        # Another process may have added it meanwhile.
        if db.execute("INSERT OR IGNORE INTO transcripts VALUES (?)", (stamp,)).rowcount:
            rows = (
                (stamp, each.id, correction_score(each.text), clean(each.time[:40]), each.offset)
                for each in messages(file.client, file.path, on_read=on_read)
            )
            db.executemany("INSERT INTO messages VALUES (?, ?, ?, ?, ?)", rows)
        # Saved as it goes, so that a run which is cut off is not wasted.
        if done - saved >= CACHED_FROM_BYTES:
            db.commit()
            saved = done
    db.commit()
    if files:
        progress(total, total)


def _hash(text: str) -> str:
    return hashlib.blake2b(os.fsencode(text), digest_size=8).hexdigest()
