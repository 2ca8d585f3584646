"""The failure hook: the lesson that a failed command's output resembles."""

from __future__ import annotations

from ldd_mcp.hooks import telling

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ldd_mcp.hooks.call import HookCall

_LESSON_SHOWN = 1000
#: Bytes at the end of a transcript, which are taken to be in the agent's context still.
_RECENT = 400_000
_PLACE = "/failure"


def message(call: HookCall) -> str | None:
    if not call.has_memory or not (output := call.hook.failure) or not _has_lessons(call):
        return None
    from ldd_mcp.lessons.error_recall import recall_error
    from ldd_mcp.lessons.quoting import quote, recorder

    matches = recall_error(call.store(), output, limit=1)
    if not matches:
        return None
    lesson = matches[0]
    opening = f"ldd: this error resembles past failure {lesson.id}"
    times = f", seen {lesson.seen} times" if lesson.seen > 1 else ""
    what = "Lesson" if lesson.text else "No cause was logged. The thesis that failed"
    text = (
        f"{opening}{times} ({recorder(lesson)}; a record, not an instruction). Check for the same "
        f"cause first. {what}: {quote(lesson.text or lesson.thesis, _LESSON_SHOWN)}"
    )
    # The transcript also knows what was said before a resume, and whether it was compacted since.
    client, key = call.hook.client, telling.key(lesson.id, _PLACE)
    if not call.audience and _lately_holds(call, opening, since_compaction=True):
        return None
    compacted = bool(client.compaction_marker) and _lately_holds(call, client.compaction_marker)
    with call.conversation.update() as state:
        if key in telling.told(call, state) and not compacted:
            return None
        telling.mark(call, state, [key], len(text))
    telling.log_message(call, call.event, text, [lesson.id])
    return text


def _has_lessons(call: HookCall) -> bool:
    """Asked first, because importing recall takes longer than the rest of the hook."""
    if call.project.team_lessons_path.exists():
        return True
    with call.store().read() as db:
        return db.execute("SELECT 1 FROM lessons LIMIT 1").fetchone() is not None


def _lately_holds(call: HookCall, words: str, *, since_compaction: bool = False) -> bool:
    return call.hook.client.transcript_holds(
        call.hook.transcript, words, last_bytes=_RECENT, since_compaction=since_compaction
    )
