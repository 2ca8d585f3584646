"""One chain, laid out for an agent or for a person."""

from ldd_mcp.chain import bugs
from ldd_mcp.chain.score import Antithesis
from ldd_mcp.chain.state import Chain, Outcome, Step
from ldd_mcp.runs.report import at_commit, code_span
from ldd_mcp.text import Json, escape_markdown, one_line, pluralize


def outline(chain: Chain, max_backtracks: int) -> Json:
    """What an agent needs to go on after losing its context. It leaves out any ground truth."""
    shown: Json = {
        "chain_id": chain.id,
        "task": chain.task,
        "task_type": chain.task_type,
        "agent": chain.agent,
        "state": chain.state,
        "chain_predicted": chain.predicted,
        "backtracks_left": chain.backtracks_left(max_backtracks),
        "steps": [_step_outline(chain, step) for step in chain.steps],
    }
    if chain.outcomes:
        *earlier, last = (_outcome_outline(outcome) for outcome in verdicts(chain))
        shown["outcome"] = last
        if earlier:
            shown["earlier_outcomes"] = earlier
    if still_open := bug_outlines(chain):
        shown["open_bugs"] = still_open
    return shown


def bug_outlines(chain: Chain) -> list[Json]:
    return [
        _present(
            {
                "bug": bug.number,
                "text": one_line(bug.antithesis.text, 200),
                "run": bug.antithesis.run,
            }
        )
        for bug in bugs.open_bugs(chain)
    ]


def what_was_shown(outcome: Outcome) -> str:
    """How an outcome is known, worded no more strongly than its evidence."""
    if outcome.correct is None:
        return "nothing: closed with no verdict"
    if outcome.verified_by == "reported":
        verdict = "right" if outcome.correct else "wrong"
        return f"the agent's word that it is {verdict}{at_commit(outcome.commit)}"
    if outcome.verified_by == "ground_truth":
        return f"the answer {'matches' if outcome.correct else 'differs from'} the ground truth"
    words = "passes" if outcome.correct else "fails"
    if outcome.proof == "fixed":
        words = "fixed (failed, then passed)"
    source = "a JUnit report" if outcome.verified_by == "junit" else "a named check"
    if outcome.command:
        source = code_span(outcome.command)
    run = f" (run {outcome.run})" if outcome.run else ""
    caveat = f"; {outcome.caveat}" if outcome.caveat else ""
    return f"{words}: {source}{at_commit(outcome.commit)}{run}{caveat}"


def verdicts(chain: Chain) -> list[Outcome]:
    """Each verdict that the chain has had, in its final wording."""
    after = [*chain.outcomes[1:], None]
    return [
        outcome
        for outcome, following in zip(chain.outcomes, after, strict=False)
        if following is None or outcome.correct not in (None, following.correct)
    ]


def fate(chain: Chain, step: Step) -> str:
    if chain.holds(step):
        return "on the chain"
    if step.decision == "reject":
        return "rejected"
    return "dropped by a backtrack" if step.joined else "not joined"


def markdown(chain: Chain) -> str:
    lines = [
        f"# {one_line(chain.task)}",
        "",
        f"Chain {chain.id} · {chain.task_type} · {one_line(chain.agent)} · {chain.state} · "
        f"opened {chain.opened_at[:16].replace('T', ' ')} UTC · "
        + pluralize(chain.backtracks, "backtrack"),
    ]
    for step in chain.steps:
        lines += ["", f"## Step {step.number}: {step.decision}, {fate(chain, step)}", ""]
        lines += bullets(
            Thesis=step.thesis,
            Synthesis=step.synthesis,
            Type=step.step_type,
            Files=", ".join(step.files),
            Score=f"prior {step.prior:g}, raw {step.raw:g}, predicted {step.predicted:g}",
        )
        lines += [_antithesis_line(antithesis) for antithesis in step.antitheses]
        lines += bullets(Flags=", ".join(step.flags))
    for outcome in verdicts(chain):
        verdict = {True: "right", False: "wrong", None: "unverified"}[outcome.correct]
        title = "Outcome" if outcome is chain.outcome else "Earlier outcome, since amended"
        lines += ["", f"## {title}: {verdict}", ""]
        lines += bullets(
            Shown=what_was_shown(outcome),
            Verified_by=outcome.verified_by,
            Predicted=outcome.predicted,
            Answer=outcome.answer,
            Ground_truth=outcome.ground_truth,
            Seen=outcome.detail,
            Evidence=outcome.evidence,
            Failed_step=outcome.failed_step,
            Failure_mode=outcome.failure_mode,
            Lesson=outcome.lesson,
        )
    if found := bug_lines(chain) + _closed_bug_lines(chain):
        lines += ["", "## Bugs found on the way", "", *found]
    return escape_markdown("\n".join(lines)) + "\n"


def bug_lines(chain: Chain) -> list[str]:
    return [
        f"- Open bug {bug.number}: {one_line(bug.antithesis.text, 400)} "
        f"(close it with `ldd-mcp cot close {chain.id} {bug.number}`)"
        for bug in bugs.open_bugs(chain)
    ]


def _closed_bug_lines(chain: Chain) -> list[str]:
    return [
        f"- Bug {number} was closed on {closing.at[:10]}"
        + (f" by run {closing.run}" if closing.run else "")
        + (f": {one_line(closing.reason)}" if closing.reason else "")
        for number, closing in bugs.closings(chain).items()
    ]


def bullets(**values: object) -> list[str]:
    return [
        f"- {name.replace('_', ' ')}: {one_line(str(value))}"
        for name, value in values.items()
        if value not in (None, "")
    ]


def _antithesis_line(antithesis: Antithesis) -> str:
    chance = f"probability {antithesis.probability:g}"
    notes = [
        chance if antithesis.status == "open" else antithesis.status,
        f"costs {antithesis.loss:g}",
    ]
    if antithesis.source:
        notes.append(f"from {antithesis.source}")
    if antithesis.run:
        notes.append(f"run {antithesis.run}")
    line = f"- Antithesis ({', '.join(notes)}): {one_line(antithesis.text)}"
    return line + (
        f"\n  - Evidence: {one_line(antithesis.evidence)}" if antithesis.evidence else ""
    )


def _step_outline(chain: Chain, step: Step) -> Json:
    shown = {
        "step": step.number,
        "thesis": step.thesis,
        "synthesis": step.synthesis,
        "step_type": step.step_type,
        "raw": step.raw,
        "predicted": step.predicted,
        "decision": step.decision,
        "on_chain": chain.holds(step),
        "flags": list(step.flags) or None,
        # Keep the settled antitheses, and any that kept a step off the chain.
        "antitheses": [
            _present({"text": each.text, "status": each.status, "evidence": each.evidence})
            for each in step.antitheses
            if each.status != "open" or (each is step.objection and not step.joined)
        ]
        or None,
    }
    return _present(shown)


def _outcome_outline(outcome: Outcome) -> Json:
    names = ("correct", "verified_by", "predicted", "failed_step", "failure_mode", "lesson")
    values = {name: getattr(outcome, name) for name in (*names, "proof", "run")}
    return _present(values | {"shown": what_was_shown(outcome)})


def _present(values: Json) -> Json:
    return {name: value for name, value in values.items() if value is not None}
