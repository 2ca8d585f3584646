"""The command hook: refuses a shell command, or notes how things stand before it runs.

A refusal is the only reply that reaches the agent before the command runs.
"""

import re
from pathlib import Path

from ldd_mcp.hooks import guard, requirements
from ldd_mcp.hooks.call import HookCall
from ldd_mcp.runners.table import PROGRAMS
from ldd_mcp.text import checksum

_HEADING = "ldd: this command was not run, because it matches this project's recorded lessons."
_IF_WARNED = "Change it to follow them. If they do not apply, send it again and it will run."
_IF_BLOCKED = "It will be refused each time. Change it to follow them, or ask the user."
_SCAN_SECONDS = 3.0
_UNFINISHED = 50


def answer(call: HookCall) -> None:
    if not call.hook.command:
        return
    for refusal in (_by_lessons, guard.refusal, requirements.refusal):
        with call.checking():
            call.say(refusal(call))
        if call.parts:
            return
    folder, run = call.hook.command_folder, None
    with call.contained():
        if _may_hold_check(call):
            from ldd_mcp.runs import observed

            run = observed.before(call.project, call.hook.command, Path(folder), call.required)
    guard.note_blocks(call, unless_known=True)
    with call.conversation.update() as state:
        state.commands = dict(list(state.commands.items())[-_UNFINISHED:])
        state.commands[call.hook.call_id] = {"at": call.now, "folder": folder, "run": run}
    # The agent may have moved to another worktree, or begun a turn with no prompt.
    for root in call.command_roots:
        if not state.is_marked(root):
            from ldd_mcp.hooks.work import Work

            Work(call.conversation, root).mark()


def _may_hold_check(call: HookCall) -> bool:
    """Other lines are not parsed."""
    named = (word for text in call.required for word in re.findall(r"\w[\w-]*", text))
    return not PROGRAMS.union(named).isdisjoint(re.findall(r"[\w-]+", call.hook.command))


def _by_lessons(call: HookCall) -> str | None:
    if not (lessons := call.triggered_on("command")):
        return None
    from ldd_mcp.lessons.triggers.firing import scan_command

    call.cache_patterns()
    result = scan_command(
        lessons,
        call.hook.command,
        root=call.project.root,
        cwd=Path(call.hook.command_folder),
        timeout=call.settings.trigger_timeout,
        budget=_SCAN_SECONDS,
    )
    if not result.findings and not result.unchecked:
        return None
    from ldd_mcp.hooks import findings
    from ldd_mcp.lessons.deliveries import counting

    findings.note_unchecked(call, result)
    fired = findings.flagged(call, call.project.root, result.findings)
    resent = (call.store, call.conversation.id, [each.lesson for each in fired])
    call.after_reply.append(lambda: counting.record_resent(*resent))
    blocking = [each for each in fired if each.lesson.severity == "block"]
    with call.conversation.update() as state:
        keys = {each: f"{checksum(call.audience + each.finding.key)}" for each in fired}
        due = blocking + [x for x in fired if x not in blocking and keys[x] not in state.refused]
        state.refused += [keys[each] for each in due]
    # If a warning's refusal is not remembered, the command would be refused for ever.
    if not due or not (blocking or call.conversation.remembered):
        return None
    return findings.refusal(call, _HEADING, due, _IF_BLOCKED if blocking else _IF_WARNED)
