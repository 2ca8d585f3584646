"""What the report knows about each lesson: its fields, its deliveries and its chains."""

from collections import defaultdict
from dataclasses import dataclass

from ldd_mcp.lessons.deliveries.attention import Attention
from ldd_mcp.lessons.deliveries.summary import LessonCounts, Summary
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.sources import all_lessons
from ldd_mcp.project import Project
from ldd_mcp.store.database import Db


@dataclass(frozen=True)
class LessonEntry:
    lesson: Lesson
    deliveries: LessonCounts
    attention: Attention | None
    chain_ids: list[str]
    """The chains that taught it, the earliest first."""
    failure_modes: list[str]
    """Its own, then those that other chains gave it."""
    first_seen: str
    """When the first of those did. Empty if there is none."""

    @property
    def date(self) -> str:
        return (self.lesson.recorded_at or self.first_seen)[:10]


def load(db: Db, project: Project, summary: Summary) -> dict[str, LessonEntry]:
    """By id: the most often told first, then the most often seen, then the newest. Retired last."""
    sources: defaultdict[str, dict[str, str]] = defaultdict(dict)
    modes: defaultdict[str, list[str | None]] = defaultdict(list)
    for lesson_id, chain_id, at, mode in db.execute(
        "SELECT lesson_id, source_id, at, json_extract(body, '$.failure_mode') "
        "FROM lesson_sightings WHERE state = 'live' ORDER BY at, source_id"
    ):
        modes[lesson_id].append(mode)
        sources[lesson_id].setdefault(chain_id, at)
    attention = {each.lesson_id: each for each in summary.needs_attention}
    entries = [
        LessonEntry(
            lesson,
            summary.lessons.get(lesson.id, LessonCounts()),
            attention.get(lesson.id),
            list(sources[lesson.id]),
            list(dict.fromkeys(filter(None, (lesson.failure_mode, *modes[lesson.id])))),
            min(sources[lesson.id].values(), default=""),
        )
        for lesson in all_lessons(db, project)
    ]
    entries.sort(
        key=lambda each: (
            not each.lesson.retired,
            each.deliveries.told,
            each.lesson.seen,
            each.date,
        ),
        reverse=True,
    )
    return {entry.lesson.id: entry for entry in entries}


def by_chain(entries: dict[str, LessonEntry]) -> dict[str, list[str]]:
    """The ids of the lessons that each chain taught."""
    taught: dict[str, list[str]] = {}
    for lesson_id, entry in entries.items():
        for chain_id in entry.chain_ids:
            taught.setdefault(chain_id, []).append(lesson_id)
    return taught
