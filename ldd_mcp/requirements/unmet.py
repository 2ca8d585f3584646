"""Which requirements a change leaves unmet, and exactly what is missing. It runs no check."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf
from pathlib import Path
from typing import NamedTuple

from ldd_mcp import shell
from ldd_mcp.diff.change import Change
from ldd_mcp.diff.file_kinds import is_own_file
from ldd_mcp.diff.trees import Tree, Trees
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.triggers.firing import Finding, scan
from ldd_mcp.lessons.triggers.globs import path_matches
from ldd_mcp.lessons.unchecked import Unchecked
from ldd_mcp.requirements import attempts, git_hooks
from ldd_mcp.requirements.attempts import Attempt
from ldd_mcp.runners.invocation import Invocation
from ldd_mcp.runners.table import RUNNERS
from ldd_mcp.runs import lines
from ldd_mcp.runs.standing import Present, Standing
from ldd_mcp.store.store import Store

_MANIFESTS = [name for runner in RUNNERS for name in runner.manifests.split()]
_SCAN_SECONDS = 2.0


class Missing(NamedTuple):
    lesson: Lesson
    state: str
    """`also_change`; a run's standing; or, of the line itself, `ungated` or `edited`."""
    detail: str
    """`also_change`: the file that calls for it. `edited`: the command. Else as in `Standing`."""
    command: str = ""
    """The part of `must_pass` that it is about."""


def first_place(
    lesson: Lesson, changes: Iterable[Change], unchecked: list[Unchecked], budget: float = inf
) -> Finding | None:
    """Where a change calls for a requirement. None if it does not apply."""
    changes = [each for each in changes if not is_own_file(each.path)]
    if lesson.when:
        trigger = replace(lesson, must_pass="", also_change=(), on="edit")
        found = scan([trigger], changes, budget=budget)
        unchecked += found.unchecked
        return next(iter(found.findings), None)
    for change in changes:
        if any(path_matches(path, lesson.paths) for path in _paths_of([change])):
            return Finding(lesson.id, change.path, change.added[0][0] if change.added else 1, "")
    return None


def also_change_findings(
    lessons: Iterable[Lesson],
    changes: Sequence[Change],
    earlier_paths: Iterable[str] = (),
    unchecked: list[Unchecked] | None = None,
) -> list[Finding]:
    """One for each lesson whose companion is neither in the change nor among `earlier_paths`."""
    changed = {*_paths_of(changes), *earlier_paths}
    places = (
        first_place(lesson, changes, [] if unchecked is None else unchecked)
        for lesson in lessons
        if lesson.also_change and not any(path_matches(p, lesson.also_change) for p in changed)
    )
    return [place for place in places if place]


def _paths_of(changes: Iterable[Change]) -> Iterator[str]:
    for change in changes:
        yield from filter(None, (change.path, change.moved_from))


