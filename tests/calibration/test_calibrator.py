from random import Random
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.calibration.calibrator import Calibrator, Forecast, Observation, learn
from tests.support.observations import observations, scores


def chain(correct, *raws, checked=False, failed_step=None):
    return Observation(tuple(Forecast(raw, checked) for raw in raws), correct, failed_step)


def after(history, pool=None):
    """A new agent's calibrator after these chains."""
    pool, own = pool or Calibrator(), Calibrator()
    for observation in history:
        pool, own = learn(pool, own, observation)
    return own.backed_by(pool)


def record(n, rate, *raws, seed=0, checked=False):
    random = Random(seed)
    return [chain(random.random() < rate, *raws, checked=checked) for _ in range(n)]


def unchecked(history, raw=0.9, pool=None):
    return after(history, pool).predict(raw, checked=False)


@given(scores, st.booleans())
def test_an_empty_record_changes_nothing(raw, checked):
    assert Calibrator().predict(raw, checked=checked) == raw
    assert Calibrator().threshold(raw, checked=checked) == raw


@given(st.lists(observations(), max_size=6), st.lists(scores), st.booleans())
def test_more_confidence_never_predicts_less(history, raws, checked):
    calibrator = after(history)
    predicted = [calibrator.predict(raw, checked=checked) for raw in sorted([0, *raws, 1])]
    assert predicted == sorted(predicted)
    assert 0 <= predicted[0] <= predicted[-1] <= 1


@given(st.lists(observations(), max_size=6), st.floats(0.01, 1), st.booleans())
def test_the_threshold_is_the_lowest_score_that_reaches_the_target(history, target, checked):
    calibrator = after(history)
    raw = calibrator.threshold(target, checked=checked)
    if raw is None:
        assert calibrator.predict(1.0, checked=checked) < target
    else:
        assert calibrator.predict(raw, checked=checked) >= target
        assert raw < 1e-6 or calibrator.predict(raw - 1e-6, checked=checked) < target


@given(scores, st.integers(1, 5))
def test_only_a_failure_lowers_a_score_and_only_a_success_raises_it(raw, n):
    assert unchecked([chain(True, raw)] * n, raw) >= raw
    assert unchecked([chain(False, raw)] * n, raw) <= raw


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.75, 0.97])
@pytest.mark.parametrize("raw", [0.5, 0.9, 1.0])
def test_it_learns_the_true_rate(raw, rate):
    history = record(300, rate, raw)
    assert unchecked(history, raw) == pytest.approx(fmean(o.correct for o in history), abs=0.03)


def test_one_outcome_alone_does_not_move_the_gate_far():
    assert unchecked([chain(True, 0.5)], 0.5) < 0.7 < unchecked([chain(False, 0.9)])


def test_one_failure_does_not_wreck_a_good_record():
    assert unchecked([chain(True, 0.9)] * 5 + [chain(False, 0.9)]) > 0.8


def test_a_good_record_does_not_vouch_for_a_step_that_would_be_rejected():
    calibrator = after(record(100, 0.97, 0.6))
    assert calibrator.predict(0.0, checked=False) == 0
    assert calibrator.predict(0.1, checked=False) < 0.25


def test_low_scores_are_learned_where_they_meet_outcomes():
    assert unchecked(record(100, 0.9, 0.2), 0.2) > 0.8


@pytest.mark.parametrize("steps", [3, 15])
def test_failures_that_name_no_step_teach_the_rate_of_whole_chains(steps):
    history = record(400, 0.4, *[0.95] * steps)
    rate = fmean(observation.correct for observation in history)
    assert unchecked(history, 0.95) ** steps == pytest.approx(rate, abs=0.04)


@pytest.mark.parametrize("raw", [0.0, 1.0])
@pytest.mark.parametrize("correct", [True, False])
def test_the_longest_chain_of_extreme_scores_is_learned(raw, correct):
    assert 0 <= unchecked([chain(correct, *[raw] * 200)] * 3) <= 1


def test_a_right_answer_proves_less_than_each_step_proved_alone():
    past = record(60, 0.3, 0.6)
    whole = unchecked([*past, chain(True, *[0.6] * 5)], 0.6)
    assert unchecked(past, 0.6) < whole < unchecked(past + [chain(True, 0.6)] * 5, 0.6) - 0.001


def test_a_right_answer_may_still_name_a_wrong_step():
    assert unchecked([chain(True, 0.9, failed_step=1)] * 10) < 0.3


def test_steps_after_the_failed_one_teach_nothing():
    steps = (Forecast(0.9, False), Forecast(0.8, False), Forecast(0.7, True))
    assert after([Observation(steps, False, 2)]) == after([Observation(steps[:2], False, 2)])


def test_steps_before_the_failed_one_are_credited():
    steps = (Forecast(0.8, True), Forecast(0.8, False))
    calibrator = after([Observation(steps, False, 2)] * 20)
    assert calibrator.predict(0.8, checked=True) > 0.9
    assert calibrator.predict(0.8, checked=False) < 0.2


def test_a_check_passes_the_gate_where_unchecked_confidence_is_worthless():
    random = Random(0)
    history = [chain(random.random() < 0.4, random.uniform(0.5, 1)) for _ in range(200)]
    assert after(history).threshold(0.7, checked=False) is None
    assert after(history).predict(0.9, checked=True) == 0.9


def test_a_mixed_chain_blames_the_kind_with_the_worse_record():
    mixed = Observation((Forecast(0.9, True), Forecast(0.9, False)), False, None)
    calibrator = after(record(50, 0.2, 0.9) + [mixed] * 5)
    assert calibrator.predict(0.9, checked=True) > 0.8


@pytest.mark.parametrize("seed", range(10))
def test_an_agent_that_improves_commits_again_within_fifty_chains(seed):
    poor = record(100, 0.5, 0.9, seed=seed)
    assert unchecked(poor) < 0.7 <= unchecked(poor + record(50, 0.95, 0.9, seed=seed + 100))


def test_a_long_good_record_does_not_hide_a_decline():
    assert unchecked(record(2000, 0.95, 0.9) + record(25, 0.4, 0.9)) < 0.7


def test_runs_that_keep_ending_are_not_taken_for_change():
    runs = [chain(luck == "+", 0.9) for luck in "+--+-++---+-+--++-+" for _ in range(20)]
    assert unchecked(runs[:20]) > 0.95
    assert 0.3 < unchecked(runs) < 0.75


def test_a_new_agent_starts_from_the_pool_and_soon_leaves_it():
    pool = after(record(500, 0.3, 0.9))
    assert unchecked([], pool=pool) == pool.predict(0.9, checked=False)
    assert unchecked([chain(False, 0.9)], pool=pool) < 0.4
    assert unchecked([chain(True, 0.9)] * 5, pool=pool) > 0.8


def test_the_pool_stands_in_for_a_kind_of_step_that_the_agent_has_not_tried():
    pool = after(record(100, 0.5, 0.9, checked=True))
    assert after([chain(True, 0.9)], pool).checked == pool.checked
