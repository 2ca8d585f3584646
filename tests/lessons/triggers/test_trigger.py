from dataclasses import replace

import pytest

from ldd_mcp.diff.change import new_file
from ldd_mcp.errors import RuleViolation
from ldd_mcp.lessons.triggers.firing import scan
from ldd_mcp.lessons.triggers.trigger import invalid_among, may_block, prove
from tests.support.triggers import BAIT, RUNAWAY, trigger


@pytest.mark.parametrize(
    ("lesson", "bad", "good", "proven"),
    [
        (trigger(r"^float\(a\)$"), "x = 1\r\nfloat(a)\r\n", "Decimal(a)", True),
        (trigger("get", "timeout"), "get(\n  url)", "get(\n  url, timeout=3)", True),
        (trigger("get"), "get(url)", "get(url, timeout=3)", False),
        (trigger("get"), "get(url)", "", False),
        (trigger(paths=["migrations/*"]), "", "", False),
        (trigger("^pip ", on="command"), "cd a\npip install", "uv add", True),
        (trigger(), "", "", False),
    ],
)
def test_proven_means_fires_on_bad_and_silent_on_good(lesson, bad, good, proven):
    assert prove(replace(lesson, bad=bad, good=good)) is proven


@pytest.mark.parametrize(
    ("lesson", "bad", "field"),
    [
        (trigger("a"), "", "bad"),
        (trigger("a"), "b", "when"),
        (trigger(r"a\sb"), "a\nb", "when"),
        (trigger("("), "(", "when"),
        (trigger("a{99999999999}"), "a", "when"),
        (trigger("a|b{99999999}"), "a", "when"),
        (trigger("a|((b{500}){500}){500}"), "a", "when"),
        (trigger("(" * 40 + "a" + ")+" * 40), "a", "when"),
        (trigger("(" * 990 + ")" * 990), "a", "when"),
        (trigger(RUNAWAY), BAIT, "when"),
        (trigger("a", RUNAWAY), BAIT, "unless"),
        (trigger("a", "b"), "a\nb", "unless"),
        (trigger("a", "["), "a", "unless"),
        (trigger(unless="a"), "", "unless"),
        (trigger(paths=["*"], on="command"), "", "when"),
        (trigger(paths=["../*"]), "", "paths"),
    ],
)
def test_a_refusal_names_the_field(lesson, bad, field):
    with pytest.raises(RuleViolation) as refusal:
        prove(replace(lesson, bad=bad), timeout=0.05)
    assert refusal.value.field == field


@pytest.mark.parametrize("pattern", ["(", "[[a]", "[[:alpha:]]", r"\p{L}", "(?<=a+)b", "a?" * 1001])
def test_an_invalid_pattern_is_found_without_an_example(pattern):
    lessons = [trigger(pattern, id="when"), trigger("a", pattern, id="unless"), trigger("a", "b")]
    assert [each.lesson_id for each in invalid_among(lessons)] == ["when", "unless"]


@pytest.mark.parametrize("pattern", [r"\p{L}", "(?<=a+)b", "[[:alpha:]]", "\bab\b"])
def test_a_pattern_that_review_calls_invalid_runs_in_no_hook(pattern):
    found = scan([trigger(pattern)], [new_file("a.py", "ab")])
    assert not found.findings
    assert (
        [each._replace(path="") for each in found.unchecked]
        == invalid_among([trigger(pattern)])
        != []
    )


@pytest.mark.parametrize(
    ("fields", "allowed"),
    [
        ({"paths": ("gen/*",)}, True),
        ({"must_pass": "make lint"}, True),
        ({"also_change": ("docs/*",), "when": "def "}, True),
        ({"paths": ("gen/*",), "unless": "ok"}, False),
        ({}, False),
    ],
)
def test_places_and_requirements_block_without_examples(fields, allowed):
    assert may_block(trigger(severity="block", **fields)) is allowed
    assert not prove(trigger(**fields))
