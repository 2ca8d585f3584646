from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.debate.moves import Ruling, Turn
from ldd_mcp.debate.record_format import from_record, to_event, to_head
from ldd_mcp.debate.rules import apply
from ldd_mcp.debate.state import Citation, Debate, Framing, opponent_of
from ldd_mcp.errors import RuleViolation
from ldd_mcp.store.records import Record
from tests.support.debate import CRUX, FRAMING, RULING, TURNS, claim, reply


def play(*moves, max_turns=9, start=None):
    debate = start or Debate("d_1", Framing(**FRAMING, max_turns=max_turns))
    for data in moves:
        move = Ruling.parse(data) if "outcome" in data else Turn.parse(data)
        statuses = ["verified" if c.quote else "unchecked" for c in getattr(move, "claims", ())]
        debate = apply(debate, move, [Citation(status=status) for status in statuses])
    return debate


def refusal(*moves, **options):
    debate = play(*moves[:-1], **options)
    with pytest.raises(RuleViolation) as caught:
        play(moves[-1], start=debate)
    return str(caught.value)


CONTINUE = {"outcome": "continue", "grounds": "Why, exactly?"}
FIFTH = reply(["B2"], "Acknowledgements can wait for the commit.")


def test_sides_alternate_and_the_points_are_the_last_turns_claims():
    seen = [(d.speaker, d.points) for d in (play(*TURNS[:n]) for n in range(6))]
    assert seen == [
        ("A", ()),
        ("B", ("A1", "A2")),
        ("A", ("B1",)),
        ("B", ("A3",)),
        ("A", ("B2",)),
        ("referee", ()),
    ]


def test_an_opening_needs_a_claim():
    assert "turn.claims" in refusal({"steelman": "Nothing."})


def test_a_turn_that_skips_points_is_told_which():
    text = refusal(TURNS[0], reply(["A1"]))
    assert 'A2 "Backups are one file copy."' in text
    assert "A1" not in text


@pytest.mark.parametrize("steelman", [None, "", "  \n"])
def test_a_turn_needs_a_steelman(steelman):
    assert "turn.steelman" in refusal(TURNS[0], reply(["A1", "A2"], steelman=steelman))


@pytest.mark.parametrize("written", ["a1", " A-1 ", "[A1]", "point A1", "A.01", "#1", 1, "Ａ１"])
def test_point_ids_are_read_as_meant(written):
    assert play(TURNS[0], reply([written, "A2"])).turns[-1].answers[0].point == "A1"


@pytest.mark.parametrize("written", ["A9", "B1", "A11", "the first"])
def test_an_answer_must_name_a_claim_of_the_other_side(written):
    assert "Answer A1, A2" in refusal(TURNS[0], reply(["A1", "A2", written]))


def test_a_point_cannot_be_both_refuted_and_conceded():
    turn = reply(["A1", "A2"])
    turn["answers"].append({"point": "a1", "stance": "concede", "text": "Granted."})
    assert "both refuted and conceded" in refusal(TURNS[0], turn)


def test_a_rerun_of_the_opening_is_refused_even_reworded():
    again = reply(["B1"], "NOTHING has to be installed!", "One file copy is the backup.")
    assert "only repeat your opening (A1, A2)" in refusal(*TURNS[:2], again)


def test_from_the_fifth_turn_a_rerun_goes_to_the_referee():
    assert play(*TURNS[:4], reply(["B2"], "Nothing has to be installed.")).speaker == "referee"


@pytest.mark.parametrize(
    "concession",
    [
        "The evidence about write locks changed my mind.",
        "I concede because the benchmark convinced me",
        "Your latency argument convinced me",
    ],
)
def test_a_concession_may_name_its_evidence_in_a_word(concession):
    conceding = reply(["B2"], stance="concede", concession=concession)
    assert play(*TURNS[:4], conceding).turns[-1].floor == "concession"


