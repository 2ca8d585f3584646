import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.chain.score import Antithesis, Gate, dominant, raw_score, score

GATE = Gate(0.7, 0.4, 3)
unit = st.floats(0, 1)
antitheses = st.builds(
    Antithesis,
    text=st.just("doubt"),
    probability=unit,
    impact=st.floats(-1, 1),
    status=st.sampled_from(["open", "confirmed", "refuted"]),
)


@given(unit, st.lists(antitheses, max_size=20), antitheses)
def test_an_antithesis_can_only_lower_the_score(prior, some, another):
    assert 0 <= raw_score(prior, [*some, another]) <= raw_score(prior, some) <= prior + 1e-9


@given(unit, st.lists(antitheses, max_size=20), unit)
def test_calibration_neither_causes_nor_prevents_a_rejection(prior, some, learned):
    scored = score(prior, some, GATE, lambda raw, checked: learned)
    assert (scored.decision == "reject") == (scored.raw < 0.4)


@pytest.mark.parametrize(
    ("prior", "losses", "raw", "decision"),
    [
        (0.85, [(0.15, 0), (0.1, 0), (0.05, -0.3)], 0.85, "commit"),
        (1, [(0.1, 1), (0.2, 1)], 0.7, "commit"),
        (1, [(0.2, 1), (0.4, -1)], 0.4, "revise"),
        (0.69, [(0.01, 0.1)], 0.69, "revise"),
        (0.39, [], 0.39, "reject"),
        (0.99, [(1, 1)], 0, "reject"),
        (0.8, [(0.9, -0.5)] * 4, 0, "reject"),
    ],
)
def test_scores_and_decisions(prior, losses, raw, decision):
    some = [Antithesis("doubt", *loss) for loss in losses]
    scored = score(prior, some, GATE, lambda raw, checked: raw)
    assert (scored.raw, scored.predicted, scored.decision) == (raw, raw, decision)


def test_evidence_replaces_the_probability():
    assert math.isclose(raw_score(1, [Antithesis("a", 0.1, 0.5, status="confirmed")]), 0.5)
    assert raw_score(1, [Antithesis("a", 0.9, 0.5, status="refuted")]) == 1


def test_the_dominant_antithesis_is_the_costliest_open_one():
    confirmed = Antithesis("settled", 0.9, 1, status="confirmed")
    small, large = Antithesis("small", 0.9, 0.1), Antithesis("large", 0.3, -0.9)
    assert dominant([confirmed, small, large]) is large
    assert dominant([confirmed, Antithesis("idle", 0, 1)]) is None
