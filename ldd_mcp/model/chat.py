"""A call to a model: bounded in time and tokens, and retried when the endpoint fails."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import anyio
import anyio.to_thread

from ldd_mcp.arguments import Arguments
from ldd_mcp.config import Endpoint, Settings
from ldd_mcp.errors import LddError
from ldd_mcp.model.failures import BadReply, BudgetSpent, ContextOverflow, ModelError, ModelTimeout
from ldd_mcp.model.reply import A, Completion, read_completion, read_shape
from ldd_mcp.model.request import Capabilities
from ldd_mcp.model.tokens import Message, Usage, estimate_messages, estimate_tokens, was_truncated
from ldd_mcp.model.transport import RequestFailed, Transport, address

# Kept for the process, since a server opens a new Model for each tool call.
_learned: dict[Endpoint, Capabilities] = {}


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

    _transport: Transport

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
        self._transport = await anyio.to_thread.run_sync(Transport, self._endpoint)
        return self

    async def __aexit__(self, *_: object) -> None:
        with anyio.move_on_after(1, shield=True):
            await self._transport.close()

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
            _learned[self._endpoint] = replace(_learned[self._endpoint], keeps_to_schema=False)
            raise

    async def _ask(
        self,
        messages: Sequence[Message],
        shape: type[Arguments] | None,
        temperature: float,
        max_tokens: int | None,
    ) -> str:
        capabilities = _learned.get(self._endpoint, Capabilities())
        with anyio.move_on_after(self._timeout):
            while True:
                body = capabilities.request(messages, shape, temperature, max_tokens)
                limited = capabilities.limit in body
                try:
                    completion = await self._exchange(body)
                except RequestFailed as failure:
                    simpler = capabilities.after_refusal(body, failure.status, failure.reason)
                    if simpler is None:
                        raise
                    capabilities = simpler
                    continue
                except ContextOverflow:
                    if not limited or capabilities.limit_factor == 1:
                        raise
                    # Some endpoints count the raised limit against the context window.
                    capabilities = replace(capabilities, limit=None)
                    continue
                if completion.finish == "length" and limited:
                    if not completion.content:
                        capabilities = replace(capabilities, limit=None)
                        continue
                    if completion.reasoned:
                        capabilities = capabilities.with_higher_limit()
                        continue
                    if shape and capabilities.limit_factor == 1:
                        # The model is asked for less, but its reasoning may be hidden from us.
                        capabilities = capabilities.with_higher_limit()
                # Stored only after a reply, so that a request which never worked teaches nothing.
                _learned[self._endpoint] = capabilities
                return self._usable(completion, wants_object=shape is not None)
        raise ModelTimeout(
            f"{self.name} gave no whole reply within {self._timeout:.3g} seconds. Try again, or "
            "raise model_timeout in .ldd/config.toml."
        )

    async def _exchange(self, body: dict[str, Any]) -> Completion:
        """Send one request and count its tokens."""
        used, needed = self.spent + self.usage.total, estimate_messages(body["messages"])
        if used + needed > self._budget:
            raise BudgetSpent(
                f"The budget of {self._budget:,} tokens is spent: {used:,} are used, and the next "
                f"request needs about {needed:,}. Raise token_budget in .ldd/config.toml."
            )
        completion = read_completion(await self._transport.send(body))
        prompt, written = completion.prompt_tokens, completion.completion_tokens
        self.usage.add(
            prompt or needed,
            written or estimate_tokens(completion.reasoning + completion.content),
            estimated=not (prompt and written),
        )
        if was_truncated(body["messages"], prompt):
            raise ContextOverflow(
                f"{self.name} read only {prompt:,} tokens of a longer request, and dropped the "
                "rest. Raise the server's context length (OLLAMA_CONTEXT_LENGTH for Ollama), or "
                f"set context_window in .ldd/config.toml to {prompt:,}."
            )
        return completion

    def _usable(self, completion: Completion, *, wants_object: bool) -> str:
        reply, finish = completion.content, completion.finish
        if wants_object and not reply and finish != "length":
            # With a schema, some servers take the whole reply for reasoning.
            reply = completion.reasoning
        reply = self._transport.without_key(reply)
        if completion.refusal:
            why = self._transport.safe_quote(completion.refusal)
            fault = f"declined to answer: {why}. Reword the request."
        elif finish == "content_filter":
            fault = "was stopped by the provider's content filter. Reword the request."
        elif finish == "length":
            fault = "was cut off at its length limit. The reply must be shorter."
        elif not reply:
            fault = "sent an empty reply. Try again."
        else:
            return reply
        raise BadReply(f"{self.name} {fault}", reply)
