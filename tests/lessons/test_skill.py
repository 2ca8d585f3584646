"""The skill's examples are recorded as printed, and then tried on other code."""

import json
import re

import pytest

from ldd_mcp import guides
from ldd_mcp.diff.change import new_file
from ldd_mcp.lessons.sources import active_lessons
from ldd_mcp.lessons.triggers.firing import fires, fires_on_command
from tests.support.client import connect

SKILL = guides.read("recording-lessons/SKILL.md")
EXAMPLES = [json.loads(text) for text in re.findall(r"```json\n(.*?)```", SKILL, re.DOTALL)]
#: For each example: a path, or None for a command; then text that breaks the rule, and text that
#: keeps it.
LATER = [
    ("shop/cart.py", "    shipping_fee: float = 0", "ratio = float(done) / len(jobs)"),
    ("sync.py", "session.post(\n  hook, json=body)", "session.post(\n  hook,\n  timeout = 3)"),
    ("migrations/v2/0007.py", "def upgrade(): ...", "def upgrade(): ...\ndef downgrade(): ..."),
    (None, "cd web && yarn  add left-pad", "pnpm install"),
]


@pytest.mark.parametrize(("example", "later"), list(zip(EXAMPLES, LATER, strict=True)))
async def test_an_example_is_proven_and_fires_on_later_code(workspace, example, later):
    async with connect(workspace) as agent:
        result = await agent.call("log_lesson", **example)
    assert result["proven"] == ("when" in example)
    assert "note" not in result
    (lesson,) = active_lessons(workspace.project)
    path, breaks, keeps = later
    found = [
        fires(lesson, new_file(path, text), 5) if path else fires_on_command(lesson, text, 5)
        for text in (breaks, keeps)
    ]
    assert list(map(bool, found)) == [True, False]
