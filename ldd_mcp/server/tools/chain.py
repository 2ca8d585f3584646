"""The five tools of a reasoning chain."""

from ldd_mcp.chain import outcomes
from ldd_mcp.chain import service as chains
from ldd_mcp.chain.moves import (
    HealthArguments,
    OutcomeArguments,
    PrimeArguments,
    StepArguments,
    SynthesisArguments,
)
from ldd_mcp.chain.stats import health
from ldd_mcp.server.tool import Call, Tool
from ldd_mcp.store.threads import reading, writing
from ldd_mcp.text import Json


async def _prime(call: Call, arguments: PrimeArguments) -> Json:
    attacks = await _attack(call, arguments) if arguments.attack else []
    return await writing(chains.prime, call.workspace, arguments, call.client, attacks)


async def _attack(call: Call, arguments: PrimeArguments) -> list[Json]:
    from ldd_mcp.chain.auto.attack import attack
    from ldd_mcp.model import require

    endpoint = require(
        call.endpoint, keyless="Or leave `attack` out and write your own antithesis."
    )
    chain = await reading(chains.chain_to_prime, call.workspace, arguments, call.client)
    return await attack(
        endpoint,
        call.workspace.settings,
        task=chain.task,
        steps=[step.claim for step in chain.path],
        thesis=arguments.thesis,
    )


async def _synthesise(call: Call, arguments: SynthesisArguments) -> Json:
    return await reading(chains.synthesise, call.workspace, arguments, call.client)


async def _log_step(call: Call, arguments: StepArguments) -> Json:
    return await writing(chains.log_step, call.workspace, arguments)


async def _log_outcome(call: Call, arguments: OutcomeArguments) -> Json:
    return await outcomes.log_outcome(call.workspace, arguments)


async def _health(call: Call, arguments: HealthArguments) -> Json:
    return await reading(health.health, call.workspace, arguments)


TOOLS = (
    Tool(
        "prime_antithesis",
        "Start here when a fix has failed, a step is hard to undo, or you are about to say done. "
        "Recalls this project's past failures that resemble your thesis. Without chain_id it "
        "opens a chain and needs task and task_type.",
        PrimeArguments,
        _prime,
        uses_model=True,
    ),
    Tool(
        "quant_synthesis",
        "Optional dry run of log_step's score. Stores nothing.",
        SynthesisArguments,
        _synthesise,
        read_only=True,
    ),
    Tool(
        "log_step",
        "Gate a step before you act on it. Returns a calibrated probability and a decision: "
        "commit (act), revise (check or narrow it) or reject (try another; 3 backtracks a chain).",
        StepArguments,
        _log_step,
        idempotent=True,
    ),
    Tool(
        "log_outcome",
        "Close every chain, above all a failed one. Give one source: junit_report, check, answer "
        "with ground_truth, or correct with evidence (your word). A lesson can follow in a later "
        "call.",
        OutcomeArguments,
        _log_outcome,
        idempotent=True,
    ),
    Tool(
        "cot_health",
        "Track record by task type, and the ids of open chains, debates and dialogues. With "
        "chain_id: its steps and what it ruled out.",
        HealthArguments,
        _health,
        read_only=True,
    ),
)
