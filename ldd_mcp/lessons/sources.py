"""Where lessons come from, and the one place where those sources are merged.

A lessons file is read and never stored, so the checked-out file is the truth. The store overrides
a line only with a change that is not yet exported. Nothing here writes.
"""

import json
import os
from collections.abc import Collection, Iterable
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ldd_mcp.errors import StoreError
from ldd_mcp.lessons.curation import Curation, digest, filled
from ldd_mcp.lessons.lesson import COLUMNS, DERIVED, FIELDS, TRIGGER_FIELDS, Lesson
from ldd_mcp.project import Project
from ldd_mcp.store.database import Db
from ldd_mcp.store.store import Store
from ldd_mcp.text import clean, pluralize

if TYPE_CHECKING:
    from ldd_mcp.lessons.team_file import Contents

_LOCK_TIMEOUT = 1.0
_NAMED_PROBLEMS = 3
_SOURCE, _SEEN = map(COLUMNS.split(", ").index, ("source", "seen"))
_FROM_CHAINS = ("thesis", "failure_mode", "files")
_AMONG = "IN (SELECT value FROM json_each(?))"


@dataclass
class Shared:
    """The lessons that have a line in a file."""

    lines: dict[str, Lesson] = field(default_factory=dict)
    """As the file has them."""
    lessons: dict[str, Lesson] = field(default_factory=dict)
    """With this store's counts, and its changes that are not yet exported."""
    rows: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    """The store's own version, of those that have one. Few are worth making a `Lesson` of."""
    disputed: dict[str, list[str]] = field(default_factory=dict)
    """The fields on which two lines disagree, by lesson."""
    conflicts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was skipped, and the first few conflicts."""

    @property
    def note(self) -> str | None:
        return " ".join(self.notes) or None


def files_of(project: Project) -> list[Path]:
    """The lessons files that hold for a project. Where two have a lesson, the later one counts."""
    return [project.team_lessons_path]


def active_lessons(
    project: Project, *, others: int = 0, problems: list[str] | None = None, masked: bool = True
) -> list[Lesson]:
    """Every lesson in use that is standing, or has topics, a trigger or an author, oldest first.

    `others` adds up to that many of the newest remaining ones, which chains taught. `problems` gets
    what was skipped in the team file, and the fault of a store that cannot be read, which would
    otherwise be raised. With `masked=False` the team file is not searched for secrets: that is
    quicker, but the caller must mask what it shows.
    """
    if project.store_path.exists():
        try:
            with closing(Store(project, lock_timeout=_LOCK_TIMEOUT)) as store, store.read() as db:
                return active_in(db, project, others=others, problems=problems, masked=masked)
        except StoreError as error:
            if problems is None:
                raise
            problems.append(str(error))
    return active_in(None, project, others=others, problems=problems, masked=masked)


def active_in(
    db: Db | None,
    project: Project,
    *,
    others: int = 0,
    problems: list[str] | None = None,
    masked: bool = True,
) -> list[Lesson]:
    """`active_lessons`, for a caller that has the store open. With None, the files' alone."""
    merged = shared(db, project, masked=masked)
    if merged.note and problems is not None:
        problems.append(merged.note)
    unshared = f"NOT retired AND id NOT {_AMONG}"
    ids = json.dumps(list(merged.rows))
    lessons = select(db, f"deliberate AND {unshared}", ids)
    newest = f"NOT deliberate AND text != '' AND {unshared} ORDER BY key DESC LIMIT ?"
    rest = select(db, newest, ids, others) if others else []
    for lesson in merged.lessons.values():
        if not lesson.retired:
            (lessons if lesson.is_deliberate else rest).append(lesson)
    lessons += [lesson for lesson in rest if lesson.text][:others]
    return sorted(lessons, key=lambda lesson: (lesson.recorded_at, lesson.id))


def all_lessons(db: Db | None, project: Project) -> list[Lesson]:
    """Retired ones too. By task type, the most often seen first."""
    lessons = {each.id: each for each in select(db, "true")} | shared(db, project).lessons
    return sorted(lessons.values(), key=lambda each: (each.task_type, -each.seen, each.id))


def find(db: Db | None, project: Project, lesson_id: str) -> Lesson | None:
    """The lesson with this id, whatever its task type, retired or not."""
    lesson_id = clean(lesson_id)
    found = shared(db, project, only=[lesson_id]).lessons.get(lesson_id)
    return found or next(iter(select(db, "id = ?", lesson_id)), None)


def note(db: Db | None, project: Project) -> str | None:
    return shared(db, project).note


def select(db: Db | None, condition: str, *values: str | int) -> list[Lesson]:
    """From the store alone."""
    query = f"SELECT {COLUMNS} FROM lessons WHERE {condition}"
    return list(map(Lesson.from_row, db.execute(query, values))) if db else []


#: The last merge, with all that it was made from: each search of a server asks again.
_latest: tuple[object, Shared] = (None, Shared())


