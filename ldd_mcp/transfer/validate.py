"""What a record from a file must satisfy, so that no later command fails on it.

A fault is a `ShapeError`, or the `LddError` of a debate's or dialogue's own format.
"""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Annotated, Any

from annotated_types import MaxLen

from ldd_mcp.chain import record_format
from ldd_mcp.chain.moves import MAX_FILES
from ldd_mcp.chain.rules import MAX_STEPS
from ldd_mcp.chain.score import MAX_ANTITHESES
from ldd_mcp.chain.state import Chain, ChainEvent, Outcome, Step
from ldd_mcp.debate import record_format as debate_format
from ldd_mcp.dialogue import record_format as dialogue_format
from ldd_mcp.masking.mask import MASK, mask
from ldd_mcp.store import records
from ldd_mcp.store.codec import ShapeError, decode
from ldd_mcp.store.database import format_time
from ldd_mcp.store.records import Record
from ldd_mcp.text import MAX_LABEL, MAX_TEXT, Json, clean, label

_MAX_DEPTH = 12
# Primers and a model's replies are not bound by the limit on arguments.
_MAX_STRING = 50 * MAX_TEXT
_MAX_NUMBER = 2**53
# `ldd_trace` lists its primers among a step's antitheses.
_MAX_ANTITHESES = 2 * MAX_ANTITHESES
_YEARS = range(1970, 9999)
#: The fields of a chain's events that come from a tool's arguments.
_LABELS = ("step_type", "failure_mode", "flags")
_TEXTS = (
    *("thesis", "synthesis", "files", "text", "evidence"),
    *("lesson", "answer", "ground_truth", "reason"),
)


@dataclass(frozen=True)
class _Head:
    task: str
    agent: Annotated[str, MaxLen(2 * MAX_LABEL)]


def sanitize_json(value: Any, where: str = "", depth: int = 0, *, masked: bool = True) -> Any:
    """A copy of JSON data that the store can hold, with its secrets masked."""
    if isinstance(value, str):
        _require(len(value) <= _MAX_STRING, where, f"is over {_MAX_STRING:,} characters long")
        return mask(clean(value)) if masked else clean(value)
    if isinstance(value, int | float):
        _require(abs(value) <= _MAX_NUMBER, where, "is not a usable number")
        return value
    if value is None:
        return None
    _require(depth < _MAX_DEPTH, where, "is nested too deeply")
    if isinstance(value, dict):
        keys = (mask(clean(key)) for key in value)
        return {
            key: sanitize_json(item, f"{where}.{key}" if where else key, depth + 1, masked=masked)
            for key, item in zip(keys, value.values(), strict=True)
        }
    return [
        sanitize_json(item, f"{where}[{index}]", depth + 1, masked=masked)
        for index, item in enumerate(value)
    ]


def parse_timestamp(text: str, where: str) -> str:
    """A time in the store's own form. One without a zone is UTC, as both tools write it."""
    try:
        time = datetime.fromisoformat(text)
        time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ShapeError(where, "must be a time such as 2026-05-06T09:30:00Z") from None
    _require(time.year in _YEARS, where, f"must lie between {_YEARS[0]} and {_YEARS[-1]}")
    return format_time(time)


def checked_label(text: str, where: str) -> str:
    """A task type, step type or failure mode in its canonical spelling."""
    spelled = label(text)
    _require(0 < len(spelled) <= MAX_LABEL, where, f"needs 1 to {MAX_LABEL} characters")
    return spelled


def require_short(text: str | None, where: str) -> None:
    # A mask may be longer than the secret that it replaced.
    fits = len((text or "").replace(MASK, "*")) <= MAX_TEXT
    _require(fits, where, f"is over {MAX_TEXT:,} characters long")


def is_valid_id(record: Record) -> bool:
    return re.fullmatch(rf"{records.PREFIXES[record.kind]}_[0-9a-f]{{6,64}}", record.id) is not None


