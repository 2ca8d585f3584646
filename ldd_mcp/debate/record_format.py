"""A debate as a stored record, and back. The event kinds here are part of the store's format."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from pydantic import NonNegativeInt

from ldd_mcp.debate.moves import Side
from ldd_mcp.debate.state import (
    AcceptedMove,
    AcceptedRuling,
    AcceptedTurn,
    Debate,
    Framing,
    opponent_of,
)
from ldd_mcp.errors import LddError
from ldd_mcp.store import codec
from ldd_mcp.store.records import Event, Record
from ldd_mcp.text import Json, one_line, quoted


@dataclass(frozen=True)
class TokensUsed:
    """What a configured model spent on one move."""

    tokens: NonNegativeInt


_EVENTS: codec.EventCodec[AcceptedMove | TokensUsed] = codec.EventCodec(
    {"turn": AcceptedTurn, "ruling": AcceptedRuling, "usage": TokensUsed}, keep_defaults=True
)


def to_head(framing: Framing) -> Json:
    return codec.encode(framing, keep_defaults=True)


def to_event(item: AcceptedMove | TokensUsed) -> Event:
    return _EVENTS.encode(item)


def from_record(record: Record) -> Debate:
    """The debate that a record holds. Nothing is judged again, but its shape is checked."""
    try:
        events = _EVENTS.decode_all(record.events)
        moves = (event for event in events if not isinstance(event, TokensUsed))
        debate = _in_order(Debate(record.id, codec.decode(Framing, record.head, "head")), moves)
        if debate.state != record.state:
            raise ValueError(f"its moves leave it {debate.state}, but its state says otherwise")
    except ValueError as error:
        raise LddError(
            f"The debate {quoted(record.id, 40)} is malformed ({one_line(str(error), 200)}). "
            "Take it from an export or backup that was not edited."
        ) from error
    return debate


def tokens_spent(record: Record) -> int:
    events = _EVENTS.decode_all(record.events)
    return sum(event.tokens for event in events if isinstance(event, TokensUsed))


def _in_order(debate: Debate, moves: Iterable[AcceptedMove]) -> Debate:
    """The debate after stored moves, which must be in turn and refer only to earlier claims."""
    known: dict[Side, set[str]] = {"A": set(), "B": set()}
    for number, move in enumerate(moves, 1):
        if debate.speaker != (move.side if isinstance(move, AcceptedTurn) else "referee"):
            raise ValueError(f"move {number} is out of turn")
        if isinstance(move, AcceptedTurn):
            own, theirs = known[move.side], known[opponent_of(move.side)]
            answered = {answer.point for answer in move.answers}
            if not theirs.issuperset(move.moved_by) or answered - theirs - own:
                raise ValueError(f"move {number} refers to a claim that was never made")
            for claim in move.claims:
                if claim.id != f"{move.side}{len(own) + 1}":
                    raise ValueError(f"move {number} has a claim whose id is out of order")
                own.add(claim.id)
        elif (move.outcome == "convinced") != (move.winner is not None):
            raise ValueError(f"move {number} has a winner that does not fit its outcome")
        debate = replace(debate, moves=(*debate.moves, move))
    return debate
