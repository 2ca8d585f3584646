"""Lessons that need a person, each with the command that mends it."""

import os
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from posixpath import dirname
from typing import NamedTuple

from ldd_mcp.config import load_settings
from ldd_mcp.lessons.brief import compose
from ldd_mcp.lessons.deliveries import counting
from ldd_mcp.lessons.deliveries.counting import DISMISSED, KEPT, MENDED, UPHELD
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.quoting import inline
from ldd_mcp.lessons.triggers.globs import path_matches
from ldd_mcp.project import Project
from ldd_mcp.project_files import list_files
from ldd_mcp.store.database import Db
from ldd_mcp.words.similarity import STOPWORDS

#: Breaches left as they were, or findings dismissed, before a lesson is named.
_OFTEN = 3
_FILES_LEFT_OUT = 5


class Attention(NamedTuple):
    lesson_id: str
    kind: str
    """`cut_off`, `never_heeded`, `dismissed`, `paths_gone` or `undeliverable`."""
    reason: str
    command: str
    """Runs as it is."""


def needing_attention(db: Db, project: Project, lessons: Sequence[Lesson]) -> list[Attention]:
    """At most one entry a lesson, the most pressing kind first."""
    found = [*_cut_off(db, lessons), *_unwelcome(db, lessons), *_with_paths_gone(project, lessons)]
    for lesson in compose(lessons, load_settings(project.config_path).brief_characters).stranded:
        if not lesson.instruction_files:
            reason = "it has no topics or trigger, and the brief is full"
            command = _edit(lesson.id, "--topics", _likely_topics(lesson.text))
            found.append(Attention(lesson.id, "undeliverable", reason, command))
    first: dict[str, Attention] = {}
    for each in found:
        first.setdefault(each.lesson_id, each)
    return list(first.values())


def _cut_off(db: Db, lessons: Sequence[Lesson]) -> Iterator[Attention]:
    for id_, reason in counting.cut_offs_among(db, lessons).items():
        advice = f"simplify it with `ldd-mcp lessons edit {id_} --when`, or retire it"
        yield Attention(id_, "cut_off", f"its trigger {reason}; {advice}", _retire(id_))


def _unwelcome(db: Db, lessons: Sequence[Lesson]) -> Iterator[Attention]:
    """Lessons that agents never heed, or skeptics mostly dismiss, under their present trigger."""
    query = (
        "SELECT trigger, outcome, path, sum(times) FROM catches WHERE lesson_id = ? "
        "GROUP BY trigger, outcome, path"
    )
    often = (
        "SELECT lesson_id FROM catches WHERE outcome IN (?, ?) GROUP BY 1 HAVING sum(times) >= ?"
    )
    suspects = {id_ for (id_,) in db.execute(often, (KEPT, DISMISSED, _OFTEN))}
    for lesson in (each for each in lessons if each.id in suspects):
        places = defaultdict[str, Counter[str]](Counter)
        for trigger, outcome, path, times in db.execute(query, (lesson.id,)):
            if counting.is_current(trigger, lesson):
                places[outcome][path] += times
        kept, dismissed, upheld = (places[each].total() for each in (KEPT, DISMISSED, UPHELD))
        if dismissed >= _OFTEN and dismissed > upheld:
            kind, where = "dismissed", places[DISMISSED].keys() - places[UPHELD].keys()
            reason = f"{dismissed:,} of its {dismissed + upheld:,} judged findings were dismissed"
        elif kept >= _OFTEN and not places[MENDED] and not upheld and lesson.proven:
            kind, where = "never_heeded", set(places[KEPT])
            reason = f"never heeded at {kept:,} breaches"
        else:
            continue
        yield _narrowing(lesson, kind, reason, where)


def _narrowing(lesson: Lesson, kind: str, reason: str, places: set[str]) -> Attention:
    """With the command that keeps the trigger out of these files, where there is one."""
    names = sorted(name for name in places if name and name.isprintable())
    if len(names) > _FILES_LEFT_OUT:
        names = sorted({f"{dirname(name)}/**" if "/" in name else name for name in names})
    if 0 < len(names) <= _FILES_LEFT_OUT and lesson.when:
        command = _edit(lesson.id, "--paths", [*lesson.paths, *(f"!{name}" for name in names)])
        return Attention(lesson.id, kind, f"{reason}; keep it out of those files", command)
    advice = f"narrow it with `ldd-mcp lessons edit {lesson.id} --unless`, or retire it"
    return Attention(lesson.id, kind, f"{reason}; {advice}", _retire(lesson.id))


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
        names = tuple(name for name in names if not name.startswith("!"))
        # A protected place may be there to keep a file from ever being made.
        if not names or (confined and lesson.severity == "block" and not lesson.when):
            continue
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
