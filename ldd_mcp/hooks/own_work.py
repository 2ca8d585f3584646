"""What this conversation added to the work tree, by any tool, apart from the user's own changes.

A file saved between the agent's turns is the user's. A snapshot keeps digests of its new lines, so
that they are still known as the user's after the agent has edited that file too.
"""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TypedDict

from ldd_mcp import git
from ldd_mcp.diff.changes import file_lines
from ldd_mcp.diff.parser import FileChange, NumberedLine
from ldd_mcp.hooks.call import HookCall
from ldd_mcp.hooks.conversation import State, digest
from ldd_mcp.hooks.git_work import only_lines, written_since
from ldd_mcp.lessons.triggers.own_text import is_own_file
from ldd_mcp.project_files import list_without_git

_SNAPSHOT_SECONDS = 2.0
_MAX_LINES, _MAX_LINES_A_FILE = 300_000, 30_000


class _Snapshot(TypedDict):
    lines: dict[str, list[int]]
    """By path: the user's lines, in order."""
    saved: dict[str, float]
    """By path: when the file had last been saved."""
    unsure: list[str]
    """Files that may hold lines of the user's, which are not known."""
    complete: bool
    """Whether it saw every changed file."""


def take_snapshot(call: HookCall) -> None:
    root = call.project.root
    with call.conversation.update() as state:
        is_first = str(root) not in state.snapshots
        state.snapshots = sorted({*state.snapshots, str(root)})
    snapshots = call.conversation.load("snapshot")
    snapshot: _Snapshot = snapshots.setdefault(str(root), _blank())
    if not is_first and not snapshot["complete"] and not snapshot["saved"]:
        # Git was too slow here, and each prompt would wait for it again.
        return
    room = _MAX_LINES - sum(map(len, snapshot["lines"].values()))
    give_up = time.monotonic() + _SNAPSHOT_SECONDS
    try:
        files, complete = _changed_files(call, state)
        for path, lines, *_ in files:
            saved = _saved_at(root / path)
            if time.monotonic() > give_up:
                complete = False
                break
            if saved is None or is_own_file(path) or snapshot["saved"].get(path) == saved:
                continue
            if state.in_a_turn(saved):
                # The agent got here before the first snapshot, so whose lines are whose is unknown.
                snapshot["unsure"] += [path] if is_first else []
                continue
            limit = max(min(room, _MAX_LINES_A_FILE), 0)
            digests = [digest(text) for _, text in islice(lines, limit + 1)]
            snapshot["saved"][path] = saved
            if len(digests) > limit:
                snapshot["lines"].pop(path, None)
            else:
                snapshot["lines"][path] = digests
                room -= len(digests)
        snapshot["complete"] = complete and (is_first or snapshot["complete"])
    finally:
        call.conversation.save("snapshot", snapshots)


def own_changes(call: HookCall) -> Iterator[FileChange]:
    """Each file that the agent changed, with the lines that it added there."""
    root = call.project.root
    with call.conversation.update() as state:
        edited = state.edited.get(str(root), {})
    snapshot: _Snapshot = call.conversation.load("snapshot").get(str(root), _blank())
    in_git = _in_git(call)
    for change in _changed_files(call, state)[0]:
        path = change.path
        saved = _saved_at(root / path)
        if saved is None or not state.in_a_turn(saved) or snapshot["saved"].get(path) == saved:
            continue
        too_long = path in snapshot["saved"]
        if path in snapshot["lines"]:
            lines = _without(change.lines, snapshot["lines"][path])
        elif snapshot["complete"] and not too_long and path not in snapshot["unsure"]:
            yield change
            continue
        elif path in edited:
            lines = only_lines(change.lines, set(edited[path]))
        elif in_git and not too_long:
            yield change
            continue
        else:
            continue
        # A trigger of paths alone would fire on a file in which every new line is the user's.
        if first := next(lines, None):
            yield FileChange(path, chain([first], lines))


def _blank() -> _Snapshot:
    return {"lines": {}, "saved": {}, "unsure": [], "complete": False}


def _in_git(call: HookCall) -> bool:
    return call.project.own_git_folder is not None and git.prefix(call.project.root) is not None


def _changed_files(call: HookCall, state: State) -> tuple[Iterable[FileChange], bool]:
    """Anyone's changes, and whether they are all. Outside git, every line of every file is new."""
    root = call.project.root
    if _in_git(call):
        began = state.turns[0][0] if state.turns else call.now
        return written_since(call.project, began, state.reflog_sizes.get(str(root))), True
    paths, complete = list_without_git(root)
    return (FileChange(path, file_lines(root / path)) for path in paths), complete


def _saved_at(path: Path) -> float | None:
    try:
        return path.lstat().st_mtime
    except (OSError, ValueError):
        return None


def _without(lines: Iterable[NumberedLine], theirs: list[int]) -> Iterator[NumberedLine]:
    """Where the agent wrote a copy of a user's line, its neighbours tell which one is whose."""
    now = list(islice(lines, 2 * _MAX_LINES_A_FILE))
    digests = [digest(text) for _, text in now]
    left = Counter(theirs)
    users: set[int] = set()
    for before, after in ((1, 1), (1, 0), (0, 1), (0, 0)):
        contexts = set(_contexts(theirs, before, after))
        for index, context in enumerate(_contexts(digests, before, after)):
            if index not in users and context in contexts and left[digests[index]] > 0:
                left[digests[index]] -= 1
                users.add(index)
    return (line for index, line in enumerate(now) if index not in users)


def _contexts(digests: list[int], before: int, after: int) -> Iterator[tuple[int, ...]]:
    padded = [0, *digests, 0]
    return (tuple(padded[at - before : at + after + 1]) for at in range(1, len(digests) + 1))
