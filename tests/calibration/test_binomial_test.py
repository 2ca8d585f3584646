from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.calibration.binomial_test import judge


@pytest.mark.parametrize(
    ("n", "expected", "right", "verdict"),
    [
        (0, 0.0, 0, "too_few"),
        (4, 4.0, 0, "too_few"),
        (5, 4.5, 0, "overconfident"),
        (5, 4.5, 4, "calibrated"),
        (5, 5.0, 5, "calibrated"),
        (5, 5.0, 4, "overconfident"),
        (5, 5.0000000001, 5, "calibrated"),
        (5, 0.0, 0, "calibrated"),
        (5, 0.0, 1, "underconfident"),
        (30, 27.0, 22, "overconfident"),
        (30, 27.0, 23, "calibrated"),
        (20, 10.0, 20, "underconfident"),
        (100_000, 80_000.0, 79_900, "calibrated"),
        (100_000, 80_000.0, 79_600, "overconfident"),
        (100_000, 80_000.0, 100_000, "underconfident"),
    ],
)
def test_known_records(n, expected, right, verdict):
    assert judge(n, expected, right) == verdict


def test_the_least_record_can_be_set():
    assert judge(9, 9.0, 0, min_n=10) == "too_few"
    assert judge(0, 0.0, 0, min_n=0) == "too_few"


@given(st.lists(st.floats(0, 1), min_size=5, max_size=120))
def test_a_calibrated_agent_is_rarely_accused_whatever_its_confidences(confidences):
    by_count = [1.0]
    for p in confidences:
        by_count = [
            a * (1 - p) + b * p for a, b in zip([*by_count, 0], [0, *by_count], strict=True)
        ]
    n, expected = len(confidences), sum(confidences)
    accused = (c for right, c in enumerate(by_count) if judge(n, expected, right) != "calibrated")
    assert sum(accused) <= 0.02


def test_saying_nine_in_ten_and_being_right_six_is_caught_by_thirty():
    caught = [right for right in range(31) if judge(30, 27.0, right) == "overconfident"]
    assert sum(comb(30, k) * 0.6**k * 0.4 ** (30 - k) for k in caught) > 0.95
