"""The configured model plays the skeptic, one packet at a time."""

from collections.abc import Callable

from ldd_mcp.config import Endpoint, Settings
from ldd_mcp.model.chat import Model
from ldd_mcp.model.play import JUDGING, play, shrinking
from ldd_mcp.model.tokens import Message, estimate_messages
from ldd_mcp.review.packet import ROOM, Packet, Packets
from ldd_mcp.review.verdicts import Verdicts

_LEAST_ROOM = 2000
#: The share of the context window that a request may take. The rest is for the reply.
_FOR_THE_REQUEST = 0.85


async def judge(
    settings: Settings,
    endpoint: Endpoint,
    packed: Callable[[int], Packets],
    report: Callable[[str], None],
) -> tuple[Packets, list[Verdicts]]:
    """`packed` gives the packets for so many characters each."""
    room, packets = ROOM, packed(ROOM)

    def shrink(share: float = 0.5) -> bool:
        nonlocal room, packets
        if room <= _LEAST_ROOM:
            return False
        room = max(int(room * share), _LEAST_ROOM)
        packets = packed(room)
        return True

    async def judge_all() -> list[Verdicts]:
        replies = []
        for number, part in enumerate(packets.parts, 1):
            if part.rules:
                report(f"Sending part {number} of {len(packets.parts)} to {model.name}.")
                reply = await play(model, _messages(part), Verdicts, _checked, temperature=JUDGING)
                replies.append(reply.model_copy(update={"packet": part.id}))
        return replies

    most = settings.context_window * _FOR_THE_REQUEST
    while (needed := max(estimate_messages(_messages(part)) for part in packets.parts)) > most:
        if not shrink(0.9 * most / needed):
            break
    async with Model.bounded_by(settings, endpoint) as model:
        replies = await shrinking(judge_all, shrink)
    return packets, replies


async def _checked(reply: Verdicts) -> Verdicts:
    reply.refuse_example()
    return reply


def _messages(part: Packet) -> list[Message]:
    return [
        {"role": "system", "content": part.charge},
        {"role": "user", "content": part.material()},
    ]
