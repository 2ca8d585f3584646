"""Checks on the lessons that hooks and `review` apply."""

from collections.abc import Iterator
from contextlib import suppress

from ldd_mcp.config import Settings
from ldd_mcp.doctor.diagnosis import Diagnosis
from ldd_mcp.errors import LddError
from ldd_mcp.lessons.deliveries.counting import cut_offs_among
from ldd_mcp.lessons.sources import active_lessons
from ldd_mcp.lessons.triggers.patterns import RUNAWAY_REPAIR
from ldd_mcp.lessons.triggers.trigger import invalid_among
from ldd_mcp.lessons.unchecked import Unchecked
from ldd_mcp.project import Project
from ldd_mcp.store.copies import loss_notice
from ldd_mcp.store.database import read_file
from ldd_mcp.text import pluralize


def check_lessons(project: Project, settings: Settings) -> Iterator[Diagnosis]:
    unchecked: list[Unchecked] = []
    lessons = active_lessons(project, unchecked=unchecked)
    triggers = [lesson for lesson in lessons if lesson.has_trigger]
    broken: dict[str, str] = {}
    # A runaway shows only once a real line has set it off in a hook.
    if project.store_path.exists():
        with suppress(LddError), read_file(project.store_path, settings.lock_timeout) as db:
            broken = cut_offs_among(db, triggers)
    broken |= {each.lesson_id: f"is invalid: {each.detail}" for each in invalid_among(triggers)}
    for lesson_id, problem in broken.items():
        advice = "" if problem.startswith("is invalid") else f" {RUNAWAY_REPAIR}."
        repair = f"Correct it with `ldd-mcp lessons edit {lesson_id}`."
        yield Diagnosis(
            "fault", "Lessons", f"The trigger of {lesson_id} {problem}.{advice} {repair}"
        )
    # A store that is lost, or cannot be read, has a diagnosis of its own.
    for each in unchecked:
        if project.store_path.name not in each.detail and each.detail != loss_notice(project):
            yield Diagnosis("note", "Lessons", each.detail)
    if lessons and not broken:
        text = f"{pluralize(len(lessons), 'lesson')} for the hooks, {len(triggers)} with a trigger."
        yield Diagnosis("ok", "Lessons", text)
