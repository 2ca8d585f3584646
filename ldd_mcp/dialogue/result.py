"""What a caller gets back after a turn, sized so that nothing has to cut it blindly."""

import json

from ldd_mcp.dialogue import view as dialogue_view
from ldd_mcp.dialogue.moves import Move
from ldd_mcp.dialogue.prompts import stage, with_state
from ldd_mcp.dialogue.rules import summary_due
from ldd_mcp.dialogue.state import Dialogue
from ldd_mcp.dialogue.text_checks import how_it_answers
from ldd_mcp.text import RESULT_ROOM, Json, compact_json

_ROOM = RESULT_ROOM - 200
# The rest goes to the prompt, or in auto mode to the reply and its summary.
_LISTS = {"refereed": 6000, "auto": 4500}
_REPLY, _SUMMARY, _NOTE = 2000, 1500, 400
_MAX_NOTES = 4


def result(dialogue: Dialogue, move: Move, every: int) -> Json:
    due = summary_due(dialogue.turn, every)
    shown: Json = {"dialogue_id": dialogue.id, "turn": dialogue.turn, "summary_due": due}
    shown["state"] = dialogue.state
    lists = {
        "positions": dialogue_view.positions(dialogue),
        "contradictions": [dialogue_view.contradiction(c) for c in dialogue.unresolved[::-1]],
        "assumptions": [{"id": a.id, "text": a.text} for a in dialogue.unexamined[::-1]],
    }
    kept = dialogue_view.fitted(lists, _LISTS[move.mode], len)
    shown |= kept
    cut = [said for name in lists if (said := _cut(name, lists[name], kept[name]))]

    if notes := _notes(dialogue, move):
        shown["notes"] = [_within(note, _NOTE) for note in notes[-_MAX_NOTES:]]
    if move.mode == "auto" and not dialogue.closed:
        texts = {"reply": (dialogue.turns[-1].question or "", _REPLY)}
        if dialogue.summaries and dialogue.summaries[-1].turn == dialogue.turn:
            texts["summary"] = (dialogue.summaries[-1].text, _SUMMARY)
        for name, (text, room) in texts.items():
            shown[name] = _within(text, room)
            cut += [f"{name}: shortened"] if shown[name] != text else []
    shown["next"] = _next(dialogue, move, due)

    if move.mode == "refereed" and not dialogue.closed:
        ending = f"\n\n{stage('summary due')}" if due else ""
        partial = "prompt: its state gives left_out counts, and ends a shortened text with …"
        frame = {**shown, "prompt": ending, "cut": [*cut, partial, _whole(dialogue)]}
        last = {"last_message": dialogue.turns[-1].message}
        last["last_question"] = dialogue.question_before(dialogue.turn) or ""
        room = _ROOM - len(compact_json(frame))
        prompt = with_state("ask", dialogue, room, _escaped, **last)
        shown["prompt"] = prompt + ending
        if '"left_out":{' in prompt or prompt != with_state("ask", dialogue, 10**9, len, **last):
            cut.append(partial)
    return shown | ({"cut": [*cut, _whole(dialogue)]} if cut else {})


def _escaped(text: str) -> int:
    """What `text` takes up inside a JSON string."""
    return len(json.dumps(text, ensure_ascii=False)) - 2


def _within(text: str, room: int) -> str:
    return dialogue_view.shortened(text, room, _escaped)


def _whole(dialogue: Dialogue) -> str:
    return f"`ldd-mcp show {dialogue.id}` prints everything"


def _cut(name: str, whole: list[Json], kept: list[Json]) -> str | None:
    if len(kept) < len(whole):
        return f"{name}: {len(kept)} of {len(whole)}, the newest and most relevant"
    return f"{name}: long texts shortened" if any(item not in whole for item in kept) else None


def _notes(dialogue: Dialogue, move: Move) -> list[str]:
    notes = list(dialogue.turns[-1].notes)
    if move.topic and move.topic != dialogue.topic:
        notes.append("A topic is set when a dialogue opens, so this one was not used.")
    if move.question and (fault := how_it_answers(move.question)):
        notes.append(f"Your last reply left the method: {fault}. Ask, and let them answer.")
    return notes


def _next(dialogue: Dialogue, move: Move, due: bool) -> str:
    if dialogue.closed:
        return "Read back their positions and whatever is unsettled; a new message reopens it."
    if move.mode == "auto":
        return (
            "Show the person any summary and then reply, word for word, and send their answer "
            "as message with dialogue_id and mode auto."
        )
    if due:
        return (
            "Sum up and ask one question as prompt says, wait for the answer, and call again with "
            "dialogue_id, message, positions, your question and your summary."
        )
    return (
        "Ask the person one question as prompt says, wait for the answer, and call again with "
        "dialogue_id, message, positions and your question."
    )