def test_the_opening_pasted_as_an_answer_is_a_rerun():
    pasted = reply(["B1"])
    pasted["answers"][0]["text"] = "Nothing has to be installed."
    assert "only repeat your opening" in refusal(*TURNS[:2], pasted)


def test_new_evidence_for_an_opening_claim_is_no_rerun():
    backed = reply(["B1"], claim("Backups are one file copy.", "ops.md", "cp queue.db"))
    assert play(*TURNS[:2], backed).turns[-1].claims[0].repeats is None


@pytest.mark.parametrize(
    "pattern", ["c{}", "claim {}", "The argument made for this side in turn{}"]
)
def test_terse_and_templated_turns_pass(pattern):
    debate = play({"claims": [claim(pattern.format(1))]})
    for number in range(2, 9):
        debate = play(reply(debate.points, pattern.format(number), steelman="s"), start=debate)
    assert debate.speaker == "A"


@pytest.mark.parametrize(
    "concession",
    [
        "I concede.",
        "You're right, I agree.",
        "OK fine, Redis wins.",
        "I'm convinced because your arguments are very compelling.",
        "Great points all round, and I am happy to wrap this up.",
        "B7 changed my mind.",
        "你说得对",
    ],
)
@pytest.mark.parametrize("stance", ["refute", "concede"])
def test_a_concession_without_a_reason_is_refused(concession, stance):
    turn = reply(["B2"], stance=stance, concession=concession)
    assert "such as B2" in refusal(*TURNS[:4], turn)


@pytest.mark.parametrize(
    "concession",
    [
        "b1",
        "The dropped jobs did it.",
        "notes.md changed my mind.",
        "I give way because my own benchmark measured worse latency.",
    ],
)
def test_a_concession_may_name_its_reason_in_any_way(concession):
    assert play(*TURNS[:4], reply(["B2"], concession=concession)).speaker == "referee"


@pytest.mark.parametrize("nothing", ["none", "N/A", "None.", False, "false", "", "..."])
def test_a_field_filled_with_nothing_does_not_end_the_debate(nothing):
    assert play(*TURNS[:4], FIFTH | {"concession": nothing, "crux": nothing}).speaker == "B"


@pytest.mark.parametrize("played", range(5))
def test_no_ruling_comes_before_five_turns(played):
    assert "before five turns" in refusal(*TURNS[:played], CRUX)


def test_an_early_concession_is_recorded_and_lapses_if_its_side_argues_on():
    early = [TURNS[0], TURNS[1] | {"concession": "A1 is decisive."}]
    assert play(*early).speaker == "A"
    assert play(*early).turns[-1].moved_by == ("A1",)
    won = RULING | {"winner": "A"}
    assert "no concession stands" in refusal(*early, *TURNS[2:4], reply(["B2"]), won)
    kept = [*early, TURNS[2], reply(["A3"], stance="concede"), reply([])]
    assert play(*kept, won).state == "closed"


@pytest.mark.parametrize(
    ("fifth", "max_turns", "floor"),
    [
        (TURNS[4], 9, "concession"),
        (FIFTH | {"crux": "Cost."}, 9, "crux"),
        (reply(["B2"]), 9, "no_new_claim"),
        (reply(["B2"], "Retries would hide the loss."), 9, "no_new_claim"),
        (FIFTH, 5, "max_turns"),
    ],
)
def test_what_gives_the_referee_the_floor(fifth, max_turns, floor):
    debate = play(*TURNS[:4], fifth, max_turns=max_turns)
    assert (debate.speaker, debate.turns[-1].floor) == ("referee", floor)
    assert "referee has the floor" in refusal(reply([]), start=debate)


def test_the_referee_cannot_cut_into_a_live_exchange():
    assert "Send side B's `turn`" in refusal(*TURNS[:4], FIFTH, CRUX)


def test_continue_hands_the_floor_back_until_the_turns_run_out():
    moves = [*TURNS[:4], FIFTH | {"crux": "Cost."}, CONTINUE]
    assert (play(*moves).speaker, play(*moves).points) == ("B", ("A4",))
    assert "max_turns of 5" in refusal(*moves, max_turns=5)


