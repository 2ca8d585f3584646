"""Which review comments, or which written rules, say the same thing, by their words."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ldd_mcp.instructions import plain_words
from ldd_mcp.learn.candidate import Candidate
from ldd_mcp.learn.ranking import commands_in
from ldd_mcp.lessons.matching.scorer import Query, Scorer, SearchTerms, terms_of, words_of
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
#: Or this much of its other words, if both name the same code.
_WITH_SAME_NAMES = 0.5
#: Words. A longer rule says more than to run its commands, and may name code in passing.
_SHORT = 20
_NAME = re.compile(r"`[^`\n]+`")
#: To the end of its clause, with a name that heads it. Not to skip a command is to run it.
_BAN = re.compile(
    r"(?i)(?:^(?:`[^`]+`|\S+)[ *]*[:—–-][ *]+)?"
    r"\b(?:never|do not|not|don['’]t|avoid|instead of|rather than)\b"
    r"(?!\W+(?:skip|forget))(?:`[^`\n]*`|(?!, (?:always|use|run)\b)[^`.;—])*"
)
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


class _Gist(NamedTuple):
    rule: Candidate
    words: set[str]
    names: set[str]
    """The words of its code spans."""
    to_run: set[str]
    not_to_run: set[str]

    @classmethod
    def of(cls, rule: Candidate) -> "_Gist":
        prose = _NOT_PROSE.sub(" ", rule.text)
        names = set(words_of(" ".join(_NAME.findall(prose))))
        to_run = commands_in(_BAN.sub("", prose))
        return cls(rule, set(words_of(prose)), names, to_run, commands_in(prose) - to_run)

    @property
    def only_runs(self) -> bool:
        return bool(self.to_run) and not self.not_to_run and len(self.words) <= _SHORT

    def restates(self, other: "_Gist") -> bool:
        """Neighbours in a list only look alike."""
        shorter, longer = sorted((len(self.words), len(other.words)))
        rest = self.words - self.names
        is_alike = len(self.words & other.words) >= max(
            _OF_SHORTER * shorter, _OF_LONGER * longer, 2
        )
        if not is_alike and self.names and self.names <= other.names and longer <= 2 * _SHORT:
            is_alike = len(rest & other.words) >= max(_WITH_SAME_NAMES * len(rest), 2)
        return (
            is_alike
            and self.to_run <= other.to_run
            and self.not_to_run <= other.not_to_run
            and (self.rule.source, self.rule.context) != (other.rule.source, other.rule.context)
            and not _disagree(self.rule.text, other.rule.text)
        )


def without_restatements(rules: Sequence[Candidate]) -> list[Candidate]:
    """Less each that says what an earlier one does, or only asks again for the same commands."""
    kept: list[_Gist] = []
    for gist in map(_Gist.of, rules):
        earlier = [each for each in kept[:_BEST] if each.rule.paths in ((), gist.rule.paths)]
        asks_again = gist.only_runs and gist.to_run <= {
            command for each in earlier if each.only_runs for command in each.to_run
        }
        if not asks_again and not any(map(gist.restates, earlier)):
            kept.append(gist)
    return [each.rule for each in kept]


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
