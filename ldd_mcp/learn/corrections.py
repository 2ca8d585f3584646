"""How much a user's message reads like a correction or a standing rule. English only."""

import re

from ldd_mcp.text import ends

#: A message that scores this much is worth a look.
LIKELY = 2

#: Characters read from each end. What lies between is usually pasted.
_READ = 2000
_PASTED = r"(?s)```.*?(?:```|\Z)|`[^`\n]*`|(?m:^\s*>[^\n]*)"
#: Characters, and lines with Markdown's marks. Past either, a message holds a pasted document.
_LONGEST_TYPED, _MOST_MARKED = 1000, 4
_MARKED = re.compile(r"(?m)^[ \t]*(?:[-*|]|\d+[.)]) ")
_HEADING = re.compile(r"(?m)^#{1,4} \w")
_CLAUSE = r"(?:^|[.!?:;,\n(—–-] ?|\b(?:please|and|but|so|also) )"
_THIS_ONE = r"(?:the|this|that|these|those|it|them|my|any(?:thing)?|yet|now|there|here)\b"
#: (points, pattern). Each counts once, and the patterns read lower-case text.
_SIGNS = (
    # It reaches beyond the task at hand.
    (
        2,
        r"\b(?:from now on|from here on|going forward|in (?:the )?future|next time|as a rule"
        r"|for (?:the )?future|for the record|(?:house|standing|team) (?:rule|style)"
        r"|(?:our|the) (?:convention|policy|rule)|(?:keep|bear) in mind"
        r"|remember(?: that| to|:))",
    ),
    (2, rf"{_CLAUSE}(?:always|never(?! mind)|(?:don't|do not) ever) \w"),
    (2, r"\b(?:must|should|has to|have to|needs? to) (?:always|never)\b"),
    (2, r"\bwe (?:always|never|only|prefer|avoid|no longer|(?:don't|do not) (?!know|need|have))"),
    (2, r"\b(?:i (?:already |just )?told you|how many times|you keep \w+ing|you (?:always|never))"),
    (2, rf"{_CLAUSE}stop \w+ing\b"),
    (
        1,
        r"\b(?:always|never(?! mind)|everywhere|anywhere|whenever|every time|any time|every|any)\b",
    ),
    (1, r"\b(?:in|across|throughout) (?:this|our|the whole) (?:repo|project|code ?base|team)"),
    (1, r"\bwe (?:use|keep|write|put|store|name|call|run)\b|\bi prefer\b|\bour \w"),
    # It objects to something.
    (1, r"\A\W*(?:no|nope|wrong|wait|actually|careful|hold on)\b[,.!: —–-]"),
    (1, r"\b(?:that's|that is|this is) (?:not|wrong)\b|\byou (?:forgot|missed|broke|shouldn't)"),
    (1, rf"{_CLAUSE}(?:don't|do not|avoid) (?!worry|know|think|care|bother)\w"),
    # "Don't amend commits" is about all commits, and "don't amend that" about one.
    (1, rf"{_CLAUSE}(?:don't|do not|avoid) (?!worry|know|think|care|bother)\w+ (?!{_THIS_ONE})\w"),
    (1, r"\b(?:use|prefer|call)\b[^.\n]{1,80}?(?:\b(?:instead|rather than)\b|, not\b)"),
    (1, r"\b(?:must|mustn't|ha(?:s|ve) to|not allowed|forbidden|banned)\b"),
    # It limits itself to this task.
    (
        -2,
        r"\b(?:just this once|this time|for now|one-off|just for this|only for this|only here"
        r"|for today|never mind)\b",
    ),
)


def correction_score(message: str) -> int:
    """0 for an ordinary request or question, and higher for each sign of a lasting rule."""
    text = re.sub(_PASTED, "code", ends(message, _READ)).lower().replace("’", "'")
    marked = len(_MARKED.findall(text))
    if len(text) <= _LONGEST_TYPED and marked <= _MOST_MARKED and not _HEADING.search(text):
        return _score(text)
    # A plan is full of "must" and "never". Only the words around it are the user's own.
    blocks = re.split(r"\n\s*\n|\n(?=#|[-*] |\d+[.)] )", text)
    around = blocks[:1] if _HEADING.search(text) else [blocks[0], blocks[-1]]
    typed = (x for x in around if len(x) <= _LONGEST_TYPED / 2 and x.lstrip()[:1].isalpha())
    return max(min(_score(text), LIKELY - 1), _score("\n".join(typed)))


def _score(text: str) -> int:
    return max(0, sum(points for points, pattern in _SIGNS if re.search(pattern, text)))
