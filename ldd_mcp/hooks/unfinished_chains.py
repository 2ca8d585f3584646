"""One reminder for each chain that this conversation worked on, and that has no outcome."""

from ldd_mcp.chain import outline
from ldd_mcp.hooks.call import HookCall
from ldd_mcp.hooks.chains_worked_on import SEARCHED_BYTES
from ldd_mcp.text import printable, quoted

_CANDIDATES = 50
_OPENING = "ldd: no outcome is logged for"
_ADVICE = (
    "If the work is done, call log_outcome with what verified it: a run, a check, a JUnit report, "
    "or `correct` with `evidence`. A command that merely finished is no proof that tests passed; "
    "if nothing verified it, pass only chain_id. If the work goes on, leave it open and stop. "
    "This is the only reminder."
)


def reminder(call: HookCall, chain_ids: list[str]) -> str:
    with call.store().read() as db:
        found = [outline.find(db, each) for each in chain_ids[:_CANDIDATES]]
    # Not by state: a chain that ran out of backtracks is partial with an outcome or without.
    waiting = [chain for chain in found if chain and not chain.has_outcome]
    # A resumed conversation may have a new id, but keeps its transcript.
    unheard = [chain for chain in waiting if not _was_reminded(call, chain.id)]
    with call.conversation.update() as state:
        due = [chain for chain in unheard if state.remind_once(chain.id)]
    lines = [f"{_OPENING} {chain.id} {quoted(chain.task, 80)}." for chain in due]
    return printable("\n".join([*lines, _ADVICE])) if due else ""


def _was_reminded(call: HookCall, chain_id: str) -> bool:
    words = f"{_OPENING} {chain_id}"
    return call.hook.client.transcript_holds(call.hook.transcript, words, last_bytes=SEARCHED_BYTES)
