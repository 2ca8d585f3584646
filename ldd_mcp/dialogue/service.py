"""Loads a dialogue, has a move judged, and stores the events that follow from it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from ldd_mcp.dialogue.moves import DialogueMove
from ldd_mcp.dialogue.record_format import from_record, to_event
from ldd_mcp.dialogue.rules import is_retry, judge_move
from ldd_mcp.dialogue.state import Dialogue, DialogueEvent, evolve
from ldd_mcp.store import records
from ldd_mcp.store.database import Db
from ldd_mcp.store.records import Record
from ldd_mcp.text import Json
from ldd_mcp.workspace import Workspace

#: A person may say the same thing twice, so only a call resent this soon counts as a repeat.
REPEAT_SECONDS = 30


def named(workspace: Workspace, dialogue_id: str) -> Dialogue | None:
    with workspace.store.read() as db:
        record = records.find(db, dialogue_id)
    return from_record(record) if record and record.kind == "dialogue" else None


def load_record(workspace: Workspace, dialogue_id: str) -> Record:
    with workspace.store.read() as db:
        return records.load(db, dialogue_id, "dialogue")


def latest(workspace: Workspace) -> Dialogue | None:
    """The dialogue in which something was last said."""
    with workspace.store.read() as db:
        query = "SELECT id FROM records WHERE kind = 'dialogue' ORDER BY updated_at DESC LIMIT 1"
        row = db.execute(query).fetchone()
        return _current(db, row[0]) if row else None


def recent_messages(workspace: Workspace, limit: int) -> list[str]:
    """What the person said in this project's newest dialogues, oldest first."""
    messages: list[str] = []
    with workspace.store.read() as db:
        for record in records.scan(db, "dialogue", newest_first=True):
            messages[:0] = [turn.message for turn in from_record(record).turns]
            if len(messages) >= limit:
                break
    return messages[-limit:]


def restore(workspace: Workspace, record: Record) -> Dialogue:
    """Store a validated record. If another version of it is stored, it gets a new id."""
    with workspace.store.write() as db:
        existing = records.find(db, record.id)
        if existing is None or existing.events != record.events:
            if existing:
                record = replace(record, id=records.new_id("dialogue"))
            records.insert(db, record)
        return _current(db, record.id)


def say(workspace: Workspace, move: DialogueMove) -> Dialogue:
    """Store a turn, even one that repeats the last."""
    with _writing(workspace, move) as db:
        return _store_move(db, workspace, move, may_retry=False)


def submit(workspace: Workspace, move: DialogueMove, present: Callable[[Dialogue], Json]) -> Json:
    """Store a caller's turn and give its result, or the earlier result if the call is a repeat."""
    with _writing(workspace, move) as db:
        if result := _replay(db, move):
            return result
        dialogue = _store_move(db, workspace, move, may_retry=True)
        result = present(dialogue)
        records.save_result(db, dialogue.id, _fingerprint(move), result)
    return result


def begin(workspace: Workspace, move: DialogueMove) -> Dialogue | Json:
    """Store a caller's turn for the model to work on. A repeated call gets its earlier result."""
    with _writing(workspace, move) as db:
        return _replay(db, move) or _store_move(db, workspace, move, may_retry=True)


def finish(workspace: Workspace, dialogue: Dialogue, move: DialogueMove, result: Json) -> None:
    """Keep the result of a call that `begin` took, unless the dialogue has moved on."""
    with workspace.store.write() as db:
        if _current(db, dialogue.id).turn == dialogue.turn:
            records.save_result(db, dialogue.id, _fingerprint(move), result)


def amend(
    workspace: Workspace, dialogue_id: str, judge: Callable[[Dialogue], Sequence[DialogueEvent]]
) -> Dialogue:
    """Store the events that `judge` gives for the current state, which may have changed."""
    with workspace.store.write() as db:
        dialogue = _current(db, dialogue_id)
        return _append(db, dialogue, judge(dialogue))


def _writing(workspace: Workspace, move: DialogueMove) -> AbstractContextManager[Db]:
    if move.dialogue_id:
        workspace.require_store(move.dialogue_id, "dialogue")
    return workspace.store.write()


def _store_move(db: Db, workspace: Workspace, move: DialogueMove, *, may_retry: bool) -> Dialogue:
    if move.dialogue_id:
        dialogue = _current(db, move.dialogue_id)
    else:
        head = {"topic": move.topic}
        dialogue = from_record(records.create(db, "dialogue", move.topic or move.message, head))
    retry = may_retry and is_retry(dialogue, move)
    events = judge_move(dialogue, move, every=workspace.settings.summary_every, retry=retry)
    return _append(db, dialogue, events)


def _current(db: Db, dialogue_id: str) -> Dialogue:
    return from_record(records.load(db, dialogue_id, "dialogue"))


def _append(db: Db, dialogue: Dialogue, events: Sequence[DialogueEvent]) -> Dialogue:
    for event in events:
        dialogue = evolve(dialogue, event)
        records.append(db, dialogue.id, to_event(event), state=dialogue.state)
    return dialogue


def _replay(db: Db, move: DialogueMove) -> Json | None:
    if move.dialogue_id is None:
        return None
    return records.saved_result(db, move.dialogue_id, _fingerprint(move), within=REPEAT_SECONDS)


def _fingerprint(move: DialogueMove) -> str:
    return records.fingerprint("run_socratic", move.model_dump())
