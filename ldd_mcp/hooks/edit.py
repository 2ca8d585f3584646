"""The edit hook: the lessons whose triggers fire on the lines that an edit tool just added."""

import os
from pathlib import Path

from ldd_mcp.diff.change import Change, split_lines
from ldd_mcp.hooks import findings
from ldd_mcp.hooks.call import HookCall
from ldd_mcp.hooks.conversation import digest
from ldd_mcp.lessons.triggers.firing import Finding, scan

_HEADING = (
    "ldd: your edit matches project lessons. Fix each line that breaks one now, unless the user "
    "asked otherwise."
)
#: Characters of the turn's allowance that are left for `stop`, if it will have lessons to tell.
_RESERVED = 400


def message(call: HookCall) -> str | None:
    changes, roots = [], {}
    for change in call.hook.edits:
        if worktree := call.project.worktree_of(change.path):
            path = _relative(change.path, worktree.root)
            moved_from = change.moved_from and _relative(change.moved_from, worktree.root)
            changes.append(change._replace(path=path, moved_from=moved_from))
            roots[path] = worktree.root
    if not changes:
        return None
    result = findings.in_changes(call, changes)
    found = result.findings
    for change in changes:
        found = _less_complied_earlier(call, roots[change.path], change, found)
        call.conversation.add_written(roots[change.path], [change])
    if not found and not result.broken:
        return None

    with call.conversation.update() as state:
        due = [f for f in found if not state.was_told(call.audience, f.lesson_id, f.path)]
        groups, most = findings.by_lesson(call, state, due), call.settings.hook_lessons
        room = state.room(call.audience) - len(_HEADING)
        if len(groups) > most or findings.fitting(groups, room) != groups:
            groups = findings.fitting(groups[:most], room - _RESERVED)
        lines = [_HEADING, *findings.describe(groups)] if groups else []
        if broken := [each for each in result.broken if state.remind_once(f"broken {each}")]:
            lines.append(_skipped(broken))
        text = "\n".join(lines)
        findings.tell(call, state, text, groups, roots)
    return text


def _relative(path: str, root: Path) -> str:
    return Path(os.path.relpath(Path(path).resolve(), root)).as_posix()


def _less_complied_earlier(
    call: HookCall, root: Path, change: Change, found: list[Finding]
) -> list[Finding]:
    """An earlier edit to the same file may hold the line that `unless` looks for."""
    fired = {each.lesson_id for each in found if each.path == change.path}
    lessons = [call.lessons[id_] for id_ in fired if call.lessons[id_].unless]
    earlier = call.conversation.written().get(root, {}).get(change.path) if lessons else None
    if not earlier:
        return found
    lines = enumerate(split_lines(change.text() or ""), 1)
    added = {*change.added, *(line for line in lines if digest(line[1]) in earlier)}
    timeout = call.settings.trigger_timeout
    again = scan(lessons, [change._replace(added=sorted(added))], timeout=timeout)
    firing = {each.lesson_id for each in again.findings} | {
        each.lesson_id for each in again.unchecked
    }
    met = {lesson.id for lesson in lessons} - firing
    return [each for each in found if each.path != change.path or each.lesson_id not in met]


def _skipped(lesson_ids: list[str]) -> str:
    named = ", ".join(lesson_ids[:3]) + (" and others" if lesson_ids[3:] else "")
    return f"ldd: the trigger of {named} is invalid or too slow. `ldd-mcp doctor` says more."
