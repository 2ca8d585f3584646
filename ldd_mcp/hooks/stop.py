"""The stop hook: one reminder for each chain that was worked on and has no outcome."""

from ldd_mcp.hooks.claude_transcript import Conversation
from ldd_mcp.store import records
from ldd_mcp.store.store import Store
from ldd_mcp.text import printable, quoted

_CANDIDATES = 50
_OPENING = "ldd: no outcome is logged for"
_ADVICE = (
    "If the work is done, call log_outcome with what verified it: a check, a JUnit report, or "
    "`correct` with `evidence`. A command that merely finished is no proof that tests passed; "
    "if nothing verified it, pass only chain_id. If the work goes on, leave it open and stop. "
    "This is the only reminder."
)


def message(store: Store, conversation: Conversation) -> str | None:
    with store.read() as db:
        found = [records.find(db, each) for each in conversation.chains_worked_on[:_CANDIDATES]]
    waiting = [record for record in found if record and _lacks_an_outcome(record)]
    # A resumed conversation may have a new id, but keeps its transcript.
    unheard = [record for record in waiting if not conversation.heard(f"{_OPENING} {record.id}")]
    if not unheard or not conversation.is_ours_to_address():
        return None
    due = [record for record in unheard if conversation.first_time(record.id)]
    lines = [f"{_OPENING} {record.id} {quoted(record.title, 80)}." for record in due]
    return printable("\n".join([*lines, _ADVICE])) if due else None


def _lacks_an_outcome(record: records.Record) -> bool:
    # Not its state: a chain that ran out of backtracks is partial with an outcome or without.
    return record.kind == "chain" and all(event.kind != "outcome" for event in record.events)
