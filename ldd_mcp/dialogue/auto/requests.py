"""Builds each stage's request so that it fits the model's context window."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil

from ldd_mcp.dialogue.prompts import by_relevance, clip_to_cost, fit_lists, stage, with_state
from ldd_mcp.dialogue.state import Dialogue, Exchange
from ldd_mcp.model.tokens import Message, estimate_messages, estimate_tokens
from ldd_mcp.text import compact_json

KEPT_TURNS = 4
_NEAR = 0.85
_MAX_SCALE = 3
_MARKUP = 8
_LEAST_STATE = 200
_MOST_STATE = 8000
_SMALLEST_WINDOW = 2000


@dataclass
class StageRequest:
    messages: list[Message]
    notes: list[str] = field(default_factory=list)
    """What the person should know was left out."""


@dataclass
class ContextWindow:
    tokens: int
    ratio: float = 1.0
    """The endpoint's count of the last prompt, over our estimate of it."""

    @property
    def reply(self) -> int:
        return min(1200, self.tokens // 5)

    @property
    def room(self) -> int:
        """What a first try may take. The rest is for the reply, a schema and a correction."""
        return self.tokens - self.reply - min(1200, self.tokens // 6)

    def cost(self, text: str) -> int:
        # Capped, since an endpoint's fixed overhead looks like a huge ratio on a short prompt.
        return ceil(estimate_tokens(text) * min(self.ratio, _MAX_SCALE))

    def observe(self, messages: Sequence[Message], reported: int) -> None:
        self.ratio = max(1.0, reported / estimate_messages(messages))

    def narrow(self, refused: Sequence[Message]) -> bool:
        """After an overflow, take the window to be smaller. False if it cannot shrink further."""
        before = self.tokens
        sent = sum(self.cost(message["content"]) for message in refused)
        self.tokens = max(_SMALLEST_WINDOW, min(self.tokens * 2 // 3, sent))
        return self.tokens < before


def extract(window: ContextWindow, dialogue: Dialogue) -> StageRequest:
    question = dialogue.question_before(dialogue.turn) or ""
    system = with_state(
        "extract", dialogue, _share(window, "extract"), window.cost, last_question=question
    )
    message = dialogue.turns[-1].message
    part = clip_to_cost(message, _left(window, system), window.cost)
    notes = ["The message is too long for the model, so positions come from its start only."]
    return StageRequest(_pair(system, part), notes if part != message else [])


def compare(window: ContextWindow, dialogue: Dialogue, new: dict[str, str]) -> StageRequest:
    system, earlier = stage("compare"), dialogue.positions_before(dialogue.turn)
    lists = {
        "earlier": [
            {"id": position.id, "text": position.text}
            for position in by_relevance(earlier, " ".join(new.values()))
        ],
        "new": [{"id": label, "text": text} for label, text in new.items()],
    }
    # Rule 5 asks whether the person owned a change of mind, which only their message shows.
    share = _left(window, system) // 3
    message = clip_to_cost(
        dialogue.turns[-1].message, share, lambda t: window.cost(compact_json(t))
    )
    frame = compact_json({"message": message} | dict.fromkeys(lists, ()))
    kept = fit_lists(lists, _left(window, system, frame), window.cost)
    return StageRequest(_pair(system, compact_json({"message": message} | kept)))


def summarise(window: ContextWindow, dialogue: Dialogue, every: int) -> StageRequest:
    system = with_state("summarise", dialogue, _share(window, "summarise"), window.cost)
    turns = _transcript(window, dialogue.turns[-every:], _left(window, system))
    return StageRequest(_pair(system, turns))


def to_compress(window: ContextWindow, dialogue: Dialogue) -> Sequence[Exchange]:
    """The older turns, once the next question's request would come near the limit."""
    turns = _uncompressed(dialogue)
    system = _asking(window, dialogue, _share(window, "ask"))
    size = estimate_messages([_system(system), *_conversation(turns)]) * window.ratio
    return turns[:-KEPT_TURNS] if size > window.room * _NEAR else ()


def compress(window: ContextWindow, dialogue: Dialogue, turns: Sequence[Exchange]) -> StageRequest:
    system = stage("compress")
    if dialogue.compressed:
        notes = clip_to_cost(dialogue.compressed.text, window.room // 4, window.cost)
        system += f"\n\nEarlier notes: {compact_json(notes)}"
    return StageRequest(_pair(system, _transcript(window, turns, _left(window, system))))


def ask(window: ContextWindow, dialogue: Dialogue) -> StageRequest:
    """Room goes first to the last four turns, then to the state, then to older turns."""
    turns = _uncompressed(dialogue)
    recent = _price(window, _conversation(turns[-KEPT_TURNS:]))
    least = window.cost(stage("ask", state="")) + _LEAST_STATE
    share = max(least, min(_share(window, "ask"), window.room - recent - _MARKUP))
    system = _asking(window, dialogue, share)
    left = _left(window, system)
    if recent <= left:
        count, spent = 0, 0
        for turn in reversed(turns):
            spent += _price(window, _conversation([turn]))
            if spent > left and count >= KEPT_TURNS:
                break
            count += 1
        return StageRequest([_system(system), *_conversation(turns[-count:])])
    messages = _conversation(turns[-KEPT_TURNS:])
    texts = _shortened_evenly(
        window, [m["content"] for m in messages], left - _MARKUP * len(messages)
    )
    messages = [{**m, "content": text} for m, text in zip(messages, texts, strict=True)]
    note = "The latest turns are too long for the model's window, so it saw them shortened."
    return StageRequest([_system(system), *messages], [note])


def _asking(window: ContextWindow, dialogue: Dialogue, room: int) -> str:
    earlier = dialogue.compressed.text if dialogue.compressed else ""
    return with_state("ask", dialogue, room, window.cost, earlier_turns=earlier)


def _uncompressed(dialogue: Dialogue) -> Sequence[Exchange]:
    done = dialogue.compressed.turn if dialogue.compressed else 0
    return dialogue.turns[max(0, min(done, dialogue.turn - KEPT_TURNS)) :]


def _conversation(turns: Sequence[Exchange]) -> list[Message]:
    messages: list[Message] = []
    for turn in turns:
        said = turn.message
        # Some chat templates insist that the roles alternate.
        if messages and messages[-1]["role"] == "user":
            said = f"{messages.pop()['content']}\n\n{said}"
        messages.append({"role": "user", "content": said})
        if turn.question:
            messages.append({"role": "assistant", "content": turn.question})
    return messages


def _transcript(window: ContextWindow, turns: Sequence[Exchange], room: int) -> str:
    """The newest turns that fit, one JSON object a line, with the longest texts shortened."""
    frame = window.cost(compact_json({"turn": 1000, "person": "", "question": ""}) + "\n")
    turns = turns[-max(1, room // (frame * 3)) :]
    texts = [text for turn in turns for text in (turn.message, turn.question or "")]
    texts = _shortened_evenly(window, texts, room - frame * len(turns), quoted=True)
    return "\n".join(
        compact_json({"turn": turn.number, "person": said, "question": asked})
        for turn, said, asked in zip(turns, texts[::2], texts[1::2], strict=True)
    )


def _shortened_evenly(
    window: ContextWindow, texts: list[str], room: int, *, quoted: bool = False
) -> list[str]:
    """Short texts stay whole, and the long ones share what is left equally."""

    def cost(text: str) -> int:
        return window.cost(compact_json(text)[1:-1] if quoted else text)

    kept = list(texts)
    for done, at in enumerate(sorted(range(len(texts)), key=lambda at: cost(texts[at]))):
        kept[at] = clip_to_cost(texts[at], room // (len(texts) - done), cost)
        room -= cost(kept[at])
    return kept


def _share(window: ContextWindow, name: str) -> int:
    """The room for a stage's system prompt: its own text, and two fifths of the rest."""
    fixed = window.cost(stage(name, state=""))
    return fixed + min(_MOST_STATE, max(_LEAST_STATE, (window.room - fixed) * 2 // 5))


def _left(window: ContextWindow, *spent: str) -> int:
    # With a floor, so that the person's words get through even when the count is far off.
    return max(window.room - sum(map(window.cost, spent)) - 2 * _MARKUP, window.room // 8)


def _price(window: ContextWindow, messages: Sequence[Message]) -> int:
    return sum(window.cost(message["content"]) + _MARKUP for message in messages)


def _system(text: str) -> Message:
    return {"role": "system", "content": text}


def _pair(system: str, user: str) -> list[Message]:
    return [_system(system), {"role": "user", "content": user}]
