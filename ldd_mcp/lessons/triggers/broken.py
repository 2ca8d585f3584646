"""Finding invalid and runaway triggers before an edit does.

A pattern runs away on a line that reaches one of its repeats, stays in it, and then fails to match.
Such lines are built from the pattern itself. This finds the usual runaways, not every one.
"""

import re
import string
from collections.abc import Iterable
from contextlib import closing

from ldd_mcp.lessons.triggers.literals import OPENING, PLAIN, REPEAT, UNKNOWN, unescape
from ldd_mcp.lessons.triggers.timed_search import InvalidPattern, OutOfTime, Searcher, open_searcher
from ldd_mcp.lessons.triggers.trigger import DEFAULT_TIMEOUT, Trigger

_TOKEN = re.compile(
    f"({PLAIN}) | ({REPEAT}) | ({UNKNOWN}) | ({OPENING} | .)", re.VERBOSE | re.DOTALL
)
_CHARACTERS = string.ascii_letters + string.digits + " \t" + string.punctuation
_REPEATS = 120
_MAX_LINES = 200


def find_broken(
    triggers: Iterable[tuple[str, Trigger]], timeout: float = DEFAULT_TIMEOUT
) -> dict[str, str]:
    """For each lesson whose trigger is invalid or runs away, a phrase that says which."""
    problems: dict[str, str | None] = {}
    broken: dict[str, str] = {}
    with closing(open_searcher()) as searcher:
        for lesson_id, trigger in triggers:
            for pattern in filter(None, (trigger.when, trigger.unless)):
                if pattern not in problems:
                    problems[pattern] = _problem(searcher, pattern, timeout)
                if problem := problems[pattern]:
                    broken.setdefault(lesson_id, problem)
    return broken


def _problem(searcher: Searcher, pattern: str, timeout: float) -> str | None:
    try:
        searcher.search(pattern, [], timeout)
        searcher.search(pattern, _hard_lines(pattern), timeout)
    except InvalidPattern as error:
        return f"is invalid: {error}"
    except OutOfTime:
        return "runs away on some lines, and is cut off there"
    return None


def _hard_lines(pattern: str) -> list[str]:
    """For each repeat: text that leads up to it, many copies of what it repeats, and a mismatch."""
    lines: dict[str, None] = {}
    # For each open group, a sample of each of its branches so far.
    groups = [[""]]
    repeatable = [""]
    for plain, repeat, unknown, sign in _TOKEN.findall(pattern):
        if plain or unknown:
            sample = unescape(plain) or _sample(unknown)
            groups[-1][-1] += sample
            repeatable = [sample[-1:]]
        elif repeat:
            lead = "".join(branches[-1] for branches in groups)
            if repeat[0] != "?":
                for unit in filter(None, repeatable):
                    lines[f"{lead}{(unit * _REPEATS)[: _REPEATS * min(len(unit), 2)]}\0!"] = None
        elif sign == "|":
            groups[-1].append("")
        elif sign == ")" and len(groups) > 1:
            repeatable = groups.pop()
            groups[-1][-1] += repeatable[0]
        elif sign.startswith("(") and not sign.endswith(")"):
            groups.append([""])
    return list(lines)[:_MAX_LINES]


def _sample(token: str) -> str:
    """A character that a class matches. Empty for an anchor or a back reference."""
    try:
        found = re.search(token, _CHARACTERS)
    except re.error:
        return ""
    return found[0] if found else ""
