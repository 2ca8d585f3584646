"""Priming, scoring and logging the steps of a chain."""

from collections.abc import Sequence
from pathlib import Path

from ldd_mcp.chain import advice as chain_advice
from ldd_mcp.chain import priming
from ldd_mcp.chain import rules as chain_rules
from ldd_mcp.chain import storage as chains
from ldd_mcp.chain.moves import PrimeArguments, StepArguments, SynthesisArguments
from ldd_mcp.chain.score import Antithesis, Gate, dominant, score
from ldd_mcp.chain.state import Chain, Primer, Priming
from ldd_mcp.errors import RuleViolation
from ldd_mcp.lessons.recall import Probe
from ldd_mcp.store import records
from ldd_mcp.store.store import Db
from ldd_mcp.text import Json
from ldd_mcp.workspace import Workspace


def gate_of(workspace: Workspace) -> Gate:
    settings = workspace.settings
    return Gate(settings.commit_threshold, settings.reject_threshold, settings.max_backtracks)


def prime(
    workspace: Workspace, arguments: PrimeArguments, client: str, attacks: Sequence[Json] = ()
) -> Json:
    """`client` is the default agent. `attacks` are a second model's antitheses, to pass on."""
    if arguments.chain_id is None:
        opened = _new_chain(arguments, client)
    else:
        workspace.require_store(arguments.chain_id, "chain")
    probe = workspace.recaller.prepare(arguments.thesis)
    call = records.fingerprint("prime_antithesis", arguments.model_dump())
    with workspace.store.write() as db:
        if arguments.chain_id is None:
            chain = opened
        elif earlier := records.replay(db, arguments.chain_id, call):
            return earlier
        else:
            chain = _open_chain(db, arguments.chain_id, arguments.task_type)
        event = _priming(workspace, db, chain, arguments, probe)
        result: Json = {"chain_id": chain.id, "primers": priming.as_result(event.primers)}
        if attacks:
            result["antitheses"] = list(attacks)
        result |= _notes(workspace, db, chain)
        result["next"] = chain_advice.after_priming(event.primers)
        if arguments.chain_id is None:
            chains.add(db, chain.then(event))
        else:
            chains.extend(db, chain, event)
            records.remember(db, chain.id, call, result)
    return result


def chain_to_prime(workspace: Workspace, arguments: PrimeArguments, client: str) -> Chain:
    """The chain that `prime` would work on, or the refusal that it would give. Stores nothing."""
    if arguments.chain_id is None:
        return _new_chain(arguments, client)
    with workspace.store.read() as db:
        return _open_chain(db, arguments.chain_id, arguments.task_type)


def preview(workspace: Workspace, arguments: PrimeArguments, client: str) -> Json:
    """The primers that `prime` would give, without opening a chain or storing anything."""
    chain = chain_to_prime(workspace, arguments, client)
    probe = workspace.recaller.prepare(arguments.thesis)
    with workspace.store.read() as db:
        event = _priming(workspace, db, chain, arguments, probe)
        return {"primers": priming.as_result(event.primers)} | _notes(workspace, db, chain)


def synthesise(workspace: Workspace, arguments: SynthesisArguments, client: str) -> Json:
    antitheses = [item.as_antithesis() for item in arguments.antitheses]
    task_type, agent, gate = arguments.task_type, arguments.agent or client, gate_of(workspace)
    with workspace.store.read() as db:
        if arguments.chain_id is not None:
            chain = chains.load(db, arguments.chain_id)
            chain_rules.require_task_type(chain, task_type)
            task_type, agent = chain.task_type, chain.agent
        # No task type has an empty name, so without one nothing has been learned.
        calibrate = priming.calibration_for(db, task_type or "", agent)
        scored = score(arguments.prior, antitheses, gate, calibrate)
    return {
        "raw": scored.raw,
        "predicted": scored.predicted,
        "decision": scored.decision,
        **_dominant(antitheses),
        "next": chain_advice.after_synthesis(scored, antitheses, gate),
    }


