"""Recording a lesson that needs no chain: a new one, a repeat, or the correction of an old one."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

from ldd_mcp.errors import RuleViolation
from ldd_mcp.lessons import personal, sources, storage
from ldd_mcp.lessons.field_checks import checked_fields
from ldd_mcp.lessons.lesson import (
    BY_COMMAND,
    DEFAULTS,
    TRIGGER_FIELDS,
    Lesson,
    Scope,
    Source,
    repeats,
)
from ldd_mcp.lessons.triggers.trigger import with_proof
from ldd_mcp.project import Project
from ldd_mcp.store.database import Db, now
from ldd_mcp.store.store import Store
from ldd_mcp.text import Json, quoted

_NO_TRIGGER = {name: DEFAULTS[name] for name in TRIGGER_FIELDS}


@dataclass(frozen=True)
class Draft:
    """A lesson as its author gave it."""

    task_type: str
    fields: Json
    """Not yet checked. Blank ones count as not given."""
    author: str
    """A value for `recorded_by`. Only `BY_COMMAND` may set or touch a blocking lesson."""
    replaces: str | None = None
    scope: Scope = "project"


class Recorded(NamedTuple):
    lesson: Lesson
    is_new: bool
    changed: list[str]
    """The fields that a lesson already on record gained."""
    ignored: list[str]
    """The fields for which it kept another value."""
    replaced: Lesson | None


class _Plan(NamedTuple):
    lesson: Lesson
    """As it is to be recorded."""
    existing: Lesson | None
    replaced: Lesson | None
    restore: bool = False
    moved: Lesson | None = None
    """The project's own copy of a lesson that becomes personal."""


def record(store: Store, draft: Draft, *, timeout: float) -> Recorded:
    """`timeout` is the seconds that a pattern may take on an example."""
    given = Lesson(**checked_fields(store.project, draft.fields)).filled_in()
    if "text" not in given:
        raise RuleViolation("lesson", "is blank", "Write the lesson out")
    if "severity" in given and draft.author != BY_COMMAND:
        raise RuleViolation("severity", "only a person can set it", "Leave it out")
    # Planned first without the write lock, so that a refusal holds nobody up and creates no store.
    with store.read() as db:
        plan = _plan(db, store.project, draft, given, timeout)
    touched = [each.scope for each in (plan.lesson, plan.replaced, plan.moved) if each]
    with writing(store, touched) as locked:
        plan = _plan(locked, store.project, replace(draft, scope=plan.lesson.scope), given, timeout)
        return _apply(locked, store.project, draft, given, plan)


def find(db: Db | None, project: Project, lesson_id: str, field: str = "id") -> Lesson:
    if lesson := sources.find(db, project, lesson_id.strip()):
        return lesson
    raise RuleViolation(
        field,
        f"this project has no lesson {quoted(lesson_id, 40)}",
        "Run `ldd-mcp lessons list --all` to see the ids",
    )


@contextmanager
def writing(store: Store, scopes: Collection[Scope]) -> Iterator[Db | None]:
    """Lock only the places that will change, so that a personal lesson makes no store."""
    with ExitStack() as stack:
        if "user" in scopes:
            stack.enter_context(personal.locked(store.project))
        if "project" in scopes:
            yield stack.enter_context(store.write())
        else:
            yield stack.enter_context(store.read()) if store.exists() else None


def add(db: Db | None, project: Project, lesson: Lesson) -> None:
    if lesson.scope == "user":
        personal.save(project, lesson)
    elif db:
        storage.add(db, lesson.id, lesson.task_type, lesson)


def change(
    db: Db | None, project: Project, lesson: Lesson, values: Json, *, agent: bool = False
) -> None:
    """Replace some of its fields, or `retired`, wherever it is kept."""
    if lesson.scope == "user":
        personal.save(project, replace(find(db, project, lesson.id), **values))
    elif db:
        storage.change(db, project, lesson.id, values, agent=agent)


def with_changes(old: Lesson, changes: Json, timeout: float) -> Lesson:
    """`old` with these values. The trigger is proven again if they touch it."""
    new = replace(old, **changes)
    is_same = all(getattr(old, name) == getattr(new, name) for name in TRIGGER_FIELDS)
    if is_same:
        return new
    if new.is_requirement and new.on == "command":
        raise RuleViolation("on", "a requirement applies to changed files", "Set `before` instead")
    if not new.is_requirement and new.before != DEFAULTS["before"]:
        if not old.is_requirement:
            raise RuleViolation("before", "nothing is required", "Give must_pass or also_change")
        new = replace(new, before=DEFAULTS["before"])
    return with_proof(new, timeout)


def _plan(db: Db | None, project: Project, draft: Draft, given: Json, timeout: float) -> _Plan:
    words = Lesson(**given)
    replaced = find(db, project, draft.replaces, "replaces") if draft.replaces else None
    offered = _offered_lesson(db, project, given)
    mine = _personal_namesake(project, draft.task_type, words)
    # An agent that repeats or corrects a personal lesson must not hand it to the team by that.
    known = (replaced, offered, mine if draft.author != BY_COMMAND else None)
    is_personal = draft.scope == "user" or any(each and each.scope == "user" for each in known)
    if offered and (offered.scope == "user") == is_personal:
        lesson_id = offered.id
    elif is_personal:
        lesson_id = personal.id_for(project, draft.task_type, words)
    else:
        lesson_id = _id_in_project(db, project, draft.task_type, words)
    existing = sources.find(db, project, lesson_id)
    moved = _kept_only_here(db, project, draft, words) if is_personal and not existing else None
    if moved:
        # The same rule, now for every project. Left here, it would be exported.
        inherited = {
            n: v
            for n, v in moved.filled_in().items()
            if n not in TRIGGER_FIELDS or not words.is_checked
        }
        given, replaced = inherited | given, None if replaced == moved else replaced
    if replaced and _is_protected(replaced, draft):
        raise _blocks(replaced)
    if existing:
        return _plan_repeat(existing, replaced, draft, given, timeout)
    source: Source = "user" if is_personal else "recorded"
    blank = Lesson(id=lesson_id, task_type=draft.task_type, source=source)
    lesson = with_changes(blank, given | _authorship(draft), timeout)
    # A lesson that was retired and then forgotten is still marked as retired.
    return _Plan(lesson, None, replaced, restore=True, moved=moved)


