"""One reminder for each chain that this conversation worked on, and that has no outcome."""

from ldd_mcp.hooks.call import HookCall
from ldd_mcp.hooks.chains_worked_on import SEARCHED_BYTES
from ldd_mcp.store import records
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
        found = [records.find(db, each) for each in chain_ids[:_CANDIDATES]]
    waiting = [record for record in found if record and _lacks_an_outcome(record)]
    # A resumed conversation may have a new id, but keeps its transcript.
    unheard = [record for record in waiting if not _was_reminded(call, record.id)]
    with call.conversation.update() as state:
        due = [record for record in unheard if state.remind_once(record.id)]
    lines = [f"{_OPENING} {record.id} {quoted(record.title, 80)}." for record in due]
    return printable("\n".join([*lines, _ADVICE])) if due else ""


def _was_reminded(call: HookCall, chain_id: str) -> bool:
    words = f"{_OPENING} {chain_id}"
    return call.hook.client.transcript_holds(call.hook.transcript, words, last_bytes=SEARCHED_BYTES)


def _lacks_an_outcome(record: records.Record) -> bool:
    # Not its state: a chain that ran out of backtracks is partial with an outcome or without.
    return record.kind == "chain" and all(event.kind != "outcome" for event in record.events)
