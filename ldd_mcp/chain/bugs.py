"""The bugs that a chain confirmed on its way, and which of them nobody has closed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ldd_mcp.chain.score import Antithesis
from ldd_mcp.chain.state import BugClosed, Chain, Step
from ldd_mcp.words.similarity import same_claim

# In these task types a confirmed antithesis is a reasoning error, with no code to fix.
_WITHOUT_CODE = ("math", "logic")
_SAME_BUG = 0.9


class Bug(NamedTuple):
    number: int
    step: Step
    antithesis: Antithesis


def numbered(chain: Chain, antitheses: Sequence[Antithesis]) -> tuple[Antithesis, ...]:
    """Give each new bug the next number, and a bug that is named again the number that it has."""
    known = [each for step in chain.steps for each in step.antitheses if each.bug]
    result = []
    for each in antitheses:
        if each.status != "open" or each.run:
            number = next((old.bug for old in known if _is_same(old, each)), None)
            if number is None and _is_bug(each) and chain.task_type not in _WITHOUT_CODE:
                number = 1 + max((old.bug or 0 for old in known), default=0)
                known.append(replace(each, bug=number))
            each = replace(each, bug=number)
        result.append(each)
    return tuple(result)


def closings(chain: Chain) -> dict[int, BugClosed]:
    return {event.bug: event for event in chain.events if isinstance(event, BugClosed)}


def open_bugs(chain: Chain) -> list[Bug]:
    """The bugs whose latest mention confirms them, except any that only ruled out a thesis."""
    latest = {
        each.bug: Bug(each.bug, step, each)
        for step in chain.steps
        for each in step.antitheses
        if each.bug and each.status != "open"
    }
    closed = closings(chain) if latest else {}
    return [
        bug
        for bug in latest.values()
        if bug.antithesis.status == "confirmed"
        and bug.number not in closed
        and not _only_ruled_out_a_thesis(chain, bug)
    ]


def _is_bug(antithesis: Antithesis) -> bool:
    # A primer confirmed with no impact is one that the thesis already allows for.
    return antithesis.status != "refuted" and bool(antithesis.impact or antithesis.source is None)


def _is_same(first: Antithesis, second: Antithesis) -> bool:
    return first.text == second.text or same_claim(first.text, second.text, _SAME_BUG)


def _only_ruled_out_a_thesis(chain: Chain, bug: Bug) -> bool:
    """Whether it turned the chain to another thesis, which is being tried or has proved right.

    A failing command is never excused so: it stays open until it passes or someone closes it.
    """
    given_up = not any(step is bug.step for step in chain.tested)
    decisive = bug.antithesis.impact != 0 and (not bug.step.joined or given_up)
    went_on = chain.state == "open" or (given_up and bool(chain.outcome and chain.outcome.correct))
    return decisive and went_on and not bug.antithesis.run_failed
