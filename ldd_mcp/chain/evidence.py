"""Turning what an agent cites (a run, a report, a check or an answer) into a verdict."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from ldd_mcp.chain import worktrees
from ldd_mcp.chain.moves import AntithesisArguments, OutcomeArguments
from ldd_mcp.chain.rules import OutcomeMove
from ldd_mcp.chain.score import Antithesis
from ldd_mcp.chain.state import Chain
from ldd_mcp.errors import RuleViolation
from ldd_mcp.masking.mask import mask
from ldd_mcp.runs import checkout
from ldd_mcp.runs import evidence as run_evidence
from ldd_mcp.runs import report as run_report
from ldd_mcp.runs import storage as run_storage
from ldd_mcp.runs.run import Proof, Run
from ldd_mcp.store.database import Db
from ldd_mcp.text import one_line, quoted
from ldd_mcp.verify import junit
from ldd_mcp.verify.verdict import Verdict
from ldd_mcp.workspace import Workspace

_OUTPUT_SHOWN = 400


def antitheses(db: Db, given: Sequence[AntithesisArguments], root: Path) -> tuple[Antithesis, ...]:
    """Without a status, an antithesis is refuted by a pass and confirmed by a failure."""
    result = []
    for index, item in enumerate(given):
        antithesis = item.as_antithesis()
        if item.run:
            field = f"antitheses[{index}].run"
            run = run_storage.load(db, run_evidence.id_of(db, item.run, root, field), field)
            run_evidence.require_verdict(run, field)
            if "status" not in item.model_fields_set:
                antithesis = replace(antithesis, status="refuted" if run.passed else "confirmed")
            seen = " ".join(filter(None, (item.evidence, run_report.summary(run))))
            antithesis = replace(antithesis, evidence=seen, run=run.id, run_failed=not run.passed)
        result.append(antithesis)
    return tuple(result)


def from_run(run: Run) -> OutcomeMove:
    detail = run_report.result(run)
    if not run.passed:
        detail = f"{detail}\n{run_report.end_of_output(run, _OUTPUT_SHOWN)}".rstrip()
    return OutcomeMove(
        "run",
        run.passed,
        detail=detail,
        run=run.id,
        proof=run.proof,
        caveat=run.caveat,
        command=run.command_line,
        commit=run.commit,
    )


def from_verdict(verdict: Verdict) -> OutcomeMove:
    return OutcomeMove(verdict.verified_by, verdict.correct, detail=mask(verdict.detail))


def from_cited_run(workspace: Workspace, chain: Chain, run_id: str) -> OutcomeMove:
    return from_run(cited_run(workspace, chain, run_id))


def cited_run(workspace: Workspace, chain: Chain, name: str) -> Run:
    root = worktrees.likely_root(workspace.project, chain.worktrees)
    run = run_evidence.current(workspace.project, workspace.store, name, root)
    worktrees.require_same(workspace.project, chain, run.worktree)
    return run


def from_report(workspace: Workspace, chain: Chain, arguments: OutcomeArguments) -> OutcomeMove:
    opened = datetime.fromisoformat(chain.opened_at)
    last_step = datetime.fromisoformat(chain.steps[-1].at) if chain.steps else None
    path, files = arguments.junit_report, chain.files
    if path is not None:
        root = worktrees.root_for(workspace.project, chain, "junit_report", path)
        verdict = junit.read_report(root, path, not_before=opened, last_step=last_step, files=files)
    else:
        root = worktrees.root_for(workspace.project, chain, "junit_xml")
        verdict = junit.judge_text(
            arguments.junit_xml or "",
            not_before=opened,
            last_step=last_step,
            root=root,
            files=files,
        )
    # A report is seen once, so it can show that tests pass and never a fix.
    proof: Proof | None = "passes" if verdict.correct else None
    return replace(from_verdict(verdict), proof=proof, commit=checkout.commit(root))


def from_check(run: Run, command: str, detail: str) -> OutcomeMove:
    command = one_line(mask(command), 300)
    return replace(from_run(run), verified_by="check", detail=detail, command=command)


def check_command(workspace: Workspace, name: str, *, from_shell: bool) -> str:
    if name in workspace.checks:
        return workspace.checks[name]
    if workspace.checks:
        repair = f"Use one of: {', '.join(workspace.checks)}"
    elif from_shell:
        repair = (
            "Pass it yourself, as in `ldd-mcp call --check NAME=COMMAND log_outcome ...`, since "
            "`install --check` sets up only the server. Or send `run`"
        )
    else:
        repair = (
            "Send run or junit_report instead, or ask the user for `serve --check NAME=COMMAND`"
        )
    raise RuleViolation("check", f"the user has set up no check named {quoted(name, 60)}", repair)
