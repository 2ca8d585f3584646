"""A debate's result: a short report for a tool result, and the whole decision record."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from ldd_mcp.debate.moves import Side
from ldd_mcp.debate.record_format import from_record
from ldd_mcp.debate.state import (
    MIN_TURNS,
    SIDES,
    AcceptedAnswer,
    AcceptedClaim,
    AcceptedRuling,
    AcceptedTurn,
    Citation,
    ClaimStatus,
    Debate,
    opponent_of,
)
from ldd_mcp.store.records import Record
from ldd_mcp.text import one_line, pluralize, printable
from ldd_mcp.verify.cited_files import split_place

Show = Callable[[str], str]

# What could open a tag, an autolink, a link or an image.
_TAG = re.compile(r"<(?=\S)(?![=\d])|<(?=[^\s<>]{1,200}@)")
_LINK = re.compile(r"(?<=\])[(\[]")
STATUS_WORDS: dict[ClaimStatus, str] = {
    "unanswered": "not answered by {}",
    "conceded": "conceded by {}",
    "refuted": "refuted by {}, unanswered",
    "disputed": "disputed by {}, defended",
    "withdrawn": "refuted by {}, withdrawn",
}
_SHORT_CLAIM = 140
# The caller wrote the sides and knows the owner. The grounds cover a concession.
_LEFT_OUT_OF_SHORT_REPORT = re.compile(r"Side [AB]\b|Owner")


def safe_line(text: str, limit: int | None = None) -> str:
    """Stored text on one line, where it cannot pose as a heading or another entry."""
    text = printable(" ".join(text.split()))
    return one_line(text, len(text) if limit is None else limit)


def citation_status(citation: Citation) -> str:
    """A citation's status, with the line that was found or the reason for a miss."""
    detail = f"line {citation.line}" if citation.line else citation.reason
    return (
        f"{short_status(citation)}, {safe_line(detail, 100)}" if detail else short_status(citation)
    )


def short_status(citation: Citation) -> str:
    return "verified by a run" if citation.run else citation.status


def answer_title(answer: AcceptedAnswer, side: Side) -> str:
    """What an answer in a turn of `side` does, such as "Refutes B1" or "Defends A1"."""
    if answer.point.startswith(side):
        return f"{'Defends' if answer.stance == 'refute' else 'Withdraws'} {answer.point}"
    return f"{answer.stance.capitalize()}s {answer.point}"


def source_lines(item: AcceptedClaim | AcceptedAnswer, show: Show, indent: str) -> Iterator[str]:
    run = item.citation.run if item.citation else None
    # The command is shown because any output can be produced, by `echo` for one.
    command = f"({run.ending}) {run.command}" if run else None
    for name, text in (("Source", item.source), ("Command", command), ("Quote", item.quote)):
        if text:
            yield f"{indent}{name}: {show(text)}"


def report(debate: Debate, *, limit: int | None = None, claims: int | None = None) -> str:
    """The decision, with at most `limit` characters of each text and `claims` claims a list."""

    def show(text: str) -> str:
        return safe_line(text, limit)

    lines = [f"Question: {show(debate.framing.question)}"]
    lines += [f"{name}: {text}" for name, text in _decision(debate, show)]
    for title, entries in _arguments(debate, show):
        shown = entries[:claims]
        lines += [f"{title}:", *shown]
        if len(shown) < len(entries):
            lines.append(f"- and {len(entries) - len(shown)} more")
    return "\n".join(lines)


def short_report(debate: Debate, limit: int, claims: int) -> str:
    """The ruling and the best `claims` of each side that did not lose, without the framing."""
    lines = [
        f"{name}: {text}"
        for name, text in _decision(debate, partial(safe_line, limit=limit))
        if not _LEFT_OUT_OF_SHORT_REPORT.match(name)
    ]
    winner = debate.final_ruling.winner if debate.final_ruling else None
    for side in (winner,) if winner else SIDES:
        show = partial(safe_line, limit=_SHORT_CLAIM)
        if best := _claim_entries(debate, side, show, lost=False)[0][:claims]:
            lines += [f"Best surviving argument of side {side}:", *best]
    return "\n".join(lines)


