"""The command hook: refuses a shell command on which a lesson fires.

A refusal is the only reply that reaches the agent before the command runs.
"""

from __future__ import annotations

from ldd_mcp.hooks import telling, turns
from ldd_mcp.hooks.conversation import digest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ldd_mcp.hooks.call import HookCall
    from ldd_mcp.lessons.triggers.trigger import Finding

#: Starts the place of a lesson that was told at a command. No file's path starts so.
COMMAND_PLACE = "/command/"

_HEADING = "ldd: this command was not run, because it matches this project's recorded lessons."
_IF_WARNED = "Change it to follow them. If they do not apply, send it again and it will run."
_IF_BLOCKED = "It will be refused each time. Change it to follow them, or ask the user."
_LESSONS_SHOWN = 5


def message(call: HookCall) -> str | None:
    if not call.hook.command:
        return None
    with call.conversation.update() as state:
        turns.note_work(call, state)
        needs_snapshot = str(call.project.root) not in state.snapshots
    # The first lesson may have been recorded during this turn, and this command may edit a file.
    if needs_snapshot:
        turns.snapshot(call)
    lessons = call.triggered_on("command")
    if not lessons:
        return None

    from ldd_mcp.hooks.flagged import scanning

    with scanning(call, lessons) as scanner:
        findings = scanner.scan_command(call.hook.command)
    return _refusal(call, findings) if findings else None


def _refusal(call: HookCall, findings: list[Finding]) -> str | None:
    from ldd_mcp.lessons.deliveries import log
    from ldd_mcp.lessons.deliveries.catches import new_catch
    from ldd_mcp.lessons.deliveries.entries import KEPT
    from ldd_mcp.lessons.quoting import lesson_lines

    place = f"{COMMAND_PLACE}{digest(' '.join(call.hook.command.split()))}"
    fired = {telling.key(finding.lesson_id, place): finding for finding in findings}
    blocking = [key for key in fired if call.lessons[fired[key].lesson_id].severity == "block"]
    with call.conversation.update() as state:
        told = telling.told(call, state)
        due = blocking + [key for key in fired if key not in told and key not in blocking]
        shown = {key: call.lessons[fired[key].lesson_id] for key in due[:_LESSONS_SHOWN]}
        advice = _IF_BLOCKED if blocking else _IF_WARNED
        text = "\n".join([_HEADING, *lesson_lines(shown.values()), advice]) if due else ""
        telling.mark(call, state, due, len(text))
        resent = {key: state.catches.pop(key) for key in fired if key in state.catches}
        catches = {
            key: new_catch(call.project.root, call.event, lesson, fired[key]._replace(line=0))
            for key, lesson in shown.items()
        }
        state.catches |= {key: catch.id for key, catch in catches.items()}
    # A trigger that is not proven may fire on a right command too.
    if ignored := [id_ for key, id_ in resent.items() if call.lessons[fired[key].lesson_id].proven]:
        call.after_reply.append(lambda: log.set_outcome(call.project, ignored, KEPT))
    # If this refusal is not remembered, the command would be refused for ever.
    if not blocking and not call.conversation.remembered:
        return None
    lesson_ids = [lesson.id for lesson in shown.values()]
    telling.log_message(call, call.event, text, lesson_ids, list(catches.values()))
    return text
