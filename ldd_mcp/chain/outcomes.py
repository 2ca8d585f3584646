"""Closing a chain: freeze the prediction, get a verdict without it, then store both."""

from dataclasses import replace
from datetime import datetime

from ldd_mcp.chain import advice as chain_advice
from ldd_mcp.chain import rules as chain_rules
from ldd_mcp.chain import storage as chains
from ldd_mcp.chain.moves import OutcomeArguments
from ldd_mcp.chain.rules import OutcomeMove
from ldd_mcp.chain.state import Chain
from ldd_mcp.errors import RuleViolation
from ldd_mcp.masking import mask
from ldd_mcp.store import records
from ldd_mcp.store.threads import reading, writing
from ldd_mcp.text import Json, quoted
from ldd_mcp.verify import answers, checks, junit
from ldd_mcp.verify.verdict import Verdict
from ldd_mcp.workspace import Workspace

# After this long, the same call asks about the project as it is now and is verified afresh.
_RETRY_SECONDS = 30
_VERIFIERS = ("ground_truth", "junit_report", "junit_xml", "check")


async def log_outcome(workspace: Workspace, arguments: OutcomeArguments) -> Json:
    _require_one_source(arguments)
    call = records.fingerprint("log_outcome", arguments.model_dump())
    if arguments.ground_truth is not None or not _sources(arguments):
        # Nothing slow lies between the prediction and the verdict, so one transaction does.
        return await writing(_compare_and_store, workspace, arguments, call)
    frozen = await reading(_freeze, workspace, arguments, call)
    if not isinstance(frozen, Chain):
        return frozen
    verdict = await _verify(workspace, arguments, datetime.fromisoformat(frozen.opened_at))
    return await writing(_store, workspace, arguments, call, verdict, frozen)


def _sources(arguments: OutcomeArguments) -> list[str]:
    return [name for name in _VERIFIERS if getattr(arguments, name) is not None]


def _require_one_source(arguments: OutcomeArguments) -> None:
    if len(sources := _sources(arguments)) > 1:
        raise RuleViolation(" and ".join(sources), "only one source may decide", "Send one")
    if arguments.ground_truth is not None and arguments.answer is None:
        raise RuleViolation("answer", "is needed with ground_truth", "Add the chain's answer")
    if arguments.amend and not sources and arguments.correct is None:
        raise RuleViolation("amend", "needs a new verdict", "Add `correct` or a verifier")


def _freeze(workspace: Workspace, arguments: OutcomeArguments, call: str) -> Chain | Json:
    """The chain before its verdict, or the result that this very call already got."""
    with workspace.store.read() as db:
        if earlier := records.replay(db, arguments.chain_id, call, within=_RETRY_SECONDS):
            return earlier
        chain = chains.load(db, arguments.chain_id)
    chain_rules.require_step(chain, arguments.failed_step)
    return chain


async def _verify(workspace: Workspace, arguments: OutcomeArguments, opened: datetime) -> Verdict:
    root, report, text = workspace.project.root, arguments.junit_report, arguments.junit_xml
    if report is not None:
        return await reading(lambda: junit.read_report(root, report, not_before=opened))
    if text is not None:
        return await reading(lambda: junit.judge_text(text, not_before=opened))
    name = arguments.check or ""
    if name not in workspace.checks:
        known = ", ".join(workspace.checks)
        raise RuleViolation(
            "check",
            f"the user has set up no check named {quoted(name, 60)}",
            f"Use one of: {known}"
            if known
            else "Send junit_report instead, or ask the user for `serve --check NAME=COMMAND`",
        )
    timeout = workspace.settings.check_timeout
    return await checks.run_check(name, workspace.checks[name], cwd=root, timeout=timeout)


def _compare_and_store(workspace: Workspace, arguments: OutcomeArguments, call: str) -> Json:
    workspace.require_store(arguments.chain_id, "chain")
    verdict = None
    if arguments.answer is not None and arguments.ground_truth is not None:
        verdict = answers.compare(arguments.answer, arguments.ground_truth)
    return _store(workspace, arguments, call, verdict, None)


def _store(
    workspace: Workspace,
    arguments: OutcomeArguments,
    call: str,
    verdict: Verdict | None,
    frozen: Chain | None,
) -> Json:
    move = _move(arguments, verdict)
    with workspace.store.write() as db:
        chain = chains.load(db, arguments.chain_id)
        if frozen is not None and len(chain.steps) != len(frozen.steps):
            raise RuleViolation(
                "chain_id",
                "a step was logged while the chain was being verified",
                "Call log_outcome again",
            )
        if outcome := chain_rules.judge_outcome(chain, move, at=records.now()):
            chain = chains.extend(db, chain, outcome)
        result = _result(chain)
        if outcome and frozen is not None:
            records.remember(db, chain.id, call, result)
    return result


def _move(arguments: OutcomeArguments, verdict: Verdict | None) -> OutcomeMove:
    move = OutcomeMove(
        verified_by="none" if arguments.correct is None else "reported",
        correct=arguments.correct,
        answer=arguments.answer and mask(arguments.answer),
        ground_truth=arguments.ground_truth and mask(arguments.ground_truth),
        evidence=arguments.evidence,
        failed_step=arguments.failed_step,
        failure_mode=arguments.failure_mode,
        lesson=arguments.lesson,
        amend=arguments.amend,
    )
    if verdict is None:
        return move
    if arguments.correct not in (None, verdict.correct):
        raise RuleViolation(
            "correct",
            f"it contradicts the {verdict.verified_by} verdict, which is that the chain was "
            + ("right" if verdict.correct else "wrong"),
            "Leave `correct` out",
        )
    return replace(
        move, verified_by=verdict.verified_by, correct=verdict.correct, detail=mask(verdict.detail)
    )


def _result(chain: Chain) -> Json:
    outcome = chain.outcome
    assert outcome is not None
    result = {
        "correct": outcome.correct,
        "verified_by": outcome.verified_by,
        "predicted": outcome.predicted,
        "state": chain.state,
        "detail": outcome.detail or None,
        "flags": list(outcome.flags) or None,
        "next": chain_advice.after_outcome(chain),
    }
    return {name: value for name, value in result.items() if value is not None}
