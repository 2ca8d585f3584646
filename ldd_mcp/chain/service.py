"""Priming, scoring and logging the steps of a chain."""

from collections.abc import Sequence

from ldd_mcp.chain import evidence, priming, result, rules, storage, worktrees
from ldd_mcp.chain.moves import PrimeArguments, StepArguments, SynthesisArguments
from ldd_mcp.chain.primers import SeenPrimers
from ldd_mcp.chain.score import Calibrate, Gate, score
from ldd_mcp.chain.state import Chain, Primer, Priming, Step
from ldd_mcp.errors import RuleViolation
from ldd_mcp.lessons.recall import Probe
from ldd_mcp.runs import checkout
from ldd_mcp.runs import storage as run_storage
from ldd_mcp.store import database, records
from ldd_mcp.store.database import Db
from ldd_mcp.text import Json
from ldd_mcp.workspace import Workspace

# A log_step that opens a chain has no id to recognise a retry by, so recent chains are searched.
_RETRY_CHAINS = 20
_RETRY_SECONDS = 30


def prime(
    workspace: Workspace,
    arguments: PrimeArguments,
    client: str,
    attacks: Sequence[Json] = (),
    seen: SeenPrimers | None = None,
) -> Json:
    """`client` is the default agent. `attacks` are a second model's antitheses, to pass on."""
    seen = seen or SeenPrimers()
    if arguments.chain_id is None:
        chain = _new_chain(arguments.task, arguments.task_type, arguments.agent or client)
    else:
        workspace.require_store(arguments.chain_id, "chain")
    probe = workspace.recaller.prepare(arguments.thesis)
    call = records.fingerprint("prime_antithesis", arguments.model_dump())
    with workspace.store.write() as db:
        if arguments.chain_id is not None:
            if earlier := records.saved_result(db, arguments.chain_id, call):
                return earlier
            chain = _load_open(db, arguments.chain_id, arguments.task_type)
        event = _priming(workspace, db, chain, arguments, probe, seen)
        answer: Json = {"chain_id": chain.id, "primers": result.of_primers(event.primers)}
        if attacks:
            answer["antitheses"] = list(attacks)
        answer |= priming.notes(workspace, db, chain, probe, event)
        answer["next"] = result.after_priming(event.primers)
        if arguments.chain_id is None:
            storage.add(db, chain.then(event))
        else:
            storage.extend(db, chain, event)
            records.save_result(db, chain.id, call, answer)
        priming.count_lessons(db, "prime_antithesis", event.primers)
    seen.note(chain, event.primers)
    return answer


def chain_to_prime(workspace: Workspace, arguments: PrimeArguments, client: str) -> Chain:
    """The chain that `prime` would work on, or the refusal that it would give. Stores nothing."""
    if arguments.chain_id is None:
        return _new_chain(arguments.task, arguments.task_type, arguments.agent or client)
    with workspace.store.read() as db:
        return _load_open(db, arguments.chain_id, arguments.task_type)


def preview(workspace: Workspace, arguments: PrimeArguments, client: str) -> Json:
    """The primers that `prime` would give, without opening a chain or storing anything."""
    chain = chain_to_prime(workspace, arguments, client)
    probe = workspace.recaller.prepare(arguments.thesis, write=workspace.store.exists())
    with workspace.store.read() as db:
        event = _priming(workspace, db, chain, arguments, probe, SeenPrimers())
        notes = priming.notes(workspace, db, chain, probe, event)
    return {"primers": result.of_primers(event.primers)} | notes


def synthesize(workspace: Workspace, arguments: SynthesisArguments, client: str) -> Json:
    task_type, agent, gate = (
        arguments.task_type,
        arguments.agent or client,
        Gate.of(workspace.settings),
    )
    if any(item.run for item in arguments.antitheses):
        run_storage.take_in_cached(workspace.store)
    with workspace.store.read() as db:
        antitheses = evidence.antitheses(db, arguments.antitheses, workspace.project.root)
        if arguments.chain_id is not None:
            chain = storage.load(db, arguments.chain_id)
            rules.require_task_type(chain, task_type)
            task_type, agent = chain.task_type, chain.agent
        # No task type has an empty name, so without one nothing has been learned.
        calibrate = priming.calibration_for(db, task_type or "", agent)
        scored = score(arguments.prior, antitheses, gate, calibrate)
    return result.of_synthesis(scored, antitheses, gate)


