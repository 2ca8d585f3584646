import re
from pathlib import Path

from ldd_mcp.errors import RuleViolation
from ldd_mcp.verify.answers import compare

MANUAL = Path(__file__).parents[2] / "docs" / "verification.md"


def said(answer, truth):
    try:
        return "right" if compare(answer, truth).correct else "wrong"
    except RuleViolation:
        return "refused"


def test_the_manuals_table_of_answers_is_true():
    rows = re.findall(
        r"^\| `([^`]+)` \| `([^`]+)` \| (right|wrong|refused) \|", MANUAL.read_text("utf-8"), re.M
    )
    assert {verdict for _, _, verdict in rows} == {"right", "wrong", "refused"}
    assert [(answer, truth, said(answer, truth)) for answer, truth, _ in rows] == rows
