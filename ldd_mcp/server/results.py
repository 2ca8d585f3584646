"""Keeps a result small enough that no client cuts it, and says what we cut instead."""

from typing import Any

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
    for characters, items in _ALLOWANCES:
        cuts: dict[str, None] = {}
        smaller: dict[str, Any] = {
            name: value if name == "next" else _trim(value, name, characters, items, cuts)
            for name, value in result.items()
        }
        smaller["cut"] = [*result.get("cut", []), *list(cuts)[:_MAX_NAMED]]
        if len(compact_json(smaller)) <= RESULT_ROOM:
            break
    return smaller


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
