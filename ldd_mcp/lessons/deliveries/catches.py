"""Noting a flagged line, and judging later from the file whether it was mended."""

from __future__ import annotations

import time
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

from ldd_mcp.lessons.deliveries import log
from ldd_mcp.lessons.deliveries.entries import KEPT, MENDED, UNKNOWN, Catch, new_id, timestamp
from ldd_mcp.lessons.quoting import inline
from ldd_mcp.lessons.triggers.scanner import Scanner, split_lines
from ldd_mcp.lessons.triggers.trigger import Finding, Trigger
from ldd_mcp.masking.mask import mask

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from ldd_mcp.lessons.lesson import Lesson
    from ldd_mcp.project import Project

_LINE_SHOWN, _LINE_MASKED = 120, 2000
_LARGEST_FILE = 2_000_000
_JUDGING_SECONDS = 1.5
#: Seconds. A change to the file after this long says little about the lesson.
_OPEN_FOR = 3 * 24 * 3600


def trigger_digest(lesson: Lesson) -> str:
    return f"{zlib.crc32(ascii((lesson.when, lesson.unless)).encode()):x}"


def shown_line(text: str) -> str:
    # Masked before it is clipped, since part of a secret would no longer be recognised.
    return inline(mask(text[:_LINE_MASKED]), _LINE_SHOWN)


def new_catch(root: Path, route: str, lesson: Lesson, finding: Finding) -> Catch:
    text = shown_line(finding.text)
    catch = Catch(new_id(), timestamp(), route, lesson.id, text, finding.path, finding.line)
    if not finding.path or not lesson.when:
        return catch
    with Scanner(_counters([lesson]), budget=_JUDGING_SECONDS) as scanner:
        measured = _measure(scanner, catch._replace(root=str(root)))
    # A formatter may already have changed the line, and then there is nothing to compare with.
    if measured is None or not measured.copies:
        return catch
    return measured._replace(trigger=trigger_digest(lesson))


def judge(project: Project, catches: Iterable[Catch], lessons: Mapping[str, Lesson]) -> list[Catch]:
    """Look again at each catch that is still open. Logs, and returns, those whose outcome changed.

    A trigger that is not proven may fire on right code too, so its line staying proves nothing.
    """
    oldest = timestamp(time.time() - _OPEN_FOR)
    still_open = [
        catch
        for catch in catches
        if catch.root and catch.outcome != MENDED and catch.at >= oldest
        if catch.lesson_id in lessons and catch.trigger == trigger_digest(lessons[catch.lesson_id])
    ]
    if not still_open:
        return []
    roots = {str(worktree.root) for worktree in project.worktrees()}
    judged = {catch.lesson_id: lessons[catch.lesson_id] for catch in still_open}
    changed = []
    with Scanner(_counters(judged.values()), budget=_JUDGING_SECONDS) as scanner:
        for then in reversed(still_open):
            now = _measure(scanner, then) if then.root in roots else None
            if now is None:
                continue
            line_gone = now.offending < then.offending and now.copies < then.copies
            if line_gone or now.complying > then.complying:
                outcome = MENDED
            else:
                outcome = KEPT if lessons[then.lesson_id].proven else UNKNOWN
            if outcome != then.outcome:
                changed.append(then._replace(outcome=outcome))
    log.append(project, changed)
    return changed


def _counters(lessons: Iterable[Lesson]) -> list[tuple[str, Trigger]]:
    """Each pattern as a trigger by itself. Its `paths` is the lesson's id, which selects it."""
    return [
        (f"{lesson.id} {part}", Trigger(pattern, paths=(lesson.id,)))
        for lesson in lessons
        for part, pattern in (("when", lesson.when), ("unless", lesson.unless))
    ]


def _measure(scanner: Scanner, catch: Catch) -> Catch | None:
    """The catch with the counts that its file gives now. None if they cannot be known."""
    path = Path(catch.root, catch.path)
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_FILE:
            return None
        text = path.read_bytes().decode("utf-8-sig", errors="replace")
    except (OSError, ValueError):
        return None
    findings = scanner.scan_file(catch.lesson_id, split_lines(text))
    when, unless = f"{catch.lesson_id} when", f"{catch.lesson_id} unless"
    if scanner.out_of_time or when in scanner.broken or unless in scanner.broken:
        return None
    offending = [finding.text for finding in findings if finding.lesson_id == when]
    return catch._replace(
        offending=len(offending),
        copies=sum(shown_line(line) == catch.text for line in offending),
        complying=len(findings) - len(offending),
    )
