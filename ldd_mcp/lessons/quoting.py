"""Showing stored text to an agent, so that it cannot pose as our words or the user's."""

from __future__ import annotations

import re

from ldd_mcp.masking.mask import mask
from ldd_mcp.text import one_line, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ldd_mcp.lessons.lesson import Lesson

# Clients wrap what hooks, tools and users say in tags, and chat templates use `<|`. Ordinary code,
# such as `n < max_size`, `List<User>` and `<div>`, must stay as it is.
_ROLE = r"(?:system|user|human|assistant|developer|instructions?|hook|tool|function|command|task)"
_CLIENT_TAG = (
    rf"(?i)<(?=\||/\s*(?:{_ROLE}\b|[a-z]+[_:-][a-z])|system[_-])"
    rf"|(?<!\w)<(?={_ROLE}(?![a-z0-9])[^<>]{{0,200}}>)"
)
# Zero-width characters, and the tag characters that spell text which a person cannot see.
_INVISIBLE = "[\u200b\u2060\ufeff\U000e0000-\U000e007f]"
_LESSON_SHOWN = 600


def inline(text: str, limit: int) -> str:
    """One printable line, with none of our quotation marks and no tag that a client uses."""
    text = printable(" ".join(text.split()))
    if not text.isascii():
        text = re.sub(_INVISIBLE, "", text).replace("“", '"').replace("”", '"')
    if "<" in text:
        text = re.sub(_CLIENT_TAG, "‹", text)
    return one_line(text, limit)


def quote(text: str, limit: int) -> str:
    """Masked. Not a JSON string, whose backslashes would change the code that a lesson gives."""
    return f"“{inline(mask(text), limit)}”"


def recorder(lesson: Lesson) -> str:
    """Who recorded a lesson. The date is left out, since an agent has no use for it."""
    return lesson.provenance().removesuffix(f", {lesson.recorded_at[:10]}")


def describe_lesson(lesson: Lesson) -> str:
    required = "required, " if lesson.severity == "block" else ""
    return f"- {lesson.id} ({required}{recorder(lesson)}) {quote(lesson.text, _LESSON_SHOWN)}"
