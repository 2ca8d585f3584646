import json
import socket
import subprocess
import sys

import pytest

from ldd_mcp.arguments import Arguments, Probability, Text
from ldd_mcp.config import Endpoint
from ldd_mcp.errors import LddError
from ldd_mcp.model.chat import Model, require
from ldd_mcp.model.failures import BadReply, BudgetSpent, ContextOverflow, ModelError, ModelTimeout
from tests.support import endpoint as replies
from tests.support.endpoint import Reply, completion, serve, status

HELLO = [{"role": "user", "content": "Hello"}]
GUESS = {"text": "Heads", "prior": 0.5}
KEY = "opensesame-opensesame"


class Guess(Arguments):
    text: Text
    prior: Probability


def opened(endpoint, **limits):
    return Model(endpoint, **{"timeout": 60, "budget": 100_000, **limits})


async def say(endpoint, **limits):
    async with opened(endpoint, **limits) as model:
        return await model.text(HELLO, temperature=0)


async def guess(endpoint):
    async with opened(endpoint) as model:
        return await model.structured(HELLO, Guess, temperature=0.5, max_tokens=50)


def in_array(code, message):
    return Reply([{"error": {"code": code, "message": message}}], code)


def behind_gateway(raw):
    return status(403, "Provider returned error", metadata={"provider_name": "Acme", "raw": raw})


async def test_a_shape_is_asked_for_by_strict_schema():
    with serve([GUESS]) as server:
        assert await guess(server.endpoint) == Guess(**GUESS)
    (request,) = server.requests
    assert request.path.endswith("/v1/chat/completions")
    assert (request.shape, request["temperature"], request["max_tokens"]) == ("Guess", 0.5, 50)
    assert request["response_format"]["json_schema"]["strict"] is True
    assert request["messages"] == HELLO


@pytest.mark.parametrize(
    ("reply", "kind", "words", "requests"),
    [
        (status(401), ModelError, "wants a key", 1),
        (status(402, retry_after=None), ModelError, "quota is spent", 1),
        (status(403), ModelError, "may use", 1),
        (status(404, "No such model."), ModelError, "No such model.*scripted", 1),
        (status(429), ModelError, "rate limit", 4),
        (status(429, retry_after=3000), ModelError, "rate limit", 1),
        (
            status(503, retry_after="Fri, 01 Jan 2100 00:00:00 GMT"),
            ModelError,
            "try again later",
            1,
        ),
        (status(500), ModelError, "HTTP 500.*try again later", 4),
        (Reply("", 307, {"Location": "/elsewhere"}), ModelError, "redirect", 1),
        (status(429, "Request too large (TPM): Limit 30000"), ContextOverflow, "too long", 1),
        (Reply({}, 429, {"retry-after-ms": "200000"}), ModelError, "rate limit", 1),
        (in_array(400, "API key not valid."), ModelError, "wants a key.*OPENAI_API_KEY", 1),
        (in_array(404, "No such model."), ModelError, ': "No such model."', 1),
        (replies.NO_QUOTA, ModelError, "quota is spent", 1),
        (replies.OVERFLOW, ContextOverflow, "context_window", 1),
        (replies.HTML, ModelError, "web page", 1),
        (replies.ERROR_BODY, ModelError, "upstream provider failed", 1),
        (replies.ERROR_CHOICE, ModelError, "HTTP 502.*It hung up", 1),
        (Reply({"choices": [{"error": {"code": "401"}}]}), ModelError, "wants a key", 1),
        (completion("Hal", finish="error"), ModelError, "part of", 1),
        (replies.BROKEN_JSON, ModelError, "not a JSON object", 1),
        (replies.EMPTY_CHOICES, ModelError, "no choices", 1),
        (Reply({"choices": [7], "usage": "none"}), ModelError, "no choices", 1),
        (behind_gateway("No such region"), ModelError, "Acme: No such region", 1),
        (behind_gateway('{"error": {"message": "Barred"}}'), ModelError, "Acme: Barred", 1),
        (behind_gateway({"message": "Barred"}), ModelError, "Acme: Barred", 1),
        (replies.NULL_CONTENT, BadReply, "empty reply", 1),
        (replies.REFUSAL, BadReply, "declined.*cannot help", 1),
        (replies.LENGTH, BadReply, "cut off", 1),
        (replies.CONTENT_FILTER, BadReply, "content filter", 1),
        ("<think>and never stops", BadReply, "empty reply", 1),
    ],
)
async def test_each_failure_has_its_own_message(reply, kind, words, requests):
    with serve(lambda _: reply) as server, pytest.raises(kind, match=words) as caught:
        await say(server.endpoint)
    assert isinstance(caught.value, BadReply) == (kind is BadReply)
    assert len(server.requests) == requests


