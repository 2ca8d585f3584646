import pytest

from ldd_mcp.arguments import Arguments, Count
from ldd_mcp.errors import RuleViolation
from ldd_mcp.model.chat import Model
from ldd_mcp.model.failures import BadReply, ContextOverflow, ModelError
from ldd_mcp.model.play import play, shrinking
from tests.support.endpoint import OVERFLOW, serve, status


class Pick(Arguments):
    number: Count


async def halve(move):
    if move.number % 2:
        raise RuleViolation("number", "is odd", "Pick an even one")
    return move.number // 2


async def pick(server):
    async with Model(server.endpoint, timeout=60, budget=10_000) as model:
        return await play(model, [{"role": "user", "content": "Pick"}], Pick, halve, temperature=0)


async def test_each_fault_goes_back_to_the_model():
    with serve([{"number": 3}, {"number": "four"}, {"number": 4}]) as server:
        assert await pick(server) == 2
    assert "number: is odd. Pick an even one." in server.requests[1].text
    assert "number: must be a valid integer" in server.requests[2].text


async def test_a_request_is_shrunk_for_as_long_as_it_can_be():
    with serve([OVERFLOW, {"number": 4}, OVERFLOW]) as server:
        shrink = iter([True, False]).__next__
        assert await shrinking(lambda: pick(server), shrink) == 2
        with pytest.raises(ContextOverflow):
            await shrinking(lambda: pick(server), shrink)


async def test_a_third_fault_ends_the_move():
    with serve(lambda _: {"number": 3}) as server, pytest.raises(BadReply, match="is odd"):
        await pick(server)
    assert len(server.requests) == 3


async def test_a_fault_of_the_endpoint_is_not_put_to_the_model():
    with serve([status(401)]) as server, pytest.raises(ModelError, match="401"):
        await pick(server)
