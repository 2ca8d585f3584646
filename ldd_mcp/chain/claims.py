"""A one-step chain around one run. The prediction is stored before the command starts."""

from dataclasses import replace
from pathlib import Path

from pydantic import Field

from ldd_mcp.arguments import Arguments, Label, Probability, Text
from ldd_mcp.chain import evidence, priming, rules, storage
from ldd_mcp.chain.score import MAX_ANTITHESES, Antithesis, Gate
from ldd_mcp.chain.state import Chain, Primer, Priming
from ldd_mcp.runs import checkout
from ldd_mcp.runs import report as run_report
from ldd_mcp.runs.run import Run
from ldd_mcp.store import database, records
from ldd_mcp.store.store import Store
from ldd_mcp.text import MAX_LABEL
from ldd_mcp.workspace import Workspace


class ClaimArguments(Arguments):
    claim: Text
    prior: Probability
    against: tuple[Text, ...] = Field(min_length=1, max_length=MAX_ANTITHESES)
    task_type: Label = "code"
    agent: Text = Field("shell", max_length=MAX_LABEL)


def open_claim(
    workspace: Workspace, options: ClaimArguments, root: Path, run_id: str
) -> tuple[Chain, list[Primer]]:
    """The open chain, and the lessons that its claim recalled. `root` is in the run's worktree."""
    claim, at = options.claim, database.now()
    chain = Chain(records.new_id("chain"), claim, options.task_type, options.agent, at)
    # The antitheses' probabilities add up to 1 - prior, so the score stays at the prior.
    share = (1 - options.prior) / len(options.against)
    against = tuple(Antithesis(text, share, 1.0, run=run_id) for text in options.against)
    probe = workspace.recaller.prepare(claim)
    with workspace.store.write() as db:
        lessons = priming.recalled(workspace, db, chain, probe, ())
        chain = chain.then(Priming(at, claim, tuple(lessons)))
        step = rules.judge_step(
            chain,
            rules.StepMove(claim, options.prior, against, branch=checkout.branch(root)),
            at=at,
            gate=Gate.of(workspace.settings),
            calibrate=priming.calibration_for(db, chain.task_type, chain.agent),
            shown=(),
        )
        chain = chain.then(rules.before_primers_were_read(step))
        storage.add(db, chain)
        priming.count_lessons(db, "run", lessons)
    return chain, lessons


def close_claim(store: Store, chain_id: str, run: Run) -> str:
    """Store the outcome that the run gives. Returns the line that reports both."""
    with store.write() as db:
        chain = storage.load(db, chain_id)
        has_verdict = run.passed is not None and not run.edited
        move = evidence.from_run(run) if has_verdict else rules.OutcomeMove()
        if outcome := rules.judge_outcome(chain, move, at=database.now()):
            # A `revise` asks for a check, and this run was one, so nothing is flagged.
            chain = storage.extend(db, chain, replace(outcome, flags=()))
        if run.fixes:
            storage.close_bugs_fixed_by(db, run)
    ending = {"complete": "right", "failed": "wrong"}.get(chain.state, chain.state)
    step = chain.steps[0]
    return (
        f"{run.id}: {run_report.result(run)}. "
        f"Chain {chain.id} closed as {ending} (predicted {step.predicted:.2f})."
    )
