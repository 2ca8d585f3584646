"""The next speaker's prompt. It needs no other context, and is shortened only to fit."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from ldd_mcp import guides
from ldd_mcp.debate.moves import Role
from ldd_mcp.debate.report import (
    answer_title,
    citation_status,
    safe_line,
    short_status,
    source_lines,
)
from ldd_mcp.debate.rules import open_outcomes
from ldd_mcp.debate.state import SIDES, AcceptedRuling, AcceptedTurn, Debate, opponent_of
from ldd_mcp.text import MAX_TEXT, clip, compact_json

# Masking can lengthen a text.
_WHOLE = 2 * MAX_TEXT


@dataclass(frozen=True)
class FittedPrompt:
    text: str
    cut: tuple[str, ...]
    """What was shortened, in words for the caller."""


@dataclass(frozen=True)
class _Sizes:
    """How much is shown. Lengths are characters for each text."""

    whole_turns: int
    """The latest turns, given in full form."""
    summarised_turns: int
    """How many turns before those are summarised. Any before that are left out."""
    summary: int = 320
    framing: int = _WHOLE
    newest: int = _WHOLE
    with_sources: bool = True


def role_text(section: str, **values: object) -> str:
    return guides.fill(guides.sections("dialectic/references/roles.md")[section], **values)


def handoff(debate_id: str, role: Role) -> str:
    """All that a subagent is told in a delegated debate. It fetches the rest itself."""
    return role_text("handoff", arguments=compact_json({"debate_id": debate_id, "role": role}))


def reply_text(debate: Debate) -> str:
    """The end of a prompt whose player replies with its move."""
    return role_text("ruling" if debate.speaker == "referee" else "turn", shape=_shape(debate))


def submission_text(debate: Debate) -> str:
    """The end of a prompt whose player submits its own move."""
    move = "ruling" if debate.speaker == "referee" else "turn"
    return role_text(
        "submit",
        debate_id=debate.id,
        role=debate.speaker,
        move=move,
        shape=_shape(debate),
        length=role_text(f"submitted {move}"),
    )


def _shape(debate: Debate) -> str:
    if debate.speaker == "referee":
        return role_text("ruling shape", choices=" or ".join(open_outcomes(debate)))
    if not debate.turns:
        return role_text("opening shape")
    example = (*debate.points, *debate.refuted, f"{opponent_of(debate.next_side)}1")[0]
    return role_text("rebuttal shape", point=example)


def prompt(
    debate: Debate,
    fits: Callable[[FittedPrompt], bool],
    reply: str | None = None,
    *,
    has_tools: bool = True,
) -> FittedPrompt:
    """The fullest prompt that fits. It ends in `reply`, by default `reply_text`.

    Older turns are shortened first, then a long framing. The newest turn is shortened only when
    it alone is too large, and the charge and the reply's shape never are. A player without tools
    is not asked to run commands.
    """
    writer = _Writer(debate, reply_text(debate) if reply is None else reply, has_tools)
    turns = len(debate.turns)
    sizes = _Sizes(whole_turns=turns, summarised_turns=turns)
    if fits(whole := writer.write(sizes)):
        return whole
    for name, least in (
        ("whole_turns", min(turns, 1)),
        ("framing", 2500),
        ("summary", 60),
        ("framing", 600),
        ("summarised_turns", 0),
        ("framing", 200),
    ):
        sizes, found = _largest_that_fits(
            sizes, name, least, lambda sizes: fits(writer.write(sizes))
        )
        if found:
            return writer.write(sizes)
    # The newest turn must be shortened anyway, so give some room back to the other parts.
    for fallback, least in (
        (replace(sizes, framing=600, summarised_turns=2), 200),
        (sizes, 60),
        (replace(sizes, framing=100, with_sources=False), 1),
    ):
        sizes, found = _largest_that_fits(
            fallback, "newest", least, lambda sizes: fits(writer.write(sizes))
        )
        if found:
            break
    return writer.write(sizes)


def _largest_that_fits(
    sizes: _Sizes, name: str, least: int, fits: Callable[[_Sizes], bool]
) -> tuple[_Sizes, bool]:
    """`sizes` with the field `name` as large as fits, else at `least`, and whether it fits."""

    def at(value: int) -> _Sizes:
        change: dict[str, Any] = {name: value}
        return replace(sizes, **change)

    if not fits(at(least)):
        return at(least), False
    larger = range(least + 1, getattr(sizes, name) + 1)
    return at(least + bisect_left(larger, True, key=lambda value: not fits(at(value)))), True


class _Writer:
    """A player's text always follows our own on its line, so it cannot forge a status."""

    def __init__(self, debate: Debate, reply: str, has_tools: bool) -> None:
        self._debate, self._reply, self._has_tools = debate, reply, has_tools
        self._safe_line = lru_cache(maxsize=None)(safe_line)
        self._cut: dict[str, str] = {}

    def write(self, sizes: _Sizes) -> FittedPrompt:
        debate = self._debate
        self._cut = {}
        framing = "\n".join(self._framing(sizes.framing))
        exchange = "\n".join(self._exchange(sizes)) or "Nothing yet."
        if self._cut:
            exchange += "\n" + role_text("shortened")
            if self._has_tools:
                exchange += " " + role_text("whole record", debate_id=debate.id)
        slots = {"framing": framing, "exchange": exchange, "reply": self._reply}
        if debate.speaker == "referee":
            floor = role_text(f"floor {debate.turns[-1].floor}")
            notes = "".join(f" {note}" for note in _referee_notes(debate))
            text = role_text(
                "referee", floor=floor, notes=notes, outcomes=_outcomes(debate), **slots
            )
        else:
            number, side = len(debate.turns) + 1, debate.next_side
            slots["citations"] = _citation_rules(debate, self._has_tools)
            text = role_text("debater", side=side, number=number, charge=_charge(debate), **slots)
        return FittedPrompt(text, tuple(f"prompt: {note}" for note in self._cut.values()))

    def _show(self, text: str, limit: int, part: str) -> str:
        line = self._safe_line(text)
        if len(line) > limit:
            self._cut.setdefault(part, f"{part} shortened to {limit:,} characters a text")
        return clip(line, limit)

    def _framing(self, limit: int) -> Iterator[str]:
        framing = self._debate.framing
        for name, text in (
            ("Question", framing.question),
            ("Side A", framing.side_a),
            ("Side B", framing.side_b),
            ("Context", framing.context),
        ):
            if text:
                yield f"{name}: {self._show(text, limit, 'the framing is')}"
        if framing.human_owned:
            yield role_text("human owned")

    def _exchange(self, sizes: _Sizes) -> Iterator[str]:
        last = len(self._debate.turns)
        summarised = last - sizes.whole_turns
        dropped = max(0, summarised - sizes.summarised_turns)
        if dropped:
            self._cut["dropped"] = f"turns up to {dropped} are left out"
            yield f"Turns up to {dropped} are left out."
        if not sizes.with_sources:
            self._cut["sources"] = "the newest turn's steelman, sources and quotes are left out"
        number = 0
        for move in self._debate.moves:
            number += isinstance(move, AcceptedTurn)
            if number <= dropped:
                continue
            limit, part = sizes.newest, "the newest turn is too large, and is"
            if number <= summarised:
                limit, part = sizes.summary, "older turns are"
            if isinstance(move, AcceptedRuling):
                yield f"The referee ruled continue: {self._show(move.grounds, limit, part)}"
                if move.crux:
                    yield f"- The crux so far: {self._show(move.crux, limit, part)}"
            elif number <= summarised:
                self._cut["summarised"] = f"turns up to {summarised} are summarised"
                yield f"Turn {number}, side {move.side}, in summary"
                yield from self._turn(move, limit, part, summarised=True)
            else:
                yield f"Turn {number}, side {move.side}"
                yield from self._turn(move, limit, part, summarised=not sizes.with_sources)

    def _turn(
        self, turn: AcceptedTurn, limit: int, part: str, *, summarised: bool
    ) -> Iterator[str]:
        def show(text: str) -> str:
            return self._show(text, limit, part)

        status_of = short_status if summarised else citation_status
        if turn.steelman and not summarised:
            yield f"- Steelman: {show(turn.steelman)}"
        for answer in turn.answers:
            checked = f" [{status_of(answer.citation)}]" if answer.citation else ""
            yield f"- {answer_title(answer, turn.side)}{checked}: {show(answer.text)}"
            if not summarised:
                yield from source_lines(answer, show, "  ")
        for claim in turn.claims:
            status = status_of(claim.citation)
            repeats = (
                f"; repeats {safe_line(claim.repeats, 10)}"
                if claim.repeats and not summarised
                else ""
            )
            yield f"- {claim.id} [{status}{repeats}] {show(claim.text)}"
            if not summarised:
                yield from source_lines(claim, show, "  ")
        # A ruling depends on these two, so they are shortened less than the rest.
        for name, text in (("Concession", turn.concession), ("Crux", turn.crux)):
            if text:
                yield f"- {name}: {self._show(text, max(limit, min(4 * limit, 1000)), part)}"


