"""The `run_socratic` tool."""

import anyio

from ldd_mcp.dialogue.moves import DialogueMove
from ldd_mcp.server.tool import Call, Tool
from ldd_mcp.text import Json
from ldd_mcp.workspace import writing

#: Some clients give up on a call after 60 seconds, and the last writes need a moment too.
AUTO_SECONDS = 45


async def _run(call: Call, move: DialogueMove) -> Json:
    from ldd_mcp.dialogue import service
    from ldd_mcp.dialogue.result import result

    if move.mode == "auto" and not move.close:
        return await _run_auto(call, move)
    every = call.workspace.settings.summary_every
    return await writing(service.submit, call.workspace, move, lambda d: result(d, move, every))


async def _run_auto(call: Call, move: DialogueMove) -> Json:
    from ldd_mcp.dialogue import service
    from ldd_mcp.dialogue.auto.player import Interlocutor
    from ldd_mcp.dialogue.result import result
    from ldd_mcp.model.chat import require
    from ldd_mcp.model.failures import ModelError

    deadline = anyio.current_time() + AUTO_SECONDS
    endpoint = require(
        call.endpoint, keyless="Or leave out mode, and ask the questions yourself with no key."
    )
    begun = await writing(service.begin, call.workspace, move)
    if isinstance(begun, dict):
        return begun
    stages = 0

    async def on_stage(doing: str) -> None:
        nonlocal stages
        stages += 1
        await call.progress(stages, None, doing)

    interlocutor = Interlocutor(call.workspace, endpoint, on_stage=on_stage)
    try:
        dialogue = await interlocutor.respond(begun, deadline=deadline)
    except ModelError as error:
        raise ModelError(
            f"No question came: {error} The message is kept as turn {begun.turn} of dialogue "
            f"{begun.id}. Send it again with that dialogue_id to retry the turn, or without "
            "mode to ask the question yourself."
        ) from error
    shown = result(dialogue, move, call.workspace.settings.summary_every)
    await writing(service.finish, call.workspace, dialogue, move, shown)
    return shown


TOOLS = (
    Tool(
        "run_socratic",
        "Question a person's plan or view, never answering for them. Call after each thing they "
        "say; ask as told. Omit dialogue_id to begin. mode auto: server's model asks.",
        DialogueMove,
        _run,
        uses_model=True,
    ),
)
