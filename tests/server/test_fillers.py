"""What proxies and clients add to a call must not change its meaning."""

import pytest

from ldd_mcp.server.tools import TOOLS
from tests.support.chains import doubt, open_chain, step
from tests.support.client import connect
from tests.support.debate import FRAMING

EMPTY = {"string": "", "array": [], "object": {}, "boolean": False, "integer": 0, "number": 0}


def flat(schema):
    return EMPTY[schema["type"]]


def nested(schema):
    if schema["type"] == "object":
        return {name: nested(inner) for name, inner in schema["properties"].items()}
    return [nested(schema["items"])] if schema["type"] == "array" else flat(schema)


def with_choices(schema):
    if schema["type"] != "object":
        return flat(schema)
    inner = schema["properties"]
    return {name: each.get("enum", [flat(each)])[0] for name, each in inner.items()}


def filled(schema, value, filler):
    if isinstance(value, list):
        return [filled(schema["items"], each, filler) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        name: filled(inner, value[name], filler) if name in value else filler(inner)
        for name, inner in schema["properties"].items()
    }


def proxied(tool, filler=flat, /, **arguments):
    return filled(TOOLS[tool].definition()["inputSchema"], arguments, filler)


STEP = {"thesis": "The second idea.", "prior": 0.9, "antitheses": [doubt()]}
CALLS = [
    ("prime_antithesis", {"thesis": "t", "task": "t", "task_type": "code"}),
    ("quant_synthesis", {"prior": 0, "antitheses": [doubt() | {"probability": 0}]}),
    ("log_step", {"chain_id": "c_1", **STEP}),
    ("log_outcome", {"chain_id": "c_1", "check": "tests"}),
    ("log_outcome", {"chain_id": "c_1", "check": "tests", "evidence": "Ran it."}),
    ("log_outcome", {"chain_id": "c_1", "answer": 0, "ground_truth": 0}),
    ("log_outcome", {"chain_id": "c_1", "correct": False, "evidence": "It broke."}),
    ("log_outcome", {"chain_id": "c_1", "lesson": "Look first."}),
    ("cot_health", {}),
    ("run_dialectic", FRAMING),
    ("run_dialectic", {"debate_id": "d_1"}),
    ("run_dialectic", {"debate_id": "d_1", "turn": {"claims": [{"text": "It is slow."}]}}),
    ("run_dialectic", {"debate_id": "d_1", "ruling": {"outcome": "continue", "grounds": "Thin."}}),
    ("run_socratic", {"message": "Hello", "positions": [{"text": "Queues help."}]}),
]


@pytest.mark.parametrize("filler", [flat, nested, with_choices])
@pytest.mark.parametrize(("tool", "arguments"), CALLS)
def test_a_filled_call_reads_as_the_plain_one(tool, arguments, filler):
    parse = TOOLS[tool].arguments.parse
    assert parse(proxied(tool, filler, **arguments)).model_dump() == parse(arguments).model_dump()


@pytest.mark.parametrize(
    ("arguments", "number"),
    [
        (proxied("log_step", **STEP), 2),
        (proxied("log_step", **STEP, step_type="fix", synthesis="s", next_thesis="n"), 2),
        (STEP | {"backtrack_to": 0, "synthesis": ""}, 2),
        (STEP | {"backtrack_to": 0}, 1),
        (STEP | {"backtrack_to": 0, "synthesis": None, "files": []}, 1),
    ],
)
async def test_backtrack_to_zero_wipes_steps_only_where_it_is_meant(workspace, arguments, number):
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent)
        await step(agent, chain_id)
        await agent.call("log_step", **arguments | {"chain_id": chain_id})
        health = await agent.call("cot_health", chain_id=chain_id)
    assert health["chain"]["steps"][-1]["step"] == number


async def test_a_clients_own_arguments_are_ignored(workspace):
    opening = {"thesis": "t", "task": "t", "task_type": "code"}
    theirs = {"wait_for_previous": True, "task_progress": "- [x] read", "toolCallId": 1, "_x": 1}
    async with connect(workspace) as agent:
        assert "warnings" not in await agent.call("prime_antithesis", **opening, **theirs)
        (warning,) = (await agent.call("prime_antithesis", **opening, notes="n"))["warnings"]
    assert '"notes"' in warning


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("chainId", "chain_id"),
        ("antithesis", "antitheses"),
        ("backtrack", "backtrack_to"),
        ("Step-Type", "step_type"),
        ("fiels", "files"),
        ("file", "files"),
        ("evidence", "is not a known argument"),
    ],
)
async def test_a_misspelt_or_misplaced_argument_is_refused(workspace, name, meant):
    async with connect(workspace) as agent:
        assert meant in await agent.refused("log_step", chain_id="c_1", **STEP, **{name: "x"})
