"""What this conversation added to the work tree, by any tool, apart from the user's own changes.

A file saved between the agent's turns is the user's. A snapshot keeps digests of its new lines, so
that they are still known as the user's after the agent has edited that file too.
"""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import TypedDict

from ldd_mcp import git
from ldd_mcp.diff.changes import file_lines
from ldd_mcp.diff.parser import FileChange, NumberedLine
from ldd_mcp.hooks.call import HookCall
from ldd_mcp.hooks.conversation import State, digest
from ldd_mcp.hooks.git_work import has_committed, only_lines, written_since
from ldd_mcp.lessons.triggers.own_text import is_own_file
from ldd_mcp.project_files import list_without_git

_SNAPSHOT_SECONDS = 2.0
_MAX_LINES, _MAX_LINES_A_FILE = 300_000, 30_000
#: Each changed file is compared with at most this many of the user's that are gone.
_MOVED_FILES = 200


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
    gone = [lines for path, lines in snapshot["lines"].items() if _saved_at(root / path) is None]
    del gone[_MOVED_FILES:]
    for change in _changed_files(call, state)[0]:
        path = change.path
        saved = _saved_at(root / path)
        if saved is None or snapshot["saved"].get(path) == saved:
            continue
        too_long = path in snapshot["saved"]
        was_clean = snapshot["complete"] and not too_long and path not in snapshot["unsure"]
        if not state.in_a_turn(saved) and not (
            was_clean and _arrived(root / path, snapshot, state)
        ):
            continue
        if path in snapshot["lines"]:
            lines = _without(change.lines, snapshot["lines"][path])
        elif was_clean and gone:
            lines = _without_moved(change.lines, gone)
        elif was_clean:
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


def held_back_changes(call: HookCall, seen: set[str]) -> Iterator[tuple[Path, FileChange]]:
    """Edited files with a lesson still to tell, each with its work tree.

    `seen` has the paths that `own_changes` gave. It passes over other work trees and ignored files.
    """
    with call.conversation.update() as state:
        held_back, edited = state.held_back, state.edited
    for folder, paths in held_back.items():
        root = Path(folder)
        for path in paths:
            if root != call.project.root or path not in seen:
                added = set(edited.get(folder, {}).get(path, ()))
                if lines := list(only_lines(file_lines(root / path), added)):
                    yield root, FileChange(path, iter(lines))


def is_all_uncommitted(call: HookCall, state: State) -> bool:
    """Whether `ldd-mcp review`, with no option, would see all of the agent's work."""
    with suppress(git.GitError, OSError):
        return _in_git(call) and not has_committed(call.project, *_beginning(call, state))
    return False


def _beginning(call: HookCall, state: State) -> tuple[float, int | None]:
    """When the conversation began, and the size of git's reflog then."""
    began = state.turns[0][0] if state.turns else call.now
    return began, state.reflog_sizes.get(str(call.project.root))


def _blank() -> _Snapshot:
    return {"lines": {}, "saved": {}, "unsure": [], "complete": False}


def _in_git(call: HookCall) -> bool:
    return call.project.own_git_folder is not None and git.prefix(call.project.root) is not None


def _changed_files(call: HookCall, state: State) -> tuple[Iterable[FileChange], bool]:
    """Anyone's changes, and whether they are all. Outside git, every line of every file is new."""
    root = call.project.root
    if _in_git(call):
        return written_since(call.project, *_beginning(call, state)), True
    paths, complete = list_without_git(root)
    return (FileChange(path, file_lines(root / path)) for path in paths), complete


def _saved_at(path: Path) -> float | None:
    try:
        return path.lstat().st_mtime
    except (OSError, ValueError):
        return None


def _arrived(path: Path, snapshot: _Snapshot, state: State) -> bool:
    """Whether a file with an old date was put here during a turn, as by `cp -p`, `mv` or `tar`."""
    try:
        status = path.lstat()
    except OSError:
        return False
    # A date that the snapshot knows is that of a file of the user's, which was only moved.
    return state.in_a_turn(status.st_ctime) and status.st_mtime not in snapshot["saved"].values()


def _without_moved(lines: Iterable[NumberedLine], gone: list[list[int]]) -> Iterator[NumberedLine]:
    """Less the user's lines, if half of those in a file that is now gone are here."""
    rest = iter(lines)
    now = list(islice(rest, 2 * _MAX_LINES_A_FILE))
    here = {digest(text) for _, text in now}
    moved = [old for old in gone if 2 * sum(line in here for line in old) >= len(old)]
    return chain(_without(now, max(moved, key=len)) if moved else now, rest)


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
