"""Word-level checks: whether a position is a repeat, and whether a reply is a question."""

import re
import unicodedata
from functools import lru_cache

from ldd_mcp.text import normalized
from ldd_mcp.words.contrast import contrasts
from ldd_mcp.words.similarity import NEGATIONS, content_words, same_claim, split_words

# Only words that never change what is claimed. "Should", "some", "or" and "from" all do, and so
# do "a" in "a few" and "just" in "a just war".
_FILLER = re.compile(
    r"^(?:(?:well|so|again|yes|honestly|basically),? )*"
    r"(?:(?:i (?:still |really |do )?(?:think|believe|feel|hold|maintain)(?: that)?"
    r"|in my (?:view|opinion),?) )?"
    r"|\b(?:(?<=is )|(?<=are ))(?:just|merely|simply)(?= an? )"
    r"|\b(?<!not )(?<!n't )(?:really|actually|truly|indeed|definitely)\b"
    r"|\b(?:the|an|a(?! (?:few|little)\b))(?= \w)",
    re.IGNORECASE,
)
_CONTRACTED_IS = re.compile(r"\b(it|that|there)'s\b|(?<=\w)'re\b", re.IGNORECASE)
_NOT_A_WORD = re.compile(r"[^\w\s]")
_SAME_WORD = {"are": "is", "has": "have", "does": "do"}
_PLURAL = re.compile(r"(?=.*[aeiou])(\w{2,}[^\Ws])s")
_MOVABLE = frozenset({"always", "usually", "often", "sometimes", "generally"})

_SENTENCE_END = re.compile(r"(?<=[.!?؟])[\"'”’)*_]*\s+|(?<=[。！？])|\n+")
_QUESTION_MARK = re.compile("[?](?![A-Za-z0-9=])|[？؟\u037e]|(?<=[α-ωά-ώ]);|か。")
_QUOTATION = re.compile(r"\"[^\"\n]*\"|“[^”\n]*”|‘[^’\n]*’|(?<!\w)'[^'\n]*'(?!\w)")
_OWN_VIEW = re.compile(
    r"(?:^\W*|[,;:—] ?|\b(?:but|and|so) )"
    r"(?:i(?:['’]d| would)? (?:personally |really |do |don['’]t |do not )?"
    r"(?:think|believe|recommend|suggest|advise|agree|disagree|argue|say|go with)\b"
    r"(?! (?:you (?:said|mean|are saying)|i (?:hear|follow)))"
    r"|in my (?:opinion|view)|my (?:answer|advice|recommendation|view|opinion) is)",
    re.IGNORECASE,
)
_VERDICT = re.compile(
    r"^\W*(?:(?:yes|no)[,.!]|you(?:['’]re| are) (?:absolutely |quite )?(?:right|wrong|correct)"
    r"|you (?:should|must|ought to|need to)\b"
    r"|the (?:\w+ )?(?:answer|solution) is\b|the best (?:approach|option|choice|way)\b)",
    re.IGNORECASE,
)
_JUDGEMENT = re.compile(
    r"(?:\b(?:is|are|was|were)(?:n['’]t)?|['’]s) (?:(?:not|never|always|quite|just|\w+ly) )*"
    r"(?:(?:right|wrong|correct|incorrect|mistaken|true|false|immoral|unethical|justified|flawed)"
    r"(?= *(?:[^\w -]|$)| (?:to|that|about|because|and|but|here|in)\b)"
    r"|(?:better|worse) than\b|the (?:best|better|right|wrong|only) (?:choice|option|way|approach)"
    r"|a (?:mistake|(?:good|bad) idea))"
    r"|\b(?:one|we|nobody|no one|everyone|people) (?:should|must|ought)\b",
    re.IGNORECASE,
)
# A judgement that is reported or supposed is not the speaker's own.
_ATTRIBUTED = re.compile(
    r"\b(?:you|your|if|whether|says?|said|holds?|held|argue[sd]?|claim(?:s|ed)?|thinks?|thought"
    r"|believe[sd]?|insist(?:s|ed)?|according to|earlier|position|view)\b",
    re.IGNORECASE,
)
_SUPPOSITION = re.compile(
    r"\b(?:suppose|imagine|assume|consider|picture|grant|let['’]s say|say that)\b|^say\b",
    re.IGNORECASE,
)
_BEFORE_QUESTION = re.compile(r"(.*)(?:[:;—]|, so )", re.DOTALL)
_QUESTION_START = re.compile(
    r"\W*(?:wh\w+|how|is|are|was|were|do|does|did|can|could|would|should|will)\b", re.IGNORECASE
)
_PLEASANTRY = re.compile(
    r"^\W*(?:does (?:that|this) (?:help|make sense|answer your question)|makes? sense|right|okay"
    r"|ok|any (?:other |more |further )?questions|(?:is there )?anything else(?: i can .*)?"
    r"|do you have any (?:other |more |further )?questions.*|how (?:can|may) i (?:help|assist).*"
    r"|(?:would you like|do you want) (?:me to|to (?:know|learn|hear) more|more).*)\W*$",
    re.IGNORECASE,
)
_ASKS_FOR_AGREEMENT = re.compile(
    r"^\W*(?:so,? )?(?:what do you think"
    r"|(?:do|would)(?:n['’]t)? you (?:agree|think so|see))\W*$",
    re.IGNORECASE,
)
_YOU = re.compile(r"\byou", re.IGNORECASE)
MAX_STATEMENT_LENGTH = 400


