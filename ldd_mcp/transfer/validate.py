"""What a record from a file must satisfy, so that no later command fails on it."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, TypeVar

from ldd_mcp.chain import record_format
from ldd_mcp.chain.moves import MAX_FILES
from ldd_mcp.chain.rules import MAX_STEPS
from ldd_mcp.chain.score import MAX_ANTITHESES
from ldd_mcp.chain.state import BugClosed, Chain, ChainEvent, Outcome, Priming, Step
from ldd_mcp.debate import record_format as debate_format
from ldd_mcp.dialogue import record_format as dialogue_format
from ldd_mcp.errors import LddError
from ldd_mcp.masking.mask import MASK, mask
from ldd_mcp.store import records
from ldd_mcp.store.codec import ShapeError, decode
from ldd_mcp.store.database import format_time
from ldd_mcp.store.records import Event, Record
from ldd_mcp.text import MAX_LABEL, MAX_TEXT, Json, clean, label, one_line

T = TypeVar("T")

_MAX_DEPTH = 12
# Primers and a model's replies are not bound by the limit on arguments.
_MAX_STRING = 50 * MAX_TEXT
_MAX_NUMBER = 2**53
# `ldd_trace` lists its primers among a step's antitheses.
_MAX_ANTITHESES = 2 * MAX_ANTITHESES
_YEARS = range(1970, 9999)


class Malformed(LddError):
    """One record cannot be imported. The rest of its file still can."""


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


def typed(kind: type[T], data: Any, where: str = "", *, allow_unknown: bool = False) -> T:
    """Sanitized data as a dataclass."""
    try:
        return decode(kind, data, where, strict=True, allow_unknown=allow_unknown)
    except ShapeError as error:
        raise _fault(error.where, error.rule) from None


def parse_timestamp(text: str, where: str) -> str:
    """A time in the store's own form. One without a zone is UTC, as both tools write it."""
    try:
        time = datetime.fromisoformat(text)
        time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise _fault(where, "must be a time such as 2026-05-06T09:30:00Z") from None
    _require(time.year in _YEARS, where, f"must lie between {_YEARS[0]} and {_YEARS[-1]}")
    return format_time(time)


def checked_label(text: str, where: str) -> str:
    """A task type, step type or failure mode in its canonical spelling."""
    spelled = label(text)
    _require(0 < len(spelled) <= MAX_LABEL, where, f"needs 1 to {MAX_LABEL} characters")
    return spelled


def require_short(where: str, **texts: str | None) -> None:
    for field, text in texts.items():
        # A mask may be longer than the secret that it replaced.
        fits = len((text or "").replace(MASK, "*")) <= MAX_TEXT
        _require(fits, f"{where}{field}", f"is over {MAX_TEXT:,} characters long")


def is_valid_id(record: Record) -> bool:
    return re.fullmatch(rf"{records.PREFIXES[record.kind]}_[0-9a-f]{{6,64}}", record.id) is not None


def checked_record(data: Json) -> Record:
    """The record that sanitized `data` describes, in the form in which it is stored."""
    record = typed(Record, data)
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
    _require(record.head.keys() == {"task", "agent"}, "head", "must hold task and agent")
    task, agent = (typed(str, record.head[key], f"head.{key}") for key in ("task", "agent"))
    require_short("head.", task=task)
    _require(len(agent) <= 2 * MAX_LABEL, "head.agent", "is too long for a name")
    chain = Chain(
        record.id, task, checked_label(record.task_type or "", "task_type"), agent, record.opened_at
    )
    events: list[ChainEvent] = []
    steps, length, ended = 0, 0, False
    for index, stored in enumerate(record.events):
        where = f"events[{index}]"
        event = _event(stored, where)
        if isinstance(event, Step):
            steps += 1
            _require(not ended, where, "is a step after the chain ended")
            require_step_limits(steps, len(event.antitheses), where)
            _require(1 <= event.number <= length + 1, f"{where}.number", "is out of order")
            length, ended = event.number - 1 + event.joined, event.exhausted
        elif isinstance(event, Outcome):
            ended = True
            named = event.failed_step is None or 1 <= event.failed_step <= steps
            _require(named, f"{where}.failed_step", "is not a step of the chain")
            _require(steps > 0 or event.raw is None, f"{where}.raw", "has no steps to rest on")
        events.append(event)
    return chain.then(*events)


def _event(stored: Event, where: str) -> ChainEvent:
    try:
        event = record_format.EVENTS.decode(stored, where, strict=True)
    except ShapeError as error:
        raise _fault(error.where, error.rule) from None
    where += "."
    if isinstance(event, BugClosed):
        require_short(where, reason=event.reason)
        return event
    if not isinstance(event, Priming):
        event = replace(
            event, flags=tuple(checked_label(flag, f"{where}flags") for flag in event.flags)
        )
    if isinstance(event, Outcome):
        return _outcome(event, where)
    require_short(where, thesis=event.thesis, files=max(event.files, key=len, default=None))
    _require(len(event.files) <= MAX_FILES, f"{where}files", f"lists over {MAX_FILES} paths")
    event = replace(event, step_type=_optional_label(event.step_type, f"{where}step_type"))
    return _step(event, where) if isinstance(event, Step) else event


def _step(step: Step, where: str) -> Step:
    require_short(where, synthesis=step.synthesis)
    _require(
        not step.joined or step.decision != "reject", f"{where}joined", "is of a rejected step"
    )
    antitheses = []
    for index, each in enumerate(step.antitheses):
        at = f"{where}antitheses[{index}]."
        require_short(at, text=each.text, evidence=each.evidence)
        supported = each.status == "open" or bool(each.evidence or each.run)
        _require(supported, f"{at}evidence", "is missing")
        mode = _optional_label(each.failure_mode, f"{at}failure_mode")
        antitheses.append(replace(each, failure_mode=mode))
    return replace(step, antitheses=tuple(antitheses))


def _outcome(outcome: Outcome, where: str) -> Outcome:
    require_short(where, evidence=outcome.evidence, lesson=outcome.lesson)
    require_short(where, answer=outcome.answer, ground_truth=outcome.ground_truth)
    has_verdict, has_source = outcome.correct is not None, outcome.verified_by != "none"
    _require(has_verdict == has_source, f"{where}verified_by", "does not fit `correct`")
    both_or_neither = (outcome.raw is None) == (outcome.predicted is None)
    _require(both_or_neither, f"{where}predicted", "and raw go together")
    return replace(
        outcome, failure_mode=_optional_label(outcome.failure_mode, f"{where}failure_mode")
    )


def _optional_label(text: str | None, where: str) -> str | None:
    return None if text is None else checked_label(text, where)


def _require(holds: bool, where: str, rule: str) -> None:
    if not holds:
        raise _fault(where, rule)


def _fault(where: str, rule: str) -> Malformed:
    return Malformed(f"{one_line(where, 80) or 'the record'} {rule}")
