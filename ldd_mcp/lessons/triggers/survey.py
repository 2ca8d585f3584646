"""Telling a trigger's author where it fires today, and how often it would have fired before."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from ldd_mcp import git
from ldd_mcp.diff import changes
from ldd_mcp.diff.change import Change
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.triggers.firing import Finding, Scan, scan
from ldd_mcp.lessons.triggers.globs import path_matches
from ldd_mcp.lessons.triggers.patterns import DEFAULT_TIMEOUT, RUNAWAY_REPAIR
from ldd_mcp.masking.mask import mask
from ldd_mcp.project_files import DEPENDENCY_FOLDERS, walk
from ldd_mcp.text import one_line, printable

MATCHES = 5
COMMITS = 200
#: For each half of a survey.
SECONDS = 1.5
_MATCHES_A_FILE = 2
_SHOWN = 100

_Reader = Callable[[Iterable[Change], float], Scan]


class Survey(NamedTuple):
    matches: list[str]
    """A few places in today's code, as `path:line: text`, with secrets masked."""
    noise: float | None
    """The share of recent commits on which it would have fired. None if none could be read."""
    commits: int
    """How many commits that share is of."""
    warning: str | None = None
    """A sentence for the author, if the trigger ran away."""


def survey(
    root: Path, lesson: Lesson, timeout: float = DEFAULT_TIMEOUT, seconds: float = SECONDS
) -> Survey:
    """Never raises: whatever is slow or cannot be read is left out."""
    if not lesson.has_trigger or lesson.on == "command":
        return Survey([], None, 0)
    problems: list[str] = []

    def read(some: Iterable[Change], deadline: float) -> Scan:
        found = scan([lesson], some, timeout=timeout, budget=deadline - time.monotonic())
        problems.extend(found.broken.values())
        return found

    matches = [_describe(finding) for finding in _matches(root, lesson, read, seconds)]
    fired = _history(root, read, seconds)
    noise = round(sum(fired) / len(fired), 3) if fired else None
    warning = printable(f"The trigger {problems[0]}. {RUNAWAY_REPAIR}") if problems else None
    return Survey(matches, noise, len(fired), warning)


def _matches(root: Path, lesson: Lesson, read: _Reader, seconds: float) -> list[Finding]:
    deadline = time.monotonic() + seconds
    found: list[Finding] = []
    for path in _files(root, deadline):
        if len(found) >= MATCHES or time.monotonic() > deadline:
            break
        if path_matches(path, lesson.paths):
            found += read([changes.read_file(root, path)], deadline).findings[:_MATCHES_A_FILE]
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
    return folder.name.startswith(".") or folder.name in DEPENDENCY_FOLDERS


def _history(root: Path, read: _Reader, seconds: float) -> list[bool]:
    """For each commit that there was time to read, whether the trigger fires on it."""
    deadline = time.monotonic() + seconds
    fired: list[bool] = []
    with suppress(git.GitError):
        commits = changes.recent_commits(root, COMMITS, timeout=seconds)
        with closing(changes.in_commits(root, commits, timeout=seconds)) as history:
            for _, its_changes in history:
                found = read(its_changes, deadline)
                if found.out_of_time:
                    break
                fired.append(bool(found.findings))
    return fired


def _describe(finding: Finding) -> str:
    text = one_line(mask(finding.text), _SHOWN)
    return printable(f"{one_line(finding.path, 2 * _SHOWN)}:{finding.line}: {text}".rstrip(": "))