def shared(
    db: Db | None, project: Project, *, masked: bool = True, only: Collection[str] | None = None
) -> Shared:
    """Callers share the result, so none may change it. `only` saves merging other lessons."""
    global _latest
    paths = [path for path in files_of(project) if os.path.lexists(path)]
    if not paths:
        return Shared()
    # Imported late, so that hooks pay for the checks only where there is a file.
    from ldd_mcp.lessons import team_file

    files = {path: team_file.read(path, masked=masked) for path in paths}
    ids = only or [id_ for contents in files.values() for id_ in contents.lines]
    tables = [
        db.execute(query, (json.dumps(list(ids)),)).fetchall() if db else []
        for query in (
            f"SELECT {COLUMNS} FROM lessons WHERE id {_AMONG}",
            f"SELECT id, body FROM lesson_curation WHERE overrides AND id {_AMONG}",
            f"SELECT id FROM lesson_curation WHERE matched AND id {_AMONG}",
            "SELECT lesson_id, sum(confirmed), sum(refuted) FROM lesson_ratings "
            f"WHERE lesson_id {_AMONG} GROUP BY 1",
        )
    ]
    if only:
        return _merge(files, only, *tables)
    made_from, merged = _latest
    if made_from != (files, tables):
        merged = _merge(files, None, *tables)
        _latest = (files, tables), merged
    return merged


def _merge(
    files: "dict[Path, Contents]",
    only: Collection[str] | None,
    rows: Iterable[Any],
    curations: Iterable[Any],
    matched_ids: Iterable[Any],
    ratings: Iterable[Any],
) -> Shared:
    merged = Shared(rows={row[0]: row for row in rows})
    overriding = {id_: Curation.load(body) for id_, body in curations}
    matched = {id_ for (id_,) in matched_ids}
    counts = {id_: {"confirmed": up, "refuted": down} for id_, up, down in ratings}
    for path, contents in files.items():
        conflicts = []
        for id_ in contents.lines.keys() & only if only else contents.lines:
            line, row, curation = contents.lines[id_], merged.rows.get(id_), overriding.get(id_)
            if curation and _is_dropped(line.lesson, curation, is_stored=bool(row)):
                merged.rows.pop(id_, None)
                continue
            lesson = merged.lines[id_] = line.lesson
            values = counts.get(id_, {})
            if row:
                values = values | {"source": row[_SOURCE], "seen": row[_SEEN]}
                if id_ not in matched:
                    values |= _gains(lesson, Lesson.from_row(row), line.data.get("was", ()))
                elif curation and curation.line == "withdrawn":
                    values |= {name: getattr(Lesson.from_row(row), name) for name in _FROM_CHAINS}
            if values:
                lesson = Lesson.of(vars(lesson) | values)
            if curation:
                lesson, held_back, overridden = _with_changes(lesson, line.lesson, curation)
                if held_back:
                    conflicts.append(_AGENT_GAVE_WAY.format(id=id_, fields=", ".join(held_back)))
                if overridden:
                    conflicts.append(_EDIT_OVERRIDES.format(id=id_, fields=", ".join(overridden)))
            if line.conflicts:
                names = ["text" if name == "lesson" else name for name in line.conflicts]
                merged.disputed[id_] = names
                if unsettled := set(names).difference(curation.unexported if curation else ()):
                    named = {name if name in FIELDS else "another field" for name in unsettled}
                    conflicts.append(
                        _LINES_DISAGREE.format(id=id_, fields=", ".join(sorted(named)))
                    )
            merged.lessons[id_] = lesson
        merged.conflicts += conflicts
        merged.notes += _listed(f"Skipped in {path.name}", contents.skipped())
        merged.notes += _listed(f"Conflict in {path.name}", conflicts)
    return merged


_LINES_DISAGREE = (
    "the lines for {id} disagree on {fields}. Set that with `ldd-mcp lessons edit {id}`, "
    "or keep one line."
)
_EDIT_OVERRIDES = (
    "{id} has changed in {fields} since your edit, which is in use and replaces that when exported."
)
_AGENT_GAVE_WAY = "{id} blocks, so an agent's change to its {fields} is not used."


def _is_dropped(line: Lesson, curation: Curation, *, is_stored: bool) -> bool:
    if curation.line == "withdrawn":
        # An agent can amend a chain, and must not remove a block by that.
        return not is_stored and line.severity != "block"
    return curation.line == "forgotten"


def _gains(line: Lesson, own: Lesson, edited: Collection[str]) -> dict[str, Any]:
    """What a lesson also learnt here adds to a teammate's line, but for what was cleared."""
    cleared = {*edited, *(TRIGGER_FIELDS if {"when", "paths"} & set(edited) else ())}
    return {name: v for name, v in filled(line, own).values().items() if name not in cleared}


def _with_changes(
    lesson: Lesson, line: Lesson, curation: Curation
) -> tuple[Lesson, list[str], list[str]]:
    """Also gives the changes that were held back, and those whose field the file has changed."""
    held_back = [name for name in curation.by_agent if line.severity == "block"]
    changes = curation.overrides(name for name in curation.unexported if name not in held_back)
    overridden = [
        name
        for name, value in changes.items()
        if name not in DERIVED
        and curation.unexported[name]
        and digest(getattr(line, name)) not in (curation.unexported[name], digest(value))
    ]
    lesson = replace(lesson, **changes)
    if not changes.keys().isdisjoint(TRIGGER_FIELDS) and any(
        getattr(lesson, name) != curation.edits.get(name) for name in TRIGGER_FIELDS
    ):
        from ldd_mcp.lessons.team_file import proven_again

        # The file has changed another part of the trigger, so nobody has proven this one.
        lesson = proven_again(lesson)
    return lesson, [name for name in held_back if name not in DERIVED], overridden


def _listed(heading: str, problems: list[str]) -> list[str]:
    rest = len(problems) - _NAMED_PROBLEMS
    more = f" And {pluralize(rest, 'more line')}." if rest > 0 else ""
    return [f"{heading}: {' '.join(problems[:_NAMED_PROBLEMS])}{more}"] if problems else []
