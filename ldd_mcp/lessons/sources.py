"""Where lessons come from, and the one place where those sources are merged.

A lessons file is read and never stored, so the checked-out file is the truth. The store overrides
a line only with a change that is not yet exported. Nothing here writes.
"""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ldd_mcp.errors import StoreError
from ldd_mcp.lessons.lesson import (
    COLUMNS,
    DERIVED,
    FIELDS,
    TRIGGER_FIELDS,
    Lesson,
    Source,
    from_json,
    value_digest,
)
from ldd_mcp.lessons.unchecked import Unchecked, skipped
from ldd_mcp.project import Project
from ldd_mcp.store import copies
from ldd_mcp.store.database import Db, read_file
from ldd_mcp.store.store import Store
from ldd_mcp.text import Json, clean, map_strings, pluralize

if TYPE_CHECKING:
    from ldd_mcp.lessons.team_file import Contents, Line

#: How a stored lesson stands to the team file's line with its id:
#: - `unmatched`: they have not met, so ours fills the line's blank fields;
#: - `ours`: the line began as an export from here; `theirs`: it did not;
#: - `forgotten`: the line is ignored, and the next export drops it;
#: - `withdrawn`: its chain is gone, so the chain's words go: the whole line, if nothing else
#:   taught it and it does not block.
LineState = Literal["unmatched", "ours", "theirs", "forgotten", "withdrawn"]
#: A sentence, and whether it may affect a block.
_Problem = tuple[str, bool]

_LOCK_TIMEOUT = 1.0
_NAMED_PROBLEMS = 3
_SOURCE, _SEEN = map(COLUMNS.split(", ").index, ("source", "seen"))
_FROM_CHAINS = ("thesis", "failure_mode", "files")
_AMONG = "IN (SELECT value FROM json_each(?))"


def active_lessons(
    project: Project,
    *,
    others: int = 0,
    unchecked: list[Unchecked] | None = None,
    masked: bool = True,
    store: Store | None = None,
) -> list[Lesson]:
    """Every lesson in use that is standing, or has topics, a trigger or an author, oldest first.

    `others` adds up to that many of the newest remaining ones, which chains taught. `unchecked`
    gets whatever could not be read; without it, a store that cannot be read raises. With
    `masked=False` files are not searched for secrets: that is quicker, but the caller must mask
    what it shows. `store` is one that the caller has open.
    """
    read = partial(active_in, project=project, others=others, unchecked=unchecked, masked=masked)
    try:
        with ExitStack() as stack:
            db = None
            if os.path.lexists(project.store_path):
                store = store or stack.enter_context(
                    closing(Store(project, lock_timeout=_LOCK_TIMEOUT))
                )
                db = stack.enter_context(store.read())
            lessons = read(db)
    except StoreError as error:
        if unchecked is None:
            raise
        unchecked.append(skipped(str(error), blocks=True))
        lessons = read(None)
    if unchecked is not None:
        unchecked += _lost_store(project, lessons)
    return lessons


def active_in(
    db: Db | None,
    project: Project,
    *,
    others: int = 0,
    unchecked: list[Unchecked] | None = None,
    masked: bool = True,
) -> list[Lesson]:
    """`active_lessons`, inside a transaction. With None, the files' alone."""
    merged = shared(db, project, masked=masked)
    unshared = f"NOT retired AND id NOT {_AMONG}"
    ids = json.dumps(list(merged.rows))
    lessons = select(db, f"deliberate AND {unshared}", ids)
    newest = f"NOT deliberate AND text != '' AND {unshared} ORDER BY key DESC LIMIT ?"
    rest = select(db, newest, ids, others) if others else []
    for lesson in merged.lessons.values():
        if not lesson.retired:
            (lessons if lesson.is_deliberate else rest).append(lesson)
    lessons += [lesson for lesson in rest if lesson.text][:others]
    lessons, silenced = without_reversed(project, lessons)
    if unchecked is not None:
        unchecked += [*merged.unchecked, *silenced]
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
    """What is wrong with the lessons files, if anything."""
    return shared(db, project).note