def _offered_lesson(db: Db | None, project: Project, given: Json) -> Lesson | None:
    """`learn` offers a lesson that lacks topics and a trigger under that lesson's own id."""
    ids = (each for each in given.get("origin", ()) if each.startswith("l_") and "#" not in each)
    return next(filter(None, (sources.find(db, project, each) for each in ids)), None)


def _personal_namesake(project: Project, task_type: str, words: Lesson) -> Lesson | None:
    if not sources.user_files(project):
        return None
    return sources.find(None, project, personal.id_for(project, task_type, words))


def _id_in_project(db: Db | None, project: Project, task_type: str, words: Lesson) -> str:
    shared = sources.shared(db, project.without_personal()).lessons
    return storage.id_for(db, task_type, words, shared) if db else ""


def _kept_only_here(db: Db | None, project: Project, draft: Draft, words: Lesson) -> Lesson | None:
    lesson_id = _id_in_project(db, project, draft.task_type, words)
    lesson = sources.find(db, project, lesson_id)
    is_shared = lesson_id in sources.shared(db, project).lines
    return lesson if lesson and not is_shared and not _is_protected(lesson, draft) else None


def _plan_repeat(
    existing: Lesson, replaced: Lesson | None, draft: Draft, given: Json, timeout: float
) -> _Plan:
    # A retired lesson comes back only if the user has said it again, or it undoes a correction.
    said_again = "said" in given and draft.author != BY_COMMAND
    restore = existing.retired and bool(replaced or said_again)
    if _is_protected(existing, draft):
        if restore and replaced:
            raise _blocks(existing)
        return _Plan(existing, existing, replaced)
    if replaced and replaced.id == existing.id:
        cleared = _NO_TRIGGER if "when" in given and not existing.is_requirement else {}
        changes = cleared | given | _authorship(draft) | {"origin": _joined(existing.origin, given)}
        return _Plan(with_changes(existing, changes, timeout), existing, None, restore)
    gains = _gains(existing, given, timeout)
    if gains and not existing.recorded_by:
        gains |= _authorship(draft)
    return _Plan(with_changes(existing, gains, timeout), existing, replaced, restore)


def _gains(existing: Lesson, given: Json, timeout: float) -> Json:
    """The given fields that a repeated lesson lacks."""
    held = existing.filled_in()
    gains = {name: value for name, value in given.items() if name not in held}
    if (origin := _joined(existing.origin, given)) != existing.origin:
        gains["origin"] = origin
    other_pattern = given.get("when", existing.when) != existing.when or "on" in gains
    if existing.when and other_pattern:
        # These examples belong to another pattern. It is still refused if it is unsound.
        with_proof(Lesson(**given), timeout)
        return {name: value for name, value in gains.items() if name not in TRIGGER_FIELDS}
    return gains


def _joined(origin: tuple[str, ...], given: Json) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*origin, *given.get("origin", ()))))


def _authorship(draft: Draft) -> Json:
    return {"recorded_by": draft.author, "recorded_at": now()[:19] + "Z"}


def _is_protected(lesson: Lesson, draft: Draft) -> bool:
    return lesson.severity == "block" and draft.author != BY_COMMAND


def _blocks(lesson: Lesson) -> RuleViolation:
    return RuleViolation(
        "replaces",
        f"a person set {lesson.id} to block, and only a person can change it",
        f"Tell the user, who can run `ldd-mcp lessons edit {lesson.id}`, or retire it",
    )


def _apply(db: Db | None, project: Project, draft: Draft, given: Json, plan: _Plan) -> Recorded:
    lesson, existing, values = plan.lesson, plan.existing, plan.lesson.values()
    changed = [name for name in given if existing and getattr(existing, name) != values[name]]
    ignored = [n for n in given if n not in ("text", "origin") and given[n] != values[n]]
    if not repeats(Lesson(text=given["text"]), lesson):
        ignored.insert(0, "lesson")
    agent = draft.author != BY_COMMAND
    if existing is None:
        add(db, project, lesson)
    elif not _is_protected(existing, draft):
        if db and existing.source == "chain":
            # Only the text is copied, so that the rest goes if the chain is forgotten.
            storage.add(db, existing.id, existing.task_type, Lesson(text=lesson.text))
        gained = {name: v for name, v in values.items() if v != getattr(existing, name)}
        change(db, project, existing, gained, agent=agent)
    if plan.restore:
        change(db, project, find(db, project, lesson.id), {"retired": False}, agent=agent)
    if plan.replaced:
        change(db, project, plan.replaced, {"retired": True}, agent=agent)
    if db and plan.moved:
        storage.delete(db, project, plan.moved.id)
    replaced = plan.replaced and replace(plan.replaced, retired=True)
    return Recorded(find(db, project, lesson.id), existing is None, changed, ignored, replaced)
