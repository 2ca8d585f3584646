"""Judges a dialogue's moves. Each function gives the events to store, or raises."""

from collections.abc import Collection, Sequence

from ldd_mcp.dialogue.moves import Comparison, DialogueMove, Extraction, StatedPosition
from ldd_mcp.dialogue.state import (
    AssumptionNoted,
    Contradiction,
    ContradictionResolved,
    Dialogue,
    DialogueClosed,
    DialogueEvent,
    MessageAnalysed,
    MessageReceived,
    Position,
    PositionTaken,
    QuestionAsked,
    SummaryWritten,
)
from ldd_mcp.dialogue.text_checks import is_repeat, may_restate
from ldd_mcp.errors import RuleViolation
from ldd_mcp.text import quoted

_IDS_NAMED = 12


def summary_due(turn: int, every: int) -> bool:
    return turn > 0 and turn % every == 0


def is_retry(dialogue: Dialogue, move: DialogueMove) -> bool:
    """Whether `move` sends again a message whose question never came."""
    return (
        dialogue.owes_question
        and move.message == dialogue.turns[-1].message
        and (move.question is None or _already_asked(dialogue, dialogue.turn, move.question))
    )


def judge_move(
    dialogue: Dialogue, move: DialogueMove, *, every: int, retry: bool = False
) -> list[DialogueEvent]:
    """A new turn, or with `retry` more about the last one."""
    turn = dialogue.turn if retry else dialogue.turn + 1
    events: list[DialogueEvent] = []
    if move.question and not _already_asked(dialogue, turn, move.question):
        events.append(QuestionAsked(turn - 1, move.question))
    if not retry:
        events.append(MessageReceived(move.message, move.mode))
    if move.positions or move.assumptions or move.resolves:
        _check_resolves(dialogue, move.resolves)
        events.append(
            _analyse(dialogue, turn, move.positions, move.assumptions, move.resolves, False)
        )
    if move.summary:
        # A caller learns that a summary is due from a result, so it comes with the next turn.
        late = summary_due(turn - 1, every)
        events.append(SummaryWritten(turn - 1 if late else turn, move.summary))
    if move.close:
        events.append(DialogueClosed(turn))
    return events


def judge_stages(
    dialogue: Dialogue, turn: int, extraction: Extraction, comparison: Comparison | None = None
) -> MessageAnalysed:
    """What the model's first two stages found, judged by the same rules as a caller's move."""
    earlier = {position.id: position for position in dialogue.positions_before(turn)}
    texts = label_new_positions(extraction)
    links = comparison.links if comparison else ()
    for at, link in enumerate(links):
        if link.new not in texts:
            rule = f"{quoted(link.new, 40)} is not a new position"
            raise RuleViolation(f"links[{at}].new", rule, _choose_from(texts))
        _check_earlier(dialogue, earlier, f"links[{at}].earlier", link.earlier)
    stated = []
    for label, text in texts.items():
        own = [link for link in links if link.new == label]
        # A model sometimes reports that a repeated position contradicts itself.
        against = {
            link.earlier: link.reason
            for link in own
            if link.relation == "contradicts" and not is_repeat(text, earlier[link.earlier].text)
        }
        own = [link for link in own if link.earlier not in against]
        refines = next((link.earlier for link in own if link.relation == "refines"), None)
        restated = (earlier[link.earlier].text for link in own if link.relation == "restates")
        stated.append(
            StatedPosition(
                text=next((old for old in restated if may_restate(text, old)), text),
                refines=refines,
                contradicts=tuple(against),
                reason=" ".join(dict.fromkeys(filter(None, against.values())))[:1000] or None,
            )
        )
    # Unknown ids in `resolves` are ignored here: refusing them would lose the turn's positions.
    return _analyse(dialogue, turn, stated, extraction.assumptions, extraction.resolves, True)


def label_new_positions(extraction: Extraction) -> dict[str, str]:
    """New positions have no ids until they are merged, so a comparison calls them n1, n2…"""
    return {f"n{n}": text for n, text in enumerate(dict.fromkeys(extraction.positions), 1)}


def _already_asked(dialogue: Dialogue, turn: int, question: str) -> bool:
    return " ".join(question.split()) in " ".join((dialogue.question_before(turn) or "").split())


