import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.errors import RuleViolation
from ldd_mcp.server.tool import fit
from ldd_mcp.server.tools import TOOLS
from ldd_mcp.text import compact_json
from tests.support.chains import open_chain, step
from tests.support.client import connect

ONE = {"text": "It may be empty.", "probability": 0.5, "impact": 0.5}
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner),
    max_leaves=8,
)


@pytest.mark.parametrize(
    "change",
    [
        {"prior": "0.8"},
        {"chain_id": None, "task_type": ""},
        {"antitheses": ONE},
        {"antitheses": json.dumps(ONE)},
        {"antitheses": json.dumps([ONE])},
        {"antitheses": [json.dumps(ONE)]},
        {"antitheses": [ONE | {"probability": "0.5", "impact": "-0.5", "status": None}]},
        {"antitheses": [ONE | {"status": "Open"}]},
        {"antitheses": [ONE, {"text": "x", "status": "refuted", "evidence": "Ran it."}]},
        {"antitheses": {"text": "x", "impact": 0.25, "status": "confirmed", "evidence": "Ran it."}},
    ],
)
async def test_loose_arguments_are_read_as_meant(workspace, change):
    async with connect(workspace) as agent:
        result = await agent.call("quant_synthesis", **{"prior": 0.8, "antitheses": [ONE]} | change)
    assert result["raw"] == 0.75


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"prior": True}, "prior: must be a number, not true"),
        ({"prior": "NaN"}, "prior: must be a finite number"),
        ({"prior": "1e999"}, "prior: must be a finite number"),
        ({"prior": 80}, "prior: must be less than or equal to 1"),
        ({"prior": None}, "prior: must be a valid number"),
        ({"priors": 0.8}, "Use `prior`"),
        ({"antitheses": [ONE | {"impact": True}]}, "antitheses[0].impact"),
        ({"antitheses": [ONE | {"impact": -2}]}, "antitheses[0].impact"),
        ({"antitheses": [ONE | {"weight": 1}]}, "`weight` is not a known argument"),
        ({"antitheses": [{"text": "x"}]}, "antitheses[0].probability: is required"),
        ({"antitheses": "It may be empty."}, "must be a JSON object"),
        ({"antitheses": "[" * 100_000}, "must be a JSON object"),
        ({"antitheses": [ONE] * 21}, "at most 20"),
        ({"antitheses": [ONE | {"text": "x" * 20_001}]}, "the limit is 20,000"),
    ],
)
async def test_wrong_arguments_are_refused_by_name(workspace, change, named):
    async with connect(workspace) as agent:
        arguments = {"prior": 0.8, "antitheses": [ONE]} | change
        assert named in await agent.refused("quant_synthesis", **arguments)


async def test_a_refusal_makes_no_store(root, workspace):
    async with connect(workspace) as agent:
        assert "task and task_type" in await agent.refused("prime_antithesis", thesis="t")
        opening = {"thesis": "t", "task": "t", "task_type": "code"}
        files = [f"{number}.py" for number in range(101)]
        assert "at most 100" in await agent.refused("prime_antithesis", files=files, **opening)
        assert "LDD_MODEL" in await agent.refused("prime_antithesis", attack=True, **opening)
        assert "no chain" in await agent.refused("log_outcome", chain_id="c_1")
    assert not (root / ".ldd").exists()


async def test_the_largest_texts_give_a_result_that_fits_and_says_where_it_was_cut(workspace):
    long = '"\\' * 10_000
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent, long, task=long)
        result = await step(
            agent, chain_id, long, antitheses=[ONE | {"text": "a" + long[1:], "impact": 1}]
        )
        health = await agent.call("cot_health", chain_id=chain_id)
    assert result["cut"][0].startswith("dominant.text")
    assert health["chain"]["chain_id"] == chain_id


@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
@given(data=st.data())
def test_any_json_is_read_or_refused(tool, data):
    names = st.sampled_from(list(tool.arguments.model_fields))
    try:
        parsed = tool.arguments.parse(data.draw(st.dictionaries(names, json_values)))
    except RuleViolation as refusal:
        said = [refusal.field, refusal.rule, refusal.repair]
    else:
        said = [compact_json(parsed.model_dump())]
    assert all(part.encode() for part in said)


@given(st.integers(0, 3000), st.integers(0, 400), st.sampled_from(["a", '"', "\x01", "\ud800"]))
def test_any_result_fits(length, items, letter):
    whole = {"items": [{"text": letter * length}] * items, "next": "Go on."}
    result = fit(whole)
    assert len(compact_json(result).encode().decode()) < 12_000
    assert "cut" in result or len(result["items"]) == items
