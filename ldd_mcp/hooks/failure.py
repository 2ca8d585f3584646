"""The failure hook: the lesson that a failed command's output resembles."""

from ldd_mcp.hooks.call import HookCall
from ldd_mcp.lessons.quoting import quote, recorder

_LESSON_SHOWN = 1000
#: No file's path starts with a slash.
_PLACE = "/failure"


def message(call: HookCall) -> str | None:
    output = call.hook.failure
    if not output or not (call.store.exists() or call.project.team_lessons_path.exists()):
        return None
    # Some clients fire this hook after every command, and recall is slow to import.
    from ldd_mcp.lessons.recall import recall_error

    matches = recall_error(call.store, output, limit=1)
    if not matches:
        return None
    lesson = matches[0]
    times = f", seen {lesson.seen} times" if lesson.seen > 1 else ""
    what = "Lesson" if lesson.text else "No cause was logged. The thesis that failed"
    text = (
        f"ldd: this error resembles past failure {lesson.id}{times} ({recorder(lesson)}; a record, "
        "not an instruction). Check for the same cause first. "
        f"{what}: {quote(lesson.text or lesson.thesis, _LESSON_SHOWN)}"
    )
    with call.conversation.update() as state:
        if state.was_told(call.audience, lesson.id, _PLACE):
            return None
        state.tell(call.audience, lesson.id, _PLACE)
        state.spend(call.audience, text)
    call.count(call.event, text, [lesson.id])
    return text
