"""Converting between typed dataclasses and the JSON that the store and exports hold.

A dataclass's field names are its stored names, and an omitted field means its default. So a
released field keeps both its name and its default.
"""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from ldd_mcp.store.database import now
from ldd_mcp.store.records import Event
from ldd_mcp.text import Json, one_line, quoted

T = TypeVar("T")

_RULES = {
    "missing": "is missing",
    "tuple_type": "must be a list",
    "unexpected_keyword_argument": "is not a field that this release knows",
}


class ShapeError(ValueError):
    """Data does not fit its type. `where` is the path to the value, such as `claims[0].text`."""

    def __init__(self, where: str, rule: str) -> None:
        super().__init__(f"{one_line(where, 80) or 'the value'} {rule}")
        self.where, self.rule = where, rule


def decode(
    kind: type[T], data: Any, where: str = "", *, strict: bool = False, allow_unknown: bool = True
) -> T:
    """JSON data as a `kind`, or a `ShapeError`. With `strict`, `"1"` and `true` are not 1."""
    adapter: TypeAdapter[T] = _adapter(kind)  # type: ignore[arg-type]
    try:
        if strict:
            # Only in JSON does strict mode take an object for a dataclass, and a list for a tuple.
            text = json.dumps(data)
            return adapter.validate_json(
                text, strict=True, extra=None if allow_unknown else "forbid"
            )
        return adapter.validate_python(data, extra=None if allow_unknown else "forbid")
    except ValidationError as error:
        fault = error.errors()[0]
        path = "".join(f"[{at}]" if isinstance(at, int) else f".{at}" for at in fault["loc"])
        rule = _RULES.get(fault["type"]) or fault["msg"].replace("Input should", "must")
        raise ShapeError((where + path).removeprefix("."), rule) from None


def encode(item: Any, *, keep_defaults: bool = False) -> Json:
    """A dataclass as JSON data, without the fields that are at their defaults."""
    adapter = _adapter(type(item))  # type: ignore[arg-type]
    body: Json = adapter.dump_python(item, mode="json", exclude_defaults=not keep_defaults)
    return body


class EventCodec(Generic[T]):
    """The events of one kind of record: each stored kind, and the dataclass that it decodes to.

    A dataclass with a field named `at` keeps the event's time there.
    """

    def __init__(self, types: Mapping[str, type[T]], *, keep_defaults: bool = False) -> None:
        self._types = dict(types)
        self._kinds = {cls: kind for kind, cls in types.items()}
        self._keep_defaults = keep_defaults

    def encode(self, item: T) -> Event:
        body = encode(item, keep_defaults=self._keep_defaults)
        return Event(self._kinds[type(item)], body.pop("at", None) or now(), body)

    def decode(self, event: Event, where: str = "", *, strict: bool = False) -> T:
        """With `strict`, nothing is converted, and an unknown field is refused."""
        kind = self._types.get(event.kind)
        if kind is None:
            rule = f"{quoted(event.kind, 40)} is not a kind of event that this release knows"
            raise ShapeError(f"{where}.kind".removeprefix("."), rule)
        body = {**event.body, "at": event.at} if "at" in kind.__annotations__ else event.body
        return decode(kind, body, where, strict=strict, allow_unknown=not strict)

    def decode_all(self, events: tuple[Event, ...]) -> tuple[T, ...]:
        return tuple(self.decode(event, f"events[{index}]") for index, event in enumerate(events))


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
