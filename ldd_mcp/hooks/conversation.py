"""What the hooks remember about a conversation, in one SQLite file that all of them share.

It holds ids, paths, times and digests, and never a lesson's text or a line of code.
"""

import json
import os
import sqlite3
import time
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ldd_mcp.diff.change import Change
from ldd_mcp.errors import LddError
from ldd_mcp.project import Project, cache_folder
from ldd_mcp.text import checksum

#: Characters of messages that one ordinary turn may cost, beyond the brief.
TURN_CHARACTERS = 2000
#: Stands among a breach's audiences once `stop` has sent the agent back for it.
AT_STOP = "/stop"

_FILE = "conversations.db"
_KEPT_SECONDS = 30 * 24 * 3600
_BUSY_SECONDS = 2.0
_SPEAKER_SECONDS = 60
_TOUCHED = 200
# Losing the last write to a power cut only means that a lesson is told twice.
_SCHEMA = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS conversations (id TEXT PRIMARY KEY, used REAL, state TEXT);
CREATE TABLE IF NOT EXISTS written (conversation TEXT, root BLOB, path BLOB, digests BLOB);
CREATE INDEX IF NOT EXISTS written_by ON written (conversation);
"""


@dataclass
class State:
    """The main agent and each subagent have their own context, so each is its own audience."""

    #: By audience: the lessons, and other texts, that it was told since its last compaction.
    told: dict[str, list[str]] = field(default_factory=dict)
    #: By breach that was told and still stands: the audiences that have it in their context.
    breaches: dict[str, list[str]] = field(default_factory=dict)
    #: Reminders that are given once, whether or not the conversation is compacted.
    reminded: list[str] = field(default_factory=list)
    #: The warnings that a commit or push went ahead without, until the receipt has named them.
    let_through: list[str] = field(default_factory=list)
    #: Digests of the causes for which something went unchecked. These too are said once.
    causes: list[int] = field(default_factory=list)
    #: What could not be checked, where the hook that found it had no way to tell the agent.
    unsaid: list[str] = field(default_factory=list)
    #: The latest compaction that fired no `start`.
    compaction: str = ""
    #: By event: the set-up that answers it, and when it last did.
    speakers: dict[str, tuple[str, float]] = field(default_factory=dict)
    #: By work tree: the fields of a `work.Mark`.
    marks: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: By call: when and where a shell command began, until it is known to have ended.
    commands: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: By work tree and lesson: a digest of each block that the agent is held to.
    blocks: dict[str, dict[str, int]] = field(default_factory=dict)
    #: The sizes and dates of the files that `blocks` came from.
    sources: int = 0
    began: float = field(default_factory=time.time)

    # These last for one turn.
    turn_began: float = 0
    #: By audience: characters of messages.
    spent: dict[str, int] = field(default_factory=dict)
    #: The lessons that the prompt brought, for the turn's subagents.
    prompt_lessons: list[str] = field(default_factory=list)
    #: The warnings that have refused a command.
    refused: list[str] = field(default_factory=list)
    #: By work tree: some of the files that the agent changed.
    touched: dict[str, list[str]] = field(default_factory=dict)
    was_sent_back: bool = False

    def end_turn(self) -> None:
        """Each work tree is the user's until its next mark."""
        for mark in self.marks.values():
            mark["tree"] = ""
        self.spent, self.refused, self.touched = {}, [], {}
        self.turn_began, self.was_sent_back = time.time(), False

    def is_marked(self, root: Path) -> bool:
        return bool(self.marks.get(str(root), {}).get("tree"))

    @property
    def running_since(self) -> float:
        """When the oldest of this turn's unfinished commands began."""
        starts = (each["at"] for each in self.commands.values() if each["at"] >= self.turn_began)
        return min(starts, default=float("inf"))

    def claim_event(self, event: str, setup: str, now: float) -> bool:
        """The plugin and `install` may both run a hook. The first answers for a minute."""
        holder, since = self.speakers.get(event, (setup, now))
        if holder != setup and abs(now - since) < _SPEAKER_SECONDS:
            return False
        self.speakers[event] = (setup, now)
        return True

    def remind_once(self, topic: str) -> bool:
        if topic in self.reminded:
            return False
        self.reminded.append(topic)
        return True

    def known(self, audience: str) -> set[str]:
        """The lessons whose text this audience still has in its context."""
        return set(self.told.get(audience, ()))

    def tell(self, audience: str, names: Iterable[str]) -> None:
        self.told[audience] = sorted(self.known(audience).union(names))

    def forget(self, audience: str) -> None:
        """Its context was compacted."""
        self.told.pop(audience, None)
        lost = {audience} if audience else {audience, AT_STOP}
        for audiences in self.breaches.values():
            audiences[:] = set(audiences) - lost

    def room(self, audience: str) -> int:
        """Characters that are left of the turn's allowance."""
        return TURN_CHARACTERS - self.spent.get(audience, 0)

    def spend(self, audience: str, text: str) -> None:
        self.spent[audience] = self.spent.get(audience, 0) + len(text)


