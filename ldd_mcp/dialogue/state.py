"""A dialogue's state, and the events that build it. `evolve` applies events and judges nothing.

The events' field names are part of the store's format.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Protocol, TypeVar

from ldd_mcp.words.contrast import negates

DialogueMode = Literal["refereed", "auto"]


@dataclass(frozen=True)
class Exchange:
    """What the person said, and the question that followed it."""

    number: int
    message: str
    mode: DialogueMode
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
    supports: frozenset[str] = frozenset()
    """The live positions that were stated together with it. Empty if it was stated alone."""
    withdrawn: bool = False
    """Whether every position that it supported has been withdrawn."""


@dataclass(frozen=True)
class Contradiction:
    id: str
    earlier: str
    later: str
    turn: int
    reason: str | None = None
    resolution: str | None = None


@dataclass(frozen=True)
class MessageReceived:
    message: str
    mode: DialogueMode


@dataclass(frozen=True)
class PositionTaken:
    """A stated position. An id that is already in use means that it was merged."""

    id: str
    text: str
    refines: str | None = None


@dataclass(frozen=True)
class AssumptionNoted:
    id: str
    text: str
    turn: int


@dataclass(frozen=True)
class ContradictionResolved:
    id: str
    how: str


@dataclass(frozen=True)
class MessageAnalysed:
    """What was found in a turn's message, and what that settled."""

    turn: int
    by_model: bool
    positions: tuple[PositionTaken, ...] = ()
    assumptions: tuple[AssumptionNoted, ...] = ()
    contradictions: tuple[Contradiction, ...] = ()
    withdrawn: tuple[str, ...] = ()
    examined: tuple[str, ...] = ()
    resolved: tuple[ContradictionResolved, ...] = ()
    repeated_assumptions: tuple[str, ...] = ()


@dataclass(frozen=True)
class QuestionAsked:
    """The question that followed a turn. Turn 0 is before the person first spoke."""

    turn: int
    question: str


@dataclass(frozen=True)
class NoteAdded:
    turn: int
    text: str


@dataclass(frozen=True)
class SummaryWritten:
    turn: int
    text: str


@dataclass(frozen=True)
class HistoryCompressed:
    """Replaces every turn up to `turn` in the requests sent to a model."""

    turn: int
    text: str


@dataclass(frozen=True)
class DialogueClosed:
    turn: int


DialogueEvent = (
    MessageReceived
    | MessageAnalysed
    | QuestionAsked
    | NoteAdded
    | SummaryWritten
    | HistoryCompressed
    | DialogueClosed
)


@dataclass(frozen=True)
class Dialogue:
    id: str
    topic: str | None = None
    opening: str | None = None
    """A question asked before the first turn."""
    turns: tuple[Exchange, ...] = ()
    positions: tuple[Position, ...] = ()
    """Every position ever taken; `live` has those still held."""
    assumptions: tuple[Assumption, ...] = ()
    contradictions: tuple[Contradiction, ...] = ()
    summaries: tuple[SummaryWritten, ...] = ()
    compressed: HistoryCompressed | None = None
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
        return [each for each in self.assumptions if not (each.examined or each.withdrawn)]

    @property
    def unresolved(self) -> list[Contradiction]:
        return [found for found in self.contradictions if found.resolution is None]

    @cached_property
    def possible_contradictions(self) -> list[tuple[Position, Position]]:
        """(earlier, later) for each position of the last turn that plainly negates a live one, with
        no contradiction recorded between them. Words can mislead, so these are never recorded."""
        linked = [{found.earlier, found.later} for found in self.contradictions]
        live = self.live
        return [
            (earlier, later)
            for at, later in enumerate(live)
            if later.turn == self.turn
            for earlier in live[:at]
            if negates(earlier.text, later.text) and {earlier.id, later.id} not in linked
        ]

    @property
    def owes_question(self) -> bool:
        """Whether the configured model has yet to answer the last message with a question."""
        last = self.turns[-1] if self.turns else None
        return bool(last and last.mode == "auto" and last.question is None and not self.closed)

    def position(self, position_id: str) -> Position:
        return self.positions[_index_of(self.positions, position_id)]

    def positions_before(self, turn: int) -> list[Position]:
        """The live positions taken before `turn`: all that it may refine or contradict."""
        return [position for position in self.live if position.turn < turn]

    def question_before(self, turn: int) -> str | None:
        return self.turns[turn - 2].question if turn > 1 else self.opening