def _analyse(
    dialogue: Dialogue,
    turn: int,
    stated: Sequence[StatedPosition],
    assumptions: Sequence[str],
    resolves: Sequence[str],
    by_model: bool,
) -> MessageAnalysed:
    earlier = {position.id: position for position in dialogue.positions_before(turn)}
    for at, position in enumerate(stated):
        _check_links(dialogue, earlier, f"positions[{at}]", position)
    withdrawn = [position_id for position_id in earlier if position_id in resolves]
    taken = _assign_ids(dialogue, stated, earlier, withdrawn)
    successors = {new.refines: new.id for new in taken if new.refines}
    withdrawn = [position_id for position_id in withdrawn if position_id not in successors]
    endings = {old: f"{old} was withdrawn" for old in withdrawn}
    endings |= {old: f"{old} was refined into {new}" for old, new in successors.items()}

    resolved, open_pairs = [], set()
    for old in dialogue.unresolved:
        how = endings.get(old.earlier) or endings.get(old.later)
        if how or old.id in resolves:
            resolved.append(ContradictionResolved(old.id, f"{how or 'reconciled'} in turn {turn}"))
        else:
            open_pairs.add(frozenset((old.earlier, old.later)))
    found: list[Contradiction] = []
    for position, new in zip(stated, taken, strict=True):
        for named in position.contradicts:
            other = successors.get(named, named)
            pair = frozenset((other, new.id))
            if len(pair) == 2 and pair not in open_pairs and other not in withdrawn:
                open_pairs.add(pair)
                number = len(dialogue.contradictions) + len(found) + 1
                found.append(Contradiction(f"x{number}", other, new.id, turn, position.reason))
    new_assumptions, repeated_assumptions = _match_assumptions(dialogue, turn, assumptions)
    return MessageAnalysed(
        turn,
        by_model,
        positions=tuple(taken),
        assumptions=new_assumptions,
        repeated_assumptions=repeated_assumptions,
        contradictions=tuple(found),
        withdrawn=tuple(withdrawn),
        examined=tuple(known.id for known in dialogue.unexamined if known.id in resolves),
        resolved=tuple(resolved),
    )


def _assign_ids(
    dialogue: Dialogue,
    stated: Sequence[StatedPosition],
    earlier: dict[str, Position],
    withdrawn: list[str],
) -> list[PositionTaken]:
    """Give each position the id of the one that it repeats, or else a new one."""
    replaced = {
        new.refines
        for new in stated
        if new.refines and not _identical(new.text, earlier[new.refines].text)
    }
    staying = {p.id: p.text for p in dialogue.live if p.id not in replaced.union(withdrawn)}
    count, taken = len(dialogue.positions), []
    for new in stated:
        repeated = (
            known
            for known, text in staying.items()
            if known not in new.contradicts and is_repeat(new.text, text)
        )
        new_id = next(repeated, None)
        if new_id is None:
            count += 1
            new_id = f"p{count}"
            staying[new_id] = new.text
        taken.append(
            PositionTaken(new_id, new.text, new.refines if new.refines in replaced else None)
        )
    return taken


def _match_assumptions(
    dialogue: Dialogue, turn: int, texts: Sequence[str]
) -> tuple[tuple[AssumptionNoted, ...], tuple[str, ...]]:
    """The assumptions that are new, and the ids of those that were stated before."""
    known = {assumption.id: assumption.text for assumption in dialogue.assumptions}
    new, repeated = [], []
    for text in texts:
        if same := next((each for each, old in known.items() if is_repeat(text, old)), None):
            repeated.append(same)
        else:
            new.append(AssumptionNoted(f"a{len(known) + 1}", text, turn))
            known[new[-1].id] = text
    return tuple(new), tuple(dict.fromkeys(repeated))


def _identical(first: str, second: str) -> bool:
    return first.split() == second.split()


def _check_links(
    dialogue: Dialogue, earlier: dict[str, Position], field: str, new: StatedPosition
) -> None:
    if new.refines:
        _check_earlier(dialogue, earlier, f"{field}.refines", new.refines)
    for named in new.contradicts:
        _check_earlier(dialogue, earlier, f"{field}.contradicts", named)
        if named == new.refines:
            raise RuleViolation(
                f"{field}.contradicts",
                f"a position cannot both refine and contradict {named}",
                "Keep refines if it takes that position's place, or contradicts if both stand",
            )
        if _identical(new.text, earlier[named].text):
            raise RuleViolation(
                f"{field}.contradicts",
                f"this is {named} word for word, and a position cannot contradict itself",
                "Name another position, or drop contradicts",
            )


def _check_earlier(
    dialogue: Dialogue, earlier: dict[str, Position], field: str, named: str
) -> None:
    if named in earlier:
        return
    gone = next((p for p in dialogue.positions if p.id == named and not p.live), None)
    if gone:
        fate = f"replaced by {gone.replaced_by}" if gone.replaced_by else "withdrawn"
        rule = f"{named} was {fate}, and only a live position may be named"
    else:
        rule = f"{quoted(named, 40)} is not a position from an earlier turn"
    raise RuleViolation(field, rule, _choose_from(earlier))


def _check_resolves(dialogue: Dialogue, resolves: Sequence[str]) -> None:
    # Settling a thing twice does no harm, so only an id that never existed is refused.
    known = {
        *(position.id for position in dialogue.positions),
        *(assumption.id for assumption in dialogue.assumptions),
        *(found.id for found in dialogue.contradictions),
    }
    for at, named in enumerate(resolves):
        if named not in known:
            unsettled = [position.id for position in dialogue.live]
            unsettled += [assumption.id for assumption in dialogue.unexamined]
            unsettled += [found.id for found in dialogue.unresolved]
            raise RuleViolation(
                f"resolves[{at}]",
                f"{quoted(named, 40)} is no contradiction, position or assumption of this dialogue",
                _choose_from(unsettled),
            )


def _choose_from(ids: Collection[str]) -> str:
    if not ids:
        return "Leave it out, since there is none yet"
    some = "such as" if len(ids) > _IDS_NAMED else "from"
    return f"Use an id {some} {', '.join(list(ids)[-_IDS_NAMED:])}, or leave it out"
