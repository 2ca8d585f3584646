"""The subagent hook. A subagent has its own context, and no start or prompt hook fires for it."""

from ldd_mcp.hooks import prompt, start
from ldd_mcp.hooks.call import HookCall


def answer(call: HookCall) -> None:
    """The brief, and the lessons that the user's latest message called for."""
    # Without an id, what it is told must still not count as told to the main agent.
    call.audience = call.audience or f"subagent at {call.now}"
    start.tell_brief(call, shares_reply=True)
    called_for = call.conversation.read().prompt_lessons
    prompt.tell_matches(call, [call.lessons[id_] for id_ in called_for if id_ in call.lessons])