def select(db: Db | None, condition: str, *values: str | int) -> list[Lesson]:
    """From the store alone."""
    query = f"SELECT {COLUMNS} FROM lessons WHERE {condition}"
    return list(map(Lesson.from_row, db.execute(query, values))) if db else []


def user_files(project: Project) -> list[Path]:
    """Those that exist of the files with the user's own lessons."""
    return [path for path in project.user_lessons_paths if os.path.lexists(path)]


def without_reversed(
    project: Project, lessons: list[Lesson]
) -> tuple[list[Lesson], list[Unchecked]]:
    """Leaves out, and names, each lesson whose instruction file now says the opposite."""
    learned = [each for each in lessons if each.origin and each.source != "user"]
    if not learned:
        return lessons, []
    # Imported late: it reads instruction files, which most hooks never need.
    from ldd_mcp.lessons.reversal import reversed_rules

    silenced = reversed_rules(project.root, learned)
    ids = {each.lesson_id for each in silenced}
    return [each for each in lessons if each.id not in ids], silenced


def _lost_store(project: Project, in_use: list[Lesson]) -> list[Unchecked]:
    """After `git clean`, say so, unless the team file has all that the store's copy would tell."""
    if not (notice := copies.loss_notice(project)):
        return []
    lost: list[Lesson] = []
    for path in copies.lost_copies(project):
        try:
            with read_file(path, _LOCK_TIMEOUT) as db:
                lost += active_in(db, project, masked=False)
        except StoreError:
            return [skipped(notice, blocks=True)]
    now = {each.id: each for each in in_use}
    lost = [x for x in lost if x.id not in now or x.severity != now[x.id].severity]
    return [skipped(notice, blocks=any(x.severity == "block" for x in lost))] if lost else []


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
    unchecked: list[Unchecked] = field(default_factory=list)
    """What was skipped, and the conflicts."""

    @property
    def note(self) -> str | None:
        return " ".join(each.detail for each in self.unchecked) or None


#: The last merge, with all that it was made from: each search of a server asks again.
_latest: tuple[object, Shared] = (None, Shared())


def shared(
    db: Db | None, project: Project, *, masked: bool = True, only: Collection[str] | None = None
) -> Shared:
    """Callers share the result, so none may change it. `only` saves merging other lessons."""
    global _latest
    # Where two files have a lesson, the later one counts.
    paths: dict[Path, Source] = dict.fromkeys(user_files(project), "user")
    if os.path.lexists(project.team_lessons_path):
        paths[project.team_lessons_path] = "team"
    if not paths:
        return Shared()
    # Imported late, so that hooks pay for the checks only where there is a file.
    from ldd_mcp.lessons import team_file

    files = {
        path: team_file.read(path, masked=masked, source=source) for path, source in paths.items()
    }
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
    files: dict[Path, Contents],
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
        conflicts: list[_Problem] = []
        for id_ in contents.lines.keys() & only if only else contents.lines:
            line, row, curation = contents.lines[id_], merged.rows.get(id_), overriding.get(id_)
            if line.lesson.source == "user":
                # A project's store has no say on these, and keeps its own lesson of the same id.
                if row:
                    continue
                curation = None
            if curation and _is_dropped(line.lesson, curation, is_stored=bool(row)):
                merged.rows.pop(id_, None)
                continue
            lesson = merged.lines[id_] = line.lesson
            values = counts.get(id_, {})
            if row:
                values = values | _from_row(line, row, curation, is_matched=id_ in matched)
            if values:
                lesson = Lesson.of(vars(lesson) | values)
            if curation:
                lesson = _with_changes(lesson, line.lesson, curation, conflicts)
            if line.conflicts:
                names = ["text" if name == "lesson" else name for name in line.conflicts]
                merged.disputed[id_] = names
                if unsettled := set(names).difference(curation.unexported if curation else ()):
                    conflicts.append(_disagreement(lesson, unsettled))
            merged.lessons[id_] = lesson
        name = path.name if path.parent.name == ".ldd" else str(path)
        faults = [(str(each), each.may_block) for each in contents.skipped()]
        merged.conflicts += [said for said, _ in conflicts]
        merged.unchecked += _listed(f"Skipped in {name}", faults)
        merged.unchecked += _listed(f"Conflict in {name}", conflicts)
    return merged


