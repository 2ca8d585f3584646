"""What an author is told about the lesson that they have just recorded."""

import time
from collections.abc import Iterable

from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.recording import Recorded
from ldd_mcp.lessons.similar import similar_lessons
from ldd_mcp.lessons.triggers.survey import survey
from ldd_mcp.masking.mask import mask
from ldd_mcp.project import Project
from ldd_mcp.store.store import Store
from ldd_mcp.text import Json, one_line, pluralize

_SIMILAR_TEXT = 300
_BATCH_SECONDS = 4.0
#: A trigger is called noisy above this share of commits, if that many were read.
_NOISY, _ENOUGH_COMMITS = 0.1, 20


def feedback(store: Store, recorded: Recorded, *, timeout: float) -> Json:
    """`matches`, `noise`, `similar` and `note`, each only where there is something to say."""
    lesson = recorded.lesson
    result = trigger_feedback(store.project, lesson, timeout=timeout)
    notes = [_merge_note(recorded), result.pop("note", None)]
    if not lesson.is_checked and not lesson.topics:
        notes.append("With no topics or trigger, it is easily missed once there are many lessons.")
    if similar := similar_lessons(store, lesson, timeout=timeout):
        result["similar"] = [_as_similar(each) for each in similar]
    return result | _note(notes)


def trigger_feedback(project: Project, lesson: Lesson, *, timeout: float) -> Json:
    if not lesson.has_trigger:
        return {}
    found = survey(project.root, lesson, timeout)
    result: Json = {"matches": found.matches} if lesson.on == "edit" else {}
    notes = [found.warning, _proof_note(lesson)]
    if found.noise is not None:
        result["noise"] = found.noise
        if found.noise > _NOISY and found.commits >= _ENOUGH_COMMITS:
            notes.append(
                f"It would have fired on {found.noise:.0%} of {found.commits} recent commits. "
                "If those did not break the rule, narrow `when` or add `unless` or `paths`."
            )
    return result | _note(notes)


def batch_feedback(project: Project, lessons: Iterable[Lesson], *, timeout: float) -> list[str]:
    """A line for each trigger that is unproven, noisy or fires today, as far as time allows."""
    deadline = time.monotonic() + _BATCH_SECONDS
    lines: list[str] = []
    waiting = [lesson for lesson in lessons if lesson.when]
    for done, lesson in enumerate(waiting):
        if time.monotonic() > deadline:
            return [*lines, f"No time was left to try {pluralize(len(waiting) - done, 'trigger')}."]
        told = trigger_feedback(project, lesson, timeout=timeout)
        fires = f"It fires today, as at {told['matches'][0]}" if told.get("matches") else None
        if said := " ".join(filter(None, (told.get("note"), fires))):
            lines.append(f"{lesson.id}: {said}")
    return lines


def _note(sentences: list[str | None]) -> Json:
    note = " ".join(filter(None, sentences))
    return {"note": note} if note else {}


def _merge_note(recorded: Recorded) -> str | None:
    lesson = recorded.lesson
    notes = [f"Retired {recorded.replaced.id}."] if recorded.replaced else []
    if not recorded.is_new:
        changed = f" Updated: {', '.join(recorded.changed)}." if recorded.changed else ""
        notes.append(f"It was already on record.{changed}")
    if recorded.ignored:
        notes.append(f"Left as they were: {', '.join(recorded.ignored)}.")
    if lesson.retired:
        notes.append(f"It is retired; `ldd-mcp lessons restore {lesson.id}` brings it back.")
    return " ".join(notes) or None


def _proof_note(lesson: Lesson) -> str | None:
    if lesson.proven or not lesson.when:
        return None
    why = "it also fires on `good`" if lesson.good else "there is no `good` example"
    return f"Unproven: {why}."


def _as_similar(lesson: Lesson) -> Json:
    blocks = {"severity": "block"} if lesson.severity == "block" else {}
    return {"lesson_id": lesson.id, "lesson": one_line(mask(lesson.text), _SIMILAR_TEXT), **blocks}
