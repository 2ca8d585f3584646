import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.check_commands import DATA, rows_of
from ldd_mcp.runners.output import Output, telltales
from ldd_mcp.runners.table import RUNNERS

OUTPUTS = [
    (
        "FAILED t/a.py::T::test_x[1] - no\n=== 1 failed, 3 passed, 2 skipped in 0.1s ===",
        (4, 2, ("t/a.py::T::test_x",)),
    ),
    (
        "FAIL: test_x (a.T.test_x)\nRan 5 tests in 0.0s\nFAILED (failures=1, skipped=2)",
        (3, 2, ("test_x",)),
    ),
    ("Test Suites: 1 failed, 1 total\nTests:   1 failed, 1 skipped, 2 passed, 4 total", (3, 1, ())),
    ("test a::b ... FAILED\ntest result: FAILED. 2 passed; 1 failed; 3 ignored;", (3, 3, ("b",))),
    ("--- FAIL: TestSum (0.00s)\nFAIL", (1, 0, ("TestSum",))),
    ("# tests 4\n# pass 2\n# fail 1\n# skipped 1", (3, 1, ())),
    ("  2 passing (3ms)\n  1 pending\n  1 failing", (3, 1, ())),
    ("4 examples, 1 failure, 1 pending", (3, 1, ())),
    ("uploaded; 3 passed validation", (None, 0, ())),
]


@pytest.mark.parametrize(("output", "expected"), OUTPUTS)
def test_counts_and_names(output, expected):
    read = Output(output)
    assert (read.counts.get("ran"), read.counts["skipped"], read.failed_tests) == expected


@given(st.sampled_from(OUTPUTS), st.integers(0, 80), st.text() | st.just("9" * 5000))
def test_damaged_output_never_raises(sample, place, noise):
    text = sample[0][:place] + noise + sample[0][place:]
    assert Output(text).counts["skipped"] >= 0


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("Ran 2 tests in 0.1s\n\nFAILED (errors=1)", True),
        ("FAILED (failures=1)\nRan 2 tests in 0.1s\nOK (skipped=1)", False),
        ("# pass 1\n# fail 1\n# skipped 0\n# todo 0", True),
        ("1 passing\n1 failing", True),
        ("1 failed in 0.1s\n2 passed, 3 subtests passed in 0.2s", False),
    ],
)
def test_only_the_last_summary_says_how_it_ended(output, expected):
    assert Output(output).ends_in_failures == expected


def test_no_match_is_lost_by_asking_first_for_a_telltale_word():
    patterns = {sign.line for runner in RUNNERS for sign in runner.untested}
    fields = ("totals", "progress", "failed", "passed", "ends_well", "failed_test", "listed_pass")
    patterns |= {each for runner in RUNNERS for name in fields for each in getattr(runner, name)}
    text = "\n".join(row["output"] for row in rows_of(DATA / "runner_outputs.jsonl"))
    text = "\n".join(map(str.strip, text.splitlines()))
    found = [(p, m[0]) for p in patterns for m in re.finditer(f"(?m)^(?:{p})", text)]
    assert len(found) > 300
    assert [(p, line) for p, line in found if not any(word in line for word in telltales(p))] == []
