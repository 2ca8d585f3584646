"""Each stage's prompt, and the dialogue's state as JSON that fits in it however long it runs."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import zip_longest

from ldd_mcp import guides
from ldd_mcp.dialogue.state import Contradiction, Dialogue, Position
from ldd_mcp.text import Json, clip, compact_json, first_that_fits, map_strings, take_within
from ldd_mcp.words.similarity import content_words

#: What a text costs: characters in a result, or tokens in a request.
Cost = Callable[[str], int]

_LONG, _SHORT, _STUB = 1000, 240, 40
_RECALLED = 12
MAX_NEGATIONS = 3


def stage(name: str, **values: object) -> str:
    return guides.fill(guides.sections("socratic-dialogue/references/stages.md")[name], **values)


def with_state(name: str, dialogue: Dialogue, room: int, cost: Cost, **extra: str) -> str:
    """A stage's prompt, with as much of the state as keeps the whole within `room`."""
    room -= cost(stage(name, state=""))
    return stage(name, state=compact_json(state(dialogue, room, cost, **extra)))


def state(dialogue: Dialogue, room: int, cost: Cost, **extra: str) -> Json:
    """The live state within `room`. `left_out` counts what did not fit, and a text that was
    shortened ends in an ellipsis."""
    texts = {"topic": dialogue.topic, **extra}
    if dialogue.summaries:
        texts["summary"] = dialogue.summaries[-1].text
    if negations := dialogue.possible_contradictions[:MAX_NEGATIONS]:
        texts["seems_to_contradict"] = "; ".join(f"{old.id} and {new.id}" for old, new in negations)
    head: Json = {"turn": dialogue.turn}
    for name, text in texts.items():
        if text:
            head[name] = clip_to_cost(text, room // 6, lambda part: cost(compact_json(part)))
    lists = {
        "positions": positions(dialogue),
        "contradictions": [_with_sides(dialogue, found) for found in dialogue.unresolved[::-1]],
        "assumptions": [{"id": a.id, "text": a.text} for a in dialogue.unexamined[::-1]],
    }
    frame = {**head, **dict.fromkeys(lists, ()), "left_out": dict.fromkeys(lists, 10_000)}
    kept = fit_lists(lists, room - cost(compact_json(frame)), cost)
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
    negated = [earlier for earlier, _ in dialogue.possible_contradictions[:MAX_NEGATIONS]]
    ranked = dict.fromkeys([*newest, *negated, *disputed, *by_relevance(dialogue.live, message)])
    return [{"id": position.id, "text": position.text} for position in ranked]


def by_relevance(held: Sequence[Position], text: str) -> list[Position]:
    """The few positions that share the most words with `text`, then the rest, newest first."""
    words = _words(text)

    def shared(position: Position) -> float:
        own = _words(position.text[:_LONG])
        return len(own & words) / (len(own) + 1)

    scores = {position.id: shared(position) for position in held}
    closest = sorted(held, key=lambda p: (-scores[p.id], -p.turn))[:_RECALLED]
    return list(dict.fromkeys([*(p for p in closest if scores[p.id]), *reversed(held)]))


def contradiction(found: Contradiction) -> Json:
    item = {"id": found.id, "earlier": found.earlier, "later": found.later, "turn": found.turn}
    return item | ({"reason": found.reason} if found.reason else {})


def fit_lists(lists: dict[str, list[Json]], room: int, cost: Cost) -> dict[str, list[Json]]:
    """As much of each list as fits, in the order of its ids. Lists come most needed first, and
    take turns. Long texts are shortened before any item is left out."""
    queue = [
        (name, item)
        for row in zip_longest(*lists.values())
        for name, item in zip(lists, row, strict=True)
        if item
    ]

    def version(limit: int | None) -> tuple[int | None, list[tuple[str, Json]]]:
        entries = ((name, _clipped(item, limit) if limit else item) for name, item in queue)
        return limit, take_within(entries, room, lambda entry: cost(compact_json(entry[1]) + ","))

    def is_enough(tried: tuple[int | None, list[tuple[str, Json]]]) -> bool:
        # Texts are cut below _SHORT only if not even one item fits.
        limit, entries = tried
        return len(entries) == len(queue) or (limit == _SHORT and bool(entries))

    _, kept = first_that_fits(map(version, (None, _LONG, _SHORT, _STUB)), is_enough)
    kept.sort(key=lambda entry: int(entry[1]["id"][1:]))
    return {name: [item for owner, item in kept if owner == name] for name in lists}


def clip_to_cost(text: str, room: int, cost: Cost) -> str:
    """`text`, or as much of its start as fits in `room`."""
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
