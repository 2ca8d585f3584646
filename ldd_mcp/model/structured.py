"""Asking for an object of a given shape, and finding it in what comes back."""

import json
import re
from functools import cache
from typing import Any, TypeVar

from ldd_mcp.arguments import Arguments
from ldd_mcp.errors import RuleViolation
from ldd_mcp.model.failures import BadReply

A = TypeVar("A", bound=Arguments)

# Strict mode refuses a schema with any keyword that it does not know.
_KEPT = ("type", "description", "enum", "minimum", "maximum", "minItems", "maxItems")
_NULL = {"type": "null"}
_OBJECT_START = re.compile(r'\{\s*["}]')
_MAX_STARTS = 50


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
