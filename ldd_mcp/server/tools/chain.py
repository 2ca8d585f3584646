"""The five tools of a reasoning chain."""

from ldd_mcp.chain import outcomes, service
from ldd_mcp.chain.moves import (
    HealthArguments,
    OutcomeArguments,
    PrimeArguments,
    StepArguments,
    SynthesisArguments,
)
from ldd_mcp.chain.stats import health
from ldd_mcp.server.tool import Call, Tool
from ldd_mcp.text import Json
from ldd_mcp.workspace import reading, writing


async def _prime(call: Call, arguments: PrimeArguments) -> Json:
    attacks = await _attack(call, arguments) if arguments.attack else []
    return await writing(
        service.prime,
        call.workspace,
        arguments,
        call.client,
        attacks,
        call.seen_primers[call.client],
    )


async def _attack(call: Call, arguments: PrimeArguments) -> list[Json]:
    from ldd_mcp.chain.auto.attack import attack
    from ldd_mcp.model.chat import require

    endpoint = require(
        call.endpoint, keyless="Or leave `attack` out and write your own antithesis."
    )
    chain = await reading(service.chain_to_prime, call.workspace, arguments, call.client)
    return await attack(
        endpoint,
        call.workspace.settings,
        task=chain.task,
        steps=[step.claim for step in chain.path],
        thesis=arguments.thesis,
    )


async def _synthesize(call: Call, arguments: SynthesisArguments) -> Json:
    return await reading(service.synthesize, call.workspace, arguments, call.client)


async def _log_step(call: Call, arguments: StepArguments) -> Json:
    return await writing(
        service.log_step, call.workspace, arguments, call.client, call.seen_primers[call.client]
    )


async def _log_outcome(call: Call, arguments: OutcomeArguments) -> Json:
    return await outcomes.log_outcome(call.workspace, arguments, from_shell=call.client == "shell")


async def _health(call: Call, arguments: HealthArguments) -> Json:
    return await reading(health.health, call.workspace, arguments)


TOOLS = (
    Tool(
        "prime_antithesis",
        "Recall this project's lessons on a thesis, when a fix has failed or a step is hard to "
        "undo. Without chain_id it opens a chain and needs task and task_type.",
        PrimeArguments,
        _prime,
        uses_model=True,
    ),
    Tool(
        "quant_synthesis",
        "Dry run of log_step's score. Stores nothing.",
        SynthesisArguments,
        _synthesize,
        read_only=True,
    ),
    Tool(
        "log_step",
        "Gate a step before you act on it. Decides commit (act), revise (check or narrow it) "
        "or reject (try another).",
        StepArguments,
        _log_step,
        idempotent=True,
    ),
    Tool(
        "log_outcome",
        "Close every chain, above all a failed one. Give one source: run, junit_report, check, "
        "answer with ground_truth, or correct with evidence (your word).",
        OutcomeArguments,
        _log_outcome,
        idempotent=True,
    ),
    Tool(
        "cot_health",
        "Track record, and open bugs, chains, debates and dialogues. With chain_id: its steps.",
        HealthArguments,
        _health,
        read_only=True,
    ),
)
