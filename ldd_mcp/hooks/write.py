"""The write hook: refuses an edit in a protected place, before it is written."""

from ldd_mcp.diff.change import Change
from ldd_mcp.hooks import guard
from ldd_mcp.hooks.call import HookCall

_HEADING = "ldd: this edit was not made, because this project's lessons protect that place."
_ADVICE = "It will be refused each time. Do not write there another way: ask the user."


def answer(call: HookCall) -> None:
    if not call.hook.targets:
        return
    guard.note_blocks(call, unless_known=True)
    lessons = call.triggered_on("edit")
    protecting = [x for x in lessons if x.severity == "block" and not x.when and not x.unless]
    if not protecting:
        return
    from ldd_mcp.hooks import findings
    from ldd_mcp.lessons.triggers.firing import scan

    fired = []
    for root, changes in findings.by_worktree(call, map(Change, call.hook.targets)).items():
        fired += findings.flagged(call, root, scan(protecting, changes).findings)
    if fired:
        call.say(findings.refusal(call, _HEADING, fired, _ADVICE))
