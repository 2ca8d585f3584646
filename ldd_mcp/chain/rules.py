"""The moves of a chain. Each is judged against the chain so far, and gives an event."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ldd_mcp.chain import bugs, red_flags
from ldd_mcp.chain.score import Antithesis, Calibrate, Gate, score
from ldd_mcp.chain.state import (
    BugClosed,
    Chain,
    Outcome,
    Primer,
    Priming,
    Step,
    VerifiedBy,
    product,
)
from ldd_mcp.errors import RuleViolation
from ldd_mcp.runs.run import Proof
from ldd_mcp.text import pluralize, quoted

MAX_STEPS = 200
#: Here a machine saw the work itself. An answer key is still somebody's word.
_SEEN = ("run", "check", "junit")


@dataclass(frozen=True)
class StepMove:
    thesis: str
    prior: float
    antitheses: tuple[Antithesis, ...]
    step_type: str | None = None
    files: tuple[str, ...] = ()
    synthesis: str | None = None
    backtrack_to: int | None = None
    worktrees: tuple[str, ...] = ()
    branch: str | None = None


@dataclass(frozen=True)
class OutcomeMove:
    """A verdict, already reached without the chain, and what the player says about it."""

    verified_by: VerifiedBy = "none"
    correct: bool | None = None
    answer: str | None = None
    ground_truth: str | None = None
    evidence: str | None = None
    detail: str | None = None
    failed_step: int | None = None
    failure_mode: str | None = None
    lesson: str | None = None
    amend: bool = False
    run: str | None = None
    proof: Proof | None = None
    caveat: str | None = None
    command: str | None = None
    commit: str | None = None


def require_open(chain: Chain) -> None:
    if chain.state != "open":
        close = "Call log_outcome, then open" if chain.outcome is None else "Open"
        raise RuleViolation(
            "chain_id",
            f"this chain is {chain.state} and takes no more steps",
            f"{close} a new one with prime_antithesis",
        )


def require_task_type(chain: Chain, task_type: str | None) -> None:
    if task_type not in (None, chain.task_type):
        raise RuleViolation(
            "task_type",
            f"this chain is of type {chain.task_type}, and memory never crosses task types",
            "Leave task_type out, or open a new chain",
        )


def judge_step(
    chain: Chain,
    move: StepMove,
    *,
    at: str,
    gate: Gate,
    calibrate: Calibrate,
    shown: Sequence[Primer],
) -> Step:
    """`shown` holds the primers that the player has seen, with their texts."""
    require_open(chain)
    if len(chain.steps) >= MAX_STEPS:
        raise RuleViolation(
            "chain_id",
            f"a chain takes at most {MAX_STEPS} steps, rejected ones included",
            "Call log_outcome, and go on in a new chain",
        )
    antitheses = bugs.numbered(chain, _with_sources(move.antitheses, shown))
    scored = score(move.prior, antitheses, gate, calibrate)
    kept = _steps_kept(chain, move.backtrack_to)
    # A rejection and the retreat that follows it are one backtrack.
    after_rejection = bool(chain.steps) and chain.steps[-1].decision == "reject"
    retreats = kept < len(chain.path) and not after_rejection
    needed = int(retreats) + int(scored.decision == "reject")
    left = chain.backtracks_left(gate.max_backtracks)
    exhausted = needed > left
    if retreats and not left:
        kept = len(chain.path)
    synthesis = move.synthesis if scored.decision == "revise" else None
    priming = red_flags.priming_for(chain, move.thesis)
    step = Step(
        at=at,
        number=kept + 1,
        thesis=move.thesis,
        prior=move.prior,
        antitheses=antitheses,
        raw=scored.raw,
        predicted=scored.predicted,
        decision=scored.decision,
        joined=not exhausted and (scored.decision == "commit" or synthesis is not None),
        checked=scored.checked,
        synthesis=synthesis,
        step_type=move.step_type or (priming.step_type if priming else None),
        files=move.files or (priming.files if priming else ()),
        backtracks=min(needed, left),
        exhausted=exhausted,
        worktrees=move.worktrees,
        branch=move.branch,
    )
    return replace(step, flags=red_flags.of_step(chain, step, priming))


def before_primers_were_read(step: Step) -> Step:
    """A step primed by the call that logs it has neither skipped nor ignored its primers."""
    unfair = ("unprimed_step", "unanswered_primer")
    return replace(step, flags=tuple(flag for flag in step.flags if flag not in unfair))


def implied_thesis(chain: Chain) -> str:
    """The thesis that a step means when it names none: the one just primed, or held back."""
    primed: dict[str, None] = {}
    last = chain.steps[-1] if chain.steps else None
    for event in chain.events:
        if isinstance(event, Step):
            primed.clear()
        elif isinstance(event, Priming) and not (last and event.thesis == last.thesis):
            primed[event.thesis] = None
    if last and last.held_back:
        primed[last.thesis] = None
    if len(primed) == 1:
        return next(iter(primed))
    waiting = f"{len(primed)} are" if primed else "none is"
    raise RuleViolation(
        "thesis",
        f"may be left out only when one primed or held-back thesis is waiting, and {waiting}",
        "Write it out",
    )


def _steps_kept(chain: Chain, backtrack_to: int | None) -> int:
    length = len(chain.path)
    if backtrack_to is not None and backtrack_to > length:
        raise RuleViolation(
            "backtrack_to",
            f"the chain has {pluralize(length, 'step')}",
            f"Give the number of steps to keep, from 0 to {length}",
        )
    return length if backtrack_to is None else backtrack_to


def _with_sources(
    antitheses: Sequence[Antithesis], shown: Sequence[Primer]
) -> tuple[Antithesis, ...]:
    """Mark each antithesis that rewords a primer, and require one that is independent."""
    known = [primer.id for primer in shown]
    traced = []
    for index, antithesis in enumerate(antitheses):
        if antithesis.primer_id not in (None, *known):
            raise RuleViolation(
                f"antitheses[{index}].primer_id",
                f"this chain was shown no primer {quoted(antithesis.primer_id or '', 60)}",
                f"Use one of {', '.join(known[-8:])}, or leave it out" if known else "Leave it out",
            )
        traced.append(replace(antithesis, echo_of=red_flags.echoed(antithesis.text, shown)))
    if not any(antithesis.independent for antithesis in traced):
        echo = next((a.echo_of for a in traced if a.echo_of and not a.primer_id), None)
        raise RuleViolation(
            "antitheses",
            "at least one must be independent: not blank, with no primer_id, and no rewording of "
            + (f"a primer (one rewords {echo})" if echo else "a primer"),
            "Add your own concrete way in which this thesis could be wrong",
        )
    return tuple(traced)


def require_step(chain: Chain, failed_step: int | None) -> None:
    if failed_step is not None and chain.step_numbered(failed_step) is None:
        length = len(chain.path)
        raise RuleViolation(
            "failed_step",
            f"the chain has {pluralize(length, 'step')}",
            f"Name one from 1 to {length}, or leave it out" if length else "Leave it out",
        )


def judge_outcome(chain: Chain, move: OutcomeMove, *, at: str) -> Outcome | None:
    """The outcome that now stands, or None if the move adds nothing to the last one."""
    require_step(chain, move.failed_step)
    last = chain.outcome
    outcome = _with_verdict(last or _prediction(chain), move)
    if outcome.correct and move.failed_step is not None:
        raise RuleViolation(
            "failed_step", "the verdict is that the chain was right", "Leave failed_step out"
        )
    outcome = replace(
        outcome,
        answer=move.answer if outcome.answer is None else outcome.answer,
        evidence=outcome.evidence or move.evidence,
        failed_step=move.failed_step or outcome.failed_step,
        failure_mode=move.failure_mode or outcome.failure_mode,
        lesson=move.lesson or outcome.lesson,
    )
    return None if outcome == last else replace(outcome, at=at)


def _prediction(chain: Chain) -> Outcome:
    """The prediction, fixed before any verdict. A chain without steps predicted nothing."""
    frozen = Outcome("", "none", flags=red_flags.of_outcome(chain))
    if not chain.tested:
        return frozen
    predicted = product(step.predicted for step in chain.tested)
    return replace(frozen, predicted=predicted, raw=product(step.raw for step in chain.tested))


def _with_verdict(last: Outcome, move: OutcomeMove) -> Outcome:
    if move.correct is None:
        return last
    agrees = move.correct == last.correct
    # A self-reported verdict adds nothing to the one that is already recorded.
    if agrees and move.verified_by == "reported":
        return last
    if last.verified_by in _SEEN and move.verified_by not in _SEEN:
        if agrees:
            return last
        raise RuleViolation(
            "run",
            f"a machine saw that this chain was {'right' if last.correct else 'wrong'}, "
            "and only a machine can overturn that",
            "Send amend: true with evidence and a run that shows it; "
            "a new attempt at the task is a new chain",
        )
    if move.verified_by == "reported" and not move.evidence:
        raise RuleViolation(
            "evidence",
            "`correct` is your own word, so it needs evidence",
            "Say what you ran or read, and what it showed",
        )
    if last.correct is not None and not agrees:
        if not (move.amend and move.evidence):
            raise RuleViolation(
                "evidence" if move.amend else "amend",
                f"this chain is on record as {'right' if last.correct else 'wrong'}",
                "If that verdict was mistaken, send amend: true with evidence; "
                "a new attempt at the task is a new chain",
            )
        # The earlier verdict's explanation no longer applies.
        last = replace(last, amends=True, failed_step=None, failure_mode=None, lesson=None)
    return replace(
        last,
        verified_by=move.verified_by,
        correct=move.correct,
        answer=last.answer if move.answer is None else move.answer,
        ground_truth=move.ground_truth,
        evidence=move.evidence or last.evidence,
        detail=move.detail,
        run=move.run,
        proof=move.proof,
        caveat=move.caveat,
        command=move.command,
        commit=move.commit,
    )


def judge_bug_closing(
    chain: Chain, number: int, *, reason: str | None, run: str | None, at: str
) -> BugClosed | None:
    """None if that bug is closed already."""
    if number in bugs.closings(chain):
        return None
    still_open = [str(bug.number) for bug in bugs.open_bugs(chain)]
    if str(number) not in still_open:
        raise RuleViolation(
            "close_bug",
            f"this chain has no open bug {number}",
            f"Give one of {', '.join(still_open)}" if still_open else "cot_health lists open bugs",
        )
    return BugClosed(at, number, reason, run)
