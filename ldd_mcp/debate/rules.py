"""The rules of a debate. Pure, and blind to who plays each part."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ldd_mcp.debate.moves import Answer, Claim, Ruling, Side, Turn
from ldd_mcp.debate.state import (
    MAX_TURNS,
    MIN_TURNS,
    Citation,
    Debate,
    Floor,
    Framing,
    Point,
    Response,
    Ruled,
    Spoken,
    other,
)
from ldd_mcp.debate.text_checks import gives_reason, point_meant, points_named, restated
from ldd_mcp.errors import RuleViolation
from ldd_mcp.masking import mask
from ldd_mcp.text import pluralize, quoted

_SIDES: tuple[Side, Side] = ("A", "B")


def check_framing(framing: Framing) -> None:
    if not MIN_TURNS <= framing.max_turns <= MAX_TURNS:
        raise RuleViolation(
            "max_turns",
            f"must be from {MIN_TURNS} to {MAX_TURNS}, as no ruling comes before {MIN_TURNS} turns",
            "Send such a number, or leave it out",
        )
    if framing.side_a.split() == framing.side_b.split():
        raise RuleViolation("side_b", "is the same as side_a", "State the rival position")


def cited(turn: Turn) -> list[Claim | Answer]:
    """What needs its quote checked: every claim, then the answers that give a source or quote."""
    return [*turn.claims, *filter(_cites, turn.answers)]


def _cites(answer: Answer) -> bool:
    return bool(answer.source or answer.quote)


def apply(debate: Debate, move: Turn | Ruling, citations: Sequence[Citation] = ()) -> Debate:
    """The debate after a move. A turn comes with one checked citation for each of `cited`."""
    if debate.verdict:
        raise RuleViolation(
            "turn" if isinstance(move, Turn) else "ruling",
            "this debate is closed",
            "Send debate_id alone for its report, or open a new debate",
        )
    judged = _hear(debate, move, citations) if isinstance(move, Turn) else _rule(debate, move)
    return replace(debate, moves=(*debate.moves, judged))


def restore(debate_id: str, framing: Framing, moves: Iterable[Spoken | Ruled]) -> Debate:
    """A debate from stored moves, whose order and references are checked but not their merit."""
    debate = Debate(debate_id, framing)
    known: dict[Side, set[str]] = {"A": set(), "B": set()}
    for number, move in enumerate(moves, 1):
        if debate.speaker != (move.side if isinstance(move, Spoken) else "referee"):
            raise ValueError(f"move {number} is out of turn")
        if isinstance(move, Spoken):
            if not known[other(move.side)] >= {*move.moved_by, *(a.point for a in move.answers)}:
                raise ValueError(f"move {number} refers to a claim that was never made")
            for claim in move.claims:
                if claim.id != f"{move.side}{len(known[move.side]) + 1}":
                    raise ValueError(f"move {number} has a claim whose id is out of order")
                known[move.side].add(claim.id)
        elif (move.outcome == "convinced") != (move.winner is not None):
            raise ValueError(f"move {number} has a winner that does not fit its outcome")
        debate = replace(debate, moves=(*debate.moves, move))
    return debate


def _hear(debate: Debate, turn: Turn, citations: Sequence[Citation]) -> Spoken:
    if debate.speaker == "referee":
        raise RuleViolation(
            "turn", "the referee has the floor", "Send a `ruling` on the debate so far"
        )
    side = debate.next_side
    if not debate.turns and not turn.claims:
        raise RuleViolation(
            "turn.claims", "the opening makes no claim", "Give side A's case as one or more claims"
        )
    answers = _answers(debate, turn, iter(citations[len(turn.claims) :]))
    claims = _claims(debate, turn.claims, citations[: len(turn.claims)])
    _refuse_rerun(debate, answers, claims)
    theirs = [claim.id for claim in debate.claims_of(other(side))]
    concedes = any(answer.stance == "concede" for answer in answers)
    if turn.concession and not gives_reason(
        turn.concession, debate, side, concedes_a_point=concedes
    ):
        example = f" by its id, such as {theirs[-1]}," if theirs else ""
        raise RuleViolation(
            "turn.concession",
            "does not name the claim or evidence that changed your mind",
            f"Name it{example} and say why it decides the question; if nothing did, leave "
            "`concession` out",
        )
    return Spoken(
        side=side,
        steelman=turn.steelman,
        answers=answers,
        claims=claims,
        concession=turn.concession,
        moved_by=points_named(turn.concession or "", theirs),
        crux=turn.crux,
        floor=_floor(debate, turn, claims),
    )


def _answers(debate: Debate, turn: Turn, citations: Iterator[Citation]) -> tuple[Response, ...]:
    opponent = other(debate.next_side)
    theirs = {claim.id: claim for claim in debate.claims_of(opponent)}
    answers: list[Response] = []
    for index, answer in enumerate(turn.answers):
        point = point_meant(answer.point, opponent)
        if point not in theirs:
            raise RuleViolation(
                f"turn.answers[{index}].point",
                f"{quoted(mask(answer.point), 40)} is not a claim of side {opponent}",
                f"Answer {', '.join(debate.points)}" if debate.points else "Leave `answers` out",
            )
        if any(given.point == point and given.stance != answer.stance for given in answers):
            raise RuleViolation(
                f"turn.answers[{index}].stance",
                f"{point} is both refuted and conceded",
                "Take one stance, and say in its text what you grant",
            )
        answers.append(
            Response(
                point=point,
                stance=answer.stance,
                text=answer.text,
                source=answer.source,
                quote=answer.quote and mask(answer.quote),
                citation=next(citations) if _cites(answer) else None,
            )
        )
    lacks_steelman = bool(debate.turns) and not turn.steelman
    if missing := [p for p in debate.points if all(answer.point != p for answer in answers)]:
        room = max(20, 1200 // len(missing))
        named = ", ".join(f"{p} {quoted(theirs[p].text, min(room, 100))}" for p in missing)
        raise RuleViolation(
            "turn.answers",
            f"leaves {pluralize(len(missing), 'point')} unanswered: {named}",
            "Refute or concede each one" + (", and add a `steelman`" if lacks_steelman else ""),
        )
    if lacks_steelman:
        raise RuleViolation(
            "turn.steelman",
            "is required after the opening",
            f"Restate side {opponent}'s latest argument in a form that it would accept",
        )
    return tuple(answers)


def _claims(
    debate: Debate, claims: Sequence[Claim], citations: Sequence[Citation]
) -> tuple[Point, ...]:
    side = debate.next_side
    earlier = debate.claims_of(side)
    points = []
    twins = restated([claim.text for claim in claims], earlier)
    for number, (claim, citation, same) in enumerate(zip(claims, citations, twins, strict=True), 1):
        quote = claim.quote and mask(claim.quote)
        # Backing an old claim with a quote that it lacked is new evidence, not a repeat.
        backed = citation.status == "verified" and not any(
            old.citation.status == "verified" and (old.quote or "").split() == (quote or "").split()
            for old in same
        )
        points.append(
            Point(
                id=f"{side}{len(earlier) + number}",
                text=claim.text,
                source=claim.source,
                quote=quote,
                citation=citation,
                repeats=same[0].id if same and not backed else None,
            )
        )
    return tuple(points)


def _refuse_rerun(debate: Debate, answers: Sequence[Response], claims: Sequence[Point]) -> None:
    own = debate.turns_of(debate.next_side)
    # Once the floor is met, a rerun brings no new claim and so hands the debate to the referee.
    if not own or len(debate.turns) + 1 >= MIN_TURNS:
        return
    opening = own[0].claims
    if claims and all(claim.repeats in {old.id for old in opening} for claim in claims):
        raise RuleViolation(
            "turn.claims",
            "only repeat your opening "
            f"({', '.join(dict.fromkeys(claim.repeats or '' for claim in claims))})",
            "Bring a new claim or new evidence, or leave `claims` out",
        )
    if (
        answers
        and all(claim.repeats for claim in claims)
        and all(answer.stance == "refute" for answer in answers)
        and all(restated([answer.text for answer in answers], opening))
    ):
        raise RuleViolation(
            "turn.answers",
            "only repeat your opening",
            f"Say what is wrong with {', '.join(answer.point for answer in answers)}, or concede",
        )


def _floor(debate: Debate, turn: Turn, claims: Sequence[Point]) -> Floor | None:
    number = len(debate.turns) + 1
    if number < MIN_TURNS:
        return None
    if turn.concession:
        return "concession"
    if turn.crux:
        return "crux"
    if all(claim.repeats for claim in claims):
        return "no_new_claim"
    return "max_turns" if number >= debate.framing.max_turns else None


def open_outcomes(debate: Debate) -> list[str]:
    """The outcomes that the referee may rule now."""
    conceded = any(debate.concession_of(side) for side in _SIDES)
    has_room = len(debate.turns) < debate.framing.max_turns
    return ["convinced"] * conceded + ["crux"] + ["continue"] * has_room


def _rule(debate: Debate, ruling: Ruling) -> Ruled:
    played = len(debate.turns)
    if debate.speaker != "referee":
        raise RuleViolation(
            "ruling",
            f"none is accepted before five turns (A B A B A), and this debate has had {played}"
            if played < MIN_TURNS
            else "the referee gets the floor only after a concession, a crux, a turn with no new "
            "claim, or max_turns",
            f"Send side {debate.next_side}'s `turn`",
        )
    if ruling.outcome == "convinced":
        return Ruled(
            outcome="convinced",
            grounds=ruling.grounds,
            winner=_winner(debate, ruling),
            crux=ruling.crux,
            recommendation=ruling.recommendation,
        )
    if ruling.outcome == "continue":
        if "continue" not in open_outcomes(debate):
            raise RuleViolation(
                "ruling.outcome",
                f"the debate has used its max_turns of {debate.framing.max_turns}",
                f"Rule {' or '.join(open_outcomes(debate))}",
            )
        return Ruled(outcome="continue", grounds=ruling.grounds)
    crux = ruling.crux or debate.turns[-1].crux
    if not crux:
        raise RuleViolation(
            "ruling.crux",
            "is required when the outcome is crux",
            "State the one fact or value on which the decision turns, with a `recommendation`",
        )
    return Ruled(
        outcome="crux", grounds=ruling.grounds, crux=crux, recommendation=ruling.recommendation
    )


def _winner(debate: Debate, ruling: Ruling) -> Side:
    winners = [side for side in _SIDES if debate.concession_of(other(side))]
    if ruling.winner in winners:
        return ruling.winner
    if not winners:
        raise RuleViolation(
            "ruling.outcome",
            "convinced needs the loser's reasoned concession, and no concession stands",
            f"Rule {' or '.join(open_outcomes(debate))}",
        )
    if ruling.winner is None and len(winners) == 1:
        return winners[0]
    raise RuleViolation(
        "ruling.winner",
        f"convinced needs the loser's concession, and it was side {other(winners[0])} that conceded"
        if ruling.winner
        else "is required, since both sides conceded",
        f"Name {' or '.join(winners)} as the winner",
    )