async def test_transient_faults_are_retried():
    with serve([replies.HANG_UP, status(429), status(502), "At last"]) as server:
        assert await say(server.endpoint) == "At last"


@pytest.mark.parametrize(
    "cut",
    [
        completion('{"text": "He', finish="length", reasoning_content="Hmm"),
        completion('<think>Hmm</think>{"text": "He', finish="length"),
        completion('{"text": "He', finish="length", usage=(100, 2000)),
    ],
)
async def test_a_reply_that_reasoning_cut_short_gets_a_higher_limit_and_then_none(cut):
    with serve([cut, GUESS, cut, GUESS]) as server:
        assert await guess(server.endpoint) == await guess(server.endpoint) == Guess(**GUESS)
    assert [request.get("max_tokens") for request in server.requests] == [50, 200, 200, None]


async def test_any_other_cut_object_is_refused_and_the_next_try_has_more_room():
    with serve([replies.LENGTH, replies.OVERFLOW, GUESS]) as server:
        with pytest.raises(BadReply, match="cut off"):
            await guess(server.endpoint)
        await guess(server.endpoint)
    assert [request.get("max_tokens") for request in server.requests] == [50, 200, None]


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
async def test_an_object_is_read_from_the_reasoning_but_prose_is_not(field):
    with serve(lambda _: completion("", **{field: f"So: {json.dumps(GUESS)}"})) as server:
        assert await guess(server.endpoint) == Guess(**GUESS)
        with pytest.raises(BadReply, match="empty reply"):
            await say(server.endpoint)


async def test_a_prompt_that_the_server_cut_in_silence_is_noticed():
    def prompt(words):
        return [{"role": "user", "content": "word " * words}]

    with serve(lambda _: completion("Fine", usage=(4096, 1))) as server:
        async with opened(server.endpoint) as model:
            assert await model.text(prompt(4000), temperature=0) == "Fine"
            with pytest.raises(ContextOverflow, match=r"4,096 tokens.*OLLAMA_CONTEXT_LENGTH"):
                await model.text(prompt(6000), temperature=0)


@pytest.mark.parametrize("reply", [replies.HANG, replies.DRIP])
async def test_the_deadline_bounds_the_whole_call(reply):
    with serve([reply]) as server, pytest.raises(ModelTimeout, match="model_timeout"):
        await say(server.endpoint, timeout=0.3)


async def test_a_server_that_is_not_running_is_named():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{held.getsockname()[1]}"
        with pytest.raises(ModelError, match=f"{host} failed.*Is it running"):
            await say(Endpoint("m", f"http://{host}/v1"))


async def test_an_address_that_the_client_cannot_use_is_named():
    with pytest.raises(ModelError, match="Cannot set up a connection"):
        await opened(Endpoint("m", "http://127.0.0.999/v1")).__aenter__()


async def test_refused_fields_are_dropped_and_stay_dropped():
    def plain(request):
        for name in ("temperature", "max_tokens"):
            if name in request:
                return status(400, f"Unsupported parameter: '{name}'.")
        if "response_format" in request:
            return status(422, "Invalid request.")
        return f"Here you are:\n```json\n{json.dumps(GUESS)}\n```"

    with serve(plain) as server:
        assert await guess(server.endpoint) == await guess(server.endpoint) == Guess(**GUESS)
    formats = [request.get("response_format", {}).get("type") for request in server.requests]
    assert formats == ["json_schema"] * 3 + ["json_object", None, None]
    assert server.requests[-1]["max_completion_tokens"] == 50
    assert '"prior"' in server.requests[-1].text


