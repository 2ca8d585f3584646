from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.dialogue import prompts
from ldd_mcp.dialogue.moves import Comparison, DialogueMove, Extraction
from ldd_mcp.dialogue.rules import judge_move, judge_stages
from ldd_mcp.dialogue.state import Dialogue, evolve
from ldd_mcp.errors import RuleViolation
from ldd_mcp.text import compact_json


def after(dialogue, **move):
    for event in judge_move(dialogue, DialogueMove.parse({"message": "Words", **move}), every=6):
        dialogue = evolve(dialogue, event)
    return dialogue


def by_model(new, relation):
    dialogue = after(after(Dialogue("s"), positions=["Lying is wrong"]))
    comparison = Comparison.parse({"links": [{"new": "n1", "earlier": "p1", "relation": relation}]})
    extraction = Extraction.parse({"positions": [new]})
    return evolve(dialogue, judge_stages(dialogue, 2, extraction, comparison))


@pytest.mark.parametrize(
    ("new", "relation", "live", "contradictions"),
    [
        ("Telling falsehoods is immoral", "restates", ["p1"], 0),
        ("Lying is not wrong", "restates", ["p1", "p2"], 0),
        ("Lying is not wrong", "contradicts", ["p1", "p2"], 1),
        ("Lying is wrong.", "contradicts", ["p1"], 0),
        ("Lying for gain is wrong", "refines", ["p2"], 0),
        ("Honesty can hurt", "compatible", ["p1", "p2"], 0),
    ],
)
def test_a_model_s_verdict_is_held_to_the_rules(new, relation, live, contradictions):
    dialogue = by_model(new, relation)
    assert [position.id for position in dialogue.live] == live
    assert len(dialogue.unresolved) == contradictions


def test_contradicting_a_position_refined_in_the_same_turn_meets_its_successor():
    dialogue = after(
        after(Dialogue("s"), positions=["Cache pages"]),
        positions=[
            {"text": "Cache public pages", "refines": "p1"},
            {"text": "Cache nothing", "contradicts": ["p1"]},
        ],
    )
    assert [(found.earlier, found.later) for found in dialogue.unresolved] == [("p2", "p3")]


IDS = st.sampled_from(["p1", "p2", "p3", "p4"])
TEXTS = st.sampled_from(["Cache it", "cache it.", "Do not cache it", "Shard it", 'Say "\\"' * 80])
POSITIONS = st.fixed_dictionaries(
    {"text": TEXTS}, optional={"refines": IDS, "contradicts": st.lists(IDS, max_size=2)}
)
MOVES = st.fixed_dictionaries(
    {"positions": st.lists(POSITIONS, max_size=3)},
    optional={
        "assumptions": st.lists(TEXTS, max_size=2),
        "resolves": st.lists(st.sampled_from(["p1", "p2", "x1", "a1"]), max_size=1),
        "summary": TEXTS,
    },
)


@given(st.lists(MOVES, max_size=12), st.integers(400, 3000))
def test_any_moves_leave_a_sound_state_that_fits_its_room(moves, room):
    dialogue = after(Dialogue("s"), positions=["Cache it", "Shard it", "Log it"])
    for move in moves:
        with suppress(RuleViolation):
            dialogue = after(dialogue, **move)
            held = {position.text.lower().strip(".") for position in dialogue.live}
            assert {new["text"].lower().strip(".") for new in move["positions"]} <= held
        live = {position.id for position in dialogue.live}
        pairs = [frozenset((found.earlier, found.later)) for found in dialogue.unresolved]
        assert all(len(pair) == 2 and pair <= live for pair in pairs)
        assert len(set(pairs)) == len(pairs)
    state = prompts.state(dialogue, room, len)
    assert len(compact_json(state)) <= room
    left_out = state.get("left_out", {}).get("positions", 0)
    assert len(state["positions"]) + left_out == len(dialogue.live)


ASSUMING = {"assumptions": ["Pages repeat"]}


@pytest.mark.parametrize(
    ("moves", "unexamined"),
    [
        ([{"resolves": "p1"}], False),
        ([{"positions": {"text": "Cache most", "refines": "p1"}}], True),
        ([{"positions": {"text": "Cache most", "refines": "p1"}}, {"resolves": "p2"}], False),
        ([{"positions": "Shard it"}, {"resolves": "p2"}], True),
        ([{"positions": "Shard it", **ASSUMING}, {"resolves": "p1"}], True),
        ([{"positions": "Shard it", **ASSUMING}, {"resolves": ["p1", "p2"]}], False),
        ([{"resolves": "p1"}, {"positions": "Shard it", **ASSUMING}], True),
    ],
)
def test_an_assumption_goes_with_the_last_position_that_it_supports(moves, unexamined):
    dialogue = after(Dialogue("s"), positions=["Cache all"], **ASSUMING)
    for move in moves:
        dialogue = after(dialogue, **move)
    assert [each.id for each in dialogue.unexamined] == ["a1"] * unexamined
    assert [each.withdrawn for each in dialogue.assumptions] == [not unexamined]


def test_an_assumption_stated_alone_outlasts_any_position():
    dialogue = after(after(Dialogue("s"), positions=["Cache all"]), **ASSUMING)
    assert len(after(dialogue, resolves="p1").unexamined) == 1
