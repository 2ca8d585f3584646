"""Keeps a result small enough that no client cuts it, and lists what was shortened."""

from typing import Any

from ldd_mcp.shrink import first_that_fits
from ldd_mcp.text import RESULT_ROOM, clean, clip, compact_json, map_strings

# Tried in turn, as (characters a text, items a list), until the result fits.
_ALLOWANCES = (
    (6000, 200),
    (2000, 200),
    (600, 200),
    (240, 40),
    (160, 20),
    (100, 10),
    (60, 3),
    (40, 1),
)
_MAX_NAMED = 6


def fit(result: dict[str, Any]) -> dict[str, Any]:
    text = compact_json(result)
    if clean(text) != text:
        result = map_strings(result, clean)
    if len(text) <= RESULT_ROOM:
        return result
    versions = (_shortened(result, characters, items) for characters, items in _ALLOWANCES)
    return first_that_fits(versions, lambda version: len(compact_json(version)) <= RESULT_ROOM)


def _shortened(result: dict[str, Any], characters: int, items: int) -> dict[str, Any]:
    cuts: dict[str, None] = {}
    smaller = {
        name: value if name == "next" else _trim(value, name, characters, items, cuts)
        for name, value in result.items()
    }
    return smaller | {"cut": [*result.get("cut", []), *list(cuts)[:_MAX_NAMED]]}


def _trim(value: Any, path: str, characters: int, items: int, cuts: dict[str, None]) -> Any:
    if isinstance(value, str) and len(value) > characters:
        cuts[f"{path}: shortened to {characters} characters"] = None
        return clip(value, characters)
    if isinstance(value, dict):
        return {k: _trim(v, f"{path}.{k}", characters, items, cuts) for k, v in value.items()}
    if isinstance(value, list):
        if len(value) > items:
            # Steps and positions run oldest first, and the newest are the ones to go on from.
            newest_last = path.endswith(("steps", "positions", "contradictions"))
            cuts[f"{path}: {'last' if newest_last else 'first'} {items} of {len(value)}"] = None
            value = value[-items:] if newest_last else value[:items]
        return [_trim(item, f"{path}[]", characters, items, cuts) for item in value]
    return value