async def test_a_refusal_that_no_fallback_cures_teaches_nothing():
    with serve([status(400)] * 3 + [GUESS]) as server:
        with pytest.raises(ModelError, match="HTTP 400"):
            await guess(server.endpoint)
        await guess(server.endpoint)
    assert server.requests[-1].shape == "Guess"


async def test_an_endpoint_that_ignores_the_schema_is_told_it_in_words():
    with serve(["Heads, I think.", GUESS]) as server:
        with pytest.raises(BadReply, match="no complete JSON object"):
            await guess(server.endpoint)
        await guess(server.endpoint)
    assert ['"prior"' in request.text for request in server.requests] == [False, True]


async def test_a_model_that_thinks_away_its_allowance_gets_no_limit():
    with serve([completion("", finish="length"), GUESS]) as server:
        assert await guess(server.endpoint) == Guess(**GUESS)
    assert ["max_tokens" in request for request in server.requests] == [True, False]


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("<think>Hmm.\n</think>\n\nYes", "Yes"),
        ("Hmm.\n</think>\nYes", "Yes"),
        ("Strip <think>x</think> first", "Strip <think>x</think> first"),
        ("Half \ud800 a pair", "Half \ufffd a pair"),
        ([{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": "Yes"}], "Yes"),
    ],
)
async def test_replies_are_cleaned(content, text):
    with serve([completion(content)]) as server:
        assert await say(server.endpoint) == text


@pytest.mark.parametrize(
    "reply",
    [
        status(401, f"Incorrect key: {KEY[:10]}***"),
        status(403, f"Bearer {KEY} is barred"),
        status(500, "x" * 285 + KEY),
        completion(None, refusal=f"Not with {KEY}"),
        completion(f"Your key is {KEY}"),
    ],
)
async def test_the_key_is_sent_and_never_echoed(reply):
    with serve(lambda _: reply) as server:
        try:
            shown = await say(Endpoint(replies.MODEL, server.url, KEY))
        except ModelError as error:
            shown = str(error)
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert "opensesame" not in shown


async def test_nothing_is_taken_from_the_environment(monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ambient\nAuthorization: ambient")
    with serve([]) as proxy, serve(["Hi"]) as server:
        monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{proxy.server_port}")
        await say(server.endpoint)
    assert "ambient" not in str(server.requests[0].headers)
    assert "authorization" not in server.requests[0].headers


async def test_tokens_are_counted_against_the_budget():
    with serve(["One", replies.LENGTH]) as server:
        async with opened(server.endpoint, budget=1245, spent=1000) as model:
            await model.text(HELLO, temperature=0)
            with pytest.raises(BadReply):
                await model.text(HELLO, temperature=0)
            with pytest.raises(BudgetSpent, match="1,240 are used"):
                await model.text(HELLO, temperature=0)
    usage = model.usage
    assert (usage.total, usage.calls, usage.last_prompt_tokens) == (240, 2, 100)
    assert not usage.estimated


async def test_usage_that_is_not_reported_is_estimated_and_marked():
    with serve([completion("Some words", usage=None)]) as server:
        async with opened(server.endpoint) as model:
            await model.text(HELLO, temperature=0)
    assert model.usage.estimated
    assert min(model.usage.prompt_tokens, model.usage.completion_tokens) > 0


@pytest.mark.parametrize(
    ("endpoint", "words"),
    [
        (None, "LDD_MODEL"),
        (Endpoint("m"), "neither a key nor an address"),
        (Endpoint("m", "localhost:11434"), "not an http"),
        (Endpoint("m", "http://localhost:port"), "not an http"),
        (Endpoint("m", "http://me:opensesame@localhost"), "holds a login"),
        (Endpoint("m", "http://localhost", "opensesame\n2"), "Copy it"),
    ],
)
def test_a_model_that_is_not_set_up_is_refused_with_both_ways_on(endpoint, words):
    with pytest.raises(LddError, match=f"{words}.* Go without\\.$") as caught:
        require(endpoint, keyless="Go without.")
    assert "opensesame" not in str(caught.value)


def test_importing_the_module_leaves_openai_unloaded():
    code = "import sys, ldd_mcp.model.play; sys.exit('openai' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