@dataclass
class Moment:
    """A commit, a push, or with no `attempt` a stop. Raises GitError, OSError or StoreError."""

    store: Store
    root: Path
    trees: Trees | None
    changes: Sequence[Change]
    attempt: Attempt | None = None
    unchecked: list[Unchecked] = field(default_factory=list)

    @cached_property
    def tree(self) -> Tree | None:
        return self.trees.now() if self.trees else None

    def missing(self, lessons: Sequence[Lesson]) -> list[Missing]:
        found = []
        for lesson in lessons:
            place = first_place(lesson, self.changes, self.unchecked, _SCAN_SECONDS)
            if lesson.must_pass and (place or self._is_unforeseen):
                by_folder = (self._checks(lesson, each) for each in self._folders(lesson))
                found += min(by_folder, key=lambda rest: sum(1 + _is_unrun(each) for each in rest))
            if place and lesson.also_change and not self._has_companion(lesson):
                found.append(Missing(lesson, "also_change", place.path))
        return found

    @cached_property
    def _is_unforeseen(self) -> bool:
        """Whether all that a commit will hold is yet to be written, as by `git stash pop`."""
        is_commit = self.attempt and self.attempt.before == "commit"
        return bool(is_commit and not self.changes) and any(x is None for _, x in self._writers)

    def _has_companion(self, lesson: Lesson) -> bool:
        prefixes = ["", *(f"{each}/" for each in self._own_repository(lesson))]

        def among(paths: Iterable[str]) -> bool:
            forms = (path.removeprefix(prefix) for path in paths for prefix in prefixes)
            return any(path_matches(path, lesson.also_change) for path in forms)

        return among(_paths_of(self.changes)) or among(self._companion_paths)

    @cached_property
    def _companion_paths(self) -> list[str]:
        return attempts.companion_paths(self.attempt, self.root)

    def _folders(self, lesson: Lesson) -> list[Path]:
        """The project's root, and the package to which the lesson is confined, if there is one."""
        fixed = [glob.partition("*")[0].lstrip("/") for glob in lesson.paths if glob[0] != "!"]
        shared = self.root / os.path.commonpath(fixed or [""])
        packages = (
            folder
            for folder in (shared, *shared.parents)
            if self.root in folder.parents and any((folder / n).is_file() for n in _MANIFESTS)
        )
        return [*(self.root / each for each in self._own_repository(lesson)), self.root, *packages]

    def _own_repository(self, lesson: Lesson) -> list[str]:
        """A nested one that is committed to: for a personal lesson, a project like any other."""
        top = self.attempt.top if self.attempt and lesson.scope == "user" else self.root
        return [top.relative_to(self.root).as_posix()] if self.root in top.parents else []

    def _checks(self, lesson: Lesson, folder: Path) -> list[Missing]:
        found = []
        for part in lines.parts(lesson.must_pass, folder):
            state, detail = self._state(lesson, part.what)
            if state != "passed":
                place = os.path.relpath(part.what.folder, self.root)
                command = part.command.source
                typed = command if place == "." else f"cd {place} && {command}"
                found.append(Missing(lesson, state, detail, typed))
        return found

    def _state(self, lesson: Lesson, required: Invocation) -> tuple[str, str]:
        stored = self._standing(lesson, required)
        if self.attempt is None:
            return stored.state, stored.detail
        attempt = self.attempt
        if any(self._is_run_of(required, each, attempt.top) for each in self._run_by_git):
            return "passed", ""
        in_line = [c for c in attempt.earlier if self._is_run_of(required, c, attempt.start)]
        gating = [c.index for c in in_line if c.index in attempt.command.after_passing]
        edits = [
            command
            for command, paths in self._writers
            if command not in in_line
            and (paths is None or any(path_matches(path, lesson.paths) for path in paths))
        ]
        later = [each for each in edits if each.index > max(gating, default=-1)]
        if not later and (gating or stored.state == "passed"):
            return "passed", ""
        if in_line and not gating:
            return "ungated", ""
        if later and (gating or stored.state == "passed"):
            return "edited", later[-1].source or later[-1].writes[0]
        return stored.state, stored.detail

    def _standing(self, lesson: Lesson | None, required: Invocation) -> Standing:
        return self._present.standing(
            required, lambda path: not lesson or path_matches(path, lesson.paths)
        )

    @cached_property
    def _present(self) -> Present:
        return Present(self.store, self.root, self.trees, self.tree)

    @cached_property
    def _run_by_git(self) -> list[shell.Command]:
        return git_hooks.gating_commands(self.attempt) if self.attempt else []

    @cached_property
    def _writers(self) -> list[tuple[shell.Command, list[str] | None]]:
        """The line's commands that may edit files first, each with those files if it shows them."""
        found: list[tuple[shell.Command, list[str] | None]] = []
        for command in self.attempt.earlier if self.attempt else ():
            if self.attempt and lines.may_write(command):
                what = lines.read(command, self.attempt.start)
                # A formatter that has passed on these very files has nothing left to change.
                is_settled = what and what.rewrites and self._standing(None, what).state == "passed"
                paths = self.attempt.written_by(command, self.root)
                if paths != [] and (found or not is_settled):
                    found.append((command, paths))
        return found

    def _is_run_of(self, required: Invocation, command: shell.Command, start: Path) -> bool:
        what = lines.read(command, start)
        if what is None or what.lenient:
            return False
        return what.covers(required, lambda: self._present.test_files) == "same"


def _is_unrun(missing: Missing) -> bool:
    return missing.state == "never"