def _is_dropped(line: Lesson, curation: Curation, *, is_stored: bool) -> bool:
    if curation.line == "withdrawn":
        # An agent can amend a chain, and must not remove a block by that.
        return not is_stored and line.severity != "block"
    return curation.line == "forgotten"


def _from_row(
    line: Line, row: tuple[Any, ...], curation: Curation | None, *, is_matched: bool
) -> Json:
    """What the store's own version of a lesson gives to its line."""
    values = {"source": row[_SOURCE], "seen": row[_SEEN]}
    if not is_matched:
        # It was also learnt here, which fills a teammate's line, but for what they cleared.
        edited = set(line.data.get("was", ()))
        cleared = edited.union(TRIGGER_FIELDS if edited & {"when", "paths"} else ())
        both = _filled(line.lesson, Lesson.from_row(row))
        values |= {name: getattr(both, name) for name in FIELDS.keys() - cleared}
    elif curation and curation.line == "withdrawn":
        values |= {name: getattr(Lesson.from_row(row), name) for name in _FROM_CHAINS}
    return values


def _with_changes(
    lesson: Lesson, line: Lesson, curation: Curation, conflicts: list[_Problem]
) -> Lesson:
    """With the changes that are not yet exported. Those at odds with `line` join `conflicts`."""
    held_back = curation.by_agent if line.severity == "block" else ()
    decided: Json = curation.edits | {"retired": curation.retired}
    changes = {name: decided[name] for name in curation.unexported if name not in held_back}
    if names := ", ".join(name for name in held_back if name not in DERIVED):
        conflicts.append(
            (f"{line.id} blocks, so an agent's change to its {names} is not used.", False)
        )
    if names := ", ".join(
        name
        for name, value in changes.items()
        if name not in DERIVED
        and (before := curation.unexported[name])
        and value_digest(getattr(line, name)) not in (before, value_digest(value))
    ):
        effect = "which is in use and replaces that when exported"
        conflicts.append((f"{line.id} has changed in {names} since your edit, {effect}.", False))
    lesson = replace(lesson, **changes)
    if not changes.keys().isdisjoint(TRIGGER_FIELDS) and any(
        getattr(lesson, name) != curation.edits.get(name) for name in TRIGGER_FIELDS
    ):
        from ldd_mcp.lessons.team_file import proven_again

        # The file has changed another part of the trigger, so nobody has proven this one.
        lesson = proven_again(lesson)
    return lesson


def _disagreement(lesson: Lesson, names: set[str]) -> _Problem:
    named = {name if name in (*FIELDS, "retired") else "another field" for name in names}
    said = (
        f"the lines for {lesson.id} disagree on {', '.join(sorted(named))}. "
        f"Set that with `ldd-mcp lessons edit {lesson.id}`, or keep one line."
    )
    # Only one side's trigger is applied.
    differs = not named.isdisjoint({*TRIGGER_FIELDS} - {"severity", "bad", "good"})
    return said, differs and lesson.severity == "block"


def _listed(heading: str, problems: list[_Problem]) -> list[Unchecked]:
    """Those that may affect a block are named first."""
    if not problems:
        return []
    first = sorted(problems, key=lambda each: not each[1])[:_NAMED_PROBLEMS]
    rest = len(problems) - len(first)
    more = f" And {pluralize(rest, 'more line')}." if rest else ""
    return [skipped(f"{heading}: {' '.join(said for said, _ in first)}{more}", blocks=first[0][1])]


