import pytest

from ldd_mcp.learn.corrections import LIKELY, correction_score


@pytest.mark.parametrize(
    ("message", "likely"),
    [
        ("From now on, put migrations in their own commit.", True),
        ("Looks fine. Always pass a timeout to requests.", True),
        ("No, use pnpm, not npm.", True),
        ("We don’t use mocks for the database here.", True),
        ("Stop adding emoji to log lines", True),
        ("please don't amend commits", True),
        ("Do not use emoji", True),
        ("From now on:\n" + "- keep one thing in a commit\n" * 6, True),
        ("Implement this plan:\n\n# Plan\n- We must never block.\n- Always retry.", False),
        ("Do these:\n" + "1. It must always retry. Never block.\n" * 6, False),
        ("It must retry. We never block. Always log every call. " * 30, False),
        ("Don't worry about tests", False),
        ("Don't commit yet", False),
        ("Don't change the API, just fix the typo.", False),
        ("Why does the cache never expire?", False),
        ("Never mind, that was my mistake.", False),
        ("No, use a list instead, just this once.", False),
        ("Fix this:\n```\n# Always close the file. We never leak.\n```", False),
    ],
)
def test_a_standing_rule_is_told_from_an_ordinary_request(message, likely):
    assert (correction_score(message) >= LIKELY) is likely
