"""Telling a trigger's author where it fires today, and how often it would have fired before."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ldd_mcp import git
from ldd_mcp.diff import changes
from ldd_mcp.lessons.triggers.broken import find_broken
from ldd_mcp.lessons.triggers.globs import path_matches
from ldd_mcp.lessons.triggers.scanner import Scanner
from ldd_mcp.lessons.triggers.trigger import DEFAULT_TIMEOUT, RUNAWAY_REPAIR, Finding, Trigger
from ldd_mcp.masking.mask import mask
from ldd_mcp.project_files import DEPENDENCY_FOLDERS, walk
from ldd_mcp.text import one_line, printable

MATCHES = 5
COMMITS = 200
#: For each half of a survey.
SECONDS = 1.5
_LINES_A_FILE = 50_000
_MATCHES_A_FILE = 2
_SHOWN = 100


class Survey(NamedTuple):
    matches: list[str]
    """A few places in today's code, as `path:line: text`, with secrets masked."""
    noise: float | None
    """The share of recent commits on which it would have fired. None if none could be read."""
    commits: int
    """How many commits that share is of."""
    warning: str | None = None
    """A sentence for the author, if the trigger can run away."""


def survey(
    root: Path, trigger: Trigger, timeout: float = DEFAULT_TIMEOUT, seconds: float = SECONDS
) -> Survey:
    """Never raises: whatever is slow or cannot be read is left out."""
    problem = find_broken([("trigger", trigger)], timeout).get("trigger")
    warning = f"The trigger {problem}. {RUNAWAY_REPAIR}" if problem else None
    if not trigger.can_fire or trigger.on == "command":
        return Survey([], None, 0, warning)
    matches = [_describe(finding) for finding in _matches(root, trigger, timeout, seconds)]
    fired, commits = _history(root, trigger, timeout, seconds)
    return Survey(matches, round(fired / commits, 3) if commits else None, commits, warning)


def _matches(root: Path, trigger: Trigger, timeout: float, seconds: float) -> list[Finding]:
    deadline = time.monotonic() + seconds
    found: list[Finding] = []
    with Scanner([("trigger", trigger)], timeout=timeout, budget=seconds) as scanner:
        for path in _files(root, deadline):
            if len(found) >= MATCHES or time.monotonic() > deadline:
                break
            if path_matches(path, trigger.paths):
                lines = islice(changes.file_lines(root / path), _LINES_A_FILE)
                found += scanner.scan_file(path, lines)[:_MATCHES_A_FILE]
    return found[:MATCHES]


def _files(root: Path, deadline: float) -> Iterator[str]:
    try:
        yield from git.list_files(root, timeout=deadline - time.monotonic())
    except git.GitTimeout:
        return
    except git.GitError:
        # With no ignore rules to go by, hidden files are left out, since they often hold secrets.
        for paths in walk(root, skip=_is_hidden_or_foreign):
            if time.monotonic() > deadline:
                return
            yield from (path for path in paths if not Path(path).name.startswith("."))


def _is_hidden_or_foreign(folder: Path) -> bool:
    return folder.name.startswith(".") or folder.name in {*DEPENDENCY_FOLDERS, "vendor"}


def _history(root: Path, trigger: Trigger, timeout: float, seconds: float) -> tuple[int, int]:
    """On how many commits the trigger fires, and how many were read."""
    fired: set[str | None] = set()
    commits: list[str] = []
    read = 0
    with (
        suppress(git.GitError),
        Scanner([("trigger", trigger)], timeout=timeout, budget=seconds, root=root) as scanner,
    ):
        commits = changes.recent_commits(root, COMMITS, timeout=seconds)
        with closing(changes.in_commits(root, commits, timeout=seconds)) as history:
            for change in history:
                if change.commit in commits:
                    read = commits.index(change.commit)
                if change.commit not in fired and scanner.scan_file(change.path, change.lines):
                    fired.add(change.commit)
                if scanner.out_of_time:
                    break
            else:
                read = len(commits)
    return len(fired.intersection(commits[:read])), read


def _describe(finding: Finding) -> str:
    text = one_line(mask(finding.text), _SHOWN)
    return printable(f"{one_line(finding.path, 2 * _SHOWN)}:{finding.line}: {text}".rstrip(": "))
