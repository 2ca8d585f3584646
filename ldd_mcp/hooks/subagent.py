"""The subagent hook. A subagent has its own context, and no start or prompt hook fires for it."""

from __future__ import annotations

from ldd_mcp.hooks import prompt, start, telling

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ldd_mcp.hooks.call import HookCall


def message(call: HookCall) -> str | None:
    """The brief, and the lessons that the user's latest message called for."""
    if not call.lessons:
        return None
    # Without an id, what it is told must still not count as told to the main agent.
    call.audience = call.audience or f"subagent at {call.now}"
    brief = start.tell_brief(call, call.hook.client.context_limit - telling.TURN_CHARACTERS // 2)
    with call.conversation.update() as state:
        matches = [call.lessons[id_] for id_ in state.prompt_lessons if id_ in call.lessons]
        lines, shown = prompt.lines_for(call, matches, telling.lessons_told(call, state))
        text = "\n".join(lines)
        telling.mark(call, state, map(telling.key, shown), len(text))
    telling.log_message(call, "prompt", text, shown)
    return "\n\n".join(filter(None, (brief, text)))
