"""What the hooks remember about one conversation, in a file that parallel hooks share.

It holds ids, times and digests, and never a lesson's text or a line of code.
"""

from __future__ import annotations

import json
import os
import re
import time
import zlib
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

from ldd_mcp.errors import LddError
from ldd_mcp.file_lock import locked, open_private, replace_text
from ldd_mcp.project import cache_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from ldd_mcp.project import Project

#: Before the first prompt, during a turn, and after the agent has stopped.
NEW, WORKING, STOPPED = "new", "working", "stopped"

_DAY = 24 * 3600
_KEPT_SECONDS = 30 * _DAY
_MAX_TURNS = 500
#: Two set-ups fire at the same moment. A claim that lapses lets one take over from the other.
_SPEAKER_SECONDS = 60


class State:
    """The main agent and each subagent have their own context, so each is its own audience."""

    def __init__(self) -> None:
        #: By audience: `LESSON_ID PLACE` for all that it was told since its last compaction.
        self.told: dict[str, list[str]] = {}
        #: By audience: characters of messages in this turn.
        self.spent: dict[str, int] = {}
        #: Reminders that are given once, whether or not the conversation is compacted.
        self.reminded: list[str] = []
        #: The lessons that this turn's prompt brought, for the turn's subagents.
        self.prompt_lessons: list[str] = []
        #: The ids of this conversation's catches, by `LESSON_ID PLACE`.
        self.catches: dict[str, str] = {}
        #: By event: the set-up that answers it, and when it last did.
        self.speakers: dict[str, tuple[str, float]] = {}
        self.phase = NEW
        #: The first and last moment of each turn. A file saved at any other time is the user's.
        self.turns: list[list[float]] = []
        #: By work tree: the size of git's reflog when the conversation began.
        self.reflog_sizes: dict[str, int] = {}
        #: The work trees in which a snapshot of the user's changes was taken.
        self.snapshots: list[str] = []
        #: By work tree and path: digests of the lines that edit tools added.
        self.edited: dict[str, dict[str, list[int]]] = {}
        #: By work tree: the files in which the edit hook had no room for a lesson that fired.
        self.held_back: dict[str, list[str]] = {}

    def claim_event(self, event: str, setup: str, now: float) -> bool:
        """With both the plugin and `install`, the set-up that runs first answers the event."""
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

    def open_turn(self, now: float) -> None:
        if len(self.turns) >= _MAX_TURNS:
            self.turns[:2] = [[self.turns[0][0], self.turns[1][1]]]
        self.turns.append([now, now])

    def extend_turn(
        self,
        now: float,
    ) -> None:
        self.turns[-1][1] = max(self.turns[-1][1], now)
        self.phase = WORKING

    def in_a_turn(self, moment: float) -> bool:
        return any(first <= moment <= last for first, last in self.turns)


class Conversation:
    def __init__(self, project: Project, conversation_id: str) -> None:
        plain = re.sub(r"[^A-Za-z0-9-]", "", conversation_id)[:64]
        self._name = f"{plain}-{digest(f'{project.folder} {conversation_id}'):x}"
        self._folder = _writable_folder(project) if conversation_id else None
        #: Whether the last update was saved. If not, the next hook will not know what was told.
        self.remembered = False

    @contextmanager
    def update(self) -> Iterator[State]:
        """The state, locked until the block ends. Where nothing can be written, a blank one."""
        state, self.remembered = State(), False
        with self._lock():
            saved = self.load("state")
            for name, blank in vars(state).items():
                if type(saved.get(name)) is type(blank):
                    setattr(state, name, saved[name])
            yield state
            self.remembered = self._write("state", vars(state))

    def load(self, part: str) -> dict[str, Any]:
        """The state, or a part that is too large for every hook to read, such as the snapshot."""
        if self._folder is None:
            return {}
        try:
            with open(self._folder / f"{self._name}.{part}", "rb", opener=open_private) as stream:
                data = json.load(stream)
        except (OSError, ValueError):
            return {}
        return data if isinstance(data, dict) else {}

    def save(self, part: str, data: dict[str, Any]) -> None:
        with self._lock():
            self._write(part, data)

    def remove_old_ones(self) -> None:
        if self._folder is None:
            return
        oldest = time.time() - _KEPT_SECONDS
        marker = self._folder / "last-cleaned"
        if marker.exists() and marker.stat().st_mtime > time.time() - _DAY:
            return
        with suppress(OSError), os.scandir(self._folder) as files:
            replace_text(marker, "")
            for file in files:
                if not file.name.startswith(self._name) and file.stat().st_mtime < oldest:
                    Path(file).unlink()

    def _lock(self) -> AbstractContextManager[None]:
        return locked(self._folder / f"{self._name}.lock") if self._folder else nullcontext()

    def _write(self, part: str, data: dict[str, Any]) -> bool:
        if self._folder is None:
            return False
        try:
            text = json.dumps(data, separators=(",", ":"))
            replace_text(self._folder / f"{self._name}.{part}", text)
        except OSError:
            return False
        return True


def digest(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def _writable_folder(project: Project) -> Path | None:
    """In the user's cache, else in the project's own folder if it has one."""
    with suppress(OSError, RuntimeError):
        folder = cache_folder() / "conversations"
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    # Old files there are deleted, so it must not be a link to some other folder.
    if project.folder.is_dir() and not (project.folder / "conversations").is_symlink():
        with suppress(OSError, LddError):
            folder = project.private_file("conversations")
            folder.mkdir(exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None
