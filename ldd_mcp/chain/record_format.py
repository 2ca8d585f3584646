"""A chain as a stored record, and back."""

from dataclasses import replace

from ldd_mcp.chain.state import BugClosed, Chain, ChainEvent, Outcome, Primer, Priming, Step
from ldd_mcp.store.codec import EventCodec
from ldd_mcp.store.records import Event, Record

EVENTS = EventCodec[ChainEvent](
    {
        "priming": Priming,
        "step": Step,
        "outcome": Outcome,
        "bug_closed": BugClosed,
    }
)
# These quote other chains. A copy kept here would outlive `forget`, so only their ids are stored.
_QUOTING_PRIMERS = ("lesson", "failure_mode")


def to_record(chain: Chain) -> Record:
    return Record(
        id=chain.id,
        kind="chain",
        title=chain.task,
        task_type=chain.task_type,
        state=chain.state,
        opened_at=chain.opened_at,
        updated_at=chain.events[-1].at if chain.events else chain.opened_at,
        head={"task": chain.task, "agent": chain.agent},
        events=tuple(to_event(event) for event in chain.events),
    )


def to_event(event: ChainEvent) -> Event:
    if isinstance(event, Priming):
        primers = (
            Primer(each.id, each.kind) if each.kind in _QUOTING_PRIMERS else each
            for each in event.primers
        )
        event = replace(event, primers=tuple(primers))
    return EVENTS.encode(event)


def from_record(record: Record) -> Chain:
    head, events = record.head, EVENTS.decode_all(record.events)
    return Chain(
        record.id, head["task"], record.task_type or "", head["agent"], record.opened_at, events
    )
