"""The next speaker's prompt: complete in itself, and as whole as the room allows."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from ldd_mcp import guides
from ldd_mcp.debate.report import backing, flat, standing
from ldd_mcp.debate.rules import open_outcomes
from ldd_mcp.debate.state import Debate, Ruled, Spoken, other
from ldd_mcp.text import MAX_TEXT, clip

# Masking can lengthen a text.
_WHOLE = 2 * MAX_TEXT


@dataclass(frozen=True)
class Prompt:
    text: str
    cut: tuple[str, ...]
    """What was shortened, in words for the caller."""


@dataclass(frozen=True)
class _View:
    """How much is shown. Lengths are characters for each text."""

    whole_turns: int
    """The latest turns, given in full form."""
    summarised_turns: int
    """How many turns before those are summarised. Any before that are left out."""
    summary: int = 320
    framing: int = _WHOLE
    newest: int = _WHOLE
    with_sources: bool = True


def wording(section: str, **values: object) -> str:
    return guides.fill(guides.sections("dialectic/references/roles.md")[section], **values)


def reply_shape(debate: Debate) -> str:
    if debate.speaker == "referee":
        return wording("ruling", choices=" or ".join(open_outcomes(debate)))
    if not debate.turns:
        return wording("turn", shape=wording("opening shape"))
    point = debate.points[0] if debate.points else f"{other(debate.next_side)}1"
    return wording("turn", shape=wording("rebuttal shape", point=point))


def prompt(debate: Debate, fits: Callable[[Prompt], bool], reply: str | None = None) -> Prompt:
    """The fullest prompt that fits. It ends in `reply`, by default the shape of the next move.

    Older turns give way first, then a long framing. The newest turn is shortened only when it
    alone is too large, and the charge and the reply's shape never are.
    """
    writer = _Writer(debate, reply_shape(debate) if reply is None else reply)
    turns = len(debate.turns)
    view = _View(whole_turns=turns, summarised_turns=turns)
    if fits(whole := writer.write(view)):
        return whole
    for name, least in (
        ("whole_turns", min(turns, 1)),
        ("framing", 2500),
        ("summary", 60),
        ("framing", 600),
        ("summarised_turns", 0),
        ("framing", 200),
    ):
        view, found = _shrunk(view, name, least, lambda view: fits(writer.write(view)))
        if found:
            return writer.write(view)
    # The newest turn cannot be whole, so it no longer takes all of the others' room.
    for fallback, least in (
        (replace(view, framing=600, summarised_turns=2), 200),
        (view, 60),
        (replace(view, framing=100, with_sources=False), 1),
    ):
        view, found = _shrunk(fallback, "newest", least, lambda view: fits(writer.write(view)))
        if found:
            break
    return writer.write(view)


def _shrunk(
    view: _View, name: str, least: int, fits: Callable[[_View], bool]
) -> tuple[_View, bool]:
    """`view` with one measure as large as fits, else at its least."""

    def at(value: int) -> _View:
        change: dict[str, Any] = {name: value}
        return replace(view, **change)

    if not fits(at(least)):
        return at(least), False
    larger = range(least + 1, getattr(view, name) + 1)
    return at(least + bisect_left(larger, True, key=lambda value: not fits(at(value)))), True


class _Writer:
    """Every player's text goes last on a line that we begin, so it cannot forge a status."""

    def __init__(self, debate: Debate, reply: str) -> None:
        self._debate, self._reply = debate, reply
        self._flat = lru_cache(maxsize=None)(flat)
        self._cut: dict[str, str] = {}

    def write(self, view: _View) -> Prompt:
        debate = self._debate
        self._cut = {}
        framing = "\n".join(self._framing(view.framing))
        exchange = "\n".join(self._exchange(view)) or "Nothing yet."
        if self._cut:
            exchange += "\n" + wording("shortened", debate_id=debate.id)
        slots = {"framing": framing, "exchange": exchange, "reply": self._reply}
        if debate.speaker == "referee":
            floor = wording(f"floor {debate.turns[-1].floor}")
            text = wording("referee", floor=floor, outcomes=_outcomes(debate), **slots)
        else:
            number, side = len(debate.turns) + 1, debate.next_side
            text = wording("debater", side=side, number=number, charge=_charge(debate), **slots)
        return Prompt(text, tuple(f"prompt: {note}" for note in self._cut.values()))

    def _show(self, text: str, limit: int, part: str) -> str:
        line = self._flat(text)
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
            yield wording("human owned")

    def _exchange(self, view: _View) -> Iterator[str]:
        last = len(self._debate.turns)
        summarised = last - view.whole_turns
        dropped = max(0, summarised - view.summarised_turns)
        if dropped:
            self._cut["dropped"] = f"turns up to {dropped} are left out"
            yield f"Turns up to {dropped} are left out."
        if not view.with_sources:
            self._cut["sources"] = "the newest turn's steelman, sources and quotes are left out"
        number = 0
        for move in self._debate.moves:
            number += isinstance(move, Spoken)
            if number <= dropped:
                continue
            limit, part = view.newest, "the newest turn is too large, and is"
            if number <= summarised:
                limit, part = view.summary, "older turns are"
            if isinstance(move, Ruled):
                yield f"The referee ruled continue: {self._show(move.grounds, limit, part)}"
            elif number <= summarised:
                self._cut["summarised"] = f"turns up to {summarised} are summarised"
                yield f"Turn {number}, side {move.side}, in summary"
                yield from self._turn(move, limit, part, brief=True)
            else:
                yield f"Turn {number}, side {move.side}"
                yield from self._turn(move, limit, part, brief=not view.with_sources)

    def _turn(self, turn: Spoken, limit: int, part: str, *, brief: bool) -> Iterator[str]:
        def show(text: str) -> str:
            return self._show(text, limit, part)

        if turn.steelman and not brief:
            yield f"- Steelman: {show(turn.steelman)}"
        for answer in turn.answers:
            checked = f" [{standing(answer.citation)}]" if answer.citation else ""
            yield f"- {answer.stance.capitalize()}s {answer.point}{checked}: {show(answer.text)}"
            if not brief:
                yield from backing(answer, show, "  ")
        for claim in turn.claims:
            status = claim.citation.status if brief else standing(claim.citation)
            repeats = f"; repeats {flat(claim.repeats, 10)}" if claim.repeats and not brief else ""
            yield f"- {claim.id} [{status}{repeats}] {show(claim.text)}"
            if not brief:
                yield from backing(claim, show, "  ")
        # A ruling rests on these, so they outlast the rest.
        for name, text in (("Concession", turn.concession), ("Crux", turn.crux)):
            if text:
                yield f"- {name}: {self._show(text, max(limit, min(4 * limit, 1000)), part)}"


def _charge(debate: Debate) -> str:
    side = debate.next_side
    if not debate.turns:
        return wording("opening", side=side)
    opponent = other(side)
    answering = wording(
        "answer points" if debate.points else "no points", points=", ".join(debate.points)
    )
    parts = [wording("rebuttal", side=side, opponent=opponent, answering=answering)]
    if isinstance(debate.moves[-1], Ruled):
        parts.append(wording("referee asks"))
    if debate.concession_of(opponent):
        parts.append(wording("test their concession", opponent=opponent))
    if debate.concession_of(side):
        parts.append(wording("test your concession"))
    return "\n".join(parts)


def _outcomes(debate: Debate) -> str:
    conceded = " or ".join(side for side in ("A", "B") if debate.concession_of(side))
    return "\n".join(wording(f"outcome {o}", conceded=conceded) for o in open_outcomes(debate))
