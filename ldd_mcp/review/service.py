"""Applying a project's triggers to a change."""

from collections.abc import Iterable
from dataclasses import dataclass

from ldd_mcp.config import load_settings
from ldd_mcp.diff.change import Change
from ldd_mcp.errors import LddError
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.sources import active_lessons
from ldd_mcp.lessons.triggers.firing import Finding, scan
from ldd_mcp.lessons.triggers.trigger import invalid_among
from ldd_mcp.project import Project


@dataclass(frozen=True)
class ReviewResult:
    lessons: dict[str, Lesson]
    """Those whose triggers were applied, by id."""
    findings: list[Finding]
    """By path, then by line."""
    files: int
    warnings: list[str]
    """What could not be applied: a broken trigger, a damaged line of the team file."""

    def blocks(self, finding: Finding) -> bool:
        return self.lessons[finding.lesson_id].severity == "block"


def review(project: Project, changes: Iterable[Change]) -> ReviewResult:
    settings = load_settings(project.config_path)
    warnings: list[str] = []
    in_use = active_lessons(project, problems=warnings)
    if warnings and not in_use:
        # If no lesson could be read, a clean result would be misleading.
        raise LddError(f"No lesson could be read. {' '.join(warnings)}")
    if settings.warning:
        warnings.append(settings.warning)
    lessons = {each.id: each for each in in_use if each.has_trigger and each.on == "edit"}
    found = scan(lessons.values(), changes, timeout=settings.trigger_timeout)
    warnings += [
        f"The trigger of {lesson_id} {problem}. Mend it with `ldd-mcp lessons edit {lesson_id}`."
        for lesson_id, problem in (invalid_among(lessons.values()) | found.broken).items()
    ]
    findings = sorted(found.findings, key=lambda finding: (finding.path, finding.line))
    return ReviewResult(lessons, findings, found.files, warnings)
