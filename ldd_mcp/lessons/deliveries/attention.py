"""Lessons that need a person, each with the command that mends it."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ldd_mcp.config import load_settings
from ldd_mcp.lessons.brief import compose
from ldd_mcp.lessons.deliveries.catches import trigger_digest
from ldd_mcp.lessons.deliveries.entries import KEPT, MENDED, CutOff, LogEntry
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.quoting import inline
from ldd_mcp.lessons.triggers.globs import path_matches
from ldd_mcp.project import Project
from ldd_mcp.project_files import list_files
from ldd_mcp.words.similarity import STOPWORDS

#: Flagged lines left as they were, with none mended, before a lesson is named.
_OFTEN = 3


class Attention(NamedTuple):
    lesson_id: str
    kind: str
    """`cut_off`, `never_heeded`, `paths_gone` or `undeliverable`."""
    reason: str
    command: str
    """Runs as it is."""


def needing_attention(
    project: Project,
    lessons: Sequence[Lesson],
    entries: Sequence[LogEntry],
    outcomes: Mapping[str, Mapping[str, int]],
) -> list[Attention]:
    """At most one entry a lesson, the most pressing kind first."""
    found = [
        Attention(
            id_, "cut_off", f"its trigger {reason}; simplify --when, or retire it", _retire(id_)
        )
        for id_, reason in cut_off_among(lessons, entries).items()
    ]
    for lesson in lessons:
        counts = outcomes.get(lesson.id, {})
        if counts.get(KEPT, 0) >= _OFTEN and not counts.get(MENDED) and lesson.proven:
            reason = f"never heeded at {counts[KEPT]} flagged lines; narrow --when, or retire it"
            found.append(Attention(lesson.id, "never_heeded", reason, _retire(lesson.id)))
    found += _with_paths_gone(project, lessons)
    for lesson in compose(lessons, load_settings(project.config_path).brief_characters).stranded:
        if not lesson.instruction_files:
            reason = "it has no topics or trigger, and the brief is full"
            command = _edit(lesson.id, "--topics", _likely_topics(lesson.text))
            found.append(Attention(lesson.id, "undeliverable", reason, command))
    first: dict[str, Attention] = {}
    for each in found:
        first.setdefault(each.lesson_id, each)
    return list(first.values())


def cut_off_among(lessons: Sequence[Lesson], entries: Sequence[LogEntry]) -> dict[str, str]:
    """Why a hook could not run a lesson's trigger, unless the trigger was edited since."""
    cut_offs = {entry.id: entry for entry in entries if isinstance(entry, CutOff)}
    return {
        lesson.id: inline(cut_offs[lesson.id].reason, 200)
        for lesson in lessons
        if lesson.id in cut_offs and cut_offs[lesson.id].trigger == trigger_digest(lesson)
    }


def _with_paths_gone(project: Project, lessons: Sequence[Lesson]) -> Iterator[Attention]:
    def exists(name: str) -> bool:
        return os.path.lexists(project.root / name)

    placed = [each for each in lessons if (each.paths and each.on == "edit") or each.files]
    if not placed:
        return
    files, complete = list_files(project.root)
    # Most lessons share their globs with others, and each search may read the whole list.
    matched: dict[Sequence[str], bool] = {}
    for lesson in placed if complete else ():
        confined = bool(lesson.paths) and lesson.on == "edit"
        option, names = ("--paths", lesson.paths) if confined else ("--files", lesson.files)
        if names not in matched:
            matched[names] = any(map(exists, names)) or any(
                path_matches(file, names) and exists(file) for file in files
            )
        if matched[names]:
            continue
        wanted = {name.rpartition("/")[2] for name in names}
        moved = [file for file in files if file.rpartition("/")[2] in wanted and exists(file)]
        reason = f"no file matches {inline(', '.join(names), 80)}"
        if 0 < len(moved) <= len(names) and all(map(str.isprintable, moved)):
            yield Attention(lesson.id, "paths_gone", reason, _edit(lesson.id, option, moved))
        else:
            reason += f"; correct {option}, or retire it"
            yield Attention(lesson.id, "paths_gone", reason, _retire(lesson.id))


def _likely_topics(text: str) -> list[str]:
    """A start for a person to improve on: long words tend to be the distinctive ones."""
    words = dict.fromkeys(re.findall(r"\w{1,30}", text.lower()))
    return sorted((word for word in words if word not in STOPWORDS), key=len)[-2:] or [text[:30]]


def _retire(lesson_id: str) -> str:
    return f"ldd-mcp lessons retire {lesson_id}"


def _edit(lesson_id: str, option: str, values: Sequence[str]) -> str:
    options = [word for value in values for word in (option, value)]
    return shlex.join(["ldd-mcp", "lessons", "edit", lesson_id, *options])
