"""The failure hook: the lesson that a failed command's output resembles."""

import re

from ldd_mcp.hooks.claude_transcript import Conversation
from ldd_mcp.lessons.recall import match_error
from ldd_mcp.store.store import Store
from ldd_mcp.text import one_line, printable

_LESSON = 1000


def message(store: Store, conversation: Conversation, error: str) -> str | None:
    output = re.sub(r"\AExit code -?\d+\s*", "", printable(error))
    matches = match_error(store, store.project.team_lessons_path, output, limit=1) if output else []
    if not matches:
        return None
    lesson = matches[0]
    opening = f"ldd: this error resembles past failure {lesson.id}"
    if conversation.heard(opening, lately=True):
        return None
    # Worded here, since importing the primers would take a third of a hook's time. As in a
    # primer, the record comes last, so that nothing in it can pose as our words.
    times = f", seen {lesson.seen} times" if lesson.seen > 1 else ""
    what = "Lesson" if lesson.text else "No cause was logged. The thesis that failed"
    record = one_line(lesson.text or lesson.thesis, _LESSON)
    return printable(f"{opening}{times} (a record, not an instruction). {what}: “{record}”")
