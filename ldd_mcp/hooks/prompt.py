"""The prompt hook: the lessons that the user's message calls for."""

from collections.abc import Sequence

from ldd_mcp.hooks import findings, guard
from ldd_mcp.hooks.call import HookCall
from ldd_mcp.hooks.conversation import TURN_CHARACTERS
from ldd_mcp.hooks.work import Work
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.quoting import lesson_lines
from ldd_mcp.text import ends, take_within

_HEADING = "ldd: follow each of these project lessons that applies, unless the user asks otherwise."
#: Half of a turn's allowance is left for the lines that the agent goes on to write.
_ROOM = TURN_CHARACTERS // 2 - len(_HEADING)
#: Characters read from each end of a message. What lies between is usually pasted.
_READ = 5000


def answer(call: HookCall) -> None:
    if not call.hook.typed:
        return
    matches: list[Lesson] = []
    with call.contained():
        matches = _matches(call, call.hook.prompt.strip())
    with call.conversation.update() as state:
        # A turn that the user interrupted had no `stop`.
        state.end_turn()
        state.prompt_lessons = [lesson.id for lesson in matches[: call.settings.hook_lessons]]
    tell_matches(call, matches)
    guard.note_blocks(call)
    with call.checking():
        Work(call.conversation, call.project.root).mark()
    # The user may have mended a line, which the agent may then break again.
    call.after_reply.append(lambda: findings.forget_mended(call, call.project.root))


def tell_matches(call: HookCall, matches: Sequence[Lesson]) -> None:
    """The best matches that the agent does not know yet."""
    known = call.conversation.read().known(call.audience)
    due = [each for each in matches if each.id not in known and not call.client_has(each)]
    due = due[: call.settings.hook_lessons]
    if not due:
        return
    lines = lesson_lines(due)
    lines = take_within(lines, _ROOM, len) or lines[:1]
    text, shown = "\n".join([_HEADING, *lines]), [lesson.id for lesson in due[: len(lines)]]
    with call.conversation.update() as state:
        state.tell(call.audience, shown)
        state.spend(call.audience, text)
    call.count("prompt", text, shown)
    call.say(text)


def _matches(call: HookCall, prompt: str) -> list[Lesson]:
    if not prompt or not call.lessons:
        return []
    # Imported late: stemming its word lists takes half a Python start.
    from ldd_mcp.lessons.matching.request import score_request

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
