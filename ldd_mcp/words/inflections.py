"""Removing the particles and endings that Korean, Russian and Arabic attach to a word.

The rules are crude, and apply to both sides of a comparison: what matters is that the forms of one
word end up the same.
"""

# Particles, then endings of the verb "to be".
_KOREAN_ENDINGS = """에서 으로 부터 까지 에게 보다 처럼 마다 이나 이랑 조차 밖에 대로
    은 는 이 가 을 를 의 에 와 과 도 만 로 나 들 입니다 이다 이면 이고 이며 이므 라고 라는"""
_KOREAN = tuple(sorted(_KOREAN_ENDINGS.split(), key=len, reverse=True))
#: These seldom end a noun, so they are removed even where one syllable is left.
_KOREAN_AFTER_ONE = ("에서", "으로", "은", "는", "을", "를", "에", "이", "의")
#: "Do" and "become" make a verb of a noun, and everything from there on is grammar.
_KOREAN_VERBS = "하한할함합해했되된될됨됩돼됐"

# Written as `split_words` gives them, with й as и.
_RUSSIAN_ENDINGS = """иями ями ами ого его ому ему ыми ими ать ять ить еть ует уют ает ают
    ов ев ах ях ам ям ом ем ым им ых их ет ит ут ют ат ят"""
_RUSSIAN = tuple(sorted(_RUSSIAN_ENDINGS.split(), key=len, reverse=True))
_RUSSIAN_VOWELS = "аеиоуыэюяьіє"
_SHORTEST_STEM = 3

_ARABIC_ARTICLES = ("وال", "بال", "كال", "فال", "ال", "لل")
_ARABIC_ENDINGS = ("ات", "ون", "ين", "ها", "ة")


def without_inflection(word: str) -> str:
    if "가" <= word[-1] <= "힣":
        return _korean(word)
    if "\u0400" <= word[-1] <= "\u04ff":
        return _russian(word)
    if "\u0600" <= word[0] <= "\u06ff":
        return _arabic(word)
    return word


def _korean(word: str) -> str:
    verb = next((at for at in range(2, len(word)) if word[at] in _KOREAN_VERBS), None)
    word = word[:verb]
    # Particles stack, as in 주문에서는.
    while True:
        shorter = _without_ending(word, _KOREAN, 2)
        if shorter == word:
            return _without_ending(word, _KOREAN_AFTER_ONE, 1)
        word = shorter


def _russian(word: str) -> str:
    word = _without_ending(word.removesuffix("ся") or word, _RUSSIAN, _SHORTEST_STEM)
    word = word[:_SHORTEST_STEM] + word[_SHORTEST_STEM:].rstrip(_RUSSIAN_VOWELS)
    # A stem may itself look as if it had an ending: формат, формата.
    return _without_ending(word, _RUSSIAN, _SHORTEST_STEM)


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
