"""Applying a project's lessons to a change, and naming each way round a block that it takes."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace

from ldd_mcp.config import Settings, load_settings
from ldd_mcp.diff.change import Change, split_lines
from ldd_mcp.errors import LddError, StoreError
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.quoting import quote
from ldd_mcp.lessons.sources import active_lessons
from ldd_mcp.lessons.triggers.firing import Finding, scan
from ldd_mcp.lessons.triggers.trigger import invalid_among
from ldd_mcp.lessons.unchecked import Unchecked, describe, skipped
from ldd_mcp.lessons.weakening import weakened, weakened_here, weakened_personal
from ldd_mcp.project import Project
from ldd_mcp.review.excerpt import shown_path
from ldd_mcp.store.store import Store

_RULE_SHOWN = 120


@dataclass
class Judgement:
    """What a skeptic made of a review."""

    rules: int
    """How many it was shown."""
    upheld: dict[Finding, str] = field(default_factory=dict)
    """Each with the skeptic's reason."""
    dismissed: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """The breaches that were dropped, and the lessons that are mostly dismissed."""


@dataclass(frozen=True)
class ReviewResult:
    lessons: dict[str, Lesson]
    """All that are in use, by id, and the instruction files' rules that a skeptic upheld."""
    findings: list[Finding]
    """By path, then by line."""
    files: int
    unchecked: list[Unchecked]
    loosened: list[str]
    """Each block that was waived, retired or weakened."""
    judgement: Judgement | None = None

    def blocks(self, finding: Finding) -> bool:
        return self.lessons[finding.lesson_id].severity == "block"

    def why(self, finding: Finding) -> str:
        return self.judgement.upheld.get(finding, "") if self.judgement else ""

    def without_personal(self) -> "ReviewResult":
        """For whatever other people will read."""
        lessons = {id_: each for id_, each in self.lessons.items() if each.scope != "user"}
        personal = self.lessons.keys() - lessons.keys()

        def is_shared(text: str) -> bool:
            return not any(id_ in text for id_ in personal)

        judgement = self.judgement
        return replace(
            self,
            lessons=lessons,
            findings=[each for each in self.findings if each.lesson_id in lessons],
            unchecked=[each for each in self.unchecked if is_shared(each.lesson_id + each.detail)],
            loosened=list(filter(is_shared, self.loosened)),
            judgement=judgement and replace(judgement, notes=[*filter(is_shared, judgement.notes)]),
        )

    @property
    def misses_a_block(self) -> bool:
        return any(each.blocks for each in self.unchecked)

    @property
    def warnings(self) -> list[str]:
        notes = self.judgement.notes if self.judgement else []
        return [*describe(self.unchecked), *self.loosened, *notes]


def is_applied(lesson: Lesson) -> bool:
    """Whether code can check the lesson on a change alone."""
    return bool(lesson.also_change) or (lesson.has_trigger and lesson.on == "edit")


def review(project: Project, changes: Iterable[Change], *, on_branch: bool = True) -> ReviewResult:
    """`on_branch`: the change follows the checked-out branch's commits, as a saved diff may not."""
    settings = load_settings(project.config_path)
    unchecked: list[Unchecked] = []
    lessons = {each.id: each for each in active_lessons(project, unchecked=unchecked)}
    if unchecked and not lessons:
        # If no lesson could be read, a clean result would be misleading.
        raise LddError(f"No lesson could be read. {' '.join(describe(unchecked))}")
    if settings.warning:
        unchecked.append(skipped(settings.warning))
    ways_round = list(_loosened_locally(project, settings, lessons.values()))

    findings: list[Finding] = []
    if any(each.also_change for each in lessons.values()):
        # Imported late: requirements load the shell's parser and the runners.
        from ldd_mcp.requirements.attempts import earlier_paths
        from ldd_mcp.requirements.unmet import also_change_findings

        changes = list(changes)
        earlier = earlier_paths(project.root) if on_branch else ()
        findings += also_change_findings(lessons.values(), changes, earlier, unchecked)

    def watched() -> Iterator[Change]:
        # One at a time, so that a huge change is never all in memory.
        for change in changes:
            ways_round.extend(_loosened_in_team_file(project, change))
            yield change

    triggers = [each for each in lessons.values() if each.has_trigger and each.on == "edit"]
    found = scan(triggers, watched(), timeout=settings.trigger_timeout)
    ways_round += [
        f"The block {id_} is waived at {shown_path(path)}:{line} by `ldd: allow`."
        for id_, path, line, *_ in found.waived
        if lessons[id_].severity == "block"
    ]
    # A pattern that no line reached was never compiled.
    broken = found.broken
    unchecked += found.unchecked + invalid_among(x for x in triggers if x.id not in broken)
    findings = sorted(findings + found.findings, key=lambda finding: (finding.path, finding.line))
    return ReviewResult(lessons, findings, found.files, unchecked, ways_round)


def _loosened_locally(
    project: Project, settings: Settings, lessons: Iterable[Lesson]
) -> Iterator[str]:
    """What no diff need show."""
    if not settings.hooks and any(lesson.severity == "block" for lesson in lessons):
        yield "`hooks = false` in .ldd/config.toml, so no block stops an agent."
    yield from _weakenings(weakened_personal(project), "among your personal lessons")
    if project.store_path.exists():
        # Reading the lessons has already named a store that is damaged.
        with suppress(StoreError), closing(Store(project)) as store, store.read() as db:
            yield from _weakenings(weakened_here(db, project), "on this machine")


def _loosened_in_team_file(project: Project, change: Change) -> Iterator[str]:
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
    yield from _weakenings(weakened(project.team_lessons_path, before, after), "in this change")


def _weakenings(blocks: Iterable[tuple[Lesson, str]], where: str) -> Iterator[str]:
    for lesson, how in blocks:
        said = f" It said {quote(lesson.text, _RULE_SHOWN)}" if lesson.text else ""
        yield f"The block {lesson.id} {how} {where}.{said}"
