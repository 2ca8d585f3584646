"""The rules of a debate. They do no I/O, and are the same whoever plays each part.

To add a rule for turns, write a function that raises `RuleViolation` and list it in `_TURN_RULES`.
Stored moves are never judged again, so a new rule cannot damage an old debate.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ldd_mcp.debate.moves import Answer, Claim, Role, Ruling, Side, Turn
from ldd_mcp.debate.state import (
    MAX_TURNS,
    MIN_TURNS,
    SIDES,
    AcceptedAnswer,
    AcceptedClaim,
    AcceptedRuling,
    AcceptedTurn,
    Citation,
    Debate,
    FloorReason,
    Framing,
    opponent_of,
)
from ldd_mcp.debate.text_checks import gives_reason, point_meant, points_named, restated
from ldd_mcp.errors import RuleViolation
from ldd_mcp.masking.mask import mask
from ldd_mcp.text import pluralize, quoted


def check_framing(framing: Framing) -> None:
    if not MIN_TURNS <= framing.max_turns <= MAX_TURNS:
        raise RuleViolation(
            "max_turns",
            f"must be from {MIN_TURNS} to {MAX_TURNS}, as no ruling comes before {MIN_TURNS} turns",
            "Send such a number, or leave it out",
        )
    if framing.side_a.split() == framing.side_b.split():
        raise RuleViolation("side_b", "is the same as side_a", "State the rival position")


def check_role(debate: Debate, role: Role, move: Turn | Ruling) -> None:
    """A player that names its role may make only that role's move, and only in its turn."""
    if debate.speaker not in (role, None):
        raise RuleViolation(
            "role",
            f"it is the turn of {debate.speaker}, not of {role}, so this move was not stored",
            f'Make no more calls, and reply with only "next: {debate.speaker}"',
        )
    if debate.speaker and (role == "referee") != isinstance(move, Ruling):
        needed = "ruling" if role == "referee" else "turn"
        raise RuleViolation("role", f"{role} makes a {needed}", f"Send your move as `{needed}`")


def cited(turn: Turn) -> list[Claim | Answer]:
    """What needs its quote checked: every claim, then the answers that give a source or quote."""
    return [*turn.claims, *filter(_cites, turn.answers)]


def _cites(answer: Answer) -> bool:
    return bool(answer.source or answer.quote)


def apply(debate: Debate, move: Turn | Ruling, citations: Sequence[Citation] = ()) -> Debate:
    """The debate after a move. A turn comes with one checked citation for each of `cited`."""
    if debate.final_ruling:
        raise RuleViolation(
            "turn" if isinstance(move, Turn) else "ruling",
            "this debate is closed",
            "Send debate_id alone for its report, or open a new debate",
        )
    judged = (
        _judge_turn(debate, move, citations)
        if isinstance(move, Turn)
        else _judge_ruling(debate, move)
    )
    return replace(debate, moves=(*debate.moves, judged))


def _judge_turn(debate: Debate, turn: Turn, citations: Sequence[Citation]) -> AcceptedTurn:
    if debate.speaker == "referee":
        raise RuleViolation(
            "turn", "the referee has the floor", "Send a `ruling` on the debate so far"
        )
    side = debate.next_side
    claims = _claims(debate, turn.claims, citations[: len(turn.claims)])
    theirs = [claim.id for claim in debate.claims_of(opponent_of(side))]
    judged = AcceptedTurn(
        side=side,
        steelman=turn.steelman,
        answers=_answers(debate, turn, iter(citations[len(turn.claims) :])),
        claims=claims,
        concession=turn.concession,
        moved_by=points_named(turn.concession or "", theirs),
        crux=turn.crux,
        floor=_floor(debate, turn, claims),
    )
    for rule in _TURN_RULES:
        rule(debate, judged)
    return judged


def _answers(
    debate: Debate, turn: Turn, citations: Iterator[Citation]
) -> tuple[AcceptedAnswer, ...]:
    opponent = opponent_of(debate.next_side)
    return tuple(
        AcceptedAnswer(
            point=point_meant(answer.point, opponent),
            stance=answer.stance,
            text=answer.text,
            source=answer.source,
            quote=answer.quote and mask(answer.quote),
            citation=next(citations) if _cites(answer) else None,
        )
        for answer in turn.answers
    )


def _claims(
    debate: Debate, claims: Sequence[Claim], citations: Sequence[Citation]
) -> tuple[AcceptedClaim, ...]:
    side = debate.next_side
    earlier = debate.claims_of(side)
    points = []
    repeated = restated([claim.text for claim in claims], earlier)
    for number, (claim, citation, same) in enumerate(
        zip(claims, citations, repeated, strict=True), 1
    ):
        quote = claim.quote and mask(claim.quote)
        # Backing an old claim with a new quote, or with a run, is new evidence, not a repeat.
        backed = citation.status == "verified" and not any(
            old.citation.strength >= citation.strength
            and (old.quote or "").split() == (quote or "").split()
            for old in same
        )
        points.append(
            AcceptedClaim(
                id=f"{side}{len(earlier) + number}",
                text=claim.text,
                source=claim.source,
                quote=quote,
                citation=citation,
                repeats=same[0].id if same and not backed else None,
            )
        )
    return tuple(points)


def _floor(debate: Debate, turn: Turn, claims: Sequence[AcceptedClaim]) -> FloorReason | None:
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


