"""What a skeptic said: reading it, and checking it against the rules and the change."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field

from ldd_mcp.arguments import Arguments, Count, Id, Note, Verbatim
from ldd_mcp.diff.change import Change
from ldd_mcp.errors import LddError, RuleViolation
from ldd_mcp.files import decode
from ldd_mcp.lessons.quoting import inline
from ldd_mcp.lessons.triggers.firing import Finding
from ldd_mcp.lessons.triggers.globs import path_matches
from ldd_mcp.lessons.triggers.reading import Reading
from ldd_mcp.lessons.unchecked import skipped
from ldd_mcp.masking.mask import mask
from ldd_mcp.review.excerpt import Row, places_of, shown_path
from ldd_mcp.review.packet import HEADING, Packet, Packets
from ldd_mcp.review.service import Judgement, ReviewResult
from ldd_mcp.text import clean, normalized, pluralize, quoted

_SHAPE = '{"breaches": [{"lesson_id": ..., "path": ..., "quote": ..., "why": ...}]}'
_OPENING = re.compile(r"""\{\s*["']|\{\s*\w+\s*:|\{\s*(?://|/\*)""")
_WHY_SHOWN = 400
_EXAMPLE_ID = "the rule's id"


class Breach(Arguments):
    lesson_id: Id
    path: Id
    line: Count | None = Field(None, description="Tells apart lines that read the same")
    quote: Verbatim
    why: Note = ""


class Verdicts(Arguments):
    packet: Verbatim = ""
    breaches: tuple[Breach, ...]

    def refuse_example(self) -> None:
        """A copy of the charge's example upholds nothing, so it would dismiss every warning."""
        if any(breach.lesson_id == _EXAMPLE_ID for breach in self.breaches):
            raise RuleViolation("breaches", "repeats the charge's example", "Name real ones")


def read(data: bytes, name: str) -> list[Verdicts]:
    """One reply or several, whatever prose or code fences surround them.

    Any damage is refused: a breach that went unread would count as a finding dismissed.
    """
    text, replies, position = decode(data, name), [], 0
    if text.lstrip().startswith(HEADING):
        raise LddError(f"{name} is a packet. Give it to a skeptic, and pass on the reply.")
    # Not strict, because models write raw line breaks inside strings.
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats)
    while opening := _OPENING.search(text, position):
        try:
            value, position = decoder.raw_decode(text, opening.start())
            if "breaches" not in value:
                raise ValueError('an object has no "breaches"')
            replies.append(Verdicts.parse(_known_fields(value)))
            replies[-1].refuse_example()
        except (ValueError, RecursionError, RuleViolation) as error:
            fault = str(error).removesuffix(".")
            raise LddError(f"{name} cannot be read: {fault}. It must hold {_SHAPE}.") from error
    if not replies:
        raise LddError(f"{name} holds no verdicts. It must hold {_SHAPE}.")
    return replies


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(value := dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
    return value


def _known_fields(reply: dict[str, Any]) -> dict[str, Any]:
    """A skeptic may add fields of its own, such as a summary."""
    if not isinstance(reply["breaches"], list):
        raise ValueError('"breaches" is not a list')
    breaches = [
        {name: each[name] for name in Breach.model_fields if name in each}
        if isinstance(each, dict)
        else each
        for each in reply["breaches"]
    ]
    return {"packet": reply.get("packet"), "breaches": breaches}


def apply(review: ReviewResult, packets: Packets, replies: Sequence[Verdicts]) -> ReviewResult:
    """The review, with the breaches that hold, and without the warnings that were not upheld."""
    judgement = Judgement(rules=len({rule.id for part in packets.parts for rule in part.rules}))
    lessons = dict(review.lessons)
    for breach in (each for reply in replies for each in reply.breaches):
        try:
            for finding in _findings(breach, packets, review):
                judgement.upheld.setdefault(finding, inline(breach.why, _WHY_SHOWN))
                lessons[finding.lesson_id] = packets.rules.by_id[finding.lesson_id]
        except _Unfounded as fault:
            what = f"{quoted(breach.lesson_id, 80)} in {quoted(breach.path, 120)}"
            judgement.notes.append(f"Dropped a breach of {mask(what)}: {fault}.")
    judged = _judged(packets, replies)
    unchecked = review.unchecked + packets.left_out(judged)
    if missed := [str(n) for n, part in enumerate(packets.parts, 1) if part not in judged]:
        unchecked.append(
            skipped(
                f"There is no verdict on {len(missed)} of {pluralize(len(packets.parts), 'part')}, "
                "so the triggers' findings there stand. If the change or its rules were edited, "
                f"the packets are new. Judge `--packet --part N` for N = {', '.join(missed)}."
            )
        )
    shown = [finding for part in judged for finding in part.findings]
    judgement.dismissed = [x for x in shown if x not in judgement.upheld and not review.blocks(x)]
    findings = dict.fromkeys([*review.findings, *judgement.upheld]).keys() - judgement.dismissed
    return replace(
        review,
        lessons=lessons,
        findings=sorted(findings, key=lambda each: (each.path, each.line, each.lesson_id)),
        unchecked=unchecked,
        judgement=judgement,
    )


def _judged(packets: Packets, replies: Sequence[Verdicts]) -> list[Packet]:
    """A reply that names no packet is taken for the first, unless it is about another's files."""
    first = packets.parts[0]
    elsewhere = packets.rows.keys() - first.files.keys()
    named = {reply.packet.strip() for reply in replies}
    for reply in replies:
        if not reply.packet.strip() and elsewhere.isdisjoint(x.path for x in reply.breaches):
            named.add(first.id)
    return [part for part in packets.parts if part.id in named or not part.rules]


class _Unfounded(Exception):
    """Why a breach is no finding."""


def _findings(breach: Breach, packets: Packets, review: ReviewResult) -> Iterator[Finding]:
    """The triggers' findings that a breach upholds, or else a new one."""
    rule = packets.rules.find(breach.lesson_id)
    if rule is None:
        raise _Unfounded("no rule that a skeptic can judge has that id")
    path = _path(breach.path, packets)
    if not path_matches(path, rule.paths):
        raise _Unfounded("the rule does not hold for that file")
    flagged = {x.line: x for x in review.findings if (x.lesson_id, x.path) == (rule.id, path)}
    places = places_of(breach.quote, packets.rows[path], flagged)
    if not places and breach.line in flagged:
        # A slip in copying the line must not dismiss the finding that it means to uphold.
        yield flagged[breach.line]
        return
    if not places:
        raise _Unfounded(f"its quote, {quoted(mask(breach.quote), 80)}, is not in that change")
    places = [run for run in places if any(row.number == breach.line for row in run)] or places
    if upheld := [flagged[row.number] for run in places for row in run if row.number in flagged]:
        yield from upheld
    elif flagged and not rule.when:
        # A trigger of paths alone flags the file, so any of its lines upholds that.
        yield from flagged.values()
    else:
        yield _new_finding(rule.id, packets.changes[path], places)


def _new_finding(rule_id: str, change: Change, places: Sequence[Sequence[Row]]) -> Finding:
    reading = Reading(change)
    for run in places:
        row = next(row for row in run if row.sign != " ")
        if row.sign == "-" or not reading.allows(rule_id, row.number):
            return Finding(rule_id, change.path, max(row.number, 1), clean(row.text))
    raise _Unfounded("`ldd: allow` covers that line")


def _path(given: str, packets: Packets) -> str:
    given = normalized("NFC", given)
    plain = re.sub(r"^(?:\.|a|b)/|:\d+$", "", given.replace("\\", "/"))
    for spelling in (given, plain):
        for path in packets.rows:
            if spelling in (normalized("NFC", path), shown_path(path)):
                return path
    raise _Unfounded("the packet has no change to that file")
