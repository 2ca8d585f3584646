import pytest

from ldd_mcp.learn.instruction_files import instruction_candidates
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.reversal import reversed_rules
from tests.support.project_files import write

EXAMPLES = {"bad": "npm install zod", "good": "pnpm add zod", "topics": ("package", "install")}
PNPM = {"text": "Use pnpm, not npm: a second lock file breaks the build.", **EXAMPLES}
ONLY_PNPM = {"text": "Install packages with pnpm.", **EXAMPLES}
MONEY = {"text": "Never use floats for money: totals drift."}
LONG = "When you add any package to this project, "
NEIGHBOURS = "- Install with `make install`.\n- Never log secrets.\n- Use Decimal for money.\n"


@pytest.mark.parametrize(
    ("before", "lesson", "after", "is_reversed"),
    [
        ("Use pnpm, not npm.", PNPM, "Use npm, not pnpm.", True),
        ("Use pnpm, never npm.", PNPM, "Use npm. Never use pnpm: CI lacks it.", True),
        ("Never use npm.", PNPM, "Always run `npm install`.", True),
        ("Always use pnpm.", ONLY_PNPM, "Always use npm.", True),
        ("Always use pnpm.", ONLY_PNPM, "pnpm is not allowed.", True),
        (f"{LONG}use pnpm.", PNPM, f"{LONG}use npm instead of pnpm.", True),
        ("Don't use floats for money.", MONEY, "Floats are fine for money.", True),
        ("Squash commits.", {"text": "One commit a branch."}, "Do not squash commits.", True),
        ("Use pnpm, not npm.", PNPM, "", False),
        ("Always use pnpm.", ONLY_PNPM, "", False),
        ("Don't use floats for money.", MONEY, "", False),
        ("Use pnpm, not npm.", PNPM, "Avoid npm, and prefer pnpm.", False),
        ("Use pnpm, not npm.", PNPM, "Prefer pnpm, and do not\n  use npm.", False),
        ("Use pnpm, not npm.", PNPM, "Publish the built package to npm from CI.", False),
        (f"{LONG}use pnpm.", PNPM, f"{LONG}use pnpm 9.", False),
        ("Use npm only\n  to publish.", PNPM, "Use npm only\n  to publish.", False),
    ],
)
def test_a_reversed_rule_is_told_from_a_deleted_or_reworded_one(
    root, before, lesson, after, is_reversed
):
    write(root / "CLAUDE.md", f"- {before}\n{NEIGHBOURS}")
    origin = instruction_candidates(root, [])[0].id
    learned = Lesson(id="l_1", origin=(origin,), **lesson)
    assert reversed_rules(root, [learned]) == []
    write(root / "CLAUDE.md", f"- {after}\n{NEIGHBOURS}")
    assert [each.lesson_id for each in reversed_rules(root, [learned])] == ["l_1"] * is_reversed
