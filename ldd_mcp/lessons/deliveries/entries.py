"""The entries of the delivery log, and their form as JSON."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

#: What became of a flagged line or command. Only `mended` counts as heeded.
MENDED, KEPT, UNKNOWN = OUTCOMES = ("mended", "kept", "unknown")


class Delivery(NamedTuple):
    """One text that an agent was shown."""

    id: str
    at: str
    route: str
    """A hook's event (`brief` for `start`), or the tool or command that showed it."""
    characters: int
    lessons: list[str]


class Catch(NamedTuple):
    """A line or a command at which a lesson was told. A later entry with its id replaces it."""

    id: str
    at: str
    route: str
    lesson_id: str
    text: str
    """The line or command, masked and clipped."""
    path: str = ""
    """From the work tree's root. Empty for a command."""
    line: int = 0
    outcome: str = UNKNOWN
    root: str = ""
    """The work tree. Empty once the catch can no longer be judged."""
    trigger: str = ""
    """A digest of the trigger, since the counts below mean nothing for another one."""
    offending: int = 0
    """Lines of the file that matched `when` at the time."""
    copies: int = 0
    """How many of those read the same as the flagged one."""
    complying: int = 0
    """Lines of the file that matched `unless` at the time."""


class CutOff(NamedTuple):
    """A trigger that a hook could not run. Its id is the lesson's, so the latest one is kept."""

    id: str
    at: str
    reason: str
    trigger: str
    """A digest of the trigger. Once that is edited, this entry no longer applies."""


class Totals(NamedTuple):
    """What is kept of the entries from `since` to `at`, once the log has grown too long."""

    id: str
    at: str
    since: str
    characters: dict[str, int]
    """By route."""
    told: dict[str, int]
    """By `LESSON_ID ROUTE`."""
    outcomes: dict[str, int]
    """By `LESSON_ID OUTCOME`."""


LogEntry = Delivery | Catch | CutOff | Totals
_KINDS: dict[str, type[LogEntry]] = {
    "message": Delivery,
    "catch": Catch,
    "cut_off": CutOff,
    "totals": Totals,
}
_KIND_NAMES = {kind: name for name, kind in _KINDS.items()}


def new_id() -> str:
    return f"t_{os.urandom(6).hex()}"


def timestamp(seconds: float | None = None) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def to_json(entry: LogEntry) -> dict[str, Any]:
    return {"kind": _KIND_NAMES[type(entry)], **entry._asdict()}


def from_json(data: object) -> LogEntry | None:
    """None for anything that is not a sound entry. Fields of a later release are ignored."""
    if not isinstance(data, dict) or not (kind := _KINDS.get(str(data.get("kind")))):
        return None
    values = {**kind._field_defaults, **data}
    if all(_has_type(values.get(name), hint) for name, hint in kind.__annotations__.items()):
        return kind._make(values[name] for name in kind._fields)
    return None


def add_up(entries: Iterable[LogEntry]) -> Totals:
    """The counts of all these entries, as one."""
    characters, told, outcomes = Counter[str](), Counter[str](), Counter[str]()
    times, id_ = [], new_id()
    for entry in entries:
        if isinstance(entry, CutOff):
            continue
        times.append(entry.at)
        if isinstance(entry, Delivery):
            characters[entry.route] += entry.characters
            told.update(f"{lesson_id} {entry.route}" for lesson_id in entry.lessons)
        elif isinstance(entry, Catch):
            outcomes[f"{entry.lesson_id} {entry.outcome}"] += 1
        else:
            id_ = entry.id
            times.append(entry.since)
            characters.update(entry.characters)
            told.update(entry.told)
            outcomes.update(entry.outcomes)
    first, last = min(filter(None, times), default=""), max(times, default="")
    return Totals(id_, last, first, dict(characters), dict(told), dict(outcomes))


def by_lesson(counts: Mapping[str, int]) -> dict[str, dict[str, int]]:
    """One of the counts of `Totals`, as {lesson id: {route or outcome: count}}."""
    nested: dict[str, dict[str, int]] = {}
    for key, count in counts.items():
        lesson_id, _, name = key.partition(" ")
        nested.setdefault(lesson_id, {})[name] = count
    return nested


def _has_type(value: Any, hint: Any) -> bool:
    if hint is int:
        return type(value) is int and 0 <= value < 2**53
    if hint is str:
        return isinstance(value, str)
    if hint.__origin__ is list:
        return isinstance(value, list) and all(isinstance(item, str) for item in value)
    return isinstance(value, dict) and all(_has_type(item, int) for item in value.values())
