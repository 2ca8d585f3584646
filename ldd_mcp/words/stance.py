"""What a rule asks for and what it forbids, as far as English words can tell."""

import re
from typing import NamedTuple

from ldd_mcp.words.similarity import STOPWORDS, split_words, stem

_OPENS_A_BAN = re.compile(
    r"(?<![\w-])(?:not|no|never|cannot|\w+n['’]t|avoid|stop|instead of|rather than|over|without"
    r"|forbidden|banned|prohibited)(?![\w-])",
    re.I,
)
#: These forbid what stands before them.
_ENDS_A_BAN = re.compile(r"\b(?:forbidden|banned|prohibited|not allowed|not permitted)\W*$", re.I)
_CLAUSE_END = re.compile(
    r"[.!?:;]\**(?:\s|$)|\s[-–—]+\s|\n|,\s(?=use|prefer|always|call)|\b(?:but|because|since)\b"
)
_LABEL = re.compile(r"(?i)^[\W\d]*(?:(?!use|no|never|avoid|forbidden)[\w-]+(?: [\w-]+)?\**:\** )?")
_REASON = re.compile(r":\s|\s[-–—]+\s|\s\(|\b(?:because|since|so that)\b|\.\**\s(?!Use|Never|Do)")
_FILLER = frozenset({"use", "using", "always", "prefer", "must", "only", "please", "instead"})
_FILLER |= {"run", "call", "now", "ever", "longer", "all", "any", "every", "allowed", "fine"}
_SIGN = re.compile(r"\b(?:never|always|do not|don't|avoid|prefer|not)\b ?")


class Stance(NamedTuple):
    wanted: list[set[str]]
    """The words of each clause that asks for something."""
    bans: list[list[str]]
    """The words of each ban, in order: the first is the thing that is banned."""

    @classmethod
    def of(cls, rule: str) -> "Stance":
        wanted, bans = [], []
        for clause in _CLAUSE_END.split(rule):
            asked, *banned = map(terms, _OPENS_A_BAN.split(clause))
            if _ENDS_A_BAN.search(clause):
                asked, banned = [], [asked]
            wanted.append(set(asked))
            bans += banned
        # In "use `git merge`, not `git rebase`", the word on both sides is only the subject.
        bans = [_less_shared_start(ban, wanted) for ban in bans]
        return cls([each for each in wanted if each], [each for each in bans if each])

    @property
    def words(self) -> set[str]:
        return set().union(*self.wanted, *self.bans)

    @property
    def banned(self) -> set[str]:
        return {ban[0] for ban in self.bans}


def _less_shared_start(ban: list[str], wanted: list[set[str]]) -> list[str]:
    own = (at for at, word in enumerate(ban) if not any(word in each for each in wanted))
    return ban[next(own, 0) :]


def gist(rule: str) -> str:
    """Less a label such as "Money:", and less the reason, whose words take no side."""
    return _REASON.split(_LABEL.sub("", rule), maxsplit=1)[0]


def terms(text: str) -> list[str]:
    return [stem(w) for w in split_words(text) if w not in STOPWORDS and w not in _FILLER]


def opposites(rule: str) -> list[str]:
    """A rule in lower case, with its "never" made "always" and the like."""
    denials = ("never ", "do not ", "don't ", "avoid ")
    sign = _SIGN.search(rule)
    if not sign:
        return [each + rule for each in denials]
    others = denials if sign[0].strip() in ("always", "prefer") else ("always ", "prefer ", "")
    return [rule[: sign.start()] + each + rule[sign.end() :] for each in others]
