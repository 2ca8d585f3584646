"""A dialogue as a stored record, and back. The event kinds here are part of the store's format."""

from ldd_mcp.dialogue import state
from ldd_mcp.dialogue.state import Dialogue, DialogueEvent, evolve
from ldd_mcp.errors import LddError
from ldd_mcp.store.codec import EventCodec
from ldd_mcp.store.records import Event, Record
from ldd_mcp.text import quoted

_EVENTS: EventCodec[DialogueEvent] = EventCodec(
    {
        "said": state.MessageReceived,
        "read": state.MessageAnalysed,
        "asked": state.QuestionAsked,
        "noted": state.NoteAdded,
        "summarised": state.SummaryWritten,
        "compressed": state.HistoryCompressed,
        "closed": state.DialogueClosed,
    },
    keep_defaults=True,
)


def to_event(event: DialogueEvent) -> Event:
    return _EVENTS.encode(event)


def from_record(record: Record) -> Dialogue:
    """The state that a record's events add up to. A malformed record is an `LddError`."""
    where = "its head"
    try:
        topic = record.head.get("topic") if isinstance(record.head, dict) else False
        if record.kind != "dialogue" or not isinstance(topic, str | None):
            raise ValueError("it is not that of a dialogue")
        dialogue = Dialogue(record.id, topic)
        for number, event in enumerate(record.events, 1):
            where = f"event {number}"
            dialogue = evolve(dialogue, _EVENTS.decode(event))
    except ValueError as error:
        raise LddError(
            f"Dialogue {quoted(record.id, 40)} is damaged at {where}: {error}. "
            "Use an earlier copy of it."
        ) from error
    return dialogue
