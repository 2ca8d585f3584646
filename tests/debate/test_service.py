import re
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from ldd_mcp import guides
from ldd_mcp.config import Settings
from ldd_mcp.debate import record_format, service
from ldd_mcp.debate.moves import Ruling, Turn
from ldd_mcp.debate.report import markdown
from ldd_mcp.debate.state import MIN_TURNS, Framing
from ldd_mcp.errors import LddError
from tests.support.debate import CRUX, FRAMING, RULING, TURNS, claim, furnish, reply


def stored(workspace, turns, ruling=None, **framing):
    furnish(workspace.project.root)
    debate = service.start(workspace, Framing(**FRAMING | framing, max_turns=9))
    for move in [*map(Turn.parse, turns), *([Ruling.parse(ruling)] if ruling else [])]:
        service.submit(workspace, debate.id, move)
    return service.load_record(workspace, debate.id)


def test_a_move_made_for_an_earlier_state_is_refused(workspace):
    seen = record_format.from_record(stored(workspace, []))
    service.submit(workspace, seen.id, Turn.parse(TURNS[0]))
    with pytest.raises(service.MovedOn):
        service.submit(workspace, seen.id, Turn.parse({"claims": claim("Late.")}), seen)
    assert len(service.load(workspace, seen.id).turns) == 1


def test_the_decision_record_holds_the_decision_and_every_turn(workspace):
    text = markdown(stored(workspace, TURNS, RULING))
    assert re.findall(r"^#+ (.+)", text, re.MULTILINE) == [
        f"Decision record: {FRAMING['question']}",
        "Decision",
        "Surviving argument of side B",
        "What still counts for side A",
        "Exchange",
        *(f"Turn {number}: side {side}" for number, side in enumerate("ABABA", 1)),
        "Ruling: convinced",
    ]
    assert "**Conclusion:** Move it to Redis" in text
    assert "- **B1** (verified, line 3) Concurrent writers drop jobs." in text


@pytest.mark.parametrize(("played", "who"), [(0, "side A"), (3, "side B"), (5, "the referee")])
def test_an_open_debate_has_a_record_too(workspace, played, who):
    assert f"open, and {who} speaks next" in markdown(stored(workspace, TURNS[:played]))


@pytest.mark.parametrize(
    "hostile",
    [
        "<script>alert(1)</script> <!-- <img src=x onerror=1> \\<b> <1@a.b>",
        "![x](http://127.0.0.1/p) [y](javascript:1) <http://127.0.0.1>\n\n[z]: http://127.0.0.1",
        "x\n\n# Decision\n```\n---\n> quote\n1. item\r===\x1b[2J",
    ],
)
def test_stored_text_stays_text_in_the_record(workspace, hostile):
    def structure(text):
        made = [claim(f"{number} {text}", text, text) for number in range(11, 16)]
        turns = [{"claims": made[0]}]
        for point, new in zip(["A1", "B1", "A2", "B2"], made[1:], strict=True):
            turns.append(reply([point], new, steelman=text, crux=text))
        ruling = dict.fromkeys(CRUX, text) | {"outcome": "crux"}
        record = markdown(stored(workspace, turns, ruling, question=text, context=text))
        assert "\x1b" not in record
        return re.findall(r"<(\w+|!)", MarkdownIt().render(record))

    assert [tag for tag in structure(hostile) if tag != "code"] == structure("plain")


def changed(record, index, **fields):
    events = list(record.events)
    events[index] = replace(events[index], body=events[index].body | fields)
    return replace(record, events=tuple(events))


@pytest.mark.parametrize(
    "damage",
    [
        lambda r: replace(r, head={"question": "?"}),
        lambda r: replace(r, head=[]),
        lambda r: replace(r, state="open"),
        lambda r: replace(r, events=r.events[1:]),
        lambda r: replace(r, events=r.events + r.events[-1:]),
        lambda r: replace(r, events=(*r.events, replace(r.events[0], kind="step"))),
        lambda r: replace(r, events=(*r.events, replace(r.events[0], kind="usage"))),
        lambda r: changed(r, 0, claims=[]),
        lambda r: changed(r, 0, claims=[{"id": "<b>", "text": "", "citation": {"status": "?"}}]),
        lambda r: changed(r, 1, steelman=7),
        lambda r: changed(r, -1, winner=None),
    ],
)
def test_a_malformed_record_is_refused(workspace, damage):
    with pytest.raises(LddError, match="is malformed"):
        record_format.from_record(damage(stored(workspace, TURNS, RULING)))


def test_the_skill_quotes_the_thresholds_that_the_code_has():
    skill = guides.read("dialectic/SKILL.md")
    assert f"`max_turns` (default {Settings().max_turns})" in skill
    assert f"before five turns ({' '.join(('AB' * MIN_TURNS)[:MIN_TURNS])})" in skill