@dataclass(frozen=True)
class Curation:
    """What people have decided about a lesson in this store."""

    added: Lesson | None = None
    """The lesson, if it was recorded in this store."""
    edits: Json = field(default_factory=dict)
    """Only the fields that were edited, so that the rest still go when a chain is forgotten."""
    retired: bool = False
    unexported: dict[str, str] = field(default_factory=dict)
    """The edits, and `retired`, that override the team file, with a digest of what each changed."""
    by_agent: tuple[str, ...] = ()
    """Those of them that an agent made."""
    line: LineState = "unmatched"
    revision: int = 0
    """Counts the changes, so that an import can tell the later of two copies."""
    deleted_at: int = 0
    """The revision at which it was last deleted. An earlier copy is not imported."""
    weakened: tuple[str, ...] = ()
    """How and when, if it blocked and has been weakened since the last export."""

    def fields(self, seen: Lesson | None) -> Lesson | None:
        """The store's own version, where `seen` is what its sightings say."""
        own = _filled(self.added, seen) if self.added and seen else self.added or seen
        return own and replace(own, **self.edits)

    def changed(self, old: Lesson, changes: Json, line: Lesson | None, agent: bool) -> Curation:
        """With new values for some fields, or `retired`. `line` is the team file's version."""
        state = self.line
        if line and state == "unmatched":
            # What ours filled in until now becomes an edit, so that it can be cleared too.
            gains = {n: v for n, v in old.values().items() if v != getattr(line, n)}
            changes, state = gains | changes, "theirs"
        unexported = dict(self.unexported)
        for name, value in changes.items():
            before = value_digest(getattr(line or old, name))
            unexported[name] = before if line else unexported.get(name, before)
            if unexported[name] == value_digest(value):
                del unexported[name]
        edits = self.edits | changes
        if not changes.keys().isdisjoint(TRIGGER_FIELDS):
            edits |= {name: changes.get(name, getattr(old, name)) for name in TRIGGER_FIELDS}
        by_agent = {*self.by_agent, *changes} if agent else set(self.by_agent) - changes.keys()
        return replace(
            self,
            retired=edits.pop("retired", self.retired),
            edits=edits,
            unexported=unexported,
            by_agent=tuple(sorted(by_agent & unexported.keys())),
            line=state,
            revision=self.revision + 1,
        )

    def erased(self, line: LineState) -> Curation:
        """Without any text."""
        revision = self.revision + 1
        return Curation(retired=self.retired, line=line, revision=revision, deleted_at=revision)

    def merged(self, other: Curation) -> Curation:
        """With the decisions of an imported copy. On a tie, ours are kept."""
        newer = other if other.revision > self.revision or self == Curation() else self
        deleted_here = self.deleted_at > other.deleted_at
        return replace(
            newer,
            added=self.added or (None if deleted_here else other.added),
            deleted_at=max(self.deleted_at, other.deleted_at),
        )

    def dump(self) -> Json:
        decided = {name: value for name, value in vars(self).items() if value}
        if self.added:
            decided["added"] = self.added.filled_in()
        return dict(map_strings(decided, str))

    @classmethod
    def load(cls, body: str) -> Curation:
        """What `dump` gave to our own store, so it is not checked."""
        values = from_json(json.loads(body))
        values["edits"] = from_json(values.get("edits", {}))
        if "added" in values:
            values["added"] = Lesson(**from_json(values["added"]))
        return cls(**values)


def _filled(first: Lesson, second: Lesson) -> Lesson:
    """`first`, with its blank fields taken from `second`. Triggers are never mixed."""
    kept: Json = first.filled_in() | {"text": first.text}
    if first.is_checked:
        kept |= {name: getattr(first, name) for name in TRIGGER_FIELDS}
    return Lesson(**second.values() | kept)
