"""The `run_dialectic` tool."""

from typing import TYPE_CHECKING, Any

from pydantic import Field

from ldd_mcp.arguments import Arguments, Count, Id, Note, Text
from ldd_mcp.config import Endpoint
from ldd_mcp.debate.moves import DebateMode, Role, Ruling, Turn
from ldd_mcp.errors import RuleViolation
from ldd_mcp.server.tool import Call, Tool
from ldd_mcp.text import Json
from ldd_mcp.workspace import reading, writing

if TYPE_CHECKING:
    from ldd_mcp.debate.state import Debate, Framing

#: Seconds that a call lets the model play. Some clients give up on a call after 60.
AUTO_SECONDS = 42.0

_KEYLESS = 'To debate with no model or key, use mode "delegated" or "refereed", with subagents.'
_NEEDED = ("question", "side_a", "side_b")
_FRAMING = (*_NEEDED, "context", "human_owned", "max_turns")


class DialecticArguments(Arguments):
    question: Text | None = None
    side_a: Text | None = None
    side_b: Text | None = None
    context: Note | None = None
    human_owned: bool | None = Field(None, description="Only recommend")
    mode: DebateMode | None = Field(None, description="auto: server's model plays")
    max_turns: Count | None = Field(None, description="5+, default 9")
    debate_id: Id | None = None
    role: Role | None = None
    turn: Turn | None = None
    ruling: Ruling | None = None

    @classmethod
    def keeps_zero(cls, name: str, given: dict[str, Any]) -> bool:
        """A filled `human_owned: false` is no attempt to change an open debate."""
        return False


async def _run(call: Call, arguments: DialecticArguments) -> Json:
    # Imported here, to keep them out of the server's start-up.
    from ldd_mcp.debate import service
    from ldd_mcp.debate.result import player_result, relay_result, result

    workspace, move = call.workspace, arguments.turn or arguments.ruling
    if arguments.turn and arguments.ruling:
        raise RuleViolation("ruling", "cannot come with a turn", "Send the speaker's move alone")
    earlier = []
    if arguments.debate_id is None:
        debate = await writing(service.start, workspace, _framing(call, arguments))
        earlier = await reading(service.earlier, workspace, debate)
    else:
        debate = await reading(service.load, workspace, arguments.debate_id)
        _refuse_reframing(debate, arguments)
    role = arguments.role
    if move:
        debate = await writing(service.submit, workspace, debate.id, move, None, role)
    if role:
        return await reading(lambda: player_result(debate, role, moved=move is not None))
    mode = arguments.mode or debate.framing.mode
    if mode == "delegated":
        return relay_result(debate, earlier=earlier)
    # With no model here, an auto debate can still be read, or finished by hand.
    if not (arguments.mode or call.endpoint):
        mode = "refereed"
    plays = mode == "auto" and move is None and debate.state == "open"
    if plays:
        debate = await _play(call, debate)
    answer = await reading(lambda: result(debate, earlier=earlier, with_prompt=not plays))
    if plays and debate.state == "open" and debate.framing.mode != "auto":
        answer["next"] = 'The debate is still open: call again with debate_id and mode "auto".'
    return answer


def _framing(call: Call, arguments: DialecticArguments) -> "Framing":
    from ldd_mcp.debate.state import Framing

    if arguments.turn or arguments.ruling or arguments.role:
        raise RuleViolation(
            "debate_id",
            "is required with a role, a turn or a ruling",
            "Open the debate first, or find its id with cot_health",
        )
    if missing := [name for name in _NEEDED if getattr(arguments, name) is None]:
        raise RuleViolation(
            ", ".join(missing),
            "required to open a debate",
            "Send question, side_a and side_b, or the debate_id of one to go on with",
        )
    given = arguments.model_dump(include={*_FRAMING, "mode"}, exclude_none=True)
    if arguments.mode == "auto":
        given["model"] = _require_model(call).model
    given.setdefault("max_turns", call.workspace.settings.max_turns)
    return Framing(**given)


def _refuse_reframing(debate: "Debate", arguments: DialecticArguments) -> None:
    for name in _FRAMING:
        if getattr(arguments, name) not in (None, getattr(debate.framing, name)):
            raise RuleViolation(
                name,
                "cannot change once a debate is open",
                "Leave it out, or leave out debate_id to open a new debate",
            )


def _require_model(call: Call) -> Endpoint:
    from ldd_mcp.model.chat import require

    return require(call.endpoint, keyless=_KEYLESS)


async def _play(call: Call, debate: "Debate") -> "Debate":
    from ldd_mcp.debate.auto.loop import advance, headline

    async def on_move(now: "Debate") -> None:
        await call.progress(len(now.moves), None, headline(now))

    return await advance(
        call.workspace,
        _require_model(call),
        debate,
        on_move,
        deadline=AUTO_SECONDS,
        # `ldd-mcp call` exits with its result, which would end a move that is still running.
        can_finish_later=call.client != "shell",
        resume=f'call again with debate_id "{debate.id}" and mode "auto"',
    )


TOOLS = (
    Tool(
        "run_dialectic",
        "Debate a contested, costly decision; quotes are checked. Open with question, side_a, "
        "side_b, mode delegated; give each `handoff` to a fresh subagent, which calls with its "
        "role. Mode refereed: pass on `prompt`, send back turn or ruling. debate_id alone: status.",
        DialecticArguments,
        _run,
        uses_model=True,
    ),
)
