"""Loads a dialogue, has a move judged, and stores the facts that follow from it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from functools import cache
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from ldd_mcp.dialogue.moves import Move
from ldd_mcp.dialogue.rules import is_retry, judge_move
from ldd_mcp.dialogue.state import Dialogue, Fact, evolve
from ldd_mcp.errors import LddError
from ldd_mcp.store import records
from ldd_mcp.store.records import Event, Record
from ldd_mcp.store.store import Db
from ldd_mcp.text import Json, quoted
from ldd_mcp.workspace import Workspace

#: A person may well say the same thing twice, so only a prompt resend counts as a repeated call.
REPEAT_SECONDS = 30
_FACTS: dict[str, type[Fact]] = {kind.__name__.lower(): kind for kind in get_args(Fact)}


def from_record(record: Record) -> Dialogue:
    """The state that a record's events add up to. A malformed record is an `LddError`."""
    where = "its head"
    try:
        topic = record.head.get("topic") if isinstance(record.head, dict) else False
        if record.kind != "dialogue" or not isinstance(topic, str | None):
            raise ValueError("it is not that of a dialogue")
        dialogue = Dialogue(record.id, topic)
        for number, event in enumerate(record.events, 1):
            where = f"event {number}"
            dialogue = evolve(dialogue, _fact(event))
    except ValueError as error:
        raise LddError(
            f"Dialogue {quoted(record.id, 40)} is damaged at {where}: {_fault(error)}. "
            "Use an earlier copy of it."
        ) from error
    return dialogue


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
        record = max(records.scan(db, "dialogue"), key=lambda r: r.updated_at, default=None)
    return from_record(record) if record else None


def recent_messages(workspace: Workspace, limit: int) -> list[str]:
    """What the person said in this project's newest dialogues, oldest first."""
    messages: list[str] = []
    with workspace.store.read() as db:
        for record in records.scan(db, "dialogue", newest_first=True):
            messages[:0] = [e.body["message"] for e in record.events if e.kind == "said"]
            if len(messages) >= limit:
                break
    return messages[-limit:]


def say(workspace: Workspace, move: Move) -> Dialogue:
    """Store a turn, even one that repeats the last."""
    with _writing(workspace, move) as db:
        return _play(db, workspace, move, may_retry=False)


def referee(workspace: Workspace, move: Move, present: Callable[[Dialogue], Json]) -> Json:
    """Store a caller's turn and give its result, or the earlier result if the call is a repeat."""
    with _writing(workspace, move) as db:
        if result := _replay(db, move):
            return result
        dialogue = _play(db, workspace, move, may_retry=True)
        result = present(dialogue)
        records.remember(db, dialogue.id, _fingerprint(move), result)
    return result


def begin(workspace: Workspace, move: Move) -> Dialogue | Json:
    """Store a caller's turn for the model to work on. A repeated call gets its earlier result."""
    with _writing(workspace, move) as db:
        return _replay(db, move) or _play(db, workspace, move, may_retry=True)


def finish(workspace: Workspace, dialogue: Dialogue, move: Move, result: Json) -> None:
    """Keep the result of a call that `begin` took, unless the dialogue has moved on."""
    with workspace.store.write() as db:
        if _current(db, dialogue.id).turn == dialogue.turn:
            records.remember(db, dialogue.id, _fingerprint(move), result)


def amend(
    workspace: Workspace, dialogue_id: str, judge: Callable[[Dialogue], Sequence[Fact]]
) -> Dialogue:
    """Store what `judge` makes of the state as it is now, which another process may have moved."""
    with workspace.store.write() as db:
        dialogue = _current(db, dialogue_id)
        return _append(db, dialogue, judge(dialogue))


def _writing(workspace: Workspace, move: Move) -> AbstractContextManager[Db]:
    if move.dialogue_id:
        workspace.require_store(move.dialogue_id, "dialogue")
    return workspace.store.write()


def _play(db: Db, workspace: Workspace, move: Move, *, may_retry: bool) -> Dialogue:
    if move.dialogue_id:
        dialogue = _current(db, move.dialogue_id)
    else:
        head = {"topic": move.topic}
        dialogue = from_record(records.create(db, "dialogue", move.topic or move.message, head))
    retry = may_retry and is_retry(dialogue, move)
    facts = judge_move(dialogue, move, every=workspace.settings.summary_every, retry=retry)
    return _append(db, dialogue, facts)


def _current(db: Db, dialogue_id: str) -> Dialogue:
    return from_record(records.load(db, dialogue_id, "dialogue"))


def _append(db: Db, dialogue: Dialogue, facts: Sequence[Fact]) -> Dialogue:
    for fact in facts:
        dialogue = evolve(dialogue, fact)
        event = Event(type(fact).__name__.lower(), records.now(), asdict(fact))
        records.append(db, dialogue.id, event, state=dialogue.state)
    return dialogue


def _replay(db: Db, move: Move) -> Json | None:
    if move.dialogue_id is None:
        return None
    return records.replay(db, move.dialogue_id, _fingerprint(move), within=REPEAT_SECONDS)


def _fingerprint(move: Move) -> str:
    return records.fingerprint("run_socratic", move.model_dump())


def _fact(event: Event) -> Fact:
    if event.kind not in _FACTS:
        raise ValueError(f"{quoted(event.kind, 40)} is not a kind of event that this release knows")
    fact: Fact = _reader(event.kind).validate_python(event.body)
    return fact


@cache
def _reader(kind: str) -> TypeAdapter[Any]:
    return TypeAdapter(_FACTS[kind])


def _fault(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc'])) or 'body'}: {first['msg'].lower()}"
