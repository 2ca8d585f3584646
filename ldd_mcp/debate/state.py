"""A debate's state: its framing, and each accepted move together with how it was judged.

The field names of these classes are part of the store's format.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ldd_mcp.debate.moves import DebateMode, Role, RulingOutcome, Side, Stance

MIN_TURNS = 5
MAX_TURNS = 200
SIDES: tuple[Side, Side] = ("A", "B")

CitationStatus = Literal["verified", "not_found", "unchecked"]
#: Why a turn gave the referee the floor.
FloorReason = Literal["concession", "crux", "no_new_claim", "max_turns"]
#: `refuted` lasts until the claim's own side answers, which makes it `disputed` or `withdrawn`.
ClaimStatus = Literal["unanswered", "conceded", "refuted", "disputed", "withdrawn"]


@dataclass(frozen=True, kw_only=True)
class Framing:
    question: str
    side_a: str
    side_b: str
    context: str | None = None
    human_owned: bool = False
    max_turns: int
    mode: DebateMode = "refereed"
    model: str | None = None

    def thesis(self, side: Side) -> str:
        return self.side_a if side == "A" else self.side_b


@dataclass(frozen=True)
class CitedRun:
    """The run whose output holds a quote. Copied here, so that a prompt needs no other record."""

    id: str
    command: str
    ending: str


@dataclass(frozen=True)
class Citation:
    status: CitationStatus
    line: int | None = None
    """Where a verified quote begins in its file."""
    reason: str | None = None
    """Why it is not verified."""
    run: CitedRun | None = None

    @property
    def strength(self) -> int:
        """2 for a quote found in a run's output, 1 for one found in a file, otherwise 0."""
        if self.status != "verified":
            return 0
        return 2 if self.run else 1


@dataclass(frozen=True, kw_only=True)
class AcceptedClaim:
    id: str
    text: str
    source: str | None = None
    quote: str | None = None
    citation: Citation
    repeats: str | None = None


@dataclass(frozen=True)
class AcceptedAnswer:
    """An answer to the opponent's claim `point`, or to a refutation of the speaker's own."""

    point: str
    stance: Stance
    text: str
    source: str | None = None
    quote: str | None = None
    citation: Citation | None = None


@dataclass(frozen=True)
class AcceptedTurn:
    side: Side
    steelman: str | None = None
    answers: tuple[AcceptedAnswer, ...] = ()
    claims: tuple[AcceptedClaim, ...] = ()
    concession: str | None = None
    moved_by: tuple[str, ...] = ()
    """The other side's claims that the concession names."""
    crux: str | None = None
    floor: FloorReason | None = None

    @property
    def citations(self) -> list[Citation]:
        """Those of its claims, then those of its answers."""
        return [
            *(claim.citation for claim in self.claims),
            *(answer.citation for answer in self.answers if answer.citation),
        ]


@dataclass(frozen=True)
class AcceptedRuling:
    outcome: RulingOutcome
    grounds: str
    winner: Side | None = None
    crux: str | None = None
    recommendation: str | None = None
    leaning: Side | None = None
    """The side that the referee favoured although nobody was convinced."""


AcceptedMove = AcceptedTurn | AcceptedRuling


def opponent_of(side: Side) -> Side:
    return "B" if side == "A" else "A"


@dataclass(frozen=True)
class Debate:
    id: str
    framing: Framing
    moves: tuple[AcceptedMove, ...] = ()

    @cached_property
    def turns(self) -> tuple[AcceptedTurn, ...]:
        return tuple(move for move in self.moves if isinstance(move, AcceptedTurn))

    @property
    def final_ruling(self) -> AcceptedRuling | None:
        """The ruling that closed the debate."""
        last = self.moves[-1] if self.moves else None
        return last if isinstance(last, AcceptedRuling) and last.outcome != "continue" else None

    @property
    def state(self) -> Literal["open", "closed"]:
        return "closed" if self.final_ruling else "open"

    @property
    def next_side(self) -> Side:
        return "B" if len(self.turns) % 2 else "A"

    @property
    def speaker(self) -> Role | None:
        if self.final_ruling:
            return None
        last = self.moves[-1] if self.moves else None
        return "referee" if isinstance(last, AcceptedTurn) and last.floor else self.next_side

    @property
    def points(self) -> tuple[str, ...]:
        """The ids of the claims that the speaker must answer."""
        if self.speaker not in SIDES or not self.turns:
            return ()
        return tuple(claim.id for claim in self.turns[-1].claims)

    @property
    def refuted(self) -> tuple[str, ...]:
        """The ids of the speaker's own claims that the last turn refuted."""
        if self.speaker not in SIDES or not self.turns:
            return ()
        refutations = (a.point for a in self.turns[-1].answers if a.stance == "refute")
        return tuple(dict.fromkeys(p for p in refutations if p.startswith(self.next_side)))

    @property
    def cited_runs(self) -> list[CitedRun]:
        return [cited.run for turn in self.turns for cited in turn.citations if cited.run]

    def turns_of(self, side: Side) -> list[AcceptedTurn]:
        return [turn for turn in self.turns if turn.side == side]

    def claims_of(self, side: Side) -> list[AcceptedClaim]:
        return [claim for turn in self.turns_of(side) for claim in turn.claims]

    def refutations_of(self, side: Side) -> dict[str, AcceptedAnswer]:
        """The opponent's latest refutation of each of this side's claims, by claim id."""
        return {
            answer.point: answer
            for turn in self.turns_of(opponent_of(side))
            for answer in turn.answers
            if answer.stance == "refute" and answer.point.startswith(side)
        }

    def claim_statuses(self, side: Side) -> dict[str, ClaimStatus]:
        """What the last answer about each of this side's claims left it as."""
        statuses: dict[str, ClaimStatus] = {c.id: "unanswered" for c in self.claims_of(side)}
        for turn in self.turns:
            for answer in (answer for answer in turn.answers if answer.point in statuses):
                concedes = answer.stance == "concede"
                if turn.side != side:
                    if concedes or statuses[answer.point] != "withdrawn":
                        statuses[answer.point] = "conceded" if concedes else "refuted"
                elif concedes or statuses[answer.point] != "conceded":
                    statuses[answer.point] = "withdrawn" if concedes else "disputed"
            if turn.side != side:
                statuses |= dict.fromkeys(turn.moved_by, "conceded")
        return statuses

    def concession_of(self, side: Side) -> AcceptedTurn | None:
        """The turn in which a side conceded, unless it has gone back to arguing since."""
        for turn in reversed(self.turns_of(side)):
            if turn.concession:
                return turn
            if turn.claims or turn.crux or any(a.stance == "refute" for a in turn.answers):
                break
        return None
