"""One request to the endpoint, and what each way of failing means."""

import json
import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from ldd_mcp.config import Endpoint, is_loopback
from ldd_mcp.masking.mask import MASK, mask
from ldd_mcp.model.failures import ContextOverflow, ModelError
from ldd_mcp.text import clean, map_strings, printable, quoted

if TYPE_CHECKING:
    from openai import AsyncOpenAI

_OPENAI = "https://api.openai.com/v1"
_CHECK_URL = "Check OPENAI_BASE_URL or --base-url, which usually ends in /v1."
# Anything shorter is a placeholder such as "ollama", and hiding it would damage replies.
_SHORTEST_KEY = 8
_RETRIES = 3
_OVERFLOW = re.compile(
    r"context.(length|size|window)|maximum context|(prompt|input) is too long|too many tokens"
    r"|exceeds the maximum number of tokens|reduce the length",
    re.IGNORECASE,
)
#: A 429 for one request that is larger than a whole minute's allowance.
_TOO_LARGE = re.compile(r"request too large", re.IGNORECASE)
_BAD_KEY = re.compile(r"api.key.(not.valid|invalid|expired)|(invalid|incorrect).api.key", re.I)
_NO_QUOTA = re.compile(r"insufficient.(quota|credit|balance)|credit balance", re.IGNORECASE)


class RequestFailed(ModelError):
    """A request that was refused, and might not be if it were sent in a plainer form."""

    def __init__(self, message: str, status: int, reason: str) -> None:
        super().__init__(message)
        self.status, self.reason = status, reason


def address(endpoint: Endpoint) -> str:
    """The base URL, once it and the key are known to be usable. Neither is ever quoted."""
    if endpoint.api_key and not re.fullmatch(r"[!-~]+", endpoint.api_key):
        raise ModelError(
            "The API key holds a space or a character that is not ASCII. "
            "Copy it into OPENAI_API_KEY again."
        )
    if not endpoint.base_url:
        if not endpoint.api_key:
            raise ModelError(
                f"The model {quoted(endpoint.model, 80)} has neither a key nor an address. Set "
                "OPENAI_API_KEY for OpenAI, or OPENAI_BASE_URL for another endpoint, such as "
                "http://localhost:11434/v1 for Ollama."
            )
        return _OPENAI
    try:
        url = urlsplit(endpoint.base_url)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable or not re.fullmatch(r"[!-~]+", endpoint.base_url):
        raise ModelError(f"The model's address is not an http:// or https:// URL. {_CHECK_URL}")
    if url.username or url.password:
        raise ModelError("The model's address holds a login. Put the key in OPENAI_API_KEY.")
    return endpoint.base_url.rstrip("/").removesuffix("/chat/completions")


