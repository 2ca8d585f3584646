"""`runner_outputs.json` holds what eight real runners printed for four tests of one file."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.lessons.matching.error_output import sort_lines
from ldd_mcp.lessons.recall import recall_error
from tests.support.lessons import teach

OUTPUTS = json.loads(Path(__file__).with_name("runner_outputs.json").read_text("utf-8"))
each_runner = pytest.mark.parametrize("output", OUTPUTS.values(), ids=OUTPUTS)


def matched(workspace, output):
    return bool(recall_error(workspace.store, output))


@each_runner
def test_another_failure_in_the_same_file_is_no_match(workspace, output):
    teach(workspace, evidence=output["keeps_trailing_newline"])
    assert not matched(workspace, output["counts_tables"])


# Go quotes no source: there the test's author names the method.
@pytest.mark.parametrize("runner", sorted(OUTPUTS.keys() - {"go"}))
def test_a_lesson_about_the_asserted_method_is_not_matched_by_quoted_source(workspace, runner):
    teach(workspace, thesis="doc.as_string() gives the expected text.", text="It drops comments.")
    assert not matched(workspace, OUTPUTS[runner]["counts_tables"])


@each_runner
def test_the_programs_own_message_matches_from_another_test(workspace, output):
    teach(workspace, evidence=output["saves_while_reading"])
    assert matched(workspace, output["exports_at_night"])


@each_runner
def test_a_lesson_that_quotes_the_message_matches(workspace, output):
    teach(workspace, text="'ledger is locked by another writer' means a cursor was left open.")
    assert matched(workspace, output["exports_at_night"])
    assert not matched(workspace, output["counts_tables"])


@pytest.mark.parametrize("runner", ["pytest", "unittest", "go"])
def test_the_same_test_failing_on_the_same_values_matches(workspace, runner):
    teach(workspace, evidence=OUTPUTS[runner]["keeps_trailing_newline"])
    assert matched(workspace, OUTPUTS[runner]["keeps_trailing_newline"])


def test_bare_numbers_do_not_show_that_a_cause_has_recurred(workspace):
    teach(workspace, evidence=OUTPUTS["pytest"]["counts_tables"])
    assert not matched(workspace, OUTPUTS["pytest"]["counts_tables"])


def test_an_error_that_compares_values_is_still_the_programs_message():
    line = "ValueError: shapes of weights and inputs differ: 3 != 4"
    assert sort_lines(f"assert fit(model)\n{line}").prose == [line]


@given(st.lists(st.sampled_from([*"\n :>|_-E1", "FAILED a::b - ", "assert", "● ", "    "])))
def test_any_output_is_sorted_into_lines_that_are_not_blank(parts):
    assert all(line for kind in sort_lines("".join(parts)) for line in kind)
