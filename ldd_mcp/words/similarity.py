"""A text's words and their stems, and whether by those two texts say the same thing."""

import re
from functools import lru_cache

from Stemmer import Stemmer

from ldd_mcp.text import normalized

# Han, kana, Thai, Lao, Myanmar and Khmer put no spaces between words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
# `\w` leaves out the vowel signs of Indic scripts. Compiled on first use: that takes 8 ms.
_RUN = f"([{_UNSPACED}]+)|(?:[^\\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+"
_ASCII_RUN = re.compile(r"[a-z0-9]+")
# Begins with the capital itself, which lets the engine skip over everything else.
_CAMEL = re.compile(r"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]{2}))")
# Russian й is a letter of its own, which endings are told by.
_ACCENT = re.compile("[\u0300-\u036f](?<![иИ]\u0306)")
_CONTRACTED_NOT = re.compile(r"(?:\b(?:ca|wo|sha))?n['’]t\b|\bcannot\b", re.IGNORECASE)

NEGATIONS = frozenset(
    {"not", "no", "never", "none", "nothing", "nobody", "nowhere", "neither", "nor", "without"}
    | {"nicht", "kein", "keine", "nie", "pas", "jamais", "non", "nunca", "nao", "не", "нет"}
)
_UNSPACED_NEGATION = re.compile("ない|ません|[不没沒無无非]")
_OPERATOR = re.compile(r"[<>!=]=+|[<>+*%]|&&|\|\||(?<=\s)[-/](?=\s)|(?<![\w.])-(?=\d)")
_STOPWORDS = """a about also am an and are as at be because been being but by can could d did do
    does for from had has have he her here his how i if in into is it its just ll m may me might my
    of on or our re s she should so such than that the their them then there these they this those
    to us ve was we were what when where which while who why will with would you your"""
STOPWORDS = frozenset(_STOPWORDS.split())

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
_SHORTEST_ARABIC_STEM = 3


def same_claim(first: str, second: str, threshold: float = 0.8) -> bool:
    """Nearly the same words, and no difference in negation, numbers or operators."""
    return (
        overlap(first, second) >= threshold
        and same_polarity(first, second)
        and _figures(first) == _figures(second)
    )


def same_polarity(first: str, second: str) -> bool:
    return _negations(first) == _negations(second)


def overlap(first: str, second: str) -> float:
    """The Dice coefficient of two texts' content words, from 0 to 1."""
    a, b = word_set(first), word_set(second)
    if not a or not b:
        return float(first.casefold().split() == second.casefold().split())
    return 2 * len(a & b) / (len(a) + len(b))


def coverage(part: str, whole: str) -> float:
    """The share of `part`'s content words that `whole` also has."""
    words = word_set(part)
    return len(words & word_set(whole)) / len(words) if words else 0.0


@lru_cache(maxsize=256)
def word_set(text: str) -> frozenset[str]:
    return frozenset(content_words(text))


@lru_cache(maxsize=256)
def content_words(text: str) -> tuple[str, ...]:
    """The words that carry meaning, in order, with English endings removed.

    Other languages keep theirs, which may say who does what to whom.
    """
    words = (word for word in split_words(text) if word not in STOPWORDS)
    return tuple(
        [stem(w) if w.isascii() and w.isalpha() and w not in NEGATIONS else w for w in words]
    )


def split_words(text: str) -> list[str]:
    """Lower-case words without accents, in order. Identifiers are split at camelCase and
    underscores; scripts without spaces give overlapping pairs of characters."""
    if any(map(text.lower().__contains__, ("n't", "n’t", "cannot"))):
        text = _CONTRACTED_NOT.sub(" not", text)
    text = _CAMEL.sub(lambda capital: " " + capital[0], text)
    if text.isascii():
        return _ASCII_RUN.findall(text.lower())
    bare = _ACCENT.sub("", normalized("NFKD", text))
    words: list[str] = []
    for match in re.finditer(_RUN, normalized("NFC", bare).casefold()):
        run = match[0]
        if match[1] and len(run) > 1:
            words.extend(run[i : i + 2] for i in range(len(run) - 1))
        else:
            words.append(run)
    return words


@lru_cache(maxsize=8192)
def stem(word: str) -> str:
    """One form for `copy`, `copies` and `copied`. The word is in lower case.

    Lessons are indexed by these, so a change here needs a migration that reindexes them.
    """
    word = word[:_LONGEST_WORD]
    if "가" <= word[-1:] <= "힣":
        return _korean(word)
    if "\u0600" <= word[:1] <= "\u06ff":
        return _arabic(word)
    if own := _OWN_STEM.match(word):
        return own[0]
    stemmer = _RUSSIAN if "\u0400" <= word[-1:] <= "\u04ff" else _ENGLISH
    return str(stemmer.stemWord(word))


def _negations(text: str) -> int:
    spaced = sum(word in NEGATIONS for word in content_words(text))
    return spaced + len(_UNSPACED_NEGATION.findall(text))


def _figures(text: str) -> set[str]:
    numbers = {word for word in content_words(text) if word[0].isdigit()}
    return numbers.union(_OPERATOR.findall(text))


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
        if word.startswith(article) and len(word) - len(article) >= _SHORTEST_ARABIC_STEM:
            word = word.removeprefix(article)
            break
    return _without_ending(word, _ARABIC_ENDINGS, _SHORTEST_ARABIC_STEM)


def _without_ending(word: str, endings: tuple[str, ...], least: int) -> str:
    for ending in endings:
        if word.endswith(ending) and len(word) - len(ending) >= least:
            return word.removesuffix(ending)
    return word
