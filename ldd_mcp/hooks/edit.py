"""The edit hook: the lessons whose triggers fire on the lines that an edit tool just added."""

from functools import partial
from pathlib import Path

from ldd_mcp.diff.change import Change, split_lines
from ldd_mcp.hooks import findings, guard
from ldd_mcp.hooks.call import HookCall
from ldd_mcp.lessons.deliveries.counting import Flagged
from ldd_mcp.text import checksum

_HEADING = (
    "ldd: your edit matches project lessons. Fix each line that breaks one now, unless the user "
    "asked otherwise."
)
_RESCAN_SECONDS = 3.0


def answer(call: HookCall) -> None:
    found: list[Flagged] = []
    edited = findings.by_worktree(call, call.hook.edits)
    for root, changes in edited.items():
        # First, so that `stop` reads these lines even if this hook runs out of time.
        call.conversation.add_written(root, changes)
        changes = [each._replace(generated=partial(_is_generated, root)) for each in changes]
        here = findings.in_changes(call, root, changes)
        for change in changes:
            here = _less_complied_earlier(call, root, change, here)
        found += here
        findings.forget_mended(call, root, changes)
    guard.check_blocks(call)
    findings.tell(call, _HEADING, found)
    for root, changes in edited.items():
        findings.tell_rules_above(call, root, changes)


def _is_generated(root: Path, path: str) -> bool:
    """Few projects have attributes, and the others need not wait for git."""
    if not any((folder / ".gitattributes").exists() for folder in (root / path).parents):
        return False
    from ldd_mcp.diff.changes import generated_in

    return generated_in(root)(path)


def _less_complied_earlier(
    call: HookCall, root: Path, change: Change, found: list[Flagged]
) -> list[Flagged]:
    """An earlier edit to the same file may hold the line that `unless` looks for."""
    fired = {x.lesson for x in found if x.finding.path == change.path and x.lesson.unless}
    written = call.conversation.written().get(root, {}).get(change.path) if fired else None
    if not written or written <= {checksum(text) for _, text in change.added}:
        return found
    lines = enumerate(split_lines(change.text() or ""), 1)
    added = {*change.added, *(line for line in lines if checksum(line[1]) in written)}
    again = call.scan(fired, [change._replace(added=sorted(added))], _RESCAN_SECONDS)
    firing = {x.lesson_id for x in again.findings} | {x.lesson_id for x in again.unchecked}
    return [
        each
        for each in found
        if each.finding.path != change.path or each.lesson not in fired or each.lesson.id in firing
    ]
