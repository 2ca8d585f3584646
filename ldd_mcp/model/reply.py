"""Reading a chat completion, in which any field may be missing, and the object that it holds."""

import json
import re
from dataclasses import dataclass
from typing import Any, TypeVar

from ldd_mcp.arguments import Arguments
from ldd_mcp.errors import RuleViolation
from ldd_mcp.model.failures import BadReply
from ldd_mcp.model.tokens import estimate_tokens
from ldd_mcp.model.transport import as_object
from ldd_mcp.text import clean

# Only at the start: a reply may well discuss these tags. Some templates open the block themselves.
_THINKING = re.compile(
    r"\A\s*(?:<(think|thinking)>.*?(?:</\1>\s*|\Z))+|\A(?![\s`]*\{)(?:(?!<think>).)*?^</think>",
    re.DOTALL | re.MULTILINE,
)
# Fewer unseen tokens than this may be an error of our estimate.
_UNSEEN_TOKENS = 100

A = TypeVar("A", bound=Arguments)
_OBJECT_START = re.compile(r'\{\s*["}]')
_MAX_STARTS = 50


@dataclass(frozen=True)
class Completion:
    content: str
    reasoning: str
    """The reasoning that the endpoint sent in a field of its own."""
    reasoned: bool
    """Whether tokens went on reasoning, shown or not."""
    refusal: str
    finish: object
    prompt_tokens: int
    completion_tokens: int
    """A count is 0 if the endpoint reported none."""


def read_completion(data: dict[str, Any]) -> Completion:
    """The first choice of what `Transport.send` returned."""
    choice = data["choices"][0]
    message, usage = as_object(choice.get("message")), as_object(data.get("usage"))
    written = _text(message.get("content")).strip()
    content = _THINKING.sub("", written).strip()
    reasoning = _text(message.get("reasoning_content") or message.get("reasoning")).strip()
    tokens = _count(usage, "completion_tokens")
    hidden = _count(as_object(usage.get("completion_tokens_details")), "reasoning_tokens")
    unseen = tokens > estimate_tokens(content) + _UNSEEN_TOKENS
    return Completion(
        content=content,
        reasoning=reasoning,
        reasoned=bool(reasoning or hidden or unseen or content != written),
        refusal=str(message.get("refusal") or ""),
        finish=choice.get("finish_reason"),
        prompt_tokens=_count(usage, "prompt_tokens"),
        completion_tokens=tokens,
    )


def _count(usage: dict[str, Any], name: str) -> int:
    value = usage.get(name)
    return value if type(value) is int and 0 < value < 10**9 else 0


def _text(content: object) -> str:
    if isinstance(content, list):
        parts = (as_object(part) for part in content)
        content = "".join(str(part.get("text", "")) for part in parts if part.get("type") == "text")
    return clean(content) if isinstance(content, str) else ""


def read_shape(reply: str, shape: type[A]) -> A:
    """The last object in `reply` that fits, whatever prose or code fence surrounds it."""
    faults = []
    for candidate in reversed(_objects(reply)):
        try:
            return shape.parse(candidate)
        except RuleViolation as violation:
            faults.append(violation)
    if faults:
        raise BadReply(f"The model's reply does not fit: {faults[0]}", reply)
    raise BadReply("The model's reply holds no complete JSON object.", reply)


def _objects(text: str) -> list[Any]:
    # Not strict, because models write raw line breaks inside strings.
    decoder = json.JSONDecoder(strict=False)
    found, position = [], 0
    for _ in range(_MAX_STARTS):
        start = _OBJECT_START.search(text, position)
        if not start:
            break
        try:
            value, position = decoder.raw_decode(text, start.start())
            found.append(value)
        except json.JSONDecodeError as error:
            # Past the fault, so that a part of a broken object is not taken for the whole.
            position = max(error.pos, start.end())
        except (ValueError, RecursionError):
            break
    return found
