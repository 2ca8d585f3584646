"""Showing stored text to an agent, so that it cannot pose as our words or the user's."""

import re
from collections.abc import Iterable

from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.masking.mask import mask
from ldd_mcp.text import one_line, printable

# Clients wrap what hooks, tools and users say in tags, and chat templates use `<|`. Ordinary code,
# such as `n < max_size`, `List<User>` and `<div>`, must stay as it is.
_ROLE = r"(?:system|user|human|assistant|developer|instructions?|hook|tool|function|command|task)"
_CLIENT_TAG = (
    rf"(?i)<(?=\||/\s*(?:{_ROLE}\b|[a-z]+[_:-][a-z])|system[_-])"
    rf"|(?<!\w)<(?={_ROLE}(?![a-z0-9])[^<>]{{0,200}}>)"
)
# Zero-width characters, and the tag characters that spell text which a person cannot see.
_INVISIBLE = "[\u200b\u2060\ufeff\U000e0000-\U000e007f]"
_LESSON_SHOWN, _TERM_SHOWN = 600, 200

_LINE_SHOWN, _LINE_MASKED = 120, 2000


def defused(text: str) -> str:
    """Printable, with nothing invisible and no tag that a client uses."""
    text = printable(text)
    if not text.isascii():
        text = re.sub(_INVISIBLE, "", text)
    return re.sub(_CLIENT_TAG, "‹", text) if "<" in text else text


def inline(text: str, limit: int) -> str:
    """One `defused` line, with none of our quotation marks."""
    return one_line(defused(" ".join(text.split())).replace("“", '"').replace("”", '"'), limit)


def quote(text: str, limit: int) -> str:
    """Masked. Not a JSON string, whose backslashes would change the code that a lesson gives."""
    return f"“{inline(mask(text), limit)}”"


def shown_line(text: str) -> str:
    # Masked before it is clipped, since part of a secret would no longer be recognised.
    return inline(mask(text[:_LINE_MASKED]), _LINE_SHOWN)


def recorder(lesson: Lesson) -> str:
    """Who recorded a lesson. The date is left out, since an agent has no use for it."""
    return lesson.provenance().removesuffix(f", {lesson.recorded_at[:10]}")


def lesson_line(lesson: Lesson, limit: int = _LESSON_SHOWN) -> str:
    required = "(required) " if lesson.severity == "block" else ""
    return f"- {lesson.id} {required}{quote(lesson.text, limit)}{_terms(lesson)}"


def _terms(lesson: Lesson) -> str:
    """Where it holds, and what it requires: its text may say neither."""
    terms = [f"only in {quote(', '.join(lesson.paths), _TERM_SHOWN)}"] if lesson.paths else []
    needs = [f"pass {quote(lesson.must_pass, _TERM_SHOWN)}"] if lesson.must_pass else []
    if lesson.also_change:
        needs.append(f"also change {quote(' or '.join(lesson.also_change), _TERM_SHOWN)}")
    if needs:
        terms.append(f"before you {lesson.before}, {' and '.join(needs)}")
    return f" ({'; '.join(terms)})" if terms else ""


def under_recorders(entries: Iterable[tuple[Lesson, str]]) -> list[str]:
    """Each lesson's entry, below a line that says who recorded it. Neighbours share that line."""
    shown, last = [], None
    for lesson, entry in entries:
        who = recorder(lesson)
        shown.append(entry if who == last else f"({who})\n{entry}")
        last = who
    return shown


def lesson_lines(lessons: Iterable[Lesson]) -> list[str]:
    return under_recorders((lesson, lesson_line(lesson)) for lesson in lessons)
