"""A lesson's id, and whether two lessons are the same one."""

import hashlib
import re
from functools import lru_cache

from ldd_mcp.lessons.lesson import LessonFields, Sighting
from ldd_mcp.text import normalized

# A token is a span in backticks, a word, or one sign. A comma or stop that ends a word is skipped.
_TOKEN = re.compile(r"(?<=[^\s.])[,.](?=\s|$)|[。、]|(`[^`\n]*`|\w+|\S)")
_NOT_A_WORD = re.compile(r"\W+")
_SENTENCE_END = ".!?:"
#: A text of this many words in capitals is shouted, and its case means nothing.
_SHOUTED = 5


def lesson_id(task_type: str, fields: LessonFields | Sighting, *, personal: bool = False) -> str:
    """The same on every machine. A lesson with no text is identified by its thesis."""
    said = normalized("NFKC", fields.text or fields.thesis).casefold()
    key = f"{task_type}\n{bool(fields.text)}\n{' '.join(said.split()).rstrip('.!')}"
    salt = b"personal" if personal else b""
    return "l_" + hashlib.blake2b(key.encode(), digest_size=6, salt=salt).hexdigest()


def exact_id(task_type: str, fields: LessonFields, *, personal: bool = False) -> str:
    """`lesson_id`, unless that would drop a capital or a sign. So two people who record `Mb` and
    `MB` do not write one line of the team file."""
    plain = lesson_id(task_type, fields, personal=personal)
    said = " ".join(_tokens(fields.text or fields.thesis))
    if said == said.casefold().rstrip(".!"):
        return plain
    return lesson_id(task_type, LessonFields(text=plain + said.encode().hex()), personal=personal)


def repeats(first: LessonFields | Sighting, second: LessonFields | Sighting) -> bool:
    """Whether two lessons have the same words and symbols in the same order.

    Only spacing, commas, stops and the capital that starts a sentence may differ. Anything else
    can be the point of a correction, and a wrong merge would lose it.
    """
    if bool(first.text) != bool(second.text):
        return False
    one, other = first.text or first.thesis, second.text or second.thesis
    # Most pairs differ in their letters, which is far quicker to see.
    if one == other or _letters(one) != _letters(other):
        return one == other
    return _tokens(one) == _tokens(other)


@lru_cache(maxsize=64)
def _letters(text: str) -> str:
    return _NOT_A_WORD.sub("", normalized("NFKC", text).casefold())


def _tokens(text: str) -> list[str]:
    text = normalized("NFKC", text).replace("’", "'")
    if text.isupper() and len(text.split()) >= _SHOUTED:
        text = text.lower()
    return [
        token.lower() if _is_capitalized(token) and _starts_sentence(text, match.start()) else token
        for match in _TOKEN.finditer(text)
        if (token := match[1])
    ]


def _is_capitalized(word: str) -> bool:
    return word in ("A", "I") or (word.isalpha() and word[1:].islower())


def _starts_sentence(text: str, at: int) -> bool:
    before = text[max(at - 4, 0) : at]
    return not before.strip() or (before[-1].isspace() and before.rstrip()[-1] in _SENTENCE_END)
