"""What each chain tool answers, with the `next` sentence that ends it."""

from collections.abc import Iterable, Sequence

from ldd_mcp.chain import learning, report
from ldd_mcp.chain.score import Antithesis, Gate, Score, dominant
from ldd_mcp.chain.state import Chain, Primer, Step
from ldd_mcp.text import Json


def of_primers(primers: Iterable[Primer]) -> list[Json]:
    return [
        {"id": primer.id, "kind": primer.kind, "text": primer.text}
        | ({"failure_mode": primer.failure_mode} if primer.failure_mode else {})
        for primer in primers
    ]


def of_synthesis(scored: Score, antitheses: Sequence[Antithesis], gate: Gate) -> Json:
    return {
        "raw": scored.raw,
        "predicted": scored.predicted,
        "decision": scored.decision,
        **_dominant(antitheses),
        "next": _after_synthesis(scored, antitheses, gate),
    }


def of_step(chain: Chain, step: Step, gate: Gate) -> Json:
    """Without `next`, which also depends on what was primed."""
    return {
        "step": step.number,
        "raw": step.raw,
        "predicted": step.predicted,
        "decision": step.decision,
        "chain_predicted": chain.predicted,
        "backtracks_left": chain.backtracks_left(gate.max_backtracks),
        "state": chain.state,
        "flags": list(step.flags),
        **(_dominant(step.antitheses) if step.held_back else {}),
    }


def of_outcome(chain: Chain) -> Json:
    outcome = chain.outcome
    assert outcome is not None
    result = {
        "correct": outcome.correct,
        "verified_by": outcome.verified_by,
        "proof": outcome.proof,
        "command": outcome.command,
        "commit": outcome.commit and outcome.commit[:8],
        "predicted": outcome.predicted,
        "state": chain.state,
        "detail": outcome.detail or None,
        "flags": list(outcome.flags) or None,
        "open_bugs": report.bug_outlines(chain) or None,
        "next": _after_outcome(chain),
    }
    if result["open_bugs"]:
        result["next"] = f"{result['next']} Tell the user of open_bugs, or fix and close_bug each."
    return {name: value for name, value in result.items() if value is not None}


def of_closed_bug(chain: Chain, number: int) -> Json:
    return {
        "closed_bug": number,
        "state": chain.state,
        "open_bugs": report.bug_outlines(chain),
        "next": "That bug is no longer listed. The chain's verdict is unchanged.",
    }


def _dominant(antitheses: Sequence[Antithesis]) -> Json:
    top = dominant(antitheses)
    if top is None:
        return {}
    shown = {"text": top.text, "probability": top.probability, "impact": top.impact}
    return {"dominant": shown | ({"primer_id": top.primer_id} if top.primer_id else {})}


def after_priming(primers: Sequence[Primer]) -> str:
    kinds = {primer.kind for primer in primers}
    if "refuted" in kinds:
        return (
            "This chain already rejected that thesis: take another, or log_step with new evidence."
        )
    if "lesson" in kinds:
        return (
            "Follow each lesson that applies. Then call log_step with each as an antithesis "
            "(primer_id), plus one of your own."
        )
    if primers:
        return (
            "Call log_step with your prior, an antithesis of your own, and any primer that applies."
        )
    return (
        "Nothing on record resembles this: call log_step with your prior and your own antithesis."
    )


def _after_synthesis(scored: Score, antitheses: Sequence[Antithesis], gate: Gate) -> str:
    if scored.decision == "commit":
        return "This would commit: record it with log_step."
    if scored.decision == "reject":
        return "This would be rejected: record it with log_step, and take another thesis."
    return _revision(scored.raw, scored.checked, antitheses, gate)


def after_step(step: Step, gate: Gate, primers: Sequence[Primer], missed: bool) -> str:
    if step.exhausted:
        return "No backtracks are left: call log_outcome with a lesson, and rethink the task."
    if step.decision == "reject":
        return (
            "Do not act on this: log another thesis, with backtrack_to if an earlier step misled."
        )
    if not step.joined:
        return _revision(step.raw, step.checked, step.antitheses, gate)
    if missed:
        return "This step resembles a lesson: read `missed`, and follow it if it applies."
    if any(primer.kind in ("lesson", "refuted") for primer in primers):
        return after_priming(primers)
    claim = "the synthesis" if step.synthesis else "it"
    return f"Act on {claim}, then call log_step or log_outcome."


def _revision(raw: float, checked: bool, antitheses: Sequence[Antithesis], gate: Gate) -> str:
    target = "`dominant`" if dominant(antitheses) else "your main doubt"
    if raw >= gate.commit_threshold and not checked:
        return (
            f"Unchecked confidence has not held up here: run a check that settles {target}, "
            "and call log_step with its status and evidence."
        )
    if checked and not dominant(antitheses):
        return (
            "No doubt is left open, yet the score is short: call log_step with a narrower "
            "synthesis, or with a higher prior if your evidence warrants one."
        )
    return (
        f"Run a check that settles {target} and call log_step with its status and evidence, "
        "or add a narrower synthesis."
    )


def _after_outcome(chain: Chain) -> str:
    outcome = chain.outcome
    assert outcome is not None
    if learning.went_wrong(chain):
        if outcome.lesson:
            return "The lesson will warn later chains; open a new chain for your next attempt."
        return (
            "Once you know why it failed, call log_outcome again with lesson, failure_mode and "
            "failed_step, so that later chains are warned."
        )
    if outcome.correct is None:
        kept = ", and its lesson is not recalled," if outcome.lesson else ""
        return f"This chain teaches nothing{kept} until you call log_outcome with a verdict."
    if outcome.lesson and not chain.abandoned:
        return "The chain is closed; its lesson is kept but not recalled, as nothing in it failed."
    if outcome.verified_by == "reported":
        return "The chain is closed on your word alone; a `run` would count as verified."
    if outcome.proof == "fixed":
        return "Closed as fixed."
    if outcome.proof == "passes":
        return "Closed. Say only that it passes: no fix was shown."
    return "Closed: the answer matches the ground truth."
