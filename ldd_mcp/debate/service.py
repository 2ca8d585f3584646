"""Opening, loading and moving a debate. Every player's moves come through here."""

import json
from dataclasses import asdict

from pydantic import ValidationError

from ldd_mcp.debate import rules
from ldd_mcp.debate.moves import Ruling, Turn
from ldd_mcp.debate.state import Citation, Debate, Framing, Ruled, Spoken
from ldd_mcp.errors import LddError
from ldd_mcp.similarity import overlap
from ldd_mcp.store import records
from ldd_mcp.store.records import Event, Record
from ldd_mcp.text import Json, one_line, quoted
from ldd_mcp.verify.citations import check_citation
from ldd_mcp.verify.sources import Sources
from ldd_mcp.workspace import Workspace

_MOVES: dict[str, type[Spoken | Ruled]] = {"turn": Spoken, "ruling": Ruled}
_USAGE = "usage"
_MAX_EARLIER = 3
_SAME_QUESTION, _NEAR_QUESTION = 0.7, 0.4


class MovedOn(LddError):
    """A move was made for a state that the debate has since left."""


def from_record(record: Record) -> Debate:
    """The debate that a record holds. Nothing is judged again, but its shape is checked."""
    try:
        moves = []
        for event in record.events:
            if event.kind in _MOVES:
                moves.append(_MOVES[event.kind].model_validate(event.body))
            elif event.kind != _USAGE or not _is_usage(event.body):
                raise ValueError(f"its event {quoted(str(event.kind), 40)} is not one of a debate")
        debate = rules.restore(record.id, Framing.model_validate(record.head), moves)
        if debate.state != record.state:
            raise ValueError(f"its moves leave it {debate.state}, but its state says otherwise")
    except ValueError as error:
        fault = str(error)
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            fault = f"{'.'.join(map(str, first['loc'])) or 'an entry'}: {first['msg']}"
        raise LddError(
            f"The debate {quoted(record.id, 40)} is malformed ({one_line(fault, 200)}). "
            "Take it from an export or backup that was not edited."
        ) from error
    return debate


def _is_usage(body: object) -> bool:
    return isinstance(body, dict) and type(body.get("tokens")) is int and body["tokens"] >= 0


def start(workspace: Workspace, framing: Framing) -> Debate:
    rules.check_framing(framing)
    with workspace.store.write() as db:
        head = framing.model_dump(exclude_none=True)
        return from_record(records.create(db, "debate", framing.question, head))


def load(workspace: Workspace, debate_id: str) -> Debate:
    return from_record(load_record(workspace, debate_id))


def load_record(workspace: Workspace, debate_id: str) -> Record:
    with workspace.store.read() as db:
        return records.load(db, debate_id, "debate")


def submit(
    workspace: Workspace, debate_id: str, move: Turn | Ruling, seen: Debate | None = None
) -> Debate:
    """Judge and store a move. `seen` is the state that its player saw, where that is known."""
    kind = "turn" if isinstance(move, Turn) else "ruling"
    call = records.fingerprint(kind, move.model_dump())
    # A player that names the state it saw is never a client that sends a call twice.
    may_repeat = seen is None
    if seen is None:
        with workspace.store.read() as db:
            seen = from_record(records.load(db, debate_id, "debate"))
            if records.replay(db, debate_id, call) is not None:
                return seen
    moved = rules.apply(seen, move, _citations(workspace, move))
    with workspace.store.write() as db:
        current = from_record(records.load(db, debate_id, "debate"))
        if may_repeat and records.replay(db, debate_id, call) is not None:
            return current
        if len(current.moves) != len(seen.moves):
            raise MovedOn(
                f"{kind}: the debate moved on while this {kind} was being made, so it was not "
                "stored. Send debate_id alone to see where it stands."
            )
        event = Event(kind, records.now(), moved.moves[-1].model_dump(exclude_none=True))
        records.append(db, debate_id, event, state=moved.state)
        # A result follows from the state alone, so only the call needs keeping.
        records.remember(db, debate_id, call, {})
        return from_record(records.load(db, debate_id, "debate"))


def _citations(workspace: Workspace, move: Turn | Ruling) -> list[Citation]:
    sources = Sources(workspace.project.root)
    cited = rules.cited(move) if isinstance(move, Turn) else []
    return [Citation(**asdict(check_citation(sources, c.source, c.quote))) for c in cited]


def tokens_spent(record: Record) -> int:
    return sum(event.body["tokens"] for event in record.events if event.kind == _USAGE)


def record_usage(workspace: Workspace, debate_id: str, tokens: int) -> None:
    """Count a model's tokens, those of refused moves too, so that a budget outlives a call."""
    with workspace.store.write() as db:
        if record := records.find(db, debate_id):
            event = Event(_USAGE, records.now(), {"tokens": tokens})
            records.append(db, debate_id, event, state=record.state)


def earlier(workspace: Workspace, debate: Debate) -> list[Json]:
    """Other debates on the same question, closed ones first. None of their text is given."""
    with workspace.store.read() as db:
        rows = db.execute(
            "SELECT id, state, opened_at, head FROM records WHERE kind = 'debate' AND id != ? "
            "ORDER BY state = 'open', opened_at DESC",
            (debate.id,),
        ).fetchall()
    return [
        {"debate_id": debate_id, "state": state, "opened_at": opened_at}
        for debate_id, state, opened_at, head in rows
        if _same_question(debate.framing, json.loads(head))
    ][:_MAX_EARLIER]


def _same_question(framing: Framing, head: Json) -> bool:
    likeness = overlap(framing.question, head["question"])
    if likeness < _NEAR_QUESTION:
        return False
    sides = overlap(f"{framing.side_a}\n{framing.side_b}", f"{head['side_a']}\n{head['side_b']}")
    # A reworded question counts if its sides are the same too, in either order.
    return likeness >= _SAME_QUESTION or (likeness + sides) / 2 >= _SAME_QUESTION
