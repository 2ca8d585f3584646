"""Reading a client's JSON, in which any field may be missing or of another type."""

import json
from typing import Any

from ldd_mcp.files import decode

Json = dict[str, Any]


def parse_object(data: str | bytes) -> Json:
    """The JSON object in `data`, or an empty one."""
    if isinstance(data, bytes):
        data = decode(data)
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def text_at(data: Json, *keys: str) -> str:
    """The first of these fields that holds text, or an empty string."""
    return next((value for key in keys if isinstance(value := data.get(key), str) and value), "")


def object_at(data: Json, key: str) -> Json:
    """An object field. Some clients send one as a string of JSON."""
    value = data.get(key)
    if isinstance(value, str):
        return parse_object(value)
    return value if isinstance(value, dict) else {}


def objects_at(data: Json, key: str) -> list[Json]:
    value = data.get(key)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def texts_at(data: Json, key: str) -> list[str]:
    """The texts of a message's content: one string, or parts that each have a `text`."""
    if text := text_at(data, key):
        return [text]
    return [text for part in objects_at(data, key) if (text := text_at(part, "text"))]
