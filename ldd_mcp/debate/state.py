"""A debate as it stands: its framing, and each move together with how it was judged."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from pydantic import BaseModel, ConfigDict

from ldd_mcp.debate.moves import Mode, Outcome, Side, Stance

MIN_TURNS = 5
MAX_TURNS = 200

Status = Literal["verified", "not_found", "unchecked"]
#: Why a turn gave the referee the floor.
Floor = Literal["concession", "crux", "no_new_claim", "max_turns"]
Fate = Literal["conceded", "disputed", "unanswered"]


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Framing(_Stored):
    question: str
    side_a: str
    side_b: str
    context: str | None = None
    human_owned: bool = False
    max_turns: int
    mode: Mode = "refereed"
    model: str | None = None

    def thesis(self, side: Side) -> str:
        return self.side_a if side == "A" else self.side_b


class Citation(_Stored):
    status: Status
    line: int | None = None
    """Where a verified quote begins."""
    reason: str | None = None
    """Why it is not verified."""


class Point(_Stored):
    """A claim that is on the record."""

    id: str
    text: str
    source: str | None = None
    quote: str | None = None
    citation: Citation
    repeats: str | None = None


class Response(_Stored):
    point: str
    stance: Stance
    text: str
    source: str | None = None
    quote: str | None = None
    citation: Citation | None = None


class Spoken(_Stored):
    """An accepted turn."""

    side: Side
    steelman: str | None = None
    answers: tuple[Response, ...] = ()
    claims: tuple[Point, ...] = ()
    concession: str | None = None
    moved_by: tuple[str, ...] = ()
    """The other side's claims that the concession names."""
    crux: str | None = None
    floor: Floor | None = None


class Ruled(_Stored):
    """An accepted ruling."""

    outcome: Outcome
    grounds: str
    winner: Side | None = None
    crux: str | None = None
    recommendation: str | None = None


def other(side: Side) -> Side:
    return "B" if side == "A" else "A"


@dataclass(frozen=True)
class Debate:
    id: str
    framing: Framing
    moves: tuple[Spoken | Ruled, ...] = ()

    @cached_property
    def turns(self) -> tuple[Spoken, ...]:
        return tuple(move for move in self.moves if isinstance(move, Spoken))

    @property
    def verdict(self) -> Ruled | None:
        """The ruling that closed the debate."""
        last = self.moves[-1] if self.moves else None
        return last if isinstance(last, Ruled) and last.outcome != "continue" else None

    @property
    def state(self) -> Literal["open", "closed"]:
        return "closed" if self.verdict else "open"

    @property
    def next_side(self) -> Side:
        return "B" if len(self.turns) % 2 else "A"

    @property
    def speaker(self) -> Side | Literal["referee"] | None:
        if self.verdict:
            return None
        last = self.moves[-1] if self.moves else None
        return "referee" if isinstance(last, Spoken) and last.floor else self.next_side

    @property
    def points(self) -> tuple[str, ...]:
        """The ids of the claims that the speaker must answer."""
        if self.speaker not in ("A", "B") or not self.turns:
            return ()
        return tuple(claim.id for claim in self.turns[-1].claims)

    def turns_of(self, side: Side) -> list[Spoken]:
        return [turn for turn in self.turns if turn.side == side]

    def claims_of(self, side: Side) -> list[Point]:
        return [claim for turn in self.turns_of(side) for claim in turn.claims]

    def fates(self, side: Side) -> dict[str, Fate]:
        """The other side's last word on each of this side's claims."""
        fates: dict[str, Fate] = {claim.id: "unanswered" for claim in self.claims_of(side)}
        for turn in self.turns_of(other(side)):
            for answer in turn.answers:
                fates[answer.point] = "conceded" if answer.stance == "concede" else "disputed"
            fates |= dict.fromkeys(turn.moved_by, "conceded")
        return fates

    def concession_of(self, side: Side) -> Spoken | None:
        """The turn in which a side conceded, unless it has gone back to arguing since."""
        for turn in reversed(self.turns_of(side)):
            if turn.concession:
                return turn
            if turn.claims or turn.crux or any(a.stance == "refute" for a in turn.answers):
                break
        return None
