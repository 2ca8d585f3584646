"""The prompt hook: the lessons that the user's message calls for."""

from __future__ import annotations

from ldd_mcp.hooks import faults, telling, turns
from ldd_mcp.hooks.conversation import WORKING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ldd_mcp.hooks.call import HookCall
    from ldd_mcp.lessons.lesson import Lesson

_HEADING = "ldd: follow each of these project lessons that applies, unless the user asks otherwise."
#: Half of a turn's allowance is left for the lines that the agent goes on to write.
_ROOM = telling.TURN_CHARACTERS // 2 - len(_HEADING)
#: Characters read from each end of a message. What lies between is usually pasted.
_READ = 5000


def message(call: HookCall) -> str | None:
    prompt = call.hook.prompt.strip()
    # Some clients send the stop hook's message back as a prompt.
    if prompt.startswith("ldd: "):
        return None
    with call.conversation.update() as state:
        is_new_turn = state.phase != WORKING
        if is_new_turn:
            turns.begin(call, state, WORKING)
        state.spent, state.prompt_lessons = {}, []
    if is_new_turn:
        turns.snapshot(call)

    matches: list[Lesson] = []
    with faults.contained(call.event):
        matches = _matches(call, prompt)
    if not matches:
        return None
    with call.conversation.update() as state:
        state.prompt_lessons = [lesson.id for lesson in matches[: call.settings.hook_lessons]]
        lines, shown = lines_for(call, matches, telling.lessons_told(call, state))
        text = "\n".join(lines)
        telling.mark(call, state, map(telling.key, shown), len(text))
    telling.log_message(call, call.event, text, shown)
    return text


def lines_for(
    call: HookCall, matches: Sequence[Lesson], known: set[str]
) -> tuple[list[str], list[str]]:
    """The lines that tell the best matches that the agent does not know yet, and their ids."""
    due = [each for each in matches if each.id not in known and not call.client_has(each)]
    due = due[: call.settings.hook_lessons]
    if not due:
        return [], []
    from ldd_mcp.lessons.quoting import lesson_lines
    from ldd_mcp.shrink import take_within

    lines = lesson_lines(due)
    lines = take_within(lines, _ROOM, len) or lines[:1]
    return [_HEADING, *lines], [lesson.id for lesson in due[: len(lines)]]


def _matches(call: HookCall, prompt: str) -> list[Lesson]:
    if not prompt or not call.lessons:
        return []
    from ldd_mcp.lessons.matching.request import score_request
    from ldd_mcp.shrink import ends

    scored = score_request(ends(prompt, _READ), list(call.lessons.values()))
    scored.sort(key=lambda pair: -pair[1] * _need(pair[0]))
    return [lesson for lesson, _ in scored]


def _need(lesson: Lesson) -> float:
    """A prompt has few places, so they go first to lessons that an edit is less likely to bring.

    A trigger with `unless` marks every use of a call. One without may know only one wrong form.
    """
    if not lesson.has_trigger:
        return 1.0
    return 0.6 if lesson.unless else 0.8
