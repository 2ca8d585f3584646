"""What a debate came to: a short report for a tool result, and the whole decision record."""

import re
from collections.abc import Callable, Iterator

from ldd_mcp.debate.moves import Side
from ldd_mcp.debate.service import from_record
from ldd_mcp.debate.state import MIN_TURNS, Citation, Debate, Point, Response, Ruled, Spoken, other
from ldd_mcp.store.records import Record
from ldd_mcp.text import one_line, pluralize, printable
from ldd_mcp.verify.sources import split_place

Show = Callable[[str], str]

# What could open a tag, an autolink, a link or an image.
_TAG = re.compile(r"<(?=\S)(?![=\d])|<(?=[^\s<>]{1,200}@)")
_LINK = re.compile(r"(?<=\])[(\[]")
_FATES = {
    "conceded": "conceded by {}",
    "disputed": "disputed by {}",
    "unanswered": "not answered by {}",
}


def flat(text: str, limit: int | None = None) -> str:
    """Stored text on one line, where it cannot pose as a heading or another entry."""
    text = printable(" ".join(text.split()))
    return one_line(text, len(text) if limit is None else limit)


def standing(citation: Citation) -> str:
    """A citation's status, with the line that was found or the reason for a miss."""
    detail = f"line {citation.line}" if citation.line else citation.reason
    return f"{citation.status}, {flat(detail, 100)}" if detail else citation.status


def backing(said: Point | Response, show: Show, indent: str) -> Iterator[str]:
    for name, text in (("Source", said.source), ("Quote", said.quote)):
        if text:
            yield f"{indent}{name}: {show(text)}"


def report(debate: Debate, *, limit: int | None = None, claims: int | None = None) -> str:
    """The decision, with at most `limit` characters of each text and `claims` claims a side."""

    def show(text: str) -> str:
        return flat(text, limit)

    lines = [f"Question: {show(debate.framing.question)}"]
    lines += [f"{name}: {text}" for name, text in _decision(debate, show)]
    for title, entries in _arguments(debate, show):
        shown = entries[:claims]
        lines += [f"{title}:", *shown]
        if len(shown) < len(entries):
            lines.append(f"- and {len(entries) - len(shown)} more")
    return "\n".join(lines)


def markdown(record: Record) -> str:
    """The decision record of a debate, open or closed, with every turn whole."""
    debate = from_record(record)
    framing = debate.framing
    facts = [
        f"- Debate: {_inert(record.id)}, opened {_inert(record.opened_at[:10])}",
        f"- State: {debate.state}, after {pluralize(len(debate.turns), 'turn')}",
        f"- Side A: {_inert(framing.side_a)}",
        f"- Side B: {_inert(framing.side_b)}",
    ]
    if framing.context:
        facts.append(f"- Context: {_inert(framing.context)}")
    blocks = [f"# Decision record: {_inert(framing.question)}", "\n".join(facts), "## Decision"]
    blocks += [f"**{name}:** {text}" for name, text in _decision(debate, _inert)]
    for title, entries in _arguments(debate, _inert):
        blocks += [f"## {title}", "\n".join(entries)]
    if debate.moves:
        blocks.append("## Exchange")
    number = 0
    for move in debate.moves:
        if isinstance(move, Spoken):
            number += 1
            blocks += [f"### Turn {number}: side {move.side}", "\n".join(_turn(move, number))]
        else:
            blocks += [f"### Ruling: {move.outcome}", f"- Grounds: {_inert(move.grounds)}"]
    return "\n\n".join(blocks) + "\n"


def _inert(text: str) -> str:
    """Text that Markdown shows and does not obey. It must never start a line."""
    text = _TAG.sub("&lt;", flat(text))
    return _LINK.sub(lambda match: f"\\{match[0]}", text)