def checked_record(data: Json) -> Record:
    """The record that sanitized `data` describes, in the form in which it is stored."""
    record = decode(Record, data, strict=True, allow_unknown=False)
    prefix = records.PREFIXES[record.kind]
    _require(is_valid_id(record), "id", f"must be {prefix}_ and then hex digits")
    record = replace(
        record,
        opened_at=parse_timestamp(record.opened_at, "opened_at"),
        updated_at=parse_timestamp(record.updated_at, "updated_at"),
        events=tuple(
            replace(event, at=parse_timestamp(event.at, f"events[{index}].at"))
            for index, event in enumerate(record.events)
        ),
    )
    state: str
    if record.kind == "chain":
        chain = _chain(record)
        state, stored = chain.state, record_format.to_record(chain)
    elif record.kind == "debate":
        state, stored = debate_format.from_record(record).state, replace(record, task_type=None)
    else:
        state = dialogue_format.from_record(record).state
        stored = replace(record, task_type=None)
    _require(record.state == state, "state", f"must be {state}, which is what its events say")
    return stored


def require_step_limits(steps: int, antitheses: int, where: str) -> None:
    _require(steps <= MAX_STEPS, where, f"is past the limit of {MAX_STEPS} steps")
    _require(antitheses <= _MAX_ANTITHESES, where, f"has over {_MAX_ANTITHESES} antitheses")


def _chain(record: Record) -> Chain:
    head = decode(_Head, record.head, "head", strict=True, allow_unknown=False)
    require_short(head.task, "head.task")
    events: list[ChainEvent] = []
    steps, length, ended = 0, 0, False
    for index, stored in enumerate(record.events):
        where = f"events[{index}]"
        stored = replace(stored, body=_within_limits(stored.body, where))
        event = record_format.EVENTS.decode(stored, where, strict=True)
        if isinstance(event, Step):
            steps += 1
            _require(not ended, where, "is a step after the chain ended")
            require_step_limits(steps, len(event.antitheses), where)
            _check_step(event, length, where)
            length, ended = event.number - 1 + event.joined, event.exhausted
        elif isinstance(event, Outcome):
            ended = True
            _check_outcome(event, steps, where)
        events.append(event)
    task_type = checked_label(record.task_type or "", "task_type")
    return Chain(record.id, head.task, task_type, head.agent, record.opened_at, tuple(events))


def _within_limits(value: Any, where: str, field: str = "") -> Any:
    """A chain's event with its labels in their canonical spelling, if a tool would take it."""
    if isinstance(value, str):
        if field in _TEXTS:
            require_short(value, where)
        return checked_label(value, where) if field in _LABELS else value
    if isinstance(value, list) and field != "primers":
        _require(field != "files" or len(value) <= MAX_FILES, where, f"has over {MAX_FILES} paths")
        return [_within_limits(item, f"{where}[{at}]", field) for at, item in enumerate(value)]
    if isinstance(value, dict):
        return {key: _within_limits(item, f"{where}.{key}", key) for key, item in value.items()}
    return value


def _check_step(step: Step, length: int, where: str) -> None:
    _require(1 <= step.number <= length + 1, f"{where}.number", "is out of order")
    is_rejected = step.decision == "reject"
    _require(not (step.joined and is_rejected), f"{where}.joined", "is of a rejected step")
    for index, each in enumerate(step.antitheses):
        supported = each.status == "open" or bool(each.evidence or each.run)
        _require(supported, f"{where}.antitheses[{index}].evidence", "is missing")


def _check_outcome(outcome: Outcome, steps: int, where: str) -> None:
    named = outcome.failed_step is None or 1 <= outcome.failed_step <= steps
    _require(named, f"{where}.failed_step", "is not a step of the chain")
    _require(steps > 0 or outcome.raw is None, f"{where}.raw", "has no steps to rest on")
    has_verdict, has_source = outcome.correct is not None, outcome.verified_by != "none"
    _require(has_verdict == has_source, f"{where}.verified_by", "does not fit `correct`")
    both_or_neither = (outcome.raw is None) == (outcome.predicted is None)
    _require(both_or_neither, f"{where}.predicted", "and raw go together")


def _require(holds: bool, where: str, rule: str) -> None:
    if not holds:
        raise ShapeError(where, rule)
