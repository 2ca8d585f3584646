"""The ways round a block, which a person must be shown: a waiver, a weaker lesson, no hooks."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress

from ldd_mcp.config import Settings
from ldd_mcp.diff.change import Change, split_lines
from ldd_mcp.errors import StoreError
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.quoting import quote
from ldd_mcp.lessons.triggers.firing import Finding
from ldd_mcp.lessons.weakening import weakened, weakened_here, weakened_personal
from ldd_mcp.project import Project
from ldd_mcp.review.excerpt import shown_path
from ldd_mcp.store.store import Store

_RULE_SHOWN = 120


def waivers(waived: Iterable[Finding]) -> Iterator[str]:
    for each in waived:
        place = f"{shown_path(each.path)}:{each.line}"
        yield f"The block {each.lesson_id} is waived at {place} by `ldd: allow`."


def locally(project: Project, settings: Settings, lessons: Iterable[Lesson]) -> Iterator[str]:
    """What no diff need show."""
    if not settings.hooks and any(lesson.severity == "block" for lesson in lessons):
        yield "`hooks = false` in .ldd/config.toml, so no block stops an agent."
    yield from _weakenings(weakened_personal(project), "among your personal lessons")
    if project.store_path.exists():
        # Reading the lessons has already named a store that is damaged.
        with suppress(StoreError), closing(Store(project)) as store, store.read() as db:
            yield from _weakenings(weakened_here(db, project), "on this machine")


def in_team_file(project: Project, change: Change) -> Iterator[str]:
    """The blocks that this change retires or weakens."""
    team_file = project.team_lessons_path.relative_to(project.root).as_posix()
    if team_file not in (change.path, change.moved_from):
        return
    whole = None if change.deleted else change.text()
    new = dict(enumerate(split_lines(whole), 1) if whole else [*change.context, *change.added])
    added = dict(change.added)
    kept = [line for line in new.items() if line[0] not in added]
    old = sorted([*change.removed, *kept], key=lambda line: line[0])
    before = "\n".join(text for _, text in old)
    after = "\n".join(new[number] for number in sorted(new)) if change.path == team_file else ""
    yield from _weakenings(weakened(before, after), "in this change")


def _weakenings(blocks: Iterable[tuple[Lesson, str]], where: str) -> Iterator[str]:
    for lesson, how in blocks:
        said = f" It said {quote(lesson.text, _RULE_SHOWN)}" if lesson.text else ""
        yield f"The block {lesson.id} {how} {where}.{said}"
