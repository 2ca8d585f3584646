"""How much a lesson would add to a rule that an instruction file already states. English only.

Most is gained where code can check the rule: a requirement, a command or a pattern. A description
gains nothing.
"""

import re

from ldd_mcp.learn.candidate import Candidate

#: A candidate that is worth this much reads like a rule.
RULE = 3

_FENCED = re.compile(r"(?s)```.*?(?:```|\Z)")
_CODE = re.compile(r"`[^`\n]+`")
_CODE_OR_SCRIPT = re.compile(rf"{_CODE.pattern}|\b(?:bin|scripts?)/[\w./-]*\w")
_LINK = re.compile(r"\[([^\[\]\n]*)\]\([^()\n]*\)")
_ASIDE = re.compile(r" \([^()]*\)")
_LABEL = re.compile(r"^\w[\w -]{0,30}: ")
_CLAUSE = r"(?:^|[.!:;,—–] |\n\W*| - |\b(?:please|and|but|so|then) )"
_VERBS = (
    "use|prefer|run|add|keep|put|write|call|import|raise|throw|return|pass|name|update|include"
    "|wrap|mark|place|define|declare|make|ensure|remove|follow|set|require|check|regenerate"
    "|log|catch|format|commit|edit|create|give|store|validate|test|treat|pin|prefix|export|leave"
    "|document"
)
_STRICT = re.compile(
    rf"{_CLAUSE}(?:never|always|do not|don't(?! worry)|avoid|only use|use only|no (?=code))\b"
    r"|\b(?:must|mustn't|should (?:not|never|always)|shouldn't|forbidden|banned|prohibited"
    r"|not allowed|(?:is|are) required)\b"
)
_ORDER = re.compile(
    rf"{_CLAUSE}(?:{_VERBS}) (?!(?:is|are|of)\b)\S"
    r"|\b(?:should|needs? to|ha(?:s|ve) to)\b"
    # Any other verb, known by the object that follows it.
    r"|^(?!(?:in|on|at|by|of|to|for|if|when|with|from|after|see|read|code)\b)[a-z]+(?<!s)(?<!ed)"
    r"(?<!ing) (?:each|every|all|an?|the|your|new) "
)
_DUE = re.compile(
    r"\b(?:before|prior to) (?:\w+ ){0,3}?(?:commit|push|submit|open|merg|finish|complet|hand"
    r"|prs?\b|pull request)|\b(?:must|should|needs? to) (?:all )?pass\b"
    r"|\brequired (?:workflow|checks)"
    r"|\bafter (?:\w+ ){0,2}?(?:chang|edit|modif|add|updat)"
)
_TOGETHER = re.compile(
    r"\b(?:also (?:update|add|change)|in sync|same (?:commit|pr|change|pull request)"
    r"|(?:requires?|needs?|add|include|have) an? (?:\w+ )?(?:changeset|changelog|migration)"
    r"|update\b[^.]{0,120}\b(?:together|when(?:ever)?|too))\b"
)
_CHOICE = re.compile(
    r"\b(?:instead of|rather than|over|not|never|avoid|don't|no)(?: \w+){0,2} code\b"
    r"|\bcode,? (?:instead|rather than|over|not)\b"
)
_PROTECTED = re.compile(
    r"\b(?:never|do not|don't|must not) (?:\w+ )?(?:hand-)?(?:edit|modify|touch|commit)\b"
)
_COMMAND = re.compile(
    r"(?m)(?:`|^\s*)(?:[A-Z_]+=\S+ )*(?:(?:\.|bin|scripts?)/\S+|git|gh|make|just|mise|uvx?|pip"
    r"|poetry|tox|pytest|ruff|mypy|prek|pre-commit|p?npm|npx|yarn|bun|cargo|go|mvn|gradle|dotnet"
    r"|bundle|rake|docker)[ `]"
    r"|(?i:\brun(?:ning)? (?:the |all )?(?:`|pre-commit|tests|lint|format|make |p?npm ))"
)
#: `name`, then what it is.
_ENTRY = re.compile(r"\W*code[^.:—–\n]{0,30}(?::| [-—–]) |[^:|\n]{1,40}: [^|\n]* \| ")
_POINTER = re.compile(
    r"\W*(?:see|read|refer to|consult|for (?:more|details))\b|[^.]*\bread\b[^.]*\.md"
    r"|\W*follow \S+\.md|[^.]*\b(?:use|invoke|load) (?:the )?\S+ skill\b(?![^.]*\bbefore\b)"
)
#: What it asks for stands in another candidate.
_INCOMPLETE = re.compile(
    r":\Z|\A\W*(?:\w+ ){0,3}(?:these|those|the above|the following)\b(?![^.]*(?:code|:))"
)
#: A lead-in whose subject is a part of the program. Its items only look like orders.
_TELLS_BEHAVIOUR = re.compile(
    r"(?!.*\b(?:you|we|agents?|must|should|needs?)\b)"
    r"(?:(?:.* )?(?:will|can|does)(?: \w+)?|(?:the|this|it) .*(?:returns|provides|handles)):$"
)
#: Qualities of which nobody can say whether a change has them.
_VAGUE = re.compile(
    r"\b(?:clear(?:ly)?|clarity|cleanly|simpl(?:e|icity)|(?:read|maintain|understand)ab\w+"
    r"|(?:appropriate|proper|careful|thorough|meaningful|concise|consistent)(?:ly)?|good|sensible"
    r"|confusing|minimal|focused|elegant|idiomatic|quality|best practices?|existing patterns)\b"
)
#: A name, a number, or a thing that a change or a command can be seen to touch.
_CONCRETE = re.compile(
    r"[`\"\d]|\w[./_]\w| \.\w|[a-z,] [A-Z]|[a-z][A-Z]|(?i:\b(?:commit|push|merg|rebas|branch|tag"
    r"|releas|pull request|test|mock|snapshot|lint|dependenc|import|export|migrat|schema|secret"
    r"|credential|log|changelog|doc|comment|file|function|class|type|error|exception|variable"
    r"|name|argument|parameter|field|quer|endpoint|config|package|module|version|string))"
)
_RULE_HEADING = re.compile(
    r"rule|convention|style|standard|anti-?pattern|never|don't|do not|avoid|must|always|required"
)
_BAN_HEADING = re.compile(r"anti-?patterns?\W*$|\b(?:never|don'?ts?|do not|avoid|always|must)\W*$")
_MANUAL_HEADING = re.compile(
    r"overview|architecture|structure|layout|quick ?start|getting started|installation|set-?up"
    r"|examples?\b|parameters|reference|components|where to look|troubleshooting|faq"
)
_SAMPLE_FOLDER = re.compile(r"(?:^|/)(?:examples?|templates?|fixtures?|samples?|testdata)/")
#: Characters of prose. A longer passage is mostly explanation, and a few words say too little.
_LONG, _FEW_WORDS = 450, 3