def _charge(debate: Debate) -> str:
    side = debate.next_side
    if not debate.turns:
        return role_text("opening", side=side)
    opponent = opponent_of(side)
    answering = role_text(
        "answer points" if debate.points else "no points", points=", ".join(debate.points)
    )
    if debate.refuted:
        refuted = ", ".join(debate.refuted)
        answering += " " + role_text("answer refutations", opponent=opponent, refuted=refuted)
    claiming = role_text("new claims" if debate.claims_of(side) else "first claims", side=side)
    parts = [role_text("rebuttal", opponent=opponent, answering=answering, claiming=claiming)]
    if isinstance(debate.moves[-1], AcceptedRuling):
        parts.append(role_text("referee asks"))
    if debate.concession_of(opponent):
        parts.append(role_text("test their concession", opponent=opponent))
    if debate.concession_of(side):
        parts.append(role_text("test your concession"))
    return "\n".join(parts)


def _citation_rules(debate: Debate, has_tools: bool) -> str:
    if has_tools:
        return f"{role_text('cite with tools')} {role_text('weigh runs')}"
    return role_text("cite look-ups") + (f" {role_text('weigh runs')}" if debate.cited_runs else "")


def _referee_notes(debate: Debate) -> Iterator[str]:
    if debate.cited_runs:
        yield role_text("weigh runs")
    unanswered = [
        point
        for side in SIDES
        for point, status in debate.claim_statuses(side).items()
        if status == "refuted"
    ]
    if unanswered:
        yield role_text("unanswered refutations", points=clip(", ".join(unanswered), 200))


def _outcomes(debate: Debate) -> str:
    conceded = " or ".join(side for side in SIDES if debate.concession_of(side))
    return "\n".join(role_text(f"outcome {o}", conceded=conceded) for o in open_outcomes(debate))
