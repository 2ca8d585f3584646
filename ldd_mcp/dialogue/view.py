"""A dialogue's state as JSON of a bounded size, however long the dialogue has run."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import zip_longest

from ldd_mcp.dialogue.state import Contradiction, Dialogue, Position
from ldd_mcp.similarity import content_words
from ldd_mcp.text import Json, clip, compact_json, map_strings

#: What a text costs: characters in a result, or tokens in a request.
Cost = Callable[[str], int]

_LONG, _SHORT, _STUB = 1000, 240, 40
_RECALLED = 12


def state(dialogue: Dialogue, room: int, cost: Cost, **extra: str) -> Json:
    """The live state within `room`. `left_out` counts what did not fit, and a text that was
    shortened ends in an ellipsis."""
    texts = {"topic": dialogue.topic, **extra}
    if dialogue.summaries:
        texts["summary"] = dialogue.summaries[-1].text
    head: Json = {"turn": dialogue.turn}
    for name, text in texts.items():
        if text:
            head[name] = shortened(text, room // 6, lambda part: cost(compact_json(part)))
    lists = {
        "positions": positions(dialogue),
        "contradictions": [_with_sides(dialogue, found) for found in dialogue.unresolved[::-1]],
        "assumptions": [{"id": a.id, "text": a.text} for a in dialogue.unexamined[::-1]],
    }
    frame = {**head, **dict.fromkeys(lists, ()), "left_out": dict.fromkeys(lists, 10_000)}
    kept = fitted(lists, room - cost(compact_json(frame)), cost)
    left_out = {name: n for name in lists if (n := len(lists[name]) - len(kept[name]))}
    return head | kept | ({"left_out": left_out} if left_out else {})


def positions(dialogue: Dialogue) -> list[Json]:
    """The live positions, the ones most needed for the next question first."""
    message = dialogue.turns[-1].message if dialogue.turns else ""
    newest = [position for position in dialogue.live if position.turn == dialogue.turn]
    disputed = [
        dialogue.position(side)
        for found in dialogue.unresolved[:-4:-1]
        for side in (found.earlier, found.later)
    ]
    ranked = dict.fromkeys([*newest, *disputed, *by_bearing(dialogue.live, message)])
    return [{"id": position.id, "text": position.text} for position in ranked]


def by_bearing(held: Sequence[Position], text: str) -> list[Position]:
    """The few positions that share the most words with `text`, then the rest, newest first."""
    words = _words(text)

    def shared(position: Position) -> float:
        own = _words(position.text)
        return len(own & words) / (len(own) + 1)

    scores = {position.id: shared(position) for position in held}
    closest = sorted(held, key=lambda p: (-scores[p.id], -p.turn))[:_RECALLED]
    return list(dict.fromkeys([*(p for p in closest if scores[p.id]), *reversed(held)]))


def contradiction(found: Contradiction) -> Json:
    item = {"id": found.id, "earlier": found.earlier, "later": found.later, "turn": found.turn}
    return item | ({"reason": found.reason} if found.reason else {})


def fitted(lists: dict[str, list[Json]], room: int, cost: Cost) -> dict[str, list[Json]]:
    """As much of each list as fits, in the order of its ids. Lists come most needed first, and
    take turns. Long texts are shortened before any item is left out."""
    queue = [
        (name, item)
        for row in zip_longest(*lists.values())
        for name, item in zip(lists, row, strict=True)
        if item
    ]
    for limit in (None, _LONG, _SHORT, _STUB):
        kept: dict[str, list[Json]] = {name: [] for name in lists}
        left = room
        for name, item in queue:
            shown = _clipped(item, limit) if limit else item
            left -= cost(compact_json(shown) + ",")
            if left < 0:
                break
            kept[name].append(shown)
        if left >= 0 or (limit == _SHORT and any(kept.values())):
            break
    return {name: sorted(items, key=lambda i: int(i["id"][1:])) for name, items in kept.items()}


def shortened(text: str, room: int, cost: Cost) -> str:
    """`text`, or as much of its start as `room` pays for."""
    while len(text) > 1 and (price := cost(text)) > room:
        text = clip(text, min(len(text) - 1, len(text) * max(room, 0) // price))
    return text


@lru_cache(maxsize=16_384)
def _words(text: str) -> frozenset[str]:
    return frozenset(content_words(text))


def _clipped(item: Json, limit: int) -> Json:
    shorter: Json = map_strings(item, lambda text: clip(text, limit))
    return shorter


def _with_sides(dialogue: Dialogue, found: Contradiction) -> Json:
    sides = [dialogue.position(side).text for side in (found.earlier, found.later)]
    return {"id": found.id, "between": sides} | ({"reason": found.reason} if found.reason else {})