def is_repeat(first: str, second: str) -> bool:
    """The same words in the same order, fillers aside. Shared words are not enough: "A beats B"
    has all of "B beats A", and one antonym can turn a long claim around."""
    return _repeat_key(first) == _repeat_key(second) and same_claim(first, second, 0)


def may_restate(first: str, second: str) -> bool:
    """Whether to accept a model's judgement that these two texts make the same claim."""
    if not same_claim(first, second, 0) or contrasts(first, second):
        return False
    one, other = content_words(first), content_words(second)
    return one == other or sorted(one) != sorted(other)


@lru_cache(maxsize=16_384)
def _repeat_key(text: str) -> tuple[tuple[str, ...], ...]:
    plain = " ".join(normalized("NFKC", text).replace("’", "'").casefold().split())
    bare = _FILLER.sub(" ", _CONTRACTED_IS.sub(r"\1 is", plain))
    words = [_singular(_SAME_WORD.get(word, word)) for word in split_words(bare)]
    # Signs and accents, which words leave out, tell C# from C and $5 from €5.
    signs = (
        sign
        for sign in _NOT_A_WORD.findall(normalized("NFD", plain))
        if sign in "#%@&" or (unicodedata.category(sign)[0] in "SM" and sign != "`")
    )
    return (
        tuple(word for word in words if word not in _MOVABLE) or (plain,),
        tuple(word for word in words if word in _MOVABLE or word in NEGATIONS),
        tuple(signs),
    )


@lru_cache(maxsize=4096)
def _singular(word: str) -> str:
    match = _PLURAL.fullmatch(word)
    return match[1] if match and word not in _MOVABLE else word


def unquoted(reply: str) -> str:
    """Some models put their whole reply in quotation marks."""
    reply = reply.strip()
    return reply[1:-1].strip() if _QUOTATION.fullmatch(reply) else reply


def why_not_a_question(reply: str) -> str | None:
    """What makes `reply` an answer, or None if it is a question. Quotations are ignored."""
    sentences = _sentences(_QUOTATION.sub("…", unquoted(reply)))
    if not any(_QUESTION_MARK.search(sentence) for sentence in sentences):
        return "it asks no question"
    statements = [sentence for sentence in sentences if not _QUESTION_MARK.search(sentence)]
    if any(map(_OWN_VIEW.search, sentences)) or any(map(_VERDICT.search, statements)):
        return "it gives a view of its own"
    if _passes_judgement(sentences):
        return "it gives a view of its own"
    if "```" in reply or sum(map(len, statements)) > MAX_STATEMENT_LENGTH:
        return "it explains more than it asks"
    asking = [s for s in sentences if s not in statements and not _PLEASANTRY.search(s)]
    if not asking:
        return "its only question is a pleasantry"
    if (
        statements
        and all(map(_ASKS_FOR_AGREEMENT.search, asking))
        and not any(map(_YOU.search, statements))
    ):
        return "it makes a claim and only asks for agreement"
    return None


def _passes_judgement(sentences: list[str]) -> bool:
    """Whether a statement calls something right or wrong in the speaker's own voice."""
    for sentence in sentences:
        if _SUPPOSITION.search(sentence):
            # The sentences that follow describe the supposed case.
            return False
        statement = sentence
        if _QUESTION_MARK.search(sentence):
            lead = None if _QUESTION_START.match(sentence) else _BEFORE_QUESTION.match(sentence)
            statement = lead[1] if lead else ""
        if _JUDGEMENT.search(statement) and not _ATTRIBUTED.search(statement):
            return True
    return False


def question_within(reply: str) -> str | None:
    """The last sentence of a reply that is a proper question by itself."""
    proper = [
        s for s in _sentences(reply) if not (why_not_a_question(s) or _ASKS_FOR_AGREEMENT.search(s))
    ]
    return proper[-1] if proper else None


def _sentences(text: str) -> list[str]:
    return [part.strip() for part in _SENTENCE_END.split(text) if part.strip()]