def _decision(debate: Debate, show: Show) -> Iterator[tuple[str, str]]:
    verdict, framing = debate.verdict, debate.framing
    if verdict is None:
        waiting = "the referee" if debate.speaker == "referee" else f"side {debate.speaker}"
        yield "Outcome", f"None yet. The debate is open, and {waiting} speaks next."
    elif verdict.winner:
        yield from _convinced(debate, verdict, verdict.winner, show)
    else:
        yield "Outcome", "The debate came down to a crux."
        yield "Side A held", show(framing.side_a)
        yield "Side B held", show(framing.side_b)
        yield "Crux", show(verdict.crux or "")
        yield "Grounds", show(verdict.grounds)
        yield "Recommendation", show(verdict.recommendation or "The referee gave none.")
    if framing.human_owned:
        yield "Owner", "A human owns this decision. The debate only recommends."
    made = [claim for turn in debate.turns for claim in turn.claims]
    if made:
        verified = sum(claim.citation.status == "verified" for claim in made)
        leads = " The rest are leads, not facts." if verified < len(made) else ""
        yield "Evidence", f"{verified} of {pluralize(len(made), 'claim')} verified by quote.{leads}"


def _convinced(
    debate: Debate, verdict: Ruled, winner: Side, show: Show
) -> Iterator[tuple[str, str]]:
    framing, loser = debate.framing, other(winner)
    yield "Outcome", f"Side {winner} convinced side {loser}."
    yield "Recommended side" if framing.human_owned else "Conclusion", show(framing.thesis(winner))
    yield f"Side {loser} had held", show(framing.thesis(loser))
    yield "Grounds", show(verdict.grounds)
    if (turn := debate.concession_of(loser)) and turn.concession:
        yield f"Side {loser}'s concession", show(turn.concession)
    if verdict.crux:
        yield "It turned on", show(verdict.crux)
    if verdict.recommendation:
        yield "Recommendation", show(verdict.recommendation)


def _arguments(debate: Debate, show: Show) -> Iterator[tuple[str, list[str]]]:
    """Each side's claims that are still worth weighing, the best established first."""
    if debate.verdict is None:
        return
    winner = debate.verdict.winner
    sides: tuple[Side, Side] = (winner, other(winner)) if winner else ("A", "B")
    for side in sides:
        fates = debate.fates(side)
        lost = winner not in (None, side)
        claims = [
            claim
            for claim in debate.claims_of(side)
            if fates[claim.id] == "conceded"
            or not (claim.repeats or (lost and claim.citation.status != "verified"))
        ]
        claims.sort(key=lambda c: (fates[c.id] != "conceded", c.citation.status != "verified"))
        entries = [
            f"- {c.id} ({_FATES[fates[c.id]].format(other(side))}; {c.citation.status}) "
            f"{show(c.text)}{_found_at(c, show)}"
            for c in claims
        ]
        if entries:
            title = "What still counts for" if lost else "Surviving argument of"
            yield f"{title} side {side}", entries


def _found_at(claim: Point, show: Show) -> str:
    """Where a verified quote is, which need not be the line that its debater gave."""
    if not (claim.source and claim.citation.line):
        return ""
    return f" — {show(split_place(claim.source)[0])}:{claim.citation.line}"


def _turn(turn: Spoken, number: int) -> Iterator[str]:
    if turn.steelman:
        yield f"- Steelman: {_inert(turn.steelman)}"
    for answer in turn.answers:
        status = f" ({_inert(standing(answer.citation))})" if answer.citation else ""
        yield f"- {answer.stance.capitalize()}s {answer.point}{status}: {_inert(answer.text)}"
        yield from backing(answer, _inert, "  - ")
    for claim in turn.claims:
        repeats = f"; repeats {_inert(claim.repeats)}" if claim.repeats else ""
        yield f"- **{claim.id}** ({_inert(standing(claim.citation))}{repeats}) {_inert(claim.text)}"
        yield from backing(claim, _inert, "  - ")
    if turn.concession:
        early = " (early, so put to the test)" if number < MIN_TURNS else ""
        yield f"- Concession{early}: {_inert(turn.concession)}"
    if turn.crux:
        yield f"- Crux: {_inert(turn.crux)}"