def markdown(record: Record) -> str:
    """The decision record of a debate, open or closed, with every turn whole."""
    debate = from_record(record)
    framing = debate.framing
    facts = [
        f"- Debate: {_escape(record.id)}, opened {_escape(record.opened_at[:10])}",
        f"- State: {debate.state}, after {pluralize(len(debate.turns), 'turn')}",
        f"- Side A: {_escape(framing.side_a)}",
        f"- Side B: {_escape(framing.side_b)}",
    ]
    if framing.context:
        facts.append(f"- Context: {_escape(framing.context)}")
    blocks = [f"# Decision record: {_escape(framing.question)}", "\n".join(facts), "## Decision"]
    blocks += [f"**{name}:** {text}" for name, text in _decision(debate, _escape)]
    for title, entries in _arguments(debate, _escape):
        blocks += [f"## {title}", "\n".join(entries)]
    if debate.moves:
        blocks.append("## Exchange")
    number = 0
    for move in debate.moves:
        if isinstance(move, AcceptedTurn):
            number += 1
            blocks += [f"### Turn {number}: side {move.side}", "\n".join(_turn(move, number))]
        else:
            blocks += [f"### Ruling: {move.outcome}", "\n".join(_ruling(debate, move))]
    return "\n\n".join(blocks) + "\n"


def _escape(text: str) -> str:
    """Text with Markdown's tags and links disabled. Not safe at the start of a line."""
    text = _TAG.sub("&lt;", safe_line(text))
    return _LINK.sub(lambda match: f"\\{match[0]}", text)


def _decision(debate: Debate, show: Show) -> Iterator[tuple[str, str]]:
    ruling, framing = debate.final_ruling, debate.framing
    if ruling is None:
        waiting = "the referee" if debate.speaker == "referee" else f"side {debate.speaker}"
        yield "Outcome", f"None yet. The debate is open, and {waiting} speaks next."
    elif ruling.winner:
        yield from _convinced(debate, ruling, ruling.winner, show)
    else:
        yield "Outcome", "The debate came down to a crux."
        yield "Side A held", show(framing.side_a)
        yield "Side B held", show(framing.side_b)
        yield "Crux", show(ruling.crux or "")
        yield "Grounds", show(ruling.grounds)
        if ruling.leaning:
            yield (
                f"The referee leans to side {ruling.leaning}",
                show(framing.thesis(ruling.leaning)),
            )
        yield "Recommendation", show(ruling.recommendation or "The referee gave none.")
    if framing.human_owned:
        yield "Owner", "A human owns this decision. The debate only recommends."
    if any(turn.claims for turn in debate.turns):
        yield "Evidence", _evidence(debate)


def _evidence(debate: Debate) -> str:
    claims = [claim.citation for turn in debate.turns for claim in turn.claims]
    answers = [a.citation for turn in debate.turns for a in turn.answers if a.citation]
    counts = " and ".join(
        f"{sum(c.status == 'verified' for c in citations)} of {pluralize(len(citations), noun)}"
        for noun, citations in (("claim", claims), ("cited answer", answers))
        if citations
    )
    by_run = f", {len(debate.cited_runs)} by a run" if debate.cited_runs else ""
    unverified = any(citation.status != "verified" for citation in (*claims, *answers))
    return f"{counts} verified by quote{by_run}." + " The rest are leads, not facts." * unverified


def _convinced(
    debate: Debate, ruling: AcceptedRuling, winner: Side, show: Show
) -> Iterator[tuple[str, str]]:
    framing, loser = debate.framing, opponent_of(winner)
    yield "Outcome", f"Side {winner} convinced side {loser}."
    yield "Recommended side" if framing.human_owned else "Conclusion", show(framing.thesis(winner))
    yield f"Side {loser} had held", show(framing.thesis(loser))
    yield "Grounds", show(ruling.grounds)
    if (turn := debate.concession_of(loser)) and turn.concession:
        yield f"Side {loser}'s concession", show(turn.concession)
    if ruling.crux:
        yield "It turned on", show(ruling.crux)
    if ruling.recommendation:
        yield "Recommendation", show(ruling.recommendation)


