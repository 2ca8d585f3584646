"""A call to a model: bounded in time and tokens, retried, and read with suspicion."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import anyio
import anyio.to_thread

from ldd_mcp.arguments import Arguments
from ldd_mcp.config import Endpoint, Settings
from ldd_mcp.errors import LddError
from ldd_mcp.model.capabilities import Capabilities
from ldd_mcp.model.failures import BadReply, BudgetSpent, ModelError, ModelTimeout
from ldd_mcp.model.structured import A, read_shape
from ldd_mcp.model.tokens import Message, Usage, estimate_messages, estimate_tokens
from ldd_mcp.model.wire import Refused, Wire, address
from ldd_mcp.text import clean

_BACKOFF = (0.5, 1.5, 4.0)
# Only at the start: a reply may well discuss these tags. Some templates open the block themselves.
_THINKING = re.compile(
    r"\A\s*(?:<(think|thinking)>.*?(?:</\1>\s*|\Z))+|\A(?![\s`]*\{)(?:(?!<think>).)*?^</think>",
    re.DOTALL | re.MULTILINE,
)

# Kept for the process, since a server opens a new Model for each tool call.
_dialects: dict[Endpoint, Capabilities] = {}


def require(endpoint: Endpoint | None, *, keyless: str) -> Endpoint:
    """The endpoint, or an error that says how to set one up, followed by `keyless`."""
    if endpoint is None:
        raise LddError(
            "No model is set. Name one in LDD_MODEL or with --model, and set OPENAI_API_KEY for "
            "OpenAI or OPENAI_BASE_URL for another endpoint (http://localhost:11434/v1 for "
            f"Ollama, which needs no key). {keyless}"
        )
    try:
        address(endpoint)
    except ModelError as error:
        raise ModelError(f"{error} {keyless}") from None
    return endpoint


class Model:
    """Use inside `async with`. `timeout` bounds each call, its retries included. No request is
    sent whose prompt would take `spent + usage.total` past `budget`."""

    _wire: Wire

    def __init__(self, endpoint: Endpoint, *, timeout: float, budget: int, spent: int = 0) -> None:
        self.name = endpoint.model
        self.usage = Usage()
        self.spent = spent
        self._endpoint, self._timeout = endpoint, timeout
        self._budget = budget

    @classmethod
    def bounded_by(cls, settings: Settings, endpoint: Endpoint, *, spent: int = 0) -> Self:
        return cls(
            endpoint, timeout=settings.model_timeout, budget=settings.token_budget, spent=spent
        )

    async def __aenter__(self) -> Self:
        # In a thread, because importing openai would stall a server's other calls.
        self._wire = await anyio.to_thread.run_sync(Wire, self._endpoint)
        return self

    async def __aexit__(self, *_: object) -> None:
        with anyio.move_on_after(1, shield=True):
            await self._wire.close()

    async def text(
        self, messages: Sequence[Message], *, temperature: float, max_tokens: int | None = None
    ) -> str:
        return await self._ask(messages, None, temperature, max_tokens)

    async def structured(
        self,
        messages: Sequence[Message],
        shape: type[A],
        *,
        temperature: float,
        max_tokens: int | None = None,
    ) -> A:
        reply = await self._ask(messages, shape, temperature, max_tokens)
        try:
            return read_shape(reply, shape)
        except BadReply:
            # Some endpoints accept a schema and never show it to the model.
            _dialects[self._endpoint] = replace(_dialects[self._endpoint], keeps_to_schema=False)
            raise

    async def _ask(
        self,
        messages: Sequence[Message],
        shape: type[Arguments] | None,
        temperature: float,
        max_tokens: int | None,
    ) -> str:
        dialect = _dialects.get(self._endpoint, Capabilities())
        pauses = iter(_BACKOFF)
        with anyio.move_on_after(self._timeout) as scope:
            while True:
                body = dialect.request(messages, shape, temperature, max_tokens)
                try:
                    message, finish = await self._exchange(body)
                except Refused as refusal:
                    if plainer := dialect.after_refusal(body, refusal.status, refusal.reason):
                        dialect = plainer
                    else:
                        await _back_off(refusal, next(pauses, None), scope.deadline)
                    continue
                reply = self._wire.without_key(_THINKING.sub("", _content(message)).strip())
                if finish == "length" and not reply and dialect.limit in body:
                    # A reasoning model spent the whole allowance before it began to answer.
                    dialect = replace(dialect, limit=None)
                    continue
                # Only now, so that a refusal with some other cause teaches nothing.
                _dialects[self._endpoint] = dialect
                return self._usable(reply, message.get("refusal"), finish)
        raise ModelTimeout(
            f"{self.name} gave no whole reply within {self._timeout:.3g} seconds. Try again, or "
            "raise model_timeout in .ldd/config.toml."
        )

    async def _exchange(self, body: dict[str, Any]) -> tuple[dict[str, Any], object]:
        """Send one request and count it. Returns its message and finish reason."""
        used, needed = self.spent + self.usage.total, estimate_messages(body["messages"])
        if used + needed > self._budget:
            raise BudgetSpent(
                f"The budget of {self._budget:,} tokens is spent: {used:,} are used, and the next "
                f"request needs about {needed:,}. Raise token_budget in .ldd/config.toml."
            )
        data = await self._wire.send(body)
        choices = data.get("choices")
        choice = _object(choices[0]) if isinstance(choices, list) and choices else {}
        message = _object(choice.get("message"))
        usage = _object(data.get("usage"))
        prompt, completion = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
        written = completion or estimate_tokens(_content(message))
        self.usage.add(prompt or needed, written, estimated=not prompt or written != completion)
        if not choice:
            raise BadReply(f"{self.name} sent a completion with no choices. Try again.")
        return message, choice.get("finish_reason")

    def _usable(self, reply: str, refusal: object, finish: object) -> str:
        if refusal:
            fault = f"declined to answer: {self._wire.quote(str(refusal))}. Reword the request."
        elif finish == "content_filter":
            fault = "was stopped by the provider's content filter. Reword the request."
        elif finish == "length":
            fault = "was cut off at its length limit. The reply must be shorter."
        elif finish == "error":
            fault = "failed part of the way through its reply. Try again."
        elif not reply:
            fault = "sent an empty reply. Try again."
        else:
            return reply
        raise BadReply(f"{self.name} {fault}", reply)


async def _back_off(refusal: Refused, pause: float | None, deadline: float) -> None:
    """Wait for the next try, or raise if there should be none."""
    if not refusal.passing or pause is None:
        raise refusal
    asked = refusal.retry_after
    wait = pause * random.uniform(0.75, 1) if asked is None else asked
    if anyio.current_time() + wait >= deadline:
        if asked is None:
            raise refusal
        raise ModelError(f"{refusal} It asks for {asked:,.0f} seconds, which is past the deadline.")
    await anyio.sleep(wait)


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _count(usage: dict[str, Any], name: str) -> int:
    value = usage.get(name)
    return value if type(value) is int and 0 < value < 10**9 else 0


def _content(message: dict[str, Any]) -> str:
    content = message.get("content")
    if isinstance(content, list):
        parts = (_object(part) for part in content)
        content = "".join(str(part.get("text", "")) for part in parts if part.get("type") == "text")
    return clean(content) if isinstance(content, str) else ""
