"""What has happened in one Claude Code conversation: its transcript, and what we have said."""

import hashlib
import json
import mmap
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from ldd_mcp.project import from_environment

Bytes = bytes | mmap.mmap

_MOVES = ("prime_antithesis", "log_step")
_CHAIN_ID = re.compile(r"""chain_id[\\"']*: *[\\"']*([\w-]+)""")
_SHELL_CALL = re.compile(rf"ldd[-_]mcp\b.*\bcall\b.*\b(?:{'|'.join(_MOVES)})\b", re.DOTALL)
#: Bytes at the end of a transcript. A bound keeps a hook's time flat in a conversation of days.
_SEARCHED = 16_000_000
_RECENT = 400_000
_KEPT_SECONDS = 30 * 24 * 3600


class Conversation:
    def __init__(self, session_id: object, transcript: object) -> None:
        self._session = str(session_id or "")
        self._path = Path(transcript).expanduser() if isinstance(transcript, str) else None

    @cached_property
    def chains_worked_on(self) -> list[str]:
        """Chains that the agent opened or added to, latest first. Seeing an id is not work."""
        found: dict[str, int] = {}
        with self._transcript() as data:
            for move in _MOVES:
                for at, call in _blocks(data, move, max(len(data) - _SEARCHED, 0)):
                    if _is_move(call) and (chain_id := _chain_of(call, data, at)):
                        found[chain_id] = max(at, found.get(chain_id, 0))
        return sorted(found, key=lambda chain_id: -found[chain_id])

    def heard(self, words: str, *, lately: bool = False) -> bool:
        """Whether the transcript has these plain words. `lately`: still in the agent's context."""
        with self._transcript() as data:
            start = max(len(data) - (_RECENT if lately else _SEARCHED), 0)
            if lately:
                start = max(start, data.rfind(b'"compact_boundary"', start))
            return data.find(words.encode(), start) >= 0

    def first_time(self, topic: str) -> bool:
        """True for one caller only, even when two hooks run at once."""
        return self._claim(topic, "said") is None

    def is_ours_to_address(self) -> bool:
        """With both the plugin and `install`, whichever has something to say first goes on."""
        speaker = f"{sys.executable} {from_environment('CLAUDE_PLUGIN_ROOT')}"
        return self._claim(f"speaker {from_environment('CLAUDE_PID')}", speaker) in (None, speaker)

    def _claim(self, topic: str, word: str) -> str | None:
        """Leave a mark outside the project. Returns what an earlier one says, if there is one."""
        if not self._session:
            return None
        name = hashlib.sha256(ascii((self._session, topic)).encode()).hexdigest()[:32]
        # With nowhere to write, speaking twice is better than never.
        with suppress(OSError, RuntimeError):
            cache = Path(from_environment("XDG_CACHE_HOME") or Path.home() / ".cache")
            folder = cache / "ldd-mcp" / "said"
            folder.mkdir(parents=True, exist_ok=True)
            try:
                with (folder / name).open("x", encoding="utf-8") as mark:
                    mark.write(word)
            except FileExistsError:
                return (folder / name).read_text(encoding="utf-8")
            for old in os.scandir(folder):
                if old.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    Path(old).unlink()
        return None

    @contextmanager
    def _transcript(self) -> Iterator[Bytes]:
        if not (self._path and self._path.is_file() and self._path.stat().st_size):
            yield b""
            return
        with (
            self._path.open("rb") as stream,
            mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            yield data


def _blocks(data: Bytes, word: str, start: int) -> Iterator[tuple[int, dict[str, Any]]]:
    """The parts of each message whose line holds `word`, with where that line ends."""
    while (at := data.find(word.encode(), start)) >= 0:
        end = data.find(b"\n", at)
        start = len(data) if end < 0 else end
        line = data[data.rfind(b"\n", 0, at) + 1 : start]
        if b'"tool_use' not in line:
            continue
        try:
            parts = list(json.loads(line)["message"]["content"])
        except (ValueError, KeyError, TypeError, RecursionError):
            continue
        yield from ((start, part) for part in parts if isinstance(part, dict))


def _is_move(block: dict[str, Any]) -> bool:
    if block.get("type") != "tool_use" or not isinstance(block.get("input"), dict):
        return False
    by_shell = _SHELL_CALL.search(str(block["input"].get("command", "")))
    return bool(by_shell) or str(block.get("name")).endswith(_MOVES)


def _chain_of(call: dict[str, Any], data: Bytes, at: int) -> str | None:
    if named := call["input"].get("chain_id"):
        return str(named)
    if match := _CHAIN_ID.search(str(call["input"].get("command", ""))):
        return match[1]
    # A call that opens a chain learns its id from the result.
    for _, block in _blocks(data, json.dumps(call.get("id")), at):
        if block.get("tool_use_id") == call.get("id"):
            match = _CHAIN_ID.search(str(block.get("content")))
            return match[1] if match else None
    return None
