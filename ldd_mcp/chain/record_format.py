"""A chain as a stored record, and back. The field names here are part of the store's format."""

from dataclasses import MISSING, fields

from ldd_mcp.chain.score import Antithesis
from ldd_mcp.chain.state import Chain, ChainEvent, Outcome, Primer, Priming, Step
from ldd_mcp.store.records import Event, Record
from ldd_mcp.text import Json

EVENT_TYPES: dict[str, type[ChainEvent]] = {"priming": Priming, "step": Step, "outcome": Outcome}
_EVENT_KINDS = {cls: kind for kind, cls in EVENT_TYPES.items()}
_DEFAULTS = {
    cls: [(field.name, field.default) for field in fields(cls)]
    for cls in (Priming, Step, Outcome, Antithesis, Primer)
}
# These quote other chains. A copy kept here would outlive `forget`, so only their ids are stored.
_BORROWED_PRIMERS = ("lesson", "failure_mode")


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
    body = _plain(event)
    return Event(_EVENT_KINDS[type(event)], body.pop("at"), body)


def from_record(record: Record) -> Chain:
    events = tuple(_from_event(event) for event in record.events)
    head = record.head
    return Chain(
        record.id, head["task"], record.task_type or "", head["agent"], record.opened_at, events
    )


def _from_event(event: Event) -> ChainEvent:
    values: Json = {"at": event.at}
    for name, value in event.body.items():
        if name == "antitheses":
            value = [Antithesis(**item) for item in value]
        elif name == "primers":
            value = [Primer(**item) for item in value]
        values[name] = tuple(value) if isinstance(value, list) else value
    return EVENT_TYPES[event.kind](**values)


def _plain(item: ChainEvent | Antithesis | Primer) -> Json:
    """The fields that differ from their defaults."""
    if isinstance(item, Primer) and item.kind in _BORROWED_PRIMERS:
        return {"id": item.id, "kind": item.kind}
    body = {}
    for name, default in _DEFAULTS[type(item)]:
        value = getattr(item, name)
        if default is MISSING or value != default:
            nested = name in ("antitheses", "primers")
            body[name] = [_plain(each) for each in value] if nested else value
    return body
