"""Telling the arguments that a client adds to every call from mistakes in ours."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from ldd_mcp.arguments import Arguments
from ldd_mcp.server.schema import portable_schema
from ldd_mcp.text import Json

# Known additions of clients and proxies, as `_letters` spells them. They need no mention.
_CLIENTS_OWN = frozenset(
    {"waitforprevious", "taskprogress", "requiresapproval", "explanation", "randomstring"}
    | {"sessionid", "toolcallid", "chatid", "chatinput", "action", "tool"}
)
#: One wrong letter in four.
_TYPO = 0.75
_LONGEST_NAME = 60


def without_extras(model: type[Arguments], sent: Json) -> tuple[Json, list[str]]:
    """The arguments to parse, and the names of dropped ones that the agent should hear of.

    A misspelt or misplaced argument of ours stays in, so that parsing refuses it by name.
    """
    unknown = [name for name in sent if name not in model.model_fields]
    if not unknown:
        return sent, []
    nested = set(_names(portable_schema(model)))
    silent = {name for name in unknown if _letters(name) in _CLIENTS_OWN}
    dropped = [
        name
        for name in unknown
        if name not in silent
        and name not in nested
        and not any(_resembles(name, ours) for ours in model.model_fields)
    ]
    gone = silent.union(dropped)
    kept = {name: value for name, value in sent.items() if name not in gone}
    return kept, [name for name in dropped if not name.startswith(("_", "$"))]


def _names(schema: Json) -> Iterator[str]:
    for name, inner in schema.get("items", schema).get("properties", {}).items():
        yield name
        yield from _names(inner)


def _resembles(name: str, ours: str) -> bool:
    """A typo, another case or separator, or one word of our name, as `junit` is."""
    sent, known = _letters(name), _letters(ours)
    if sorted(sent) == sorted(known) or sent in ours.split("_"):
        return True
    return abs(len(sent) - len(known)) < 2 and SequenceMatcher(None, sent, known).ratio() >= _TYPO


def _letters(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name[:_LONGEST_NAME].lower())
