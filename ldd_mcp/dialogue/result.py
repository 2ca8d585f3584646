"""What a caller gets back after a turn, sized here so that the server need not cut it."""

import json

from ldd_mcp.dialogue import prompts
from ldd_mcp.dialogue.moves import DialogueMove
from ldd_mcp.dialogue.prompts import stage, with_state
from ldd_mcp.dialogue.rules import summary_due
from ldd_mcp.dialogue.state import Dialogue
from ldd_mcp.dialogue.text_checks import why_not_a_question
from ldd_mcp.text import RESULT_ROOM, Json, compact_json, quoted

_ROOM = RESULT_ROOM - 200
# The rest goes to the prompt, or in auto mode to the reply and its summary.
_LISTS = {"refereed": 6000, "auto": 4500}
_REPLY, _SUMMARY, _NOTE = 2000, 1500, 400
_MAX_NOTES = 4


def result(dialogue: Dialogue, move: DialogueMove, every: int) -> Json:
    due = summary_due(dialogue.turn, every)
    shown: Json = {"dialogue_id": dialogue.id, "turn": dialogue.turn, "summary_due": due}
    shown["state"] = dialogue.state
    lists = {
        "positions": prompts.positions(dialogue),
        "contradictions": [prompts.contradiction(c) for c in dialogue.unresolved[::-1]],
        "assumptions": [{"id": a.id, "text": a.text} for a in dialogue.unexamined[::-1]],
    }
    kept = prompts.fit_lists(lists, _LISTS[move.mode], len)
    shown |= kept
    cut = [said for name in lists if (said := _cut(name, lists[name], kept[name]))]

    if negations := dialogue.possible_contradictions[: prompts.MAX_NEGATIONS]:
        pairs = [{"earlier": earlier.id, "later": later.id} for earlier, later in negations]
        shown["possible_contradictions"] = pairs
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

    if move.mode == "refereed" and not (dialogue.closed or move.compact):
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
    return prompts.clip_to_cost(text, room, _escaped)


def _whole(dialogue: Dialogue) -> str:
    return f"`ldd-mcp show {dialogue.id}` prints everything"


def _cut(name: str, whole: list[Json], kept: list[Json]) -> str | None:
    if len(kept) < len(whole):
        return f"{name}: {len(kept)} of {len(whole)}, the newest and most relevant"
    return f"{name}: long texts shortened" if any(item not in whole for item in kept) else None


def _notes(dialogue: Dialogue, move: DialogueMove) -> list[str]:
    notes = list(dialogue.turns[-1].notes)
    if move.topic and move.topic != dialogue.topic:
        notes.append("A topic is set when a dialogue opens, so this one was not used.")
    if move.question and (fault := why_not_a_question(move.question)):
        notes.append(f"Your last reply left the method: {fault}. Ask, and let them answer.")
    if move.mode == "refereed":
        for earlier, later in dialogue.possible_contradictions[:1]:
            notes.append(
                f"{later.id} seems to negate {earlier.id} {quoted(earlier.text, 100)}. Ask which "
                f"they hold. Then put the other in resolves, or if both, send {later.id}'s text "
                f"again with contradicts {earlier.id}."
            )
    return notes


def _next(dialogue: Dialogue, move: DialogueMove, due: bool) -> str:
    if dialogue.closed:
        return "Read back their positions and whatever is unsettled; a new message reopens it."
    if move.mode == "auto":
        return (
            "Show the person any summary and then reply, word for word, and send their answer "
            "as message with dialogue_id and mode auto."
        )
    if move.compact:
        return _compact_advice(dialogue, due)
    if due:
        return (
            "Sum up and ask one question as prompt says, wait for the answer, and call again with "
            "dialogue_id, message, positions, your question and your summary."
        )
    return (
        "Ask the person one question as prompt says, wait for the answer, and call again with "
        "dialogue_id, message, positions and your question."
    )


def _compact_advice(dialogue: Dialogue, due: bool) -> str:
    """The caller has the rules from the skill, so this only says where to aim."""
    aim = f" about {dialogue.unresolved[-1].id}, quoting both sides" if dialogue.unresolved else ""
    if due:
        return f"Sum up, then ask one question{aim}. Send that `summary` with their answer."
    return f"Ask one question{aim}; give no view of your own."
