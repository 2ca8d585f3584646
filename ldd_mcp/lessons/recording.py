"""Recording a lesson that needs no chain: a new one, a repeat, or the correction of an old one."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from ldd_mcp.errors import RuleViolation
from ldd_mcp.lessons import sources, storage
from ldd_mcp.lessons.field_checks import read_field, read_fields
from ldd_mcp.lessons.identity import repeats
from ldd_mcp.lessons.lesson import (
    BY_COMMAND,
    DEFAULTS,
    DERIVED,
    TRIGGER_FIELDS,
    Lesson,
    LessonFields,
)
from ldd_mcp.lessons.paths import relative_files, relative_globs
from ldd_mcp.lessons.triggers.trigger import with_proof
from ldd_mcp.project import Project
from ldd_mcp.store.database import Db
from ldd_mcp.store.records import now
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


class Recorded(NamedTuple):
    lesson: Lesson
    is_new: bool
    changed: list[str]
    """The fields that a lesson already on record gained."""
    ignored: list[str]
    """The fields for which it kept another value."""
    replaced: Lesson | None


class _Plan(NamedTuple):
    lesson_id: str
    existing: Lesson | None
    fields: LessonFields
    replaced: Lesson | None
    restore: bool


def record(store: Store, draft: Draft, *, timeout: float) -> Recorded:
    """`timeout` is the seconds that a pattern may take on an example."""
    given = LessonFields(**checked_fields(store.project, draft.fields)).filled_in()
    if "text" not in given:
        raise RuleViolation("lesson", "is blank", "Write the lesson out")
    if "severity" in given and draft.author != BY_COMMAND:
        raise RuleViolation("severity", "only a person can set it", "Leave it out")
    # Planned first without the write lock, so that a refusal holds nobody up and creates no store.
    with store.read() as db:
        _plan(db, store.project, draft, given, timeout)
    with store.write() as db:
        plan = _plan(db, store.project, draft, given, timeout)
        return _apply(db, store.project, draft, given, plan)


def checked_fields(project: Project, fields: Json) -> Json:
    """The fields that an author may set, checked, with paths made relative."""
    values = read_fields({name: v for name, v in fields.items() if name not in DERIVED})
    if "topics" in values:
        # Several often come in one text, which as a single phrase would match no request.
        topics = [topic for listed in values["topics"] for topic in listed.split(",")]
        values["topics"] = read_field("topics", topics)
    if "files" in values:
        values["files"] = relative_files(project, values["files"])
    for name in values.keys() & {"paths", "also_change"}:
        values[name] = relative_globs(project, values[name], name)
    return values


def find(db: Db, project: Project, lesson_id: str, field: str = "id") -> Lesson:
    if lesson := sources.find(db, project, lesson_id.strip()):
        return lesson
    raise RuleViolation(
        field,
        f"this project has no lesson {quoted(lesson_id, 40)}",
        "Run `ldd-mcp lessons list --all` to see the ids",
    )


def with_changes(old: LessonFields, changes: Json, timeout: float) -> LessonFields:
    """`old` with these values. The trigger is proven again if they touch it."""
    new = LessonFields(**old.values() | changes)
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


def _plan(db: Db, project: Project, draft: Draft, given: Json, timeout: float) -> _Plan:
    lesson_id = _offered_lesson(db, project, given) or storage.id_for(
        db, draft.task_type, LessonFields(**given), sources.shared(db, project).lessons
    )
    existing = sources.find(db, project, lesson_id)
    replaced = find(db, project, draft.replaces, "replaces") if draft.replaces else None
    if replaced and _is_protected(replaced, draft):
        raise _blocks(replaced)
    authorship = {"recorded_by": draft.author, "recorded_at": now()[:19] + "Z"}
    if existing is None:
        fields = with_changes(LessonFields(), given | authorship, timeout)
        # A lesson that was retired and then forgotten is still marked as retired.
        return _Plan(lesson_id, None, fields, replaced, restore=True)
    # A retired lesson comes back only if the user has said it again, or it undoes a correction.
    said_again = "said" in given and draft.author != BY_COMMAND
    restore = existing.retired and bool(replaced or said_again)
    if _is_protected(existing, draft):
        if restore and replaced:
            raise _blocks(existing)
        return _Plan(lesson_id, existing, existing.fields(), replaced, restore=False)
    if replaced and replaced.id == lesson_id:
        changes = (
            (_NO_TRIGGER if "when" in given and not existing.is_requirement else {})
            | given
            | authorship
        )
        changes["origin"] = _joined(existing.origin, given)
        return _Plan(lesson_id, existing, with_changes(existing, changes, timeout), None, restore)
    gains = _gains(existing, given, timeout)
    if gains and not existing.recorded_by:
        gains |= authorship
    return _Plan(lesson_id, existing, with_changes(existing, gains, timeout), replaced, restore)


def _offered_lesson(db: Db, project: Project, given: Json) -> str | None:
    """`learn` offers a lesson that lacks topics and a trigger under that lesson's own id."""
    ids = (each for each in given.get("origin", ()) if each.startswith("l_") and "#" not in each)
    return next((each for each in ids if sources.find(db, project, each)), None)


def _gains(existing: Lesson, given: Json, timeout: float) -> Json:
    """The given fields that a repeated lesson lacks."""
    held = existing.filled_in()
    gains = {name: value for name, value in given.items() if name not in held}
    if (origin := _joined(existing.origin, given)) != existing.origin:
        gains["origin"] = origin
    other_pattern = given.get("when", existing.when) != existing.when or "on" in gains
    if existing.when and other_pattern:
        # These examples belong to another pattern. It is still refused if it is unsound.
        with_proof(LessonFields(**given), timeout)
        return {name: value for name, value in gains.items() if name not in TRIGGER_FIELDS}
    return gains


def _joined(origin: tuple[str, ...], given: Json) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*origin, *given.get("origin", ()))))


def _is_protected(lesson: Lesson, draft: Draft) -> bool:
    return lesson.severity == "block" and draft.author != BY_COMMAND


def _blocks(lesson: Lesson) -> RuleViolation:
    return RuleViolation(
        "replaces",
        f"a person set {lesson.id} to block, and only a person can change it",
        f"Tell the user, who can run `ldd-mcp lessons edit {lesson.id}`, or retire it",
    )


def _apply(db: Db, project: Project, draft: Draft, given: Json, plan: _Plan) -> Recorded:
    existing, values = plan.existing, plan.fields.values()
    changed = [name for name in given if existing and getattr(existing, name) != values[name]]
    ignored = [n for n in given if n not in ("text", "origin") and given[n] != values[n]]
    if not repeats(LessonFields(text=given["text"]), plan.fields):
        ignored.insert(0, "lesson")
    agent = draft.author != BY_COMMAND
    if existing is None:
        storage.add(db, plan.lesson_id, draft.task_type, plan.fields)
    elif not _is_protected(existing, draft):
        if existing.source == "chain":
            # Only the text is copied, so that the rest goes if the chain is forgotten.
            storage.add(db, existing.id, existing.task_type, LessonFields(text=plan.fields.text))
        gained = {name: v for name, v in values.items() if v != getattr(existing, name)}
        storage.change(db, project, existing.id, gained, agent=agent)
    if plan.restore:
        storage.change(db, project, plan.lesson_id, {"retired": False}, agent=agent)
    if plan.replaced:
        storage.change(db, project, plan.replaced.id, {"retired": True}, agent=agent)
    replaced = plan.replaced and replace(plan.replaced, retired=True)
    return Recorded(find(db, project, plan.lesson_id), existing is None, changed, ignored, replaced)
