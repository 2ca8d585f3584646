"""The `next` sentence of each chain result."""

from collections.abc import Sequence

from ldd_mcp.chain import learning
from ldd_mcp.chain.score import Antithesis, Gate, Score, dominant
from ldd_mcp.chain.state import Chain, Primer, Step


def after_priming(primers: Sequence[Primer]) -> str:
    kinds = {primer.kind for primer in primers}
    if "refuted" in kinds:
        return (
            "This chain already rejected that thesis: take another, or log_step with new evidence."
        )
    if "lesson" in kinds:
        return (
            "Check whether each lesson applies, then call log_step with it as an antithesis "
            "(primer_id), plus one of your own."
        )
    if primers:
        return (
            "Call log_step with your prior, an antithesis of your own, and any primer that applies."
        )
    return (
        "Nothing on record resembles this: call log_step with your prior and your own antithesis."
    )


def after_synthesis(scored: Score, antitheses: Sequence[Antithesis], gate: Gate) -> str:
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
        return (
            "This step was not primed and resembles a past failure: read `missed` before you act."
        )
    if any(primer.kind in ("lesson", "refuted") for primer in primers):
        return after_priming(primers)
    claim = "the synthesis" if step.synthesis else "it"
    return f"Act on {claim}, then log the next step, or verify the result and call log_outcome."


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


def after_outcome(chain: Chain) -> str:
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
    if outcome.lesson and not chain.ruled_out:
        return "The chain is closed; its lesson is kept but not recalled, as nothing in it failed."
    if outcome.verified_by == "reported":
        return "The chain is closed on your word; a junit_report or check would count as verified."
    return "The chain is closed and verified; nothing more is needed."
