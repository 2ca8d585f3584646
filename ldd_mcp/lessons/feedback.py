"""What an author is told about the lesson that they have just recorded."""

import shlex
from collections import Counter
from collections.abc import Sequence

from ldd_mcp.diff.file_kinds import is_test
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.recording import Recorded
from ldd_mcp.lessons.similar import similar_lessons
from ldd_mcp.lessons.triggers.scope import reads
from ldd_mcp.lessons.triggers.survey import Progress, Survey, survey, surveys
from ldd_mcp.masking.mask import mask
from ldd_mcp.project import Project
from ldd_mcp.store.store import Store
from ldd_mcp.text import Json, one_line, pluralize, quoted

_SIMILAR_TEXT = 300
_NOISIEST, _LISTING_SECONDS = 5, 3.0
#: A place is worth leaving out if it holds this share of a trigger's findings.
_WORTH_LEAVING_OUT = 0.25
#: A trigger is called noisy above this share of commits, if enough were read or it fired on enough.
_NOISY, _ENOUGH_COMMITS, _ENOUGH_FIRINGS = 0.1, 20, 5


def feedback(store: Store, recorded: Recorded, *, timeout: float) -> Json:
    """`reads`, `matches`, `noise`, `commits`, `past`, `similar` and `note`, where there is any."""
    lesson = recorded.lesson
    result = trigger_feedback(store.project, lesson, timeout=timeout)
    notes = [_merge_note(recorded), result.pop("note", None)]
    if not lesson.is_checked and not lesson.topics:
        notes.append("With no topics or trigger, it is easily missed once there are many lessons.")
    if similar := similar_lessons(store, lesson, timeout=timeout):
        result["similar"] = [_as_similar(each) for each in similar]
    return result | _note(notes)


def trigger_feedback(project: Project, lesson: Lesson, *, timeout: float) -> Json:
    return _told(lesson, survey(project.root, lesson, timeout)) if lesson.has_trigger else {}


def _told(lesson: Lesson, found: Survey) -> Json:
    result: Json = {"matches": found.matches} if lesson.on == "edit" else {}
    if lesson.on == "edit" and lesson.when:
        result["reads"] = reads(lesson)
    notes = [found.warning, _proof_note(lesson)]
    if found.noise is not None:
        result |= {"noise": found.noise, "commits": found.commits}
    if found.past:
        result["past"] = list(found.past)
    if _is_noisy(found):
        notes.append(
            f"{_how_often(found)} If those did not break the rule, narrow `when` or add "
            "`unless` or `paths`."
        )
    return result | _note(notes)


def batch_feedback(
    project: Project, lessons: Sequence[Lesson], *, timeout: float, progress: Progress
) -> list[str]:
    """How each trigger fared on today's code and on history, with a few of the lines."""
    tried = [lesson for lesson in lessons if lesson.has_trigger]
    found = surveys(project.root, tried, timeout, progress)
    lines, quiet = [], 0
    for lesson in tried:
        its = found[lesson.id]
        said = [its.warning, _proof_note(lesson), _how_often(its) if its.past else None]
        if its.matches:
            said.append(f"It fires today, as at {its.matches[0]}")
        if any(said):
            name = f"{lesson.id} {quoted(mask(lesson.text), 50)}"
            lines += [f"{name}: {' '.join(filter(None, said))}"]
            lines += [f"  {line}" for line in its.past]
        if _is_noisy(its):
            lines.append(f"  To narrow it: {_narrowing(lesson, its)}")
        quiet += bool(its.commits and not its.past)
    if quiet:
        commits = pluralize(max(each.commits for each in found.values()), "recent commit")
        lines.append(f"{pluralize(quiet, 'trigger')} fired on none of {commits}.")
    return lines


def noisiest(project: Project, lessons: Sequence[Lesson], *, timeout: float) -> str:
    """The triggers that fire on most recent commits, each with the command that narrows it."""
    found = surveys(project.root, lessons, timeout, seconds=_LISTING_SECONDS, today=False)
    noisy = [each for each in lessons if _is_noisy(found[each.id])]
    noisy.sort(key=lambda each: -len(found[each.id].places))
    lines = [
        f"  {each.id}: {_how_often(found[each.id])}\n    {found[each.id].past[0]}\n"
        f"    {_narrowing(each, found[each.id])}"
        for each in noisy[:_NOISIEST]
    ]
    return "\n".join(["Noisiest:", *lines]) if lines else ""


def _is_noisy(found: Survey) -> bool:
    is_telling = found.commits >= _ENOUGH_COMMITS or len(found.places) >= _ENOUGH_FIRINGS
    return is_telling and (found.noise or 0) > _NOISY


def _how_often(found: Survey) -> str:
    share = f"{found.noise:.0%}" if (found.noise or 0) > 0.005 else "under 1%"
    return f"It would have fired on {share} of {pluralize(found.commits, 'recent commit')}."


def _narrowing(lesson: Lesson, found: Survey) -> str:
    """Leave out the tests or the one file where it mostly fires. Else only a pattern can help."""
    places = Counter(map(_place_of, found.places))
    place, count = places.most_common(1)[0]
    options = ["--unless", "REGEX"]
    if (
        count >= _WORTH_LEAVING_OUT * places.total()
        and place.isprintable()
        and place not in lesson.paths
    ):
        options = [word for glob in (*lesson.paths, f"!{place}") for word in ("--paths", glob)]
    return shlex.join(["ldd-mcp", "lessons", "edit", lesson.id, *options])


def _place_of(path: str) -> str:
    parts = path.split("/")
    folders = ("/".join(parts[:depth]) + "/" for depth in range(1, len(parts)))
    return next((f"{folder}*" for folder in folders if is_test(folder)), path)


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
