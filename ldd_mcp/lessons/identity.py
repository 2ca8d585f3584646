"""A lesson's id, and whether two lessons are the same one."""

import hashlib
import re
from collections import defaultdict
from functools import lru_cache

from ldd_mcp.lessons.lesson import LessonFields, Sighting
from ldd_mcp.text import normalized

# A token is a span in backticks, a word, or one symbol. Punctuation that ends a word is skipped.
_TOKEN = re.compile(r"(?<=\S)[,.;:!。、！]+(?=\s|$)|(`[^`\n]*`|\w+|\S)")
_CASE_IS_MEANT = re.compile(r"^`|[a-z][A-Z]|_")
_NOT_A_WORD = re.compile(r"\W+")
_SENTENCE_END = ".!?:"


def lesson_id(task_type: str, fields: LessonFields | Sighting, *, personal: bool = False) -> str:
    """The same on every machine. A lesson with no text is identified by its thesis."""
    said = normalized("NFKC", fields.text or fields.thesis).casefold()
    key = f"{task_type}\n{bool(fields.text)}\n{' '.join(said.split()).rstrip('.!')}"
    salt = b"personal" if personal else b""
    return "l_" + hashlib.blake2b(key.encode(), digest_size=6, salt=salt).hexdigest()


def repeats(first: LessonFields | Sighting, second: LessonFields | Sighting) -> bool:
    """Whether two lessons have the same words and symbols in the same order.

    Only spacing, punctuation and the case of prose may differ. Any word can be the point of a
    correction, and a wrong merge would lose it.
    """
    if bool(first.text) != bool(second.text):
        return False
    one, other = first.text or first.thesis, second.text or second.thesis
    # Most pairs differ in their letters, which is far quicker to see.
    return one == other or (_letters(one) == _letters(other) and _tokens(one) == _tokens(other))


@lru_cache(maxsize=64)
def _letters(text: str) -> str:
    return _NOT_A_WORD.sub("", normalized("NFKC", text).casefold())


def _tokens(text: str) -> list[str]:
    """Lower-cased, except where case can carry meaning: in code, in `-R` or `%M`, and in a word
    that the text spells in two ways."""
    text = normalized("NFKC", text).replace("’", "'")
    matches = [match for match in _TOKEN.finditer(text) if match[1]]
    spellings = defaultdict(set)
    for match in matches:
        if not _starts_sentence(text, match.start()):
            spellings[match[1].casefold()].add(match[1])
    tokens = []
    for match in matches:
        token, folded = match[1], match[1].casefold()
        is_switch = len(token) <= 3 and _follows_sign(text, match.start())
        is_exact = is_switch or len(spellings[folded]) > 1 or _CASE_IS_MEANT.search(token)
        tokens.append(token if is_exact else folded)
    return tokens


def _starts_sentence(text: str, at: int) -> bool:
    before = text[max(at - 4, 0) : at]
    return not before.strip() or (before[-1].isspace() and before.rstrip()[-1] in _SENTENCE_END)


def _follows_sign(text: str, at: int) -> bool:
    before = text[max(at - 2, 0) : at]
    return before.endswith(("%", "\\")) or before.lstrip() == "-"
