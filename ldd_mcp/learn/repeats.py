"""Which review comments, or which written rules, say the same thing, by their words."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from ldd_mcp.instructions import plain_words
from ldd_mcp.learn.candidate import Candidate
from ldd_mcp.lessons.matching.scorer import Query, Scorer
from ldd_mcp.lessons.matching.terms import SearchTerms, terms_of, words_of
from ldd_mcp.words.stance import Stance

#: What each of two comments must score against the other, times the share of words in common.
_ALIKE = 0.65
#: The share of their words that two must have in common, since long texts share some by chance.
_SHARED = 0.25
#: A comment is scored only against this many, which share the most of its rarer words.
_NEAREST, _MOST_HOLDERS = 30, 200
#: Among fewer comments, the words of an often repeated one would pass for common words.
_FEWEST = 100
#: A rule restates another if they share this much of the shorter's words, and of the longer's.
_OF_SHORTER, _OF_LONGER = 0.7, 0.4
#: Only the best rules are compared with, since only the first pages need to be varied.
_BEST = 200
_NOT_PROSE = re.compile(
    r"(?s:```.*?(?:```|\Z))|(?m:^>.*)|https?://\S+|(?<!\S)@[\w-]+"
    r"|(?i:\b(?:nit|nitpick|minor|please|same|here|again|ditto|maybe|think|let['’]s)\b)"
)


def group_repeats(comments: Sequence[str]) -> list[list[int]]:
    """Each group's places in `comments`, in order.

    A member is like its group's centre, or like one that is: a longer chain would join strangers.
    """
    copies: dict[str, list[int]] = defaultdict(list)
    for at, comment in enumerate(comments):
        copies[plain_words(comment)].append(at)
    places = list(copies.values())
    alike = _alike([_NOT_PROSE.sub(" ", comments[each[0]]) for each in places])
    centres: dict[int, int] = {}
    groups: dict[int, list[int]] = defaultdict(list)
    for at in sorted(range(len(places)), key=lambda at: -sum(alike[at].values())):
        if at in centres:
            continue
        members = [each for each in (at, *alike[at]) if each not in centres]
        is_left_over = len(members) == 1 and alike[at]
        centre = centres[max(alike[at], key=alike[at].__getitem__)] if is_left_over else at
        for member in members:
            centres[member] = centre
            groups[centre] += places[member]
    return list(map(sorted, groups.values()))


def without_restatements(rules: Sequence[Candidate]) -> list[Candidate]:
    """Less each that says what an earlier one does. Neighbours in a list only look alike."""
    kept: list[tuple[Candidate, set[str]]] = []
    for rule in rules:
        words = set(words_of(_NOT_PROSE.sub(" ", rule.text)))
        if not any(
            _mostly_same(words, its_words)
            and (rule.source, rule.context) != (other.source, other.context)
            and other.paths in ((), rule.paths)
            and not _disagree(rule.text, other.text)
            for other, its_words in kept[:_BEST]
        ):
            kept.append((rule, words))
    return [rule for rule, _ in kept]


def _mostly_same(one: set[str], other: set[str]) -> bool:
    shorter, longer = sorted((len(one), len(other)))
    return len(one & other) >= max(_OF_SHORTER * shorter, _OF_LONGER * longer, 2)


def _alike(texts: list[str]) -> list[dict[int, float]]:
    """For each text, the others that say the same, and how surely."""
    terms = [SearchTerms([], [], [sorted(terms_of(text))]) for text in texts]
    holders: dict[str, list[int]] = defaultdict(list)
    for at, each in enumerate(terms):
        for term in each.theses[0]:
            holders[term].append(at)
    held = {term: len(places) for term, places in holders.items()}
    # A comment is no rival of its own, so it does not make its words commoner.
    others = {term: count - 1 for term, count in held.items()}
    scorers = [Scorer(Query.of(text), others, max(len(texts), _FEWEST)) for text in texts]
    alike: list[dict[int, float]] = [{} for _ in texts]
    for at, each in enumerate(terms):
        sharing: Counter[int] = Counter()
        for term in each.theses[0]:
            sharing.update(holders[term][-_MOST_HOLDERS:])
        for other, shared in sharing.most_common(_NEAREST):
            share = 2 * shared / len(each.theses[0] + terms[other].theses[0])
            if other != at and share >= _SHARED:
                score = share * min(scorers[at].score(terms[other]), scorers[other].score(each))
                if score >= _ALIKE and not _disagree(texts[at], texts[other]):
                    alike[at][other] = alike[other][at] = score
    return alike


def _disagree(first: str, second: str) -> bool:
    """As "use tabs, not spaces" does with "use spaces, not tabs"."""
    one, other = Stance.of(first), Stance.of(second)
    return one.banned.isdisjoint(other.banned) and all(
        any(x.banned & clause for clause in y.wanted) for x, y in ((one, other), (other, one))
    )
