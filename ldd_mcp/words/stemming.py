"""One form for all the forms of a word.

Lessons are indexed by these, so a change here needs a migration that reindexes them.
"""

import re
from functools import lru_cache

from Stemmer import Stemmer

_ENGLISH, _RUSSIAN = Stemmer("english", 0), Stemmer("russian", 0)
_LONGEST_WORD = 40
#: Snowball joins each of these to an unrelated word: `important` to `import`, `business` to `busy`.
#: It also parts `alias` from `aliases`. What matches here is the stem.
_OWN_STEM = re.compile(
    r"accessib|activit|alias|authori(?=[sz])|business|container|documentation|experiment|generator"
    r"|importan|locali(?=[sz])|positiv|publicat|responsi[bv]|(?:aws|cli|dns|ios|tls)(?=s?$)"
)

# Snowball has no Korean.
# Particles, then endings of the verb "to be".
_KOREAN_ENDINGS = """에서 으로 부터 까지 에게 보다 처럼 마다 이나 이랑 조차 밖에 대로
    은 는 이 가 을 를 의 에 와 과 도 만 로 나 들 입니다 이다 이면 이고 이며 이므 라고 라는"""
_KOREAN = tuple(sorted(_KOREAN_ENDINGS.split(), key=len, reverse=True))
#: These seldom end a noun, so they are removed even where one syllable is left.
_KOREAN_AFTER_ONE = ("에서", "으로", "은", "는", "을", "를", "에", "이", "의")
#: "Do" and "become" make a verb of a noun, and everything from there on is grammar.
_KOREAN_VERBS = "하한할함합해했되된될됨됩돼됐"

# Snowball's Arabic gives a plural one stem with its article, and another without.
_ARABIC_ARTICLES = ("وال", "بال", "كال", "فال", "ال", "لل")
_ARABIC_ENDINGS = ("ات", "ون", "ين", "ها", "ة")
_SHORTEST_STEM = 3


@lru_cache(maxsize=8192)
def stem(word: str) -> str:
    """One form for `copy`, `copies` and `copied`. The word is in lower case."""
    word = word[:_LONGEST_WORD]
    if "가" <= word[-1:] <= "힣":
        return _korean(word)
    if "\u0600" <= word[:1] <= "\u06ff":
        return _arabic(word)
    if own := _OWN_STEM.match(word):
        return own[0]
    stemmer = _RUSSIAN if "\u0400" <= word[-1:] <= "\u04ff" else _ENGLISH
    return str(stemmer.stemWord(word))


def _korean(word: str) -> str:
    verb = next((at for at in range(2, len(word)) if word[at] in _KOREAN_VERBS), None)
    word = word[:verb]
    # Particles stack, as in 주문에서는.
    while True:
        shorter = _without_ending(word, _KOREAN, 2)
        if shorter == word:
            return _without_ending(word, _KOREAN_AFTER_ONE, 1)
        word = shorter


def _arabic(word: str) -> str:
    for article in _ARABIC_ARTICLES:
        if word.startswith(article) and len(word) - len(article) >= _SHORTEST_STEM:
            word = word.removeprefix(article)
            break
    return _without_ending(word, _ARABIC_ENDINGS, _SHORTEST_STEM)


def _without_ending(word: str, endings: tuple[str, ...], least: int) -> str:
    for ending in endings:
        if word.endswith(ending) and len(word) - len(ending) >= least:
            return word.removesuffix(ending)
    return word
