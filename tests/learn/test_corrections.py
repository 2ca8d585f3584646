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
        ("Don't change the API, just fix the typo.", False),
        ("Why does the cache never expire?", False),
        ("Never mind, that was my mistake.", False),
        ("No, use a list instead, just this once.", False),
        ("Fix this:\n```\n# Always close the file. We never leak.\n```", False),
    ],
)
def test_a_standing_rule_is_told_from_an_ordinary_request(message, likely):
    assert (correction_score(message) >= LIKELY) is likely