def _arguments(debate: Debate, show: Show) -> Iterator[tuple[str, list[str]]]:
    """Titled lists of the claims that are still worth weighing, the best established first."""
    if debate.final_ruling is None:
        return
    winner = debate.final_ruling.winner
    for side in (winner, opponent_of(winner)) if winner else SIDES:
        lost = winner not in (None, side)
        surviving, refuted = _claim_entries(debate, side, show, lost=lost)
        if surviving:
            title = "What still counts for" if lost else "Surviving argument of"
            yield f"{title} side {side}", surviving
        if refuted:
            yield f"Refuted claims of side {side}", refuted


def _claim_entries(
    debate: Debate, side: Side, show: Show, *, lost: bool
) -> tuple[list[str], list[str]]:
    """A side's surviving claims, and those with a refutation that it did not answer."""
    statuses, refutations = debate.claim_statuses(side), debate.refutations_of(side)

    def rank(claim: AcceptedClaim) -> tuple[bool, bool, int]:
        return not claim.citation.run, statuses[claim.id] != "conceded", -claim.citation.strength

    surviving: list[str] = []
    refuted: list[str] = []
    for claim in sorted(debate.claims_of(side), key=rank):
        status, strength = statuses[claim.id], claim.citation.strength
        is_weak = claim.repeats or (lost and not strength)
        if status == "withdrawn" or (is_weak and status != "conceded"):
            continue
        words = STATUS_WORDS[status].format(opponent_of(side))
        entry = f"- {claim.id} ({words}; {short_status(claim.citation)}) {show(claim.text)}"
        entry += _found_at(claim, show)
        if status != "refuted":
            surviving.append(entry)
            continue
        answer = refutations[claim.id]
        # The loser's checked fact still counts if it was denied on weaker evidence.
        counts = lost and strength > (answer.citation.strength if answer.citation else 0)
        (surviving if counts else refuted).append(entry + _refutation(answer, show))
    return surviving, refuted


def _refutation(answer: AcceptedAnswer, show: Show) -> str:
    status = f" ({short_status(answer.citation)})" if answer.citation else ""
    return f"\n  - Refutation{status}: {show(answer.text)}{_found_at(answer, show)}"


def _found_at(item: AcceptedClaim | AcceptedAnswer, show: Show) -> str:
    """Where a verified quote is, which need not be the line that its debater gave."""
    citation = item.citation
    if citation and citation.run:
        return f" — {show(f'run:{citation.run.id}, {citation.run.ending}: {citation.run.command}')}"
    if citation and citation.line and item.source:
        return f" — {show(split_place(item.source)[0])}:{citation.line}"
    return ""


def _ruling(debate: Debate, ruling: AcceptedRuling) -> Iterator[str]:
    yield f"- Grounds: {_escape(ruling.grounds)}"
    if ruling is debate.final_ruling:
        return
    leaning = ruling.leaning and f"side {ruling.leaning}"
    parts = {"Crux": ruling.crux, "Leaning": leaning, "Recommendation": ruling.recommendation}
    yield from (f"- {name}: {_escape(text)}" for name, text in parts.items() if text)


def _turn(turn: AcceptedTurn, number: int) -> Iterator[str]:
    if turn.steelman:
        yield f"- Steelman: {_escape(turn.steelman)}"
    for answer in turn.answers:
        status = f" ({_escape(citation_status(answer.citation))})" if answer.citation else ""
        yield f"- {answer_title(answer, turn.side)}{status}: {_escape(answer.text)}"
        yield from source_lines(answer, _escape, "  - ")
    for claim in turn.claims:
        repeats = f"; repeats {_escape(claim.repeats)}" if claim.repeats else ""
        status = _escape(citation_status(claim.citation))
        yield f"- **{claim.id}** ({status}{repeats}) {_escape(claim.text)}"
        yield from source_lines(claim, _escape, "  - ")
    if turn.concession:
        early = " (early, so put to the test)" if number < MIN_TURNS else ""
        yield f"- Concession{early}: {_escape(turn.concession)}"
    if turn.crux:
        yield f"- Crux: {_escape(turn.crux)}"