def log_step(workspace: Workspace, arguments: StepArguments) -> Json:
    workspace.require_store(arguments.chain_id, "chain")
    move = chain_rules.StepMove(
        thesis=arguments.thesis,
        prior=arguments.prior,
        antitheses=tuple(item.as_antithesis() for item in arguments.antitheses),
        step_type=arguments.step_type,
        files=_in_project(workspace, arguments.files),
        synthesis=arguments.synthesis,
        backtrack_to=arguments.backtrack_to,
    )
    gate, next_thesis = gate_of(workspace), arguments.next_thesis
    probe = workspace.recaller.prepare(next_thesis) if next_thesis else None
    call = records.fingerprint("log_step", arguments.model_dump())
    with workspace.store.write() as db:
        if earlier := records.replay(db, arguments.chain_id, call):
            return earlier
        before = chains.load(db, arguments.chain_id)
        step = chain_rules.judge_step(
            before,
            move,
            at=records.now(),
            gate=gate,
            calibrate=priming.calibration_for(db, before.task_type, before.agent),
            shown=priming.shown(db, before, (item.primer_id for item in move.antitheses)),
        )
        chain = before.then(step)
        result: Json = {
            "step": step.number,
            "raw": step.raw,
            "predicted": step.predicted,
            "decision": step.decision,
            "chain_predicted": chain.predicted,
            "backtracks_left": chain.backtracks_left(gate.max_backtracks),
            "state": chain.state,
            "flags": list(step.flags),
        }
        if step.held_back:
            result |= _dominant(step.antitheses)
        primings = []
        if "unprimed_step" in step.flags and step.decision != "reject":
            # Skipping the priming is flagged, but it should not cost the agent a warning.
            late = workspace.recaller.prepare(step.thesis, write=False)
            cited = {item.source for each in chain.steps for item in each.antitheses}
            found = priming.recalled(workspace, db, chain, late, step.files)
            if missed := tuple(primer for primer in found if primer.id not in cited):
                primings.append(Priming(step.at, step.thesis, missed, step.step_type, step.files))
                result["missed"] = priming.as_result(missed)
        primers: tuple[Primer, ...] = ()
        if next_thesis and probe and chain.state == "open":
            primers = priming.choose(workspace, db, chain, next_thesis, probe)
            primings.append(Priming(step.at, next_thesis, primers))
            result["primers"] = priming.as_result(primers)
        result["next"] = chain_advice.after_step(step, gate, primers, "missed" in result)
        chains.extend(db, before, step, *primings)
        records.remember(db, chain.id, call, result)
    return result


def _priming(
    workspace: Workspace, db: Db, chain: Chain, arguments: PrimeArguments, probe: Probe
) -> Priming:
    thesis, step_type = arguments.thesis, arguments.step_type
    files = _in_project(workspace, arguments.files)
    primers = priming.choose(workspace, db, chain, thesis, probe, step_type=step_type, files=files)
    return Priming(records.now(), thesis, primers, step_type, files)


def _new_chain(arguments: PrimeArguments, client: str) -> Chain:
    if arguments.task is None or arguments.task_type is None:
        missing = [name for name in ("task", "task_type") if getattr(arguments, name) is None]
        raise RuleViolation(
            " and ".join(missing),
            "needed to open a chain",
            "Say what the task is and give its type, such as code or debugging; "
            "or pass chain_id to go on with a chain",
        )
    agent = (arguments.agent or client).strip()
    chain_id = records.new_id("chain")
    return Chain(chain_id, arguments.task, arguments.task_type, agent, records.now())


def _open_chain(db: Db, chain_id: str, task_type: str | None) -> Chain:
    chain = chains.load(db, chain_id)
    chain_rules.require_task_type(chain, task_type)
    chain_rules.require_open(chain)
    return chain


def _notes(workspace: Workspace, db: Db, chain: Chain) -> Json:
    """Why recall may have found less than the caller expects."""
    notes = (workspace.recaller.note, priming.namesake_note(db, chain.task_type))
    return {"note": " ".join(filter(None, notes))} if any(notes) else {}


def _dominant(antitheses: Sequence[Antithesis]) -> Json:
    top = dominant(antitheses)
    if top is None:
        return {}
    shown = {"text": top.text, "probability": top.probability, "impact": top.impact}
    return {"dominant": shown | ({"primer_id": top.primer_id} if top.primer_id else {})}


def _in_project(workspace: Workspace, files: Sequence[str]) -> tuple[str, ...]:
    """One spelling for each file, the same in every clone and worktree."""
    root = workspace.project.root
    paths = (Path(name.strip().replace("\\", "/")) for name in files)
    relative = (path.relative_to(root) if path.is_relative_to(root) else path for path in paths)
    return tuple(dict.fromkeys(path.as_posix() for path in relative))