class Conversation:
    def __init__(self, project: Project, name: str) -> None:
        self._project, self._has_name = project, bool(name)
        #: A conversation that moves to another project begins anew there.
        self.id = f"{checksum(str(project.folder)):08x}-{ascii(name)[1:-1]}"
        #: Whether the last update was saved. If not, the next hook will not know what was told.
        self.remembered = False

    def read(self) -> State:
        with suppress(sqlite3.Error, ValueError, TypeError):
            query = "SELECT state FROM conversations WHERE id = ?"
            for (saved,) in self._db.execute(query, (self.id,)).fetchall():
                return State(**json.loads(saved))
        return State()

    @contextmanager
    def update(self) -> Iterator[State]:
        """The state, locked until the block ends. If it is busy or full, the block still runs."""
        self.remembered = False
        try:
            self._db.execute("BEGIN IMMEDIATE")
        except sqlite3.Error:
            # One wait is all that a hook has time for.
            self._db.execute("PRAGMA busy_timeout = 0")
        try:
            state = self.read()
            yield state
            with suppress(sqlite3.Error):
                if self._db.in_transaction:
                    row = (self.id, time.time(), json.dumps(vars(state)))
                    self._db.execute("REPLACE INTO conversations VALUES (?, ?, ?)", row)
                    self._db.commit()
                    self.remembered = self._file is not None
        finally:
            self._db.rollback()

    def add_written(self, root: Path, changes: Iterable[Change]) -> None:
        """Note the agent's new lines. A file that it only cut, moved or deleted has none."""
        rows, paths = [], []
        for change in changes:
            digests = array("I", {checksum(text) for _, text in change.added})
            rows.append((self.id, bytes(root), os.fsencode(change.path), digests.tobytes()))
            if change.moved_from:
                rows.append((self.id, bytes(root), os.fsencode(change.moved_from), b""))
            paths.append(change.path)
        if rows:
            with self.update() as state, suppress(sqlite3.Error):
                self._db.executemany("INSERT INTO written VALUES (?, ?, ?, ?)", rows)
                touched = dict.fromkeys([*state.touched.get(str(root), ()), *paths])
                state.touched[str(root)] = list(touched)[:_TOUCHED]

    def written(self) -> dict[Path, dict[str, set[int]]]:
        """By work tree and path: digests of all the lines that the agent has added."""
        found: dict[Path, dict[str, set[int]]] = {}
        query = "SELECT root, path, digests FROM written WHERE conversation = ? ORDER BY rowid"
        for root, path, digests in self._db.execute(query, (self.id,)).fetchall():
            files = found.setdefault(Path(os.fsdecode(root)), {})
            files.setdefault(os.fsdecode(path), set()).update(array("I", digests))
        return found

    def remove_old_ones(self) -> None:
        old = "SELECT id FROM conversations WHERE used < ?"
        oldest = (time.time() - _KEPT_SECONDS,)
        with self.update():
            self._db.execute(f"DELETE FROM written WHERE conversation IN ({old})", oldest)
            self._db.execute("DELETE FROM conversations WHERE used < ?", oldest)

    @cached_property
    def _file(self) -> Path | None:
        """In the user's cache, else in the project's own folder if it has one."""
        if not self._has_name:
            return None
        with suppress(OSError, RuntimeError):
            cache_folder().mkdir(parents=True, exist_ok=True)
            return _private(cache_folder() / _FILE)
        # A cloned repository can put a link where our file belongs.
        if self._project.folder.is_dir() and not (self._project.folder / _FILE).is_symlink():
            with suppress(OSError, LddError):
                self._project.private_file(f"{_FILE}*")
                return _private(self._project.folder / _FILE)
        return None

    @cached_property
    def _db(self) -> sqlite3.Connection:
        if self._file:
            try:
                return _connect(self._file)
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorname in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
                    # It is only a cache, so the next hook may begin a new one.
                    self._file.unlink(missing_ok=True)
                self._file = None
        return _connect(":memory:")


def _private(path: Path) -> Path:
    """Raises OSError unless the file can be written."""
    os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
    return path


def _connect(path: Path | str) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)
    db.executescript(_SCHEMA)
    return db
