"""Telling a trigger's author where it fires today, and how often it would have fired before."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ldd_mcp import git
from ldd_mcp.diff import changes
from ldd_mcp.diff.change import Change
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.triggers.firing import Finding, scan
from ldd_mcp.lessons.triggers.globs import path_matches
from ldd_mcp.lessons.triggers.patterns import DEFAULT_TIMEOUT, RUNAWAY_REPAIR
from ldd_mcp.masking.mask import mask
from ldd_mcp.project_files import DEPENDENCY_FOLDERS, walk
from ldd_mcp.text import one_line, printable

MATCHES = 5
COMMITS = 200
#: For each half of a survey. Each trigger after the first adds a share of it.
SECONDS = 1.5
_SHARE = 0.2
_MATCHES_A_FILE = 2
_PAST = 3
_SHOWN = 100

#: Told how many commits have been read, and of how many.
Progress = Callable[[int, int], None]


class Survey(NamedTuple):
    matches: list[str]
    """A few places in today's code, as `path:line: text`, with secrets masked."""
    noise: float | None
    """The share of recent commits on which it would have fired. None if none could be read."""
    commits: int
    """How many commits that share is of."""
    warning: str | None = None
    """A sentence for the author, if the trigger ran away."""
    past: Sequence[str] = ()
    """A few of the lines on which it would have fired, each after its commit's short id."""
    places: Sequence[str] = ()
    """The path of the first finding in each commit on which it would have fired."""


@dataclass
class _Seen:
    matches: list[str] = field(default_factory=list)
    in_commits: list[tuple[str, Finding]] = field(default_factory=list)
    problem: str = ""


def survey(
    root: Path, lesson: Lesson, timeout: float = DEFAULT_TIMEOUT, seconds: float = SECONDS
) -> Survey:
    return surveys(root, [lesson], timeout, seconds=seconds)[lesson.id]


def surveys(
    root: Path,
    lessons: Sequence[Lesson],
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = lambda _done, _total: None,
    seconds: float = SECONDS,
    today: bool = True,
) -> dict[str, Survey]:
    """By id. One pass tries them all, so that short time means fewer commits, not fewer triggers.

    Without `today` only history is read, within `seconds` however many triggers there are.
    Never raises: whatever is slow or cannot be read is left out.
    """
    tried = [each for each in lessons if each.has_trigger and each.on != "command"]
    found = {lesson.id: Survey([], None, 0) for lesson in lessons}
    if not tried:
        return found
    scale = 1 + _SHARE * (len(tried) - 1) if today else 1
    trial = _Trial(root, tried, timeout, seconds * scale)
    if today:
        trial.read_files()
    commits = trial.read_history(progress)
    for id_, seen in trial.seen.items():
        found[id_] = Survey(
            seen.matches[:MATCHES],
            round(len(seen.in_commits) / commits, 3) if commits else None,
            commits,
            printable(f"The trigger {seen.problem}. {RUNAWAY_REPAIR}") if seen.problem else None,
            tuple(f"{commit[:7]} {_describe(each)}" for commit, each in seen.in_commits[:_PAST]),
            tuple(each.path for _, each in seen.in_commits),
        )
    return found


class _Trial:
    def __init__(self, root: Path, lessons: list[Lesson], timeout: float, seconds: float) -> None:
        self._root, self._lessons, self._timeout, self._seconds = root, lessons, timeout, seconds
        self.seen = {lesson.id: _Seen() for lesson in lessons}

    def read_files(self) -> None:
        deadline = time.monotonic() + self._seconds
        for path in _files(self._root, deadline):
            wanting = [each for each in self._lessons if len(self.seen[each.id].matches) < MATCHES]
            if not wanting or time.monotonic() > deadline:
                break
            if here := [each for each in wanting if path_matches(path, each.paths)]:
                found = self._ask(here, [changes.read_file(self._root, path)], deadline)
                for id_, findings in (found or {}).items():
                    self.seen[id_].matches += map(_describe, findings[:_MATCHES_A_FILE])

    def read_history(self, progress: Progress) -> int:
        """Returns how many commits there was time for."""
        deadline, done = time.monotonic() + self._seconds, 0
        with suppress(git.GitError):
            commits = changes.recent_commits(self._root, COMMITS, timeout=self._seconds)
            with closing(changes.in_commits(self._root, commits, timeout=self._seconds)) as history:
                for commit, its_changes in history:
                    found = self._ask(self._lessons, its_changes, deadline)
                    if found is None:
                        break
                    for id_, findings in found.items():
                        self.seen[id_].in_commits.append((commit, findings[0]))
                    done += 1
                    progress(done, len(commits))
        return done

    def _ask(
        self, lessons: list[Lesson], some: Iterable[Change], deadline: float
    ) -> dict[str, list[Finding]] | None:
        """The findings by lesson. None if time ran out."""
        result = scan(lessons, some, timeout=self._timeout, budget=deadline - time.monotonic())
        for id_, problem in result.broken.items():
            self.seen[id_].problem = self.seen[id_].problem or problem
        found: dict[str, list[Finding]] = {}
        for finding in result.findings:
            found.setdefault(finding.lesson_id, []).append(finding)
        return None if result.out_of_time else found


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


def _describe(finding: Finding) -> str:
    text = one_line(mask(finding.text), _SHOWN)
    return printable(f"{one_line(finding.path, 2 * _SHOWN)}:{finding.line}: {text}".rstrip(": "))