def _opening_has_a_claim(debate: Debate, turn: AcceptedTurn) -> None:
    if not debate.turns and not turn.claims:
        raise RuleViolation(
            "turn.claims", "the opening makes no claim", "Give side A's case as one or more claims"
        )


def _answers_name_open_points(debate: Debate, turn: AcceptedTurn) -> None:
    opponent = opponent_of(turn.side)
    answerable = {*(c.id for c in debate.claims_of(opponent)), *debate.refutations_of(turn.side)}
    asked = ", ".join((*debate.points, *debate.refuted))
    for index, answer in enumerate(turn.answers):
        if answer.point not in answerable:
            raise RuleViolation(
                f"turn.answers[{index}].point",
                f"{quoted(mask(answer.point), 40)} is not a claim of side {opponent}, nor one of "
                "yours that it refuted",
                f"Answer {asked}" if asked else "Leave `answers` out",
            )


def _one_stance_a_point(debate: Debate, turn: AcceptedTurn) -> None:
    stances: dict[str, str] = {}
    for index, answer in enumerate(turn.answers):
        if stances.setdefault(answer.point, answer.stance) != answer.stance:
            raise RuleViolation(
                f"turn.answers[{index}].stance",
                f"{answer.point} is both refuted and conceded",
                "Take one stance, and say in its text what you grant",
            )


def _every_point_is_answered(debate: Debate, turn: AcceptedTurn) -> None:
    # `debate.refuted` is asked for but not required. The report marks what was left unanswered.
    answered = {answer.point for answer in turn.answers}
    if missing := [point for point in debate.points if point not in answered]:
        texts = {claim.id: claim.text for claim in debate.turns[-1].claims}
        room = min(100, max(20, 1200 // len(missing)))
        named = ", ".join(f"{point} {quoted(texts[point], room)}" for point in missing)
        raise RuleViolation(
            "turn.answers",
            f"leaves {pluralize(len(missing), 'point')} unanswered: {named}",
            "Refute or concede each one" + ("" if turn.steelman else ", and add a `steelman`"),
        )


def _reply_has_a_steelman(debate: Debate, turn: AcceptedTurn) -> None:
    if debate.turns and not turn.steelman:
        raise RuleViolation(
            "turn.steelman",
            "is required after the opening",
            f"Restate side {opponent_of(turn.side)}'s latest argument in a form that it would "
            "accept",
        )


def _opening_is_not_repeated(debate: Debate, turn: AcceptedTurn) -> None:
    own, answers, claims = debate.turns_of(turn.side), turn.answers, turn.claims
    # From MIN_TURNS on, a repeat is accepted: it has no new claim, so the referee gets the floor.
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


def _concession_has_a_reason(debate: Debate, turn: AcceptedTurn) -> None:
    concedes = any(answer.stance == "concede" for answer in turn.answers)
    if turn.concession and not gives_reason(
        turn.concession, debate, turn.side, concedes_a_point=concedes
    ):
        theirs = debate.claims_of(opponent_of(turn.side))
        example = f" by its id, such as {theirs[-1].id}," if theirs else ""
        raise RuleViolation(
            "turn.concession",
            "does not name the claim or evidence that changed your mind",
            f"Name it{example} and say why it decides the question; if nothing did, leave "
            "`concession` out",
        )


#: Each takes the debate before the turn, and the turn as it would be stored.
_TURN_RULES = (
    _opening_has_a_claim,
    _answers_name_open_points,
    _one_stance_a_point,
    _every_point_is_answered,
    _reply_has_a_steelman,
    _opening_is_not_repeated,
    _concession_has_a_reason,
)


def open_outcomes(debate: Debate) -> list[str]:
    """The outcomes that the referee may rule now."""
    conceded = any(debate.concession_of(side) for side in SIDES)
    has_room = len(debate.turns) < debate.framing.max_turns
    return ["convinced"] * conceded + ["crux"] + ["continue"] * has_room


def _judge_ruling(debate: Debate, ruling: Ruling) -> AcceptedRuling:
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
    judged = AcceptedRuling(
        ruling.outcome, ruling.grounds, crux=ruling.crux, recommendation=ruling.recommendation
    )
    if ruling.outcome == "convinced":
        return replace(judged, winner=_winner(debate, ruling))
    judged = replace(judged, leaning=ruling.winner)
    if ruling.outcome == "continue":
        if "continue" not in open_outcomes(debate):
            raise RuleViolation(
                "ruling.outcome",
                f"the debate has used its max_turns of {debate.framing.max_turns}",
                f"Rule {' or '.join(open_outcomes(debate))}",
            )
        return judged
    crux = ruling.crux or debate.turns[-1].crux
    if not crux:
        raise RuleViolation(
            "ruling.crux",
            "is required when the outcome is crux",
            "State the one fact or value on which the decision turns, with a `recommendation`",
        )
    return replace(judged, crux=crux)


def _winner(debate: Debate, ruling: Ruling) -> Side:
    winners = [side for side in SIDES if debate.concession_of(opponent_of(side))]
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
    loser = opponent_of(winners[0])
    raise RuleViolation(
        "ruling.winner",
        f"convinced needs the loser's concession, and it was side {loser} that conceded"
        if ruling.winner
        else "is required, since both sides conceded",
        f"Name {' or '.join(winners)} as the winner",
    )
