"""The command hook: refuses a shell command on which a lesson fires.

A refusal is the only reply that reaches the agent before the command runs.
"""

from ldd_mcp.hooks import findings
from ldd_mcp.hooks.call import HookCall
from ldd_mcp.hooks.conversation import digest
from ldd_mcp.hooks.work import Work
from ldd_mcp.lessons.deliveries import counting
from ldd_mcp.lessons.quoting import lesson_lines
from ldd_mcp.lessons.triggers.firing import Finding

_HEADING = "ldd: this command was not run, because it matches this project's recorded lessons."
_IF_WARNED = "Change it to follow them. If they do not apply, send it again and it will run."
_IF_BLOCKED = "It will be refused each time. Change it to follow them, or ask the user."
_LESSONS_SHOWN = 5


def message(call: HookCall) -> str | None:
    if not call.hook.command:
        return None
    # The agent may have moved to another worktree, or begun a turn with no prompt.
    work = Work(call.conversation, call.project.root)
    if not work.is_marked:
        call.after_reply.append(work.mark)
    found = findings.in_command(call).findings
    return _refusal(call, found) if found else None


def _refusal(call: HookCall, found: list[Finding]) -> str | None:
    # No file's path starts with a slash.
    place = f"/command/{digest(' '.join(call.hook.command.split()))}"
    fired = [
        counting.Flagged(call.lessons[each.lesson_id], call.project.root, each) for each in found
    ]
    lessons = [each.lesson for each in fired]
    call.after_reply.append(
        lambda: counting.record_resent(call.store, call.conversation.id, lessons)
    )
    blocking = [each for each in fired if each.lesson.severity == "block"]
    with call.conversation.update() as state:
        due = blocking + [
            each
            for each in fired
            if each not in blocking and not state.was_told(call.audience, each.lesson.id, place)
        ]
        if not due:
            return None
        shown = due[:_LESSONS_SHOWN]
        lines = lesson_lines(each.lesson for each in shown)
        text = "\n".join([_HEADING, *lines, _IF_BLOCKED if blocking else _IF_WARNED])
        for each in due:
            state.tell(call.audience, each.lesson.id, place)
        state.spend(call.audience, text)
    # If this refusal is not remembered, the command would be refused for ever.
    if not blocking and not call.conversation.remembered:
        return None
    call.count(call.event, text, [each.lesson.id for each in shown], shown)
    return text