def evolve(dialogue: Dialogue, event: DialogueEvent) -> Dialogue:
    """The state after `event`. An event that does not fit the state raises `ValueError`."""
    if isinstance(event, MessageReceived):
        turn = Exchange(dialogue.turn + 1, event.message, event.mode)
        return replace(dialogue, turns=(*dialogue.turns, turn), closed=False)
    if isinstance(event, QuestionAsked) and event.turn == 0:
        return replace(dialogue, opening=event.question)
    if not 1 <= event.turn <= dialogue.turn:
        raise ValueError(f"there is no turn {event.turn}")
    turn = dialogue.turns[event.turn - 1]
    match event:
        case MessageAnalysed():
            turn = replace(turn, extracted=turn.extracted or event.by_model)
            return _with_turn(_with_analysis(dialogue, event), turn)
        case QuestionAsked():
            question = f"{turn.question}\n\n{event.question}" if turn.question else event.question
            return _with_turn(dialogue, replace(turn, question=question))
        case NoteAdded():
            return _with_turn(dialogue, replace(turn, notes=(*turn.notes, event.text)))
        case SummaryWritten():
            return replace(dialogue, summaries=(*dialogue.summaries, event))
        case HistoryCompressed():
            return replace(dialogue, compressed=event)
        case DialogueClosed():
            return replace(dialogue, closed=True)


def _with_turn(dialogue: Dialogue, turn: Exchange) -> Dialogue:
    turns = dialogue.turns
    return replace(dialogue, turns=(*turns[: turn.number - 1], turn, *turns[turn.number :]))


def _with_analysis(dialogue: Dialogue, analysis: MessageAnalysed) -> Dialogue:
    positions, contradictions = list(dialogue.positions), list(dialogue.contradictions)
    for taken in analysis.positions:
        if taken.id == f"p{len(positions) + 1}":
            positions.append(Position(taken.id, taken.text, analysis.turn))
        _index_of(positions, taken.id)
        if taken.refines:
            at = _index_of(positions, taken.refines)
            positions[at] = replace(positions[at], replaced_by=taken.id)
    for position_id in analysis.withdrawn:
        at = _index_of(positions, position_id)
        positions[at] = replace(positions[at], withdrawn=True)
    for found in analysis.contradictions:
        _index_of(positions, found.earlier)
        _index_of(positions, found.later)
        _add(contradictions, found, "x")
    for resolved in analysis.resolved:
        at = _index_of(contradictions, resolved.id)
        contradictions[at] = replace(contradictions[at], resolution=resolved.how)
    return replace(
        dialogue,
        positions=tuple(positions),
        assumptions=_assumptions_after(dialogue, analysis),
        contradictions=tuple(contradictions),
    )


def _assumptions_after(dialogue: Dialogue, analysis: MessageAnalysed) -> tuple[Assumption, ...]:
    """An assumption follows its positions when they are refined, and goes when the last does."""
    assumptions = list(dialogue.assumptions)
    successors = {taken.refines: taken.id for taken in analysis.positions if taken.refines}
    if successors or analysis.withdrawn:
        for at, old in enumerate(assumptions):
            if old.supports:
                left = frozenset(successors.get(p, p) for p in old.supports) - set(
                    analysis.withdrawn
                )
                assumptions[at] = replace(old, supports=left, withdrawn=not left)
    stated = frozenset(taken.id for taken in analysis.positions)
    for new in analysis.assumptions:
        _add(assumptions, Assumption(new.id, new.text, new.turn, supports=stated), "a")
    for assumption_id in analysis.repeated_assumptions:
        at = _index_of(assumptions, assumption_id)
        old = assumptions[at]
        if old.supports or old.withdrawn:
            assumptions[at] = replace(old, supports=old.supports | stated, withdrawn=False)
    for assumption_id in analysis.examined:
        at = _index_of(assumptions, assumption_id)
        assumptions[at] = replace(assumptions[at], examined=True)
    return tuple(assumptions)


class _Numbered(Protocol):
    @property
    def id(self) -> str: ...


N = TypeVar("N", bound=_Numbered)


def _index_of(items: list[N] | tuple[N, ...], item_id: str) -> int:
    """Ids count from 1 in each list, so an id gives its item's place."""
    at = int(item_id[1:]) - 1 if item_id[1:].isdecimal() else -1
    if not (0 <= at < len(items) and items[at].id == item_id):
        raise ValueError(f"nothing has the id {item_id[:20]!r}")
    return at


def _add(items: list[N], item: N, prefix: str) -> None:
    if item.id != f"{prefix}{len(items) + 1}":
        raise ValueError(f"the id {item.id[:20]!r} is out of order")
    items.append(item)
