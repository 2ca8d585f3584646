import pytest

from ldd_mcp.errors import RuleViolation
from ldd_mcp.lessons.triggers.broken import find_broken
from ldd_mcp.lessons.triggers.proof import prove
from ldd_mcp.lessons.triggers.trigger import Trigger


@pytest.mark.parametrize(
    ("trigger", "bad", "good", "proven"),
    [
        (Trigger(r"^float\(a\)$"), "x = 1\r\nfloat(a)\r\n", "Decimal(a)", True),
        (Trigger("get", "timeout"), "get(\n  url)", "get(\n  url, timeout=3)", True),
        (Trigger("get"), "get(url)", "get(url, timeout=3)", False),
        (Trigger("get"), "get(url)", None, False),
        (Trigger(paths=["migrations/*"]), None, None, False),
        (Trigger("^pip ", on="command"), "cd a\npip install", "uv add", True),
        (Trigger(), None, None, False),
    ],
)
def test_proven_means_fires_on_bad_and_silent_on_good(trigger, bad, good, proven):
    assert prove(trigger, bad, good) is proven


@pytest.mark.parametrize(
    ("trigger", "bad", "field"),
    [
        (Trigger("a"), None, "bad"),
        (Trigger("a"), "b", "when"),
        (Trigger(r"a\sb"), "a\nb", "when"),
        (Trigger("("), "(", "when"),
        (Trigger("a{99999999999}"), "a", "when"),
        (Trigger("(" * 990 + ")" * 990), "a", "when"),
        (Trigger("(a+)+$"), "a" * 50 + "!", "when"),
        (Trigger("a", "b"), "a\nb", "unless"),
        (Trigger("a", "["), "a", "unless"),
        (Trigger(unless="a"), None, "unless"),
        (Trigger(paths=["*"], on="command"), None, "when"),
        (Trigger("a", on="save"), "a", "on"),
        (Trigger(paths=["../*"]), None, "paths"),
    ],
)
def test_a_refusal_names_the_field(trigger, bad, field):
    with pytest.raises(RuleViolation) as refusal:
        prove(trigger, bad, None, timeout=0.05)
    assert refusal.value.field == field


@pytest.mark.parametrize(
    "pattern",
    ["(a+)+$", "(a|aa)+$", r"^(\w+\s?)*$", r"call\((\s*\w+,?)*\);", ".*.*.*.*.*.*x", "(", "[[a]"],
)
def test_a_broken_pattern_is_found_without_an_example(pattern):
    triggers = [("when", Trigger(pattern)), ("unless", Trigger("a", pattern))]
    sound = ("sound", Trigger(r"\b(\w+\.)*get\(.*\)", r"timeout=\d+"))
    assert list(find_broken([*triggers, sound], timeout=0.05)) == ["when", "unless"]
