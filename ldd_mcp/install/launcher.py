"""This machine's part of a project's set-up, kept in git's own folder.

Git never commits or cleans that folder, all worktrees share it, and a clone cannot fill it.
"""

import json
import os
import re
import shlex
from pathlib import Path

from ldd_mcp.install.environment import PYTHON_FLAGS, python_path
from ldd_mcp.install.pending_edits import PendingEdits
from ldd_mcp.install.target import Target

#: From the git folder. It is sourced, so it needs no permission to execute.
LAUNCHER = "ldd-mcp/launch"
_HEADER = (
    "# Written by `ldd-mcp install`. The project's shared settings start ldd-mcp through this."
)
_USED_BY = "# Used by "
# If the environment is gone, the shared command goes on to the ldd-mcp on PATH.
_START = f'[ -x "$ldd_python" ] && exec "$ldd_python" {shlex.join(PYTHON_FLAGS)} "$@"'
_EXCLUDE_COMMENT = b"# ldd-mcp install: this file holds a path on this machine.\n"


def add_user(pending: PendingEdits, target: Target, git_folder: Path) -> None:
    """Point the launcher at this Python, and note that the target needs it."""
    users, _, own_lines = _read(pending, git_folder)
    _write(pending, git_folder, users | {_user(target, git_folder)}, python_path(), own_lines)


def remove_user(pending: PendingEdits, target: Target, git_folder: Path) -> None:
    """The launcher goes with the last client, project or worktree that uses it."""
    users, python, own_lines = _read(pending, git_folder)
    users.discard(_user(target, git_folder))
    if python and (users or own_lines):
        _write(pending, git_folder, users, python, own_lines)
    elif python:
        pending.write(git_folder / LAUNCHER, None)


def other_users(pending: PendingEdits, target: Target, git_folder: Path) -> set[str]:
    """The names of the clients that are set up in this repository, apart from the target."""
    users = _read(pending, git_folder)[0] - {_user(target, git_folder)}
    return {user.removeprefix(_USED_BY).partition(" ")[0] for user in users}


def launcher_python(pending: PendingEdits, git_folder: Path) -> str | None:
    return _read(pending, git_folder)[1]


def exclude(pending: PendingEdits, git_folder: Path, pattern: str) -> None:
    """Have git ignore a file, in this clone only."""
    path = git_folder / "info" / "exclude"
    data, line = pending.read(path) or b"", pattern.encode()
    if line not in data.splitlines():
        end = b"\n" if data and not data.endswith(b"\n") else b""
        pending.write(path, data + end + _EXCLUDE_COMMENT + line + b"\n")


def stop_excluding(pending: PendingEdits, git_folder: Path, pattern: str) -> None:
    path = git_folder / "info" / "exclude"
    if data := pending.read(path):
        pending.write(path, data.replace(_EXCLUDE_COMMENT + pattern.encode() + b"\n", b"") or None)


def _user(target: Target, git_folder: Path) -> str:
    # Relative, so that it still holds after the project moves.
    place = os.path.relpath(target.scope.root, git_folder)
    return f"{_USED_BY}{target.client.name} in {json.dumps(place)}"


def _read(pending: PendingEdits, git_folder: Path) -> tuple[set[str], str | None, list[str]]:
    """Who uses the launcher, its Python, and the lines that a person added to it."""
    users, python, own_lines = set(), None, []
    for line in os.fsdecode(pending.read(git_folder / LAUNCHER) or b"").splitlines():
        if line.startswith(_USED_BY):
            users.add(line)
        elif quoted := re.fullmatch("ldd_python='(.*)'", line):
            python = quoted[1].replace("'\\''", "'")
        elif line not in (_HEADER, _START):
            own_lines.append(line)
    return users, python, own_lines


def _write(
    pending: PendingEdits, git_folder: Path, users: set[str], python: str, own_lines: list[str]
) -> None:
    escaped = python.replace("'", "'\\''")
    lines = [_HEADER, *sorted(users), f"ldd_python='{escaped}'", *own_lines, _START]
    pending.write(git_folder / LAUNCHER, os.fsencode("\n".join(lines) + "\n"))
