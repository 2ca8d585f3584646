"""Word-level checks of a turn: which point it names, repeated claims, a concession's reason.

These catch the plain cases only. Whether a player is sincere is for the referee to say.
"""

import re
from collections.abc import Collection, Sequence
from functools import cache

from ldd_mcp.debate.moves import Side
from ldd_mcp.debate.state import AcceptedClaim, Debate, opponent_of
from ldd_mcp.text import normalized
from ldd_mcp.words.contrast import contrasts
from ldd_mcp.words.similarity import NEGATIONS, same_claim, word_set

_POINT = re.compile(r"(?<![A-Z0-9])([AB])[\s._-]?0*([0-9]{1,6})(?![A-Z0-9])")
_NAMED_POINT = re.compile(r"(?<![A-Z0-9])[AB][0-9]{1,6}(?![A-Z0-9])")
_GIVES_REASON = re.compile(
    r"\b(?:because|since|given|show(?:s|ed|n)?|prove[sdn]?|demonstrate[sd]?"
    r"|changed my mind|(?:convinced|persuaded) me)\b",
    re.IGNORECASE,
)
# Words that a concession can use without giving a reason.
_POLITE_WORDS = """a b
    absolutely accept accepted after agree agreed agreement all along already alright
    answer anyway approach argue argued argument arguments back best better case change changed
    choice claim clear clearly compelling completely concede conceded concession consensus convince
    convinced convincing correct debate defer definitely done down else end enough entirely
    everything evidence excellent fair favor favour find fine fully further get give go going good
    great guess happy hear idea indeed keep let like longer lose lost lot made make many mind more
    move much now objection ok okay one opponent option other overall peace persuade persuaded
    persuasive point position quite raise really reason reasoning reflection right said say see seem
    sense show side solid sound stand strong stronger suppose sure take thank thanks thesis thing
    think time tired too totally true up valid very view want way well whatever whole win wins wish
    withdraw won wrap wrong yeah yes yield yours"""
_REPEAT_OVERLAP = 0.8
#: Characters. Claims are compared whole only if their starts share half their words.
_START = 1000
_OWN_WORDS = 3


def point_meant(written: str, side: Side) -> str:
    """The id in `a1`, `[A-1]` or `point A1`. A bare number is taken as one of `side`'s."""
    text = normalized("NFKC", written).upper()
    if number := re.fullmatch(r"\W*0*([0-9]{1,6})\W*", text):
        return f"{side}{number[1]}"
    match = _POINT.search(text)
    return match[1] + match[2] if match else written


def points_named(text: str, among: Collection[str]) -> tuple[str, ...]:
    return tuple(
        name for name in dict.fromkeys(_NAMED_POINT.findall(text.upper())) if name in among
    )


def restated(texts: Sequence[str], earlier: Sequence[AcceptedClaim]) -> list[list[AcceptedClaim]]:
    """For each text, the earlier claims that say the same."""
    words_in = cache(word_set)

    def is_same(first: str, second: str) -> bool:
        start = words_in(first[:_START])
        if 2 * len(start & words_in(second[:_START])) < len(start):
            return False
        nearly_equal = _nearly_equal(words_in(first), words_in(second))
        return nearly_equal and same_claim(first, second) and not contrasts(first, second)

    return [[claim for claim in earlier if is_same(claim.text, text)] for text in texts]


def _nearly_equal(one: frozenset[str], other: frozenset[str]) -> bool:
    # `utf8` against `utf16` is another claim, however long the sentence around it.
    return 2 * len(one & other) >= _REPEAT_OVERLAP * (len(one) + len(other)) and not any(
        word.isascii() and not word.isalpha() for word in one ^ other
    )


def gives_reason(concession: str, debate: Debate, side: Side, *, concedes_a_point: bool) -> bool:
    """Whether a concession names a claim or evidence, by its id, its source or its words."""
    theirs = debate.claims_of(opponent_of(side))
    if points_named(concession, {claim.id for claim in theirs}):
        return True
    framing = debate.framing
    # Naming the winning side is not a reason, so the framing's words do not count.
    given = word_set(f"{framing.question}\n{framing.side_a}\n{framing.side_b}")
    own = word_set(concession) - word_set(_POLITE_WORDS) - NEGATIONS - given
    # Real ids were accepted above, so any id that is left names no claim.
    own -= {word for word in own if _NAMED_POINT.fullmatch(word.upper())}
    their_texts = [
        text for claim in theirs for text in (claim.text, claim.source, claim.quote) if text
    ]
    their_texts += [
        answer.text for turn in debate.turns_of(opponent_of(side)) for answer in turn.answers
    ]
    if any(not own.isdisjoint(word_set(text)) for text in their_texts):
        return True
    if any(
        " " in claim.text and claim.text.casefold() in concession.casefold() for claim in theirs
    ):
        return True
    # A reason in the debater's own words, or evidence that it found by itself.
    # _POLITE_WORDS is English, so a reason in another language needs more words.
    cued = bool(_GIVES_REASON.search(concession))
    least = _OWN_WORDS * 2
    if all(map(str.isascii, own)):
        least = 1 if cued and concedes_a_point else _OWN_WORDS - cued
    return len(own) >= least and (concedes_a_point or cued)
