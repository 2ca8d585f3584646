"""How two texts that share their words can still say different things.

`similarity` compares sets of words, so it cannot see these. The word lists are English.
"""

import re
from collections import Counter
from functools import lru_cache

from ldd_mcp.words.similarity import NEGATIONS, split_words, stem

_NEGATING_PREFIXES = ("un", "in", "im", "il", "ir", "non", "dis", "anti", "a")
_OPPOSITES = """before/after more/less more/fewer most/least faster/slower fast/slow better/worse
    best/worst good/bad right/wrong true/false higher/lower high/low larger/smaller large/small
    longer/shorter cheap/expensive easy/hard easier/harder simple/complex safe/dangerous
    increase/decrease increase/reduce raise/lower above/below first/last enable/disable
    allow/forbid allow/block accept/reject include/exclude add/remove keep/drop pass/fail
    succeed/fail required/optional public/private read/write from/to"""
_SYMMETRIC_WORDS = frozenset({"and", "or", "nor"})

# Dropping these changes the strength of a claim but not what its negation denies.
_NEUTRAL = """a an the we do does should must will always ever all every any really actually
    definitely anymore"""
_NEUTRAL_WORDS = frozenset(_NEUTRAL.split())
_SAME_WORD = {"are": "is", "am": "is", "has": "have"}
# "Some are" and "some are not" can both be true.
_HEDGES = frozenset({"some", "sometimes", "may", "might", "could", "many", "few", "often", "only"})
_SUBORDINATORS = frozenset({"if", "when", "unless", "who", "which", "that", "where", "because"})
_PREAMBLE = re.compile(
    r"^\W*(?:(?:no|yes|well|actually|so),\s*)*(?:i (?:now )?(?:think|believe)(?: that)? )?",
    re.IGNORECASE,
)
_NO_LONGER = re.compile(r"\bno longer\b", re.IGNORECASE)
_CANNOT = re.compile(r"\bcan(?:not|['’]t)\b", re.IGNORECASE)
_WITHOUT = re.compile(r"\bwithout\b", re.IGNORECASE)
_SIGN = re.compile(r"[<>=#$€£+]")
_SHORTEST_NEGATED_STEM = 4
#: A longer text is no single claim, and is slow to parse.
_LONGEST_CLAIM = 1000


def contrasts(first: str, second: str) -> bool:
    """Whether one text swaps the other's subject and object, or replaces a word by its opposite."""
    if _swaps_roles(_stems(first), _stems(second)):
        return True
    return _has_opposites(first, second) or _has_opposites(second, first)


def negates(first: str, second: str) -> bool:
    """Whether both texts have the same words in the same order, and just one is negated."""
    if max(len(first), len(second)) > _LONGEST_CLAIM:
        return False
    (one, one_negated), (other, other_negated) = _proposition(first), _proposition(second)
    return bool(one) and one == other and one_negated != other_negated


@lru_cache(maxsize=1024)
def _stems(text: str) -> tuple[str, ...]:
    """Stop words are kept, since "to" or "than" may be all that stands between two terms."""
    return tuple(stem(word) for word in split_words(text) if word not in _SYMMETRIC_WORDS)


def _swaps_roles(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """Whether three words come in reverse order, as in "x blocks y" and "y blocks x".

    Moving a whole clause to the front reverses no three words, so it does not count.
    """
    counts = Counter(one), Counter(other)
    places = {word: at for at, word in enumerate(other) if counts[0][word] == counts[1][word] == 1}
    highest = highest_after_a_drop = -1
    for at in (places[word] for word in one if word in places):
        if at < highest_after_a_drop:
            return True
        if at < highest:
            highest_after_a_drop = at
        highest = max(highest, at)
    return False


def _has_opposites(text: str, other: str) -> bool:
    """Whether `other` has, in place of a word of `text`, that word's opposite."""
    own, theirs = set(_stems(text)), set(_stems(other))
    words = {word for word in split_words(text) if stem(word) not in theirs}
    return any(each in theirs and each not in own for word in words for each in _opposites_of(word))


def _opposites_of(word: str) -> list[str]:
    # A prefix changes the stem: `safe` keeps its last letter, and `unsafe` does not.
    listed = [second for first, second in _opposite_pairs() if first == stem(word)]
    return [*listed, *(stem(prefix + word) for prefix in _NEGATING_PREFIXES)]


@lru_cache(maxsize=1)
def _opposite_pairs() -> list[tuple[str, ...]]:
    return [tuple(map(stem, pair.split("/"))) for pair in _OPPOSITES.split()]


@lru_cache(maxsize=16_384)
def _proposition(text: str) -> tuple[tuple[str, ...], bool]:
    """The words of a claim without its negation, and whether it is negated. No words if hedged."""
    text = _NO_LONGER.sub("not", _PREAMBLE.sub("", text))
    text = _WITHOUT.sub("not with", _CANNOT.sub("can not", text))
    words: list[str] = []
    negations = 0
    for clause in text.split(","):
        # "If it fails, retry" is not denied by "If it does not fail, retry".
        subordinate = False
        for word in split_words(clause):
            if word in _HEDGES:
                return (), False
            subordinate |= word in _SUBORDINATORS
            if word in NEGATIONS and not subordinate:
                negations += 1
            elif word not in _NEUTRAL_WORDS:
                positive = word if subordinate else _without_negating_prefix(word)
                negations += positive != word
                words.append(stem(_SAME_WORD.get(positive, positive)))
    if negations > 1:
        return (), False
    return (*words, *_SIGN.findall(text)), negations == 1


def _without_negating_prefix(word: str) -> str:
    # "In" and "a" are left out: "inside" does not negate "side".
    match = re.fullmatch(
        r"(?:un|non|im(?=m|poss)|il(?=l)|ir(?=r)|in(?=corr|valid|sec|cons))(\w+)", word
    )
    return match[1] if match and len(match[1]) >= _SHORTEST_NEGATED_STEM else word
