"""Keeping count of what an agent is told: in its conversation, and in the delivery log."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from ldd_mcp.hooks.call import HookCall
    from ldd_mcp.hooks.conversation import State
    from ldd_mcp.lessons.deliveries.entries import Catch

#: Characters of messages that one ordinary turn may cost, beyond the brief.
TURN_CHARACTERS = 2000
#: The place of a lesson that was told at no file or command.
ANYWHERE = ""


def key(lesson_id: str, place: str = ANYWHERE) -> str:
    return f"{lesson_id} {place}"


def told(call: HookCall, state: State) -> set[str]:
    """The keys of all that this audience was told, and still has in its context."""
    return set(state.told.get(call.audience, ()))


def lessons_told(call: HookCall, state: State) -> set[str]:
    return {each.partition(" ")[0] for each in told(call, state)}


def spent(call: HookCall, state: State) -> int:
    return state.spent.get(call.audience, 0)


def mark(call: HookCall, state: State, keys: Iterable[str], characters: int) -> None:
    state.told[call.audience] = sorted(told(call, state).union(keys))
    state.spent[call.audience] = spent(call, state) + characters


def log_message(
    call: HookCall, route: str, text: str, lesson_ids: Iterable[str], catches: Sequence[Catch] = ()
) -> None:
    def append() -> None:
        from ldd_mcp.lessons.deliveries import log
        from ldd_mcp.lessons.deliveries.entries import Delivery, new_id, timestamp

        message = Delivery(new_id(), timestamp(), route, len(text), list(lesson_ids))
        log.append(call.project, [message, *catches])

    if text and call.has_memory:
        call.after_reply.insert(0, append)
