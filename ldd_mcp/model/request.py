"""A request in a form that its endpoint accepts, which is learned from what it refuses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

from ldd_mcp.arguments import Arguments
from ldd_mcp.model.tokens import Message
from ldd_mcp.text import compact_json

_NAMES_FORMAT = re.compile(r"response.?format|json.?(schema|object|mode)|structured|grammar")
_RAISED_LIMIT = 4

# Strict mode refuses a schema with any keyword that it does not know.
_KEPT = ("type", "description", "enum", "minimum", "maximum", "minItems", "maxItems")
_NULL = {"type": "null"}


@dataclass(frozen=True)
class Capabilities:
    format: Literal["json_schema", "json_object", "text"] = "json_schema"
    takes_temperature: bool = True
    # The older name goes first: an endpoint that lacks the newer one may ignore it in silence.
    limit: Literal["max_tokens", "max_completion_tokens"] | None = "max_tokens"
    # Reasoning counts against the limit, so a model that reasons needs a multiple of it.
    limit_factor: int = 1
    keeps_to_schema: bool = True

    def request(
        self,
        messages: Sequence[Message],
        shape: type[Arguments] | None,
        temperature: float,
        max_tokens: int | None,
    ) -> dict[str, Any]:
        body: dict[str, Any] = {"messages": list(messages)}
        if self.takes_temperature:
            body["temperature"] = temperature
        if self.limit and max_tokens:
            body[self.limit] = max_tokens * self.limit_factor
        if shape is None:
            return body
        if self.format != "text":
            body["response_format"] = {"type": self.format}
        if self.format == "json_schema":
            schema = {"name": shape.__name__, "strict": True, "schema": strict_schema(shape)}
            body["response_format"]["json_schema"] = schema
        if self.format != "json_schema" or not self.keeps_to_schema:
            body["messages"] = _with_schema(messages, shape)
        return body

    def with_higher_limit(self) -> "Capabilities":
        """A raised limit on a reply's tokens, or none if it was raised already."""
        if self.limit_factor == 1:
            return replace(self, limit_factor=_RAISED_LIMIT)
        return replace(self, limit=None)

    def after_refusal(
        self, body: dict[str, Any], status: int, reason: str
    ) -> "Capabilities | None":
        """A simpler form of request to try after `body` was refused, or None if none would help."""
        reason = reason.lower()
        malformed = status in (400, 422)
        if not (malformed or status in (404, 415, 500, 501)):
            return None
        if "temperature" in body and "temperature" in reason:
            return replace(self, takes_temperature=False)
        if self.limit in body and re.search(r"max_(completion_)?tokens", reason):
            newer = self.limit == "max_tokens"
            return replace(self, limit="max_completion_tokens" if newer else None)
        # Many endpoints do not say which field they dislike, and this is the likeliest.
        if "response_format" in body and (malformed or _NAMES_FORMAT.search(reason)):
            return replace(self, format="json_object" if self.format == "json_schema" else "text")
        return None


def _with_schema(messages: Sequence[Message], shape: type[Arguments]) -> list[Message]:
    note = f"Reply with one JSON object that fits this schema: {compact_json(strict_schema(shape))}"
    # Some chat templates take a system message only once, at the start.
    if messages and messages[0]["role"] == "system":
        return [{"role": "system", "content": f"{messages[0]['content']}\n\n{note}"}, *messages[1:]]
    return [{"role": "system", "content": note}, *messages]


@cache
def strict_schema(shape: type[Arguments]) -> dict[str, Any]:
    """The shape as OpenAI's strict mode wants it: every field required, optional ones nullable."""
    schema = shape.model_json_schema()
    return _strict(schema, schema.get("$defs", {}))


def _strict(node: dict[str, Any], named: dict[str, Any]) -> dict[str, Any]:
    if "$ref" in node:
        node = named[node["$ref"].rpartition("/")[2]] | node
    strict = {key: node[key] for key in _KEPT if key in node}
    if "const" in node:
        strict["enum"] = [node["const"]]
    if "anyOf" in node:
        strict["anyOf"] = [_strict(option, named) for option in node["anyOf"]]
    if "items" in node:
        strict["items"] = _strict(node["items"], named)
    if "properties" in node:
        fields = {name: _strict(field, named) for name, field in node["properties"].items()}
        for name, field in fields.items():
            if name not in node.get("required", ()) and _NULL not in field.get("anyOf", ()):
                fields[name] = {"anyOf": [field, _NULL]}
        strict |= {"properties": fields, "required": list(fields), "additionalProperties": False}
    return strict
