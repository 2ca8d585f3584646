"""A dialogue's state, and the facts that build it. `evolve` records facts and judges nothing."""

from dataclasses import dataclass, replace
from typing import Literal, Protocol, TypeVar

Mode = Literal["refereed", "auto"]


@dataclass(frozen=True)
class Turn:
    """What the person said, and the question that followed it."""

    number: int
    message: str
    mode: Mode
    question: str | None = None
    extracted: bool = False
    """Whether the configured model has read the message."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Position:
    id: str
    text: str
    turn: int
    replaced_by: str | None = None
    withdrawn: bool = False

    @property
    def live(self) -> bool:
        return not (self.replaced_by or self.withdrawn)


@dataclass(frozen=True)
class Assumption:
    id: str
    text: str
    turn: int
    examined: bool = False


@dataclass(frozen=True)
class Contradiction:
    id: str
    earlier: str
    later: str
    turn: int
    reason: str | None = None
    resolution: str | None = None


@dataclass(frozen=True)
class Said:
    message: str
    mode: Mode


@dataclass(frozen=True)
class Taken:
    """A stated position. An id that is already in use means that it was merged."""

    id: str
    text: str
    refines: str | None = None


@dataclass(frozen=True)
class Resolved:
    id: str
    how: str


@dataclass(frozen=True)
class Read:
    """What was found in a turn's message, and what that settled."""

    turn: int
    by_model: bool
    positions: tuple[Taken, ...] = ()
    assumptions: tuple[Assumption, ...] = ()
    contradictions: tuple[Contradiction, ...] = ()
    withdrawn: tuple[str, ...] = ()
    examined: tuple[str, ...] = ()
    resolved: tuple[Resolved, ...] = ()


@dataclass(frozen=True)
class Asked:
    """The question that followed a turn. Turn 0 is before the person first spoke."""

    turn: int
    question: str


@dataclass(frozen=True)
class Noted:
    turn: int
    text: str


@dataclass(frozen=True)
class Summarised:
    turn: int
    text: str


@dataclass(frozen=True)
class Compressed:
    """Stands in for every turn up to `turn` in a model's context."""

    turn: int
    text: str


@dataclass(frozen=True)
class Closed:
    turn: int


Fact = Said | Read | Asked | Noted | Summarised | Compressed | Closed


@dataclass(frozen=True)
class Dialogue:
    id: str
    topic: str | None = None
    opening: str | None = None
    """A question asked before the first turn."""
    turns: tuple[Turn, ...] = ()
    positions: tuple[Position, ...] = ()
    """Every position ever taken; `live` has those still held."""
    assumptions: tuple[Assumption, ...] = ()
    contradictions: tuple[Contradiction, ...] = ()
    summaries: tuple[Summarised, ...] = ()
    compressed: Compressed | None = None
    closed: bool = False

    @property
    def state(self) -> str:
        return "closed" if self.closed else "open"

    @property
    def turn(self) -> int:
        return len(self.turns)

    @property
    def live(self) -> list[Position]:
        return [position for position in self.positions if position.live]

    @property
    def unexamined(self) -> list[Assumption]:
        return [assumption for assumption in self.assumptions if not assumption.examined]

    @property
    def unresolved(self) -> list[Contradiction]:
        return [found for found in self.contradictions if found.resolution is None]

    @property
    def owes_question(self) -> bool:
        """Whether the configured model has yet to answer the last message with a question."""
        last = self.turns[-1] if self.turns else None
        return bool(last and last.mode == "auto" and last.question is None and not self.closed)

    def position(self, position_id: str) -> Position:
        return self.positions[_place(self.positions, position_id)]

    def snapshot(self, turn: int) -> list[Position]:
        """The live positions taken before `turn`: all that it may refine or contradict."""
        return [position for position in self.live if position.turn < turn]

    def question_before(self, turn: int) -> str | None:
        return self.turns[turn - 2].question if turn > 1 else self.opening


def evolve(dialogue: Dialogue, fact: Fact) -> Dialogue:
    """The state after `fact`. A fact that does not fit the state raises `ValueError`."""
    if isinstance(fact, Said):
        turn = Turn(dialogue.turn + 1, fact.message, fact.mode)
        return replace(dialogue, turns=(*dialogue.turns, turn), closed=False)
    if isinstance(fact, Asked) and fact.turn == 0:
        return replace(dialogue, opening=fact.question)
    if not 1 <= fact.turn <= dialogue.turn:
        raise ValueError(f"there is no turn {fact.turn}")
    turn = dialogue.turns[fact.turn - 1]
    match fact:
        case Read():
            turn = replace(turn, extracted=turn.extracted or fact.by_model)
            return _with_turn(_with_reading(dialogue, fact), turn)
        case Asked():
            question = f"{turn.question}\n\n{fact.question}" if turn.question else fact.question
            return _with_turn(dialogue, replace(turn, question=question))
        case Noted():
            return _with_turn(dialogue, replace(turn, notes=(*turn.notes, fact.text)))
        case Summarised():
            return replace(dialogue, summaries=(*dialogue.summaries, fact))
        case Compressed():
            return replace(dialogue, compressed=fact)
        case Closed():
            return replace(dialogue, closed=True)


def _with_turn(dialogue: Dialogue, turn: Turn) -> Dialogue:
    turns = dialogue.turns
    return replace(dialogue, turns=(*turns[: turn.number - 1], turn, *turns[turn.number :]))


def _with_reading(dialogue: Dialogue, read: Read) -> Dialogue:
    positions, assumptions = list(dialogue.positions), list(dialogue.assumptions)
    contradictions = list(dialogue.contradictions)
    for taken in read.positions:
        if taken.id == f"p{len(positions) + 1}":
            positions.append(Position(taken.id, taken.text, read.turn))
        _place(positions, taken.id)
        if taken.refines:
            at = _place(positions, taken.refines)
            positions[at] = replace(positions[at], replaced_by=taken.id)
    for position_id in read.withdrawn:
        at = _place(positions, position_id)
        positions[at] = replace(positions[at], withdrawn=True)
    for assumption in read.assumptions:
        _add(assumptions, assumption, "a")
    for assumption_id in read.examined:
        at = _place(assumptions, assumption_id)
        assumptions[at] = replace(assumptions[at], examined=True)
    for found in read.contradictions:
        _place(positions, found.earlier)
        _place(positions, found.later)
        _add(contradictions, found, "x")
    for resolved in read.resolved:
        at = _place(contradictions, resolved.id)
        contradictions[at] = replace(contradictions[at], resolution=resolved.how)
    return replace(
        dialogue,
        positions=tuple(positions),
        assumptions=tuple(assumptions),
        contradictions=tuple(contradictions),
    )


class _Numbered(Protocol):
    @property
    def id(self) -> str: ...


N = TypeVar("N", bound=_Numbered)


def _place(items: list[N] | tuple[N, ...], item_id: str) -> int:
    """Ids count from 1 in each list, so an id gives its item's place."""
    at = int(item_id[1:]) - 1 if item_id[1:].isdecimal() else -1
    if not (0 <= at < len(items) and items[at].id == item_id):
        raise ValueError(f"nothing has the id {item_id[:20]!r}")
    return at


def _add(items: list[N], item: N, prefix: str) -> None:
    if item.id != f"{prefix}{len(items) + 1}":
        raise ValueError(f"the id {item.id[:20]!r} is out of order")
    items.append(item)