def log_step(
    workspace: Workspace,
    arguments: StepArguments,
    client: str = "unknown",
    seen: SeenPrimers | None = None,
) -> Json:
    """Without a `chain_id` it opens a chain, and primes the thesis in the same call."""
    seen, gate = seen or SeenPrimers(), Gate.of(workspace.settings)
    located = worktrees.locate(workspace.project, arguments.files)
    if any(item.run for item in arguments.antitheses):
        run_storage.take_in_cached(workspace.store)
    opened = opening_probe = None
    if arguments.chain_id is None:
        opened = _chain_opened_by(arguments, client)
        opening_probe = workspace.recaller.prepare(arguments.thesis)
    else:
        workspace.require_store(arguments.chain_id, "chain")
    next_thesis = arguments.next_thesis
    next_probe = workspace.recaller.prepare(next_thesis) if next_thesis else None
    call = records.fingerprint("log_step", arguments.model_dump() | {"client": opened and client})
    with workspace.store.write() as db:
        if earlier := _result_if_retried(db, arguments, call):
            return earlier
        before = opened or storage.load(db, arguments.chain_id or "")
        calibrate = priming.calibration_for(db, before.task_type, before.agent)
        step = _judge(workspace, db, before, arguments, located, seen, calibrate)
        answer: Json = {}
        events: list[Priming | Step]
        if opening_probe:
            step = rules.before_primers_were_read(step)
            missed = _missed(workspace, db, before.then(step), opening_probe)
            events = [_priming_of(step, missed), step]
            answer = {"chain_id": before.id}
            answer |= priming.notes(workspace, db, before, opening_probe, _priming_of(step, missed))
        else:
            missed = ()
            if "unprimed_step" in step.flags and step.decision != "reject":
                # Skipping the priming is flagged, but the agent still gets the lessons.
                probe = workspace.recaller.prepare(step.thesis, write=False)
                missed = _missed(workspace, db, before.then(step), probe)
            events = [step, _priming_of(step, missed)] if missed else [step]
        chain = before.then(*events)
        answer |= result.of_step(chain, step, gate)
        if missed:
            answer["missed"] = result.of_primers(missed)
        primers: tuple[Primer, ...] = ()
        if next_thesis and next_probe and chain.state == "open":
            primers = priming.choose(workspace, db, chain, next_thesis, next_probe, seen, calibrate)
            events.append(Priming(step.at, next_thesis, primers))
            answer["primers"] = result.of_primers(primers)
        answer["next"] = result.after_step(step, gate, primers, bool(missed))
        if opened:
            storage.add(db, before.then(*events))
        else:
            storage.extend(db, before, *events)
        records.save_result(db, chain.id, call, answer)
        priming.count_lessons(db, "log_step", (*missed, *primers))
    seen.note(chain, primers)
    return answer


def _judge(
    workspace: Workspace,
    db: Db,
    chain: Chain,
    arguments: StepArguments,
    located: worktrees.LocatedFiles,
    seen: SeenPrimers,
    calibrate: Calibrate,
) -> Step:
    rules.require_task_type(chain, arguments.task_type)
    rules.require_open(chain)
    root = worktrees.likely_root(workspace.project, located.worktrees or chain.worktrees)
    move = rules.StepMove(
        thesis=arguments.thesis or rules.implied_thesis(chain),
        prior=arguments.prior,
        antitheses=evidence.antitheses(db, arguments.antitheses, root),
        step_type=arguments.step_type,
        files=located.files,
        synthesis=arguments.synthesis,
        backtrack_to=arguments.backtrack_to,
        worktrees=located.worktrees,
        branch=checkout.branch(root),
    )
    return rules.judge_step(
        chain,
        move,
        at=database.now(),
        gate=Gate.of(workspace.settings),
        calibrate=calibrate,
        shown=priming.shown(
            db, workspace.project, chain, (item.primer_id for item in move.antitheses), seen
        ),
    )


def _result_if_retried(db: Db, arguments: StepArguments, call: str) -> Json | None:
    if arguments.chain_id is not None:
        return records.saved_result(db, arguments.chain_id, call)
    newest = records.unfinished(db, _RETRY_CHAINS, task_type=arguments.task_type)
    earlier = (records.saved_result(db, each["id"], call, within=_RETRY_SECONDS) for each in newest)
    return next(filter(None, earlier), None)


def _missed(workspace: Workspace, db: Db, chain: Chain, probe: Probe) -> tuple[Primer, ...]:
    """The lessons that the chain's last step resembles, and that it has not cited."""
    cited = {item.source for step in chain.steps for item in step.antitheses}
    found = priming.recalled(workspace, db, chain, probe, chain.steps[-1].files)
    return tuple(primer for primer in found if primer.id not in cited)


def _priming_of(step: Step, primers: tuple[Primer, ...]) -> Priming:
    return Priming(step.at, step.thesis, primers, step.step_type, step.files)


def _priming(
    workspace: Workspace,
    db: Db,
    chain: Chain,
    arguments: PrimeArguments,
    probe: Probe,
    seen: SeenPrimers,
) -> Priming:
    thesis, step_type = arguments.thesis, arguments.step_type
    files, places = worktrees.locate(workspace.project, arguments.files)
    calibrate = priming.calibration_for(db, chain.task_type, chain.agent)
    primers = priming.choose(
        workspace, db, chain, thesis, probe, seen, calibrate, step_type=step_type, files=files
    )
    return Priming(database.now(), thesis, primers, step_type, files, places)


def _chain_opened_by(arguments: StepArguments, client: str) -> Chain:
    if arguments.task_type is None:
        raise RuleViolation(
            "chain_id", "is required", "Add it, or give task_type (such as code) to open a chain"
        )
    if not arguments.thesis:
        raise RuleViolation("thesis", "is needed to open a chain", "Add it")
    task = arguments.task or arguments.thesis
    return _new_chain(task, arguments.task_type, arguments.agent or client)


def _new_chain(task: str | None, task_type: str | None, agent: str) -> Chain:
    if task is None or task_type is None:
        missing = [name for name, value in (("task", task), ("task_type", task_type)) if not value]
        raise RuleViolation(
            " and ".join(missing),
            "needed to open a chain",
            "Say what the task is and give its type, such as code; "
            "or pass chain_id to go on with a chain",
        )
    return Chain(records.new_id("chain"), task, task_type, agent.strip(), database.now())


def _load_open(db: Db, chain_id: str, task_type: str | None) -> Chain:
    chain = storage.load(db, chain_id)
    rules.require_task_type(chain, task_type)
    rules.require_open(chain)
    return chain
