"""A line of the `ldd_trace` tool's `cot_traces.jsonl`, as a chain.

Its scores, decisions and verdict are kept as recorded. Its antitheses were never settled, so they
stay open and teach nothing; that tool counted them as failure modes, its own primers included.
"""

import hashlib
import json
import re
from dataclasses import dataclass, replace
from typing import Annotated, Any

from annotated_types import Interval

from ldd_mcp.chain.score import Antithesis, Decision, Impact, Probability
from ldd_mcp.chain.state import MAX_BACKTRACKS, Chain, Outcome, Step, VerifiedBy
from ldd_mcp.store.codec import decode
from ldd_mcp.text import Json, one_line, pluralize
from ldd_mcp.transfer import validate

AGENT = "ldd_trace"

_PRIMER = "ldd_trace_primer"
_PRIMER_WORDING = re.compile(r"(?:Historical failure mode|Calibration drift) in .{1,200}? chains")
# That tool gives up on a chain that needs more.
_BACKTRACK_BUDGET = 3


@dataclass(frozen=True)
class _Antithesis:
    content: str
    prob_applies: Probability
    impact: Impact
    source: str = "independent"


@dataclass(frozen=True)
class _Step:
    thesis: str
    thesis_prior: Probability
    predicted_correct: Probability
    decision: Decision
    antitheses: tuple[_Antithesis, ...] = ()
    synthesis: str | None = None
    timestamp: str | None = None


@dataclass(frozen=True)
class _Trace:
    task: str
    task_type: str
    steps: tuple[_Step, ...]
    ground_truth: Any = None
    final_answer: Any = None
    predicted_chain_correct: Probability | None = None
    actual_correct: bool | None = None
    backtrack_count: Annotated[float, Interval(ge=0, le=MAX_BACKTRACKS)] = 0
    """A data frame saves 2 as 2.0."""
    terminal: str | None = None
    started_at: str | None = None
    ended_at: str | None = None


def is_trace(data: Json) -> bool:
    return "steps" in data or "task" in data


def to_chain(data: Json) -> Chain:
    trace = decode(_Trace, validate.sanitize_json(data), strict=True)
    validate.require_short(trace.task, "task")
    at = opened = _opened(trace)
    steps: list[Step] = []
    length = 0
    for index, old in enumerate(trace.steps):
        where = f"steps[{index}]"
        validate.require_step_limits(index + 1, len(old.antitheses), where)
        at = validate.parse_timestamp(old.timestamp, f"{where}.timestamp") if old.timestamp else at
        steps.append(_step(old, length + 1, at, f"{where}."))
        length += steps[-1].joined
    if steps:
        # That tool drops a rejected step and keeps only a count, which the last step carries.
        gave_up = trace.actual_correct is None and trace.backtrack_count > _BACKTRACK_BUDGET
        steps[-1] = replace(steps[-1], backtracks=int(trace.backtrack_count), exhausted=gave_up)
    at = validate.parse_timestamp(trace.ended_at, "ended_at") if trace.ended_at else at
    task_type = validate.checked_label(trace.task_type, "task_type")
    outcome = _outcome(trace, at, has_path=length > 0)
    chain = Chain("", trace.task, task_type, AGENT, opened, (*steps, outcome))
    return replace(chain, id=_content_id(chain, outcome))


def _opened(trace: _Trace) -> str:
    times = (trace.started_at, *(step.timestamp for step in trace.steps), trace.ended_at)
    return validate.parse_timestamp(next(filter(None, times), ""), "started_at")


def _step(old: _Step, number: int, at: str, where: str) -> Step:
    validate.require_short(old.thesis, f"{where}thesis")
    validate.require_short(old.synthesis, f"{where}synthesis")
    antitheses = tuple(
        _antithesis(each, f"{where}antitheses[{index}].")
        for index, each in enumerate(old.antitheses)
    )
    synthesis = old.synthesis if old.decision == "revise" and old.synthesis != old.thesis else None
    # A failed chain is recalled by its last claim, which must not hold a primer's text.
    if synthesis and _quotes_a_primer(synthesis, antitheses):
        synthesis = None
    return Step(
        at=at,
        number=number,
        thesis=old.thesis,
        prior=old.thesis_prior,
        antitheses=antitheses,
        raw=old.predicted_correct,
        predicted=old.predicted_correct,
        decision=old.decision,
        joined=old.decision != "reject",
        synthesis=synthesis or None,
    )


def _antithesis(old: _Antithesis, where: str) -> Antithesis:
    validate.require_short(old.content, f"{where}content")
    antithesis = Antithesis(old.content, old.prob_applies, old.impact)
    if old.source == "primer":
        return replace(antithesis, primer_id=_PRIMER)
    return (
        replace(antithesis, echo_of=_PRIMER) if _PRIMER_WORDING.search(old.content) else antithesis
    )


def _quotes_a_primer(text: str, antitheses: tuple[Antithesis, ...]) -> bool:
    primers = (each.text.strip() for each in antitheses if each.source)
    return bool(_PRIMER_WORDING.search(text)) or any(words and words in text for words in primers)


def _outcome(trace: _Trace, at: str, *, has_path: bool) -> Outcome:
    answer, truth = _as_text(trace.final_answer), _as_text(trace.ground_truth)
    validate.require_short(answer, "final_answer")
    validate.require_short(truth, "ground_truth")
    predicted = trace.predicted_chain_correct if has_path else None
    verified_by: VerifiedBy = "reported" if truth is None else "ground_truth"
    detail = None
    if trace.actual_correct is None:
        verified_by = "none"
        if trace.terminal:
            backtracks = pluralize(int(trace.backtrack_count), "backtrack")
            detail = f"ldd_trace ended it as {one_line(trace.terminal, 40)}, after {backtracks}."
    return Outcome(
        at, verified_by, trace.actual_correct, predicted, predicted, answer, truth, detail=detail
    )


def _as_text(value: Any) -> str | None:
    return value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)


def _content_id(chain: Chain, outcome: Outcome) -> str:
    """A digest of the chain's content, so that it is the same after the file is saved again.

    A change here would make every chain that is already imported look new.
    """
    steps = [
        [step.at, step.thesis, step.synthesis, step.prior, step.predicted, step.decision]
        + [(each.text, each.probability, each.impact, each.source) for each in step.antitheses]
        for step in chain.steps
    ]
    opening = [chain.task, chain.task_type, chain.opened_at, chain.backtracks]
    verdict = [outcome.correct, outcome.predicted, outcome.answer, outcome.ground_truth]
    content = json.dumps([opening, steps, verdict, outcome.at, outcome.detail])
    return "c_" + hashlib.blake2b(content.encode(), digest_size=6).hexdigest()
