"""Which chains a conversation has worked on, from its transcript, in linear time."""

from __future__ import annotations

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ldd_mcp.clients.hook_input import HookInput
    from ldd_mcp.clients.transcript import Entry

#: Bytes at the end of a transcript. A bound keeps a hook's time flat in a conversation of days.
SEARCHED_BYTES = 16_000_000

_MOVES = ("prime_antithesis", "log_step")
_CHAIN_ID = r"""chain_id[\\"']{0,8}: {0,8}[\\"']{0,8}([\w-]+)"""
#: A move by the shell holds these, in this order.
_SHELL_CALL = (r"ldd[-_]mcp\b", r"\bcall\b", rf"\b(?:{'|'.join(_MOVES)})\b")


def chains_worked_on(hook: HookInput) -> list[str]:
    """Chains that the agent opened or added to, latest first. Seeing an id is not work."""
    if not hook.transcript:
        return []
    words = (*_MOVES, "chain_id")
    found: list[str] = []
    # A call that opens a chain learns its id from the result.
    opening: set[str] = set()
    for entry in hook.client.entries(hook.transcript, last_bytes=SEARCHED_BYTES, mentioning=words):
        if entry.kind == "call" and _is_move(entry):
            if named := entry.arguments.get("chain_id") or _chain_id(entry.text):
                found.append(str(named))
            else:
                opening.add(entry.call_id)
        elif entry.kind == "result" and entry.call_id in opening:
            opening.remove(entry.call_id)
            found += filter(None, [_chain_id(entry.text)])
    return list(dict.fromkeys(reversed(found)))


def _is_move(call: Entry) -> bool:
    if call.tool.endswith(_MOVES):
        return True
    # One search a part: a single pattern with `.*` between them takes cubic time on a heredoc.
    position = 0
    for part in _SHELL_CALL:
        if not (match := re.compile(part).search(call.text, position)):
            return False
        position = match.end()
    return True


def _chain_id(text: str) -> str | None:
    match = re.search(_CHAIN_ID, text)
    return match[1] if match else None