class Transport:
    def __init__(self, endpoint: Endpoint) -> None:
        url = address(endpoint)
        self._model, self._key = endpoint.model, endpoint.api_key
        self._host = urlsplit(url).netloc
        self._local = is_loopback(urlsplit(url).hostname or "")
        try:
            self._client = self._connect(url)
        except Exception as error:  # noqa: BLE001 - each fault has an unrelated type
            raise ModelError(
                f"Cannot set up a connection to {self._host}: {self.safe_quote(str(error))}. "
                "Check the address, and any proxy or certificate variables."
            ) from None

    def _connect(self, url: str) -> "AsyncOpenAI":
        import openai

        return openai.AsyncOpenAI(
            api_key="set by _own_headers",
            base_url=url,
            max_retries=_RETRIES,
            # The library's time limit is per read, so the caller bounds the whole call instead.
            timeout=openai.Timeout(None, connect=10),
            http_client=openai.DefaultAsyncHttpxClient(
                # Either a redirect or a proxy would carry a local prompt off the machine.
                follow_redirects=False,
                trust_env=not self._local,
                event_hooks={"request": [self._own_headers], "response": [_skip_useless_retries]},
            ),
        )

    async def close(self) -> None:
        await self._client.close()

    async def _own_headers(self, request: Any) -> None:
        # The library adds an organisation, a project and any header that the environment names.
        request.headers.clear()
        request.headers.update(
            {
                "Host": self._host,
                "User-Agent": "ldd-mcp",
                "Accept": "application/json",
                "Content-Type": "application/json",
                "Content-Length": str(len(request.content)),
            }
        )
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"

    async def send(self, body: dict[str, Any]) -> dict[str, Any]:
        """A completion with a first choice. The library's own parsing lets broken ones through."""
        import openai

        body = map_strings({"model": self._model, **body}, clean)
        try:
            response = await self._client.post(
                "/chat/completions", body=body, cast_to=openai.AsyncAPIResponse[str]
            )
        except openai.APIStatusError as error:
            raise self._failure(error.status_code, error.body) from None
        except openai.APIConnectionError as error:
            cause = error.__cause__ or error
            raise ModelError(
                f"The connection to {self._host} failed: "
                f"{self.safe_quote(str(cause) or type(cause).__name__)}. "
                f"Is it running? {_CHECK_URL}",
            ) from None
        return self._completion(await response.text())

    def without_key(self, text: str) -> str:
        if self._key and len(self._key) >= _SHORTEST_KEY:
            return text.replace(self._key, MASK)
        return text

    def safe_quote(self, text: str) -> str:
        """The endpoint's own words, quoted, with keys and control characters removed."""
        text = printable(text)
        if self._key:
            text = re.sub(rf"(?<!\w){re.escape(self._key)}(?!\w)", MASK, self.without_key(text))
        return quoted(mask(text), 300)

    def _completion(self, text: str) -> dict[str, Any]:
        if text.lstrip().startswith("<"):
            raise ModelError(f"{self._host} sent a web page instead of a completion. {_CHECK_URL}")
        try:
            data = json.loads(text)
        except (ValueError, RecursionError):
            data = None
        if not isinstance(data, dict):
            raise ModelError(f"{self._host} sent a body that is not a JSON object. {_CHECK_URL}")
        choices = data.get("choices")
        choice = as_object(choices[0]) if isinstance(choices, list) and choices else {}
        # Gateways send 200 at once, and report a later failure in the body.
        if error := choice.get("error") or (not choice.get("message") and data.get("error")):
            code = str(as_object(error).get("code"))
            raise self._failure(int(code) if re.fullmatch("[45][0-9]{2}", code) else 200, error)
        if choice.get("finish_reason") == "error":
            raise ModelError(
                f"{self._host} sent a reply that failed part of the way. Try again later."
            )
        if not choice.get("message") and not choice.get("finish_reason"):
            raise ModelError(f"{self._host} sent a completion with no choices. Try again later.")
        return data

    def _failure(self, status: int, error: object) -> ModelError:
        # Gemini sends an array, with the error inside its first item.
        if isinstance(error, list) and error:
            error = as_object(error[0]).get("error") or error[0]
        reason, words = str(error or ""), _explanation(error)
        said = f": {self.safe_quote(words)}" if words and not words.lstrip().startswith("<") else ""
        if status == 401 or (status == 400 and _BAD_KEY.search(reason)):
            # Providers quote parts of the key here, which no pattern could be sure to catch.
            fault = "did not accept the key" if self._key else "wants a key"
            return ModelError(
                f"{self._host} {fault} (HTTP {status}). Set OPENAI_API_KEY to its key."
            )
        what = f"{self._host} answered {'with an error' if status == 200 else f'HTTP {status}'}"
        if status == 402 or _NO_QUOTA.search(reason):
            return ModelError(f"{what}{said}. The quota is spent: add credit, or change the model.")
        if status == 413 or (_TOO_LARGE if status == 429 else _OVERFLOW).search(reason):
            return ContextOverflow(
                f"{what}{said}. The request is too long for the model: shorten the input, or set "
                "context_window in .ldd/config.toml to what the model takes."
            )
        return RequestFailed(f"{what}{said}. {self._repair(status)}", status, reason)

    def _repair(self, status: int) -> str:
        model = quoted(self._model, 80)
        if status == 429:
            return "That is its rate limit: wait, then try again."
        if status in (200, 408, 409) or (status >= 500 and status != 501):
            return "The fault is on its side: try again later."
        if status == 403:
            return f"Check that the key in OPENAI_API_KEY may use {model}."
        if 300 <= status < 400:
            return f"A redirect is never followed. {_CHECK_URL}"
        return f"Check that it serves a chat model named {model}. {_CHECK_URL}"


def as_object(value: object) -> dict[str, Any]:
    """`value` if it is a JSON object, else an empty one."""
    return value if isinstance(value, dict) else {}


def _explanation(error: object) -> str:
    """An error's message, followed by that of the provider behind a gateway such as OpenRouter."""
    fields = as_object(error)
    message = str(fields.get("message") or error or "")
    metadata = as_object(fields.get("metadata"))
    if not (raw := metadata.get("raw")):
        return message
    with suppress(ValueError, TypeError, RecursionError):
        raw = json.loads(raw)
    upstream = as_object(raw).get("error") or raw
    provider = metadata.get("provider_name") or "upstream"
    return f"{message} ({provider}: {as_object(upstream).get('message') or upstream})"


async def _skip_useless_retries(response: Any) -> None:
    """The library retries every 429, even one that no wait can cure."""
    if response.status_code == 429:
        await response.aread()
        if _NO_QUOTA.search(response.text) or _TOO_LARGE.search(response.text):
            response.headers["x-should-retry"] = "false"
