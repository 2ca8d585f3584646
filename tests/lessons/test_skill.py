"""The skill's examples are recorded as printed, and then tried on other code."""

import json
import re

import pytest

from ldd_mcp import guides
from ldd_mcp.diff.change import new_file
from ldd_mcp.lessons.sources import active_lessons
from ldd_mcp.lessons.triggers.firing import fires, scan_command
from tests.support.client import connect

SKILL = guides.read("recording-lessons/SKILL.md")
EXAMPLES = [json.loads(text) for text in re.findall(r"```json\n(.*?)```", SKILL, re.DOTALL)]
#: For each example: a path, or None for a command; then text that breaks the rule, and text that
#: keeps it, if any does there.
LATER = [
    (None, "cd web && yarn  add left-pad", "pnpm install"),
    ("gen/api.py", "x = 1", None),
    ("sync.py", "session.post(\n  hook, json=body)", "session.post(\n  hook,\n  timeout = 3)"),
]


@pytest.mark.parametrize(("example", "later"), list(zip(EXAMPLES[1:], LATER, strict=True)))
async def test_an_example_is_proven_and_fires_on_later_code(workspace, example, later):
    async with connect(workspace) as agent:
        result = await agent.call("log_lesson", **example)
    assert result["proven"] == ("when" in example)
    assert "note" not in result
    (lesson,) = active_lessons(workspace.project)
    path, breaks, keeps = later

    def fired(text, path):
        found = (
            fires(lesson, new_file(path, text), 5)
            if path
            else scan_command([lesson], text).findings
        )
        return bool(found)

    assert fired(breaks, path)
    assert not (fired(keeps, path) if keeps else fired(breaks, "gen/README.md"))


async def test_the_first_example_is_a_requirement(workspace):
    async with connect(workspace) as agent:
        result = await agent.call("log_lesson", **EXAMPLES[0])
    assert "note" not in result
    assert [each.is_requirement for each in active_lessons(workspace.project)] == [True]
