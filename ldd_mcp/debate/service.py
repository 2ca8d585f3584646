"""Opening, loading and moving a debate. Every player's moves come through here."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

from ldd_mcp.debate import record_format, rules
from ldd_mcp.debate.moves import Answer, Claim, Role, Ruling, Turn
from ldd_mcp.debate.record_format import TokensUsed, from_record
from ldd_mcp.debate.state import Citation, CitedRun, Debate, Framing
from ldd_mcp.errors import LddError
from ldd_mcp.runs import storage as run_storage
from ldd_mcp.store import records
from ldd_mcp.store.records import Record
from ldd_mcp.text import Json
from ldd_mcp.verify.citations import check_citation, check_output, cited_run_id
from ldd_mcp.verify.cited_files import Sources, split_place
from ldd_mcp.words.similarity import overlap
from ldd_mcp.workspace import Workspace

_MAX_EARLIER = 3
_SAME_QUESTION, _NEAR_QUESTION = 0.7, 0.4


class MovedOn(LddError):
    """A move was made for a state that the debate has since left."""


def start(workspace: Workspace, framing: Framing) -> Debate:
    rules.check_framing(framing)
    with workspace.store.write() as db:
        head = record_format.to_head(framing)
        return from_record(records.create(db, "debate", framing.question, head))


def load(workspace: Workspace, debate_id: str) -> Debate:
    return from_record(load_record(workspace, debate_id))


def load_record(workspace: Workspace, debate_id: str) -> Record:
    with workspace.store.read() as db:
        return records.load(db, debate_id, "debate")


def submit(
    workspace: Workspace,
    debate_id: str,
    move: Turn | Ruling,
    seen: Debate | None = None,
    role: Role | None = None,
) -> Debate:
    """Judge and store a move. `seen` and `role` are its player's state and part, if known."""
    kind = "turn" if isinstance(move, Turn) else "ruling"
    call = records.fingerprint(f"{kind} by {role}" if role else kind, move.model_dump())
    # Only a client resends a call, and a client never passes `seen`.
    may_repeat = seen is None
    if seen is None:
        with workspace.store.read() as db:
            seen = from_record(records.load(db, debate_id, "debate"))
            if records.saved_result(db, debate_id, call) is not None:
                return seen
    if role:
        rules.check_role(seen, role, move)
    moved = rules.apply(seen, move, _citations(workspace, move))
    with workspace.store.write() as db:
        current = from_record(records.load(db, debate_id, "debate"))
        if may_repeat and records.saved_result(db, debate_id, call) is not None:
            return current
        if len(current.moves) != len(seen.moves):
            raise MovedOn(
                f"{kind}: the debate moved on while this {kind} was being made, so it was not "
                "stored. Send debate_id alone to see where it stands."
            )
        records.append(db, debate_id, record_format.to_event(moved.moves[-1]), state=moved.state)
        for run in set(moved.cited_runs) - set(seen.cited_runs):
            run_storage.cite(db, run.id, debate_id)
        # The result is rebuilt from the state, so only the call's fingerprint is kept.
        records.save_result(db, debate_id, call, {})
    return moved


def _citations(workspace: Workspace, move: Turn | Ruling) -> list[Citation]:
    sources_in = cache(Sources)
    cited = rules.cited(move) if isinstance(move, Turn) else []
    return [_citation(workspace, sources_in, each) for each in cited]


def _citation(
    workspace: Workspace, sources_in: Callable[[Path], Sources], cited: Claim | Answer
) -> Citation:
    run_id = cited_run_id(cited.source)
    if run_id is None:
        project = workspace.project
        worktree = project.worktree_of(split_place(cited.source or "")[0]) or project
        check = check_citation(sources_in(worktree.root), cited.source, cited.quote)
        return Citation(check.status, check.line, check.reason)
    with workspace.store.read() as db:
        run = run_storage.find(db, run_id)
    check = check_output(run.output if run else None, cited.quote)
    citation = Citation(check.status, reason=check.reason)
    if run and check.status == "verified":
        return replace(citation, run=CitedRun(run.id, run.command_line, run.ending))
    return citation


def record_usage(workspace: Workspace, debate_id: str, tokens: int) -> None:
    """Store the tokens that a model used, refused moves included. The budget spans all calls."""
    with workspace.store.write() as db:
        if record := records.find(db, debate_id):
            event = record_format.to_event(TokensUsed(tokens))
            records.append(db, debate_id, event, state=record.state)


def earlier(workspace: Workspace, debate: Debate) -> list[Json]:
    """Other debates on the same question, closed ones first. None of their text is given."""
    with workspace.store.read() as db:
        rows = db.execute(
            "SELECT id, state, opened_at, json_extract(head, '$.question', '$.side_a', '$.side_b') "
            "FROM records WHERE kind = 'debate' AND id != ? "
            "ORDER BY state = 'open', opened_at DESC",
            (debate.id,),
        )
        same = (
            {"debate_id": debate_id, "state": state, "opened_at": opened_at}
            for debate_id, state, opened_at, texts in rows
            if _same_question(debate.framing, *json.loads(texts))
        )
        return list(islice(same, _MAX_EARLIER))


def _same_question(framing: Framing, question: str, side_a: str, side_b: str) -> bool:
    similarity = overlap(framing.question, question)
    if similarity < _NEAR_QUESTION:
        return False
    sides = overlap(f"{framing.side_a}\n{framing.side_b}", f"{side_a}\n{side_b}")
    # A reworded question counts if its sides are the same too, in either order.
    return similarity >= _SAME_QUESTION or (similarity + sides) / 2 >= _SAME_QUESTION