def commands_in(text: str) -> set[str]:
    """The commands that a rule names, less those that it only explains in brackets."""
    spans = _CODE_OR_SCRIPT.findall(_ASIDE.sub("", _FENCED.sub("", text)))
    return {
        command.strip("` ").removeprefix("./")
        for span in spans
        if _COMMAND.match(f"{span} ") or re.search(rf"(?i)\brun {re.escape(span)}", text)
        for command in span.split("&&")
    }


def worth(candidate: Candidate) -> float:
    """From about 0 for a description to about 10 for a check that is due before each commit."""
    text = _LINK.sub(r"\1", candidate.text).replace("*", "").replace("’", "'")
    # Names are set apart, so that `must_exist` is no order. "code" then stands for a name.
    prose = _CODE.sub("code", re.sub(r"\bcode\b", "source", _FENCED.sub("", text).lower())).strip()
    # A "must" in brackets is an aside, and a label such as "Naming:" only gives the topic.
    said = _ASIDE.sub("", prose)
    headings = candidate.context.lower().replace("*", "").replace("’", "'")
    nearest = headings.rpartition(" > ")[2]
    names_code, is_command = "`" in text, bool(_COMMAND.search(text))
    is_concrete = bool(_CONCRETE.search(text))
    is_due = bool(_DUE.search(prose) or (is_command and _DUE.search(nearest)))
    is_strict = bool(_STRICT.search(said) or _BAN_HEADING.search(nearest))
    is_order = is_strict or bool(_ORDER.search(said)) or (is_due and is_command)
    opens_with_it = bool(_STRICT.search(prose[:80]) or _ORDER.match(_LABEL.sub("", prose)))
    signs = [
        (1, names_code),
        (0.5, _RULE_HEADING.search(nearest)),
        (-2, _MANUAL_HEADING.search(nearest)),
        (-2, _ENTRY.match(prose)),
        (-3, _POINTER.match(prose)),
        (-4, _INCOMPLETE.search(prose) and "```" not in text),
        (-2, not names_code and _VAGUE.search(prose[:80])),
        (-1, not is_concrete and _VAGUE.search(nearest)),
        (-2, len(prose.split()) <= _FEW_WORDS and not is_order),
        (-min(len(prose) / _LONG, 2.5), len(prose) > _LONG),
        (-3, _SAMPLE_FOLDER.search(candidate.source)),
        # A rule for the whole project applies to more changes.
        (0.5, not candidate.paths),
    ]
    if is_order and not _TELLS_BEHAVIOUR.match(nearest):
        signs += [
            (2.5, True),
            # General advice says "always" too.
            (1.5 if is_concrete else 0.5, is_strict),
            # An order deep in a passage is often an aside to a description.
            (1 if opens_with_it or is_due else -1, True),
            (5 if is_command else 1, is_due),
            (2.5, _TOGETHER.search(prose)),
            (1.5, _CHOICE.search(prose) or _PROTECTED.search(prose)),
            (1, is_command and is_strict),
        ]
    return sum(points for points, holds in signs if holds)
