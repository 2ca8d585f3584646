"""What clients see. Programs rely on it, so a snapshot may gain fields and never lose one."""

import json
import os
from pathlib import Path

import pytest
from mcp.shared.exceptions import MCPError

from ldd_mcp import guides
from ldd_mcp.server.tools import TOOLS
from ldd_mcp.text import compact_json
from tests.support.chains import contents, doubt, finished, open_chain
from tests.support.client import connect

SNAPSHOTS = Path(__file__).parent / "snapshots"
UPDATE = bool(os.environ.get("UPDATE_SNAPSHOTS"))


async def listed(workspace, mode="auto"):
    async with connect(workspace, mode=mode) as agent:
        tools = (await agent.client.list_tools()).tools
    return [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools]


def schemas(schema):
    yield schema
    for inner in (*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])):
        yield from schemas(inner)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_each_tool_matches_its_snapshot(workspace, mode):
    tools = await listed(workspace, mode)
    if UPDATE:
        for tool in tools:
            (SNAPSHOTS / f"{tool['name']}.json").write_text(json.dumps(tool, indent=2) + "\n")
    saved = {path.stem: json.loads(path.read_text()) for path in SNAPSHOTS.glob("*.json")}
    assert {tool["name"]: tool for tool in tools} == saved


async def test_all_definitions_fit_the_budget(workspace):
    tools = await listed(workspace)
    assert len(tools) == 8
    assert len(compact_json(tools).encode()) <= 10_000


async def test_what_a_client_always_loads_is_short(workspace):
    async with connect(workspace) as agent:
        instructions = agent.client.instructions
    loaded = [tool for tool in await listed(workspace) if TOOLS[tool["name"]].always_load]
    assert loaded
    assert len(instructions) + len(compact_json(loaded)) < 4000


@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
def test_schemas_use_only_what_every_provider_takes(tool):
    for schema in schemas(tool.definition()["inputSchema"]):
        assert set(schema) <= {"type", "description", "properties", "required", "items", "enum"}
        assert isinstance(schema["type"], str)
        assert ("items" in schema) == (schema["type"] == "array")
        if schema["type"] == "number":
            assert "0 to 1" in schema["description"]


async def test_a_tool_is_marked_read_only_exactly_when_it_writes_nothing(workspace):
    async with connect(workspace) as agent:
        chain = {"chain_id": await open_chain(agent)}
        calls = {
            "log_lesson": {"lesson": "Store times in UTC."},
            "prime_antithesis": chain | {"thesis": "t"},
            "quant_synthesis": chain | {"prior": 0.9, "antitheses": []},
            "log_step": chain | {"thesis": "t", "prior": 0.9, "antitheses": [doubt()]},
            "log_outcome": chain,
            "cot_health": chain,
            "run_dialectic": {"question": "Which queue?", "side_a": "Redis", "side_b": "SQLite"},
            "run_socratic": {"message": "We need a queue."},
        }
        for tool in (await agent.client.list_tools()).tools:
            before = contents(workspace)
            await agent.call(tool.name, **calls[tool.name])
            assert (contents(workspace) == before) == bool(tool.annotations.read_only_hint)


async def test_the_instructions_open_with_when_to_call(workspace):
    async with connect(workspace) as agent:
        instructions = agent.client.instructions
    for trigger in ("corrects you", "log_lesson", "one-off"):
        assert trigger in instructions[:250]
    assert len(instructions) < 2000


@pytest.mark.parametrize("skill", ["dialectical-cot", "dialectic", "socratic-dialogue"])
async def test_a_skill_is_a_resource_and_a_prompt(workspace, skill):
    text = (guides.SKILLS / skill / "SKILL.md").read_text()
    uri = f"skill://{skill}/SKILL.md"
    async with connect(workspace) as agent:
        assert uri in [each.uri for each in (await agent.client.list_resources()).resources]
        assert skill in [each.name for each in (await agent.client.list_prompts()).prompts]
        assert (await agent.client.read_resource(uri)).contents[0].text == text
        prompt = await agent.client.get_prompt(skill, {"subject": "the flaky upload"})
    assert guides.body(text) in prompt.messages[0].content.text
    assert prompt.messages[0].content.text.endswith("the flaky upload")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_an_unknown_tool_is_a_protocol_error_and_there_are_no_templates(workspace, mode):
    async with connect(workspace, mode=mode) as agent:
        with pytest.raises(MCPError, match="prime_antithesis") as caught:
            await agent.client.call_tool("prime", {})
        assert (await agent.client.list_resource_templates()).resource_templates == []
    assert caught.value.code == -32602


async def test_no_other_file_is_a_resource(workspace):
    async with connect(workspace) as agent:
        with pytest.raises(MCPError, match="No resource"):
            await agent.client.read_resource("skill://../pyproject.toml")


async def test_the_health_prompt_gives_the_health_check(workspace):
    async with connect(workspace) as agent:
        await finished(agent, True)
        prompt = await agent.client.get_prompt("health")
        summary = (await agent.call("cot_health"))["summary"]
    assert "code: 1 chain" in summary
    assert prompt.messages[0].content.text.endswith(summary)