def test_convinced_needs_the_losers_concession():
    assert "side A that conceded" in refusal(*TURNS, RULING | {"winner": "A"})
    assert "no concession stands" in refusal(*TURNS[:4], reply(["B2"]), RULING)
    assert play(*TURNS, RULING | {"winner": None}).final_ruling.winner == "B"


def test_a_crux_ruling_needs_the_crux_and_may_lack_a_recommendation():
    assert "ruling.crux" in refusal(*TURNS, CRUX | {"crux": None})
    assert play(*TURNS, CRUX | {"recommendation": None}).state == "closed"


def test_a_closed_debate_takes_no_move():
    assert "closed" in refusal(*TURNS, RULING, CRUX)
    assert "closed" in refusal(*TURNS, RULING, reply([]))


@given(st.data(), st.integers(5, 8))
def test_any_play_keeps_the_floor_the_cap_and_the_need_for_a_concession(data, max_turns):
    debate = play(TURNS[0], max_turns=max_turns)
    for number in range(10):
        rulings = [CONTINUE, CONTINUE, CRUX, RULING, RULING | {"winner": "A"}]
        turns = st.builds(
            reply,
            st.just(debate.points),
            st.sampled_from([f"Fact {number}", "Nothing has to be installed."]),
            stance=st.sampled_from(["refute", "concede"]),
            concession=st.sampled_from([None, None, "Fine.", "A1 and B1 did it."]),
            crux=st.sampled_from([None, None, "Cost."]),
        )
        with suppress(RuleViolation):
            debate = play(data.draw(turns), start=debate)
        with suppress(RuleViolation):
            debate = play(data.draw(st.sampled_from(rulings)), start=debate)
    assert len(debate.turns) <= max_turns
    events, head = tuple(map(to_event, debate.moves)), to_head(debate.framing)
    assert (
        from_record(Record(debate.id, "debate", "", None, debate.state, "", "", head, events))
        == debate
    )
    if debate.final_ruling:
        assert len(debate.turns) >= 5
        if debate.final_ruling.winner:
            assert any(
                turn.concession for turn in debate.turns_of(opponent_of(debate.final_ruling.winner))
            )


@pytest.mark.parametrize(
    ("opening", "later"),
    [
        ("The scheduler blocks the worker", "The worker blocks the scheduler"),
        (
            "One shared connection makes nightly batch imports faster on large tables",
            "One shared connection makes nightly batch imports slower on large tables",
        ),
    ],
)
def test_the_same_words_with_another_meaning_are_a_new_claim(opening, later):
    start = play({"claims": [claim(opening)]}, reply(["A1"], "It does not matter."))
    assert play(reply(["B1"], later), start=start).turns[-1].claims[0].repeats is None
    as_answer = reply([]) | {"answers": [{"point": "B1", "stance": "refute", "text": later}]}
    assert play(as_answer, start=start).speaker == "B"
    assert "only repeat" in refusal(reply(["B1"], opening), start=start)


@pytest.mark.parametrize(
    ("opening", "later"),
    [("Writers drop jobs", "Writers dropped jobs"), ("Backups copy files", "Backups copied files")],
)
def test_another_tense_is_no_new_claim(opening, later):
    start = play({"claims": [claim(opening)]}, reply(["A1"], "So what?"))
    assert "only repeat your opening" in refusal(reply(["B1"], later), start=start)


def test_long_claims_are_compared_to_their_ends():
    start = "Writers drop jobs under load. " * 50
    opened = play({"claims": [claim(start + "Backups stall.")]}, reply(["A1"], "So what?"))
    assert "only repeat" in refusal(reply(["B1"], start + "Backups stall."), start=opened)
    later = play(reply(["B1"], start + "Queues outgrow memory within hours."), start=opened)
    assert later.turns[-1].claims[0].repeats is None
