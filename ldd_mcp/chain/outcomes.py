"""Closing a chain: get a verdict without looking at the prediction, then store both."""

from dataclasses import replace

from ldd_mcp.calibration import storage as calibration_storage
from ldd_mcp.chain import evidence, result, rules, storage, worktrees
from ldd_mcp.chain.moves import OutcomeArguments
from ldd_mcp.chain.rules import OutcomeMove
from ldd_mcp.chain.state import Chain
from ldd_mcp.errors import RuleViolation
from ldd_mcp.masking.mask import mask
from ldd_mcp.runs import checkout, checks
from ldd_mcp.runs import storage as run_storage
from ldd_mcp.store import database, records
from ldd_mcp.text import Json
from ldd_mcp.verify import answers
from ldd_mcp.workspace import Workspace, reading, writing

# After this long, the same call asks about the project as it is now and is verified afresh.
_RETRY_SECONDS = 30
_SOURCES = ("ground_truth", "junit_report", "junit_xml", "check", "run")


async def log_outcome(
    workspace: Workspace, arguments: OutcomeArguments, *, from_shell: bool = False
) -> Json:
    if arguments.close_bug is not None:
        return await writing(close_bug, workspace, arguments)
    _require_one_source(arguments)
    call = records.fingerprint("log_outcome", arguments.model_dump())
    if arguments.ground_truth is not None or not _sources(arguments):
        # This verdict needs no slow work, so one transaction is enough.
        answer, is_behind = await writing(_compare_and_store, workspace, arguments, call)
    else:
        before = await reading(_load_or_replay, workspace, arguments, call)
        if not isinstance(before, Chain):
            return before
        verdict = await _verify(workspace, arguments, before, from_shell)
        answer, is_behind = await writing(_store, workspace, arguments, call, verdict, before)
    if is_behind:
        # On a reader's thread, so that this server's other writes do not queue behind it.
        await reading(calibration_storage.catch_up, workspace.store)
    return answer


def close_bug(workspace: Workspace, arguments: OutcomeArguments) -> Json:
    number, reason = arguments.close_bug or 0, arguments.evidence
    others = arguments.model_dump(exclude_defaults=True).keys() - {"chain_id", "close_bug"}
    if extra := sorted(others - {"evidence", "run"}):
        repair = "Close the bug in a call of its own, with only `run` or `evidence`"
        raise RuleViolation(extra[0], "does not go with close_bug", repair)
    if not (reason or arguments.run):
        raise RuleViolation("evidence", "is needed with close_bug", "Say why, or give a `run`")
    workspace.require_store(arguments.chain_id, "chain")
    with workspace.store.read() as db:
        chain = storage.load(db, arguments.chain_id)
    run = evidence.cited_run(workspace, chain, arguments.run) if arguments.run else None
    if run and not run.passed:
        raise RuleViolation("run", "it failed, so it cannot close a bug", "Give one that passes")
    with workspace.store.write() as db:
        chain = storage.load(db, arguments.chain_id)
        closing = rules.judge_bug_closing(
            chain, number, reason=reason, run=run.id if run else None, at=database.now()
        )
        chain = storage.extend(db, chain, closing) if closing else chain
    return result.of_closed_bug(chain, number)


def _sources(arguments: OutcomeArguments) -> list[str]:
    return [name for name in _SOURCES if getattr(arguments, name) is not None]


def _require_one_source(arguments: OutcomeArguments) -> None:
    if len(sources := _sources(arguments)) > 1:
        raise RuleViolation(" and ".join(sources), "only one source may decide", "Send one")
    if arguments.ground_truth is not None and arguments.answer is None:
        raise RuleViolation("answer", "is needed with ground_truth", "Add the chain's answer")
    if arguments.amend and not sources and arguments.correct is None:
        raise RuleViolation("amend", "needs a new verdict", "Add `correct` or a verifier")


def _load_or_replay(workspace: Workspace, arguments: OutcomeArguments, call: str) -> Chain | Json:
    """The chain before its verdict, or the result that this very call already got."""
    with workspace.store.read() as db:
        # A run is cheap to check again, and may have gone stale since.
        earlier = records.saved_result(db, arguments.chain_id, call, within=_RETRY_SECONDS)
        if earlier and not arguments.run:
            return earlier
        chain = storage.load(db, arguments.chain_id)
    rules.require_step(chain, arguments.failed_step)
    return chain


async def _verify(
    workspace: Workspace, arguments: OutcomeArguments, chain: Chain, from_shell: bool
) -> OutcomeMove:
    if arguments.run is not None:
        return await reading(evidence.from_cited_run, workspace, chain, arguments.run)
    if arguments.check is None:
        return await reading(evidence.from_report, workspace, chain, arguments)
    command = evidence.check_command(workspace, arguments.check, from_shell=from_shell)
    root = await reading(worktrees.root_for, workspace.project, chain, "check")
    store, settings = workspace.store, workspace.settings
    run, detail = await checks.run_check(store, settings, arguments.check, command, root)
    return evidence.from_check(run, command, detail)


def _compare_and_store(
    workspace: Workspace, arguments: OutcomeArguments, call: str
) -> tuple[Json, bool]:
    workspace.require_store(arguments.chain_id, "chain")
    verdict = OutcomeMove("none" if arguments.correct is None else "reported", arguments.correct)
    if arguments.answer is not None and arguments.ground_truth is not None:
        verdict = evidence.from_verdict(answers.compare(arguments.answer, arguments.ground_truth))
    return _store(workspace, arguments, call, verdict, None)


def _store(
    workspace: Workspace,
    arguments: OutcomeArguments,
    call: str,
    verdict: OutcomeMove,
    before: Chain | None,
) -> tuple[Json, bool]:
    """The result, and whether calibration has to catch up."""
    move = _with_arguments(verdict, arguments)
    with workspace.store.write() as db:
        chain = storage.load(db, arguments.chain_id)
        if before is not None and len(chain.steps) != len(before.steps):
            raise RuleViolation(
                "chain_id",
                "a step was logged while the chain was being verified",
                "Call log_outcome again",
            )
        if move.verified_by == "reported":
            root = worktrees.likely_root(workspace.project, chain.worktrees)
            move = replace(move, commit=checkout.commit(root))
        if outcome := rules.judge_outcome(chain, move, at=database.now()):
            chain = storage.extend(db, chain, outcome)
        if outcome and move.run and move.proof == "fixed":
            storage.close_bugs_fixed_by(db, run_storage.load(db, move.run))
            chain = storage.load(db, chain.id)
        answer = result.of_outcome(chain)
        if outcome and before is not None:
            records.save_result(db, chain.id, call, answer)
        return answer, calibration_storage.needs_catch_up(db, chain.id)


def _with_arguments(verdict: OutcomeMove, arguments: OutcomeArguments) -> OutcomeMove:
    if arguments.correct not in (None, verdict.correct):
        raise RuleViolation(
            "correct",
            f"it contradicts the {verdict.verified_by} verdict, which is that the chain was "
            + ("right" if verdict.correct else "wrong"),
            "Leave `correct` out",
        )
    return replace(
        verdict,
        answer=arguments.answer and mask(arguments.answer),
        ground_truth=arguments.ground_truth and mask(arguments.ground_truth),
        evidence=arguments.evidence,
        failed_step=arguments.failed_step,
        failure_mode=arguments.failure_mode,
        lesson=arguments.lesson,
        amend=arguments.amend,
    )
