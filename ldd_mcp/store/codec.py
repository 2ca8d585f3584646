"""Converting between typed dataclasses and the JSON that the store and exports hold.

A dataclass's field names are its stored names, and an omitted field means its default. So a
released field keeps both its name and its default.
"""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Generic, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from ldd_mcp.store.records import Event, now
from ldd_mcp.text import Json, one_line, quoted

T = TypeVar("T")
_Decoder = Callable[[Any], Any]

_SCALARS = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


class ShapeError(ValueError):
    """Data does not fit its type. `where` is the path to the value, such as `claims[0].text`."""

    def __init__(self, where: str, rule: str) -> None:
        super().__init__(where, rule)
        self.where, self.rule = where, rule

    def inside(self, parent: str) -> "ShapeError":
        joint = "." if parent and self.where and not self.where.startswith("[") else ""
        return ShapeError(parent + joint + self.where, self.rule)

    def __str__(self) -> str:
        return f"{one_line(self.where, 80) or 'the value'} {self.rule}"


def decode(kind: type[T], data: Any, where: str = "", *, allow_unknown: bool = True) -> T:
    """JSON data as a `kind`, or a `ShapeError`. Only whole numbers are converted, to floats.

    `kind` is a dataclass whose fields are scalars, literals, dataclasses, `dict[str, X]`,
    `tuple[X, ...]`, `list[X]`, `X | None` or `Any`; or one of those types itself.
    """
    try:
        decoded: T = _decoder(kind, allow_unknown)(data)  # type: ignore[arg-type]
    except ShapeError as error:
        raise error.inside(where) from None
    return decoded


def encode(item: Any, *, keep_defaults: bool = False) -> Json:
    """A dataclass as JSON data, without the fields that are at their defaults."""
    body = {}
    for name, default in _defaults(type(item)):  # type: ignore[arg-type]
        value = getattr(item, name)
        if keep_defaults or default is MISSING or value != default:
            body[name] = _encode_value(value, keep_defaults)
    return body


class EventCodec(Generic[T]):
    """The events of one kind of record: each stored kind, and the dataclass that it decodes to.

    A dataclass with a field named `at` keeps the event's time there.
    """

    def __init__(self, types: Mapping[str, type[T]], *, keep_defaults: bool = False) -> None:
        self.types = dict(types)
        self._kinds = {cls: kind for kind, cls in types.items()}
        self._timed = {kind for kind, cls in types.items() if "at" in dict(_defaults(cls))}  # type: ignore[arg-type]
        self._keep_defaults = keep_defaults

    def encode(self, item: T) -> Event:
        body = encode(item, keep_defaults=self._keep_defaults)
        return Event(self._kinds[type(item)], body.pop("at", None) or now(), body)

    def decode(self, event: Event, where: str = "", *, allow_unknown: bool = True) -> T:
        if event.kind not in self.types:
            rule = f"{quoted(event.kind, 40)} is not a kind of event that this release knows"
            raise ShapeError("kind", rule).inside(where)
        body = {**event.body, "at": event.at} if event.kind in self._timed else event.body
        return decode(self.types[event.kind], body, where, allow_unknown=allow_unknown)

    def decode_all(self, events: tuple[Event, ...]) -> tuple[T, ...]:
        return tuple(self.decode(event, f"events[{index}]") for index, event in enumerate(events))


@cache
def _defaults(cls: type) -> list[tuple[str, Any]]:
    return [
        (field.name, field.default if field.default_factory is MISSING else field.default_factory())
        for field in fields(cls)
    ]


def _encode_value(value: Any, keep_defaults: bool) -> Any:
    if value is None or type(value) in _SCALARS:
        return value
    if isinstance(value, tuple | list):
        return [_encode_value(each, keep_defaults) for each in value]
    if isinstance(value, dict):
        return {key: _encode_value(each, keep_defaults) for key, each in value.items()}
    return encode(value, keep_defaults=keep_defaults) if is_dataclass(value) else value


@cache
def _decoder(kind: Any, allow_unknown: bool) -> _Decoder:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind in (Any, object):
        return lambda value: value
    if kind in _SCALARS:
        return _scalar_decoder(kind)
    if origin is Literal:
        return _choice_decoder(arguments)
    if origin in (Union, UnionType) and len(arguments) == 2 and NoneType in arguments:
        (other,) = (each for each in arguments if each is not NoneType)
        present = _decoder(other, allow_unknown)
        return lambda value: None if value is None else present(value)
    if origin is list or (origin is tuple and arguments[1:] == (...,)):
        return _sequence_decoder(origin, _decoder(arguments[0], allow_unknown))
    if origin is dict:
        return _mapping_decoder(_decoder(arguments[1], allow_unknown))
    if isinstance(kind, type) and is_dataclass(kind):
        return _dataclass_decoder(kind, allow_unknown)
    raise TypeError(f"{kind} has no stored form")


def _scalar_decoder(kind: type) -> _Decoder:
    def decode_scalar(value: Any) -> Any:
        if type(value) is kind:
            return value
        if kind is float and type(value) is int and value.bit_length() < 1024:
            return float(value)
        raise ShapeError("", f"must be {_SCALARS[kind]}")

    return decode_scalar


def _choice_decoder(choices: tuple[Any, ...]) -> _Decoder:
    def decode_choice(value: Any) -> Any:
        if value not in choices:
            raise ShapeError("", f"must be one of {', '.join(map(str, choices))}")
        return value

    return decode_choice


def _sequence_decoder(container: type, decode_item: _Decoder) -> _Decoder:
    def decode_sequence(value: Any) -> Any:
        if not isinstance(value, list | tuple):
            raise ShapeError("", "must be a list")
        items: list[Any] = []
        try:
            for item in value:
                items.append(decode_item(item))
        except ShapeError as error:
            raise error.inside(f"[{len(items)}]") from None
        return container(items)

    return decode_sequence


def _mapping_decoder(decode_item: _Decoder) -> _Decoder:
    def decode_mapping(value: Any) -> Json:
        items = {}
        for key, item in _require_object(value).items():
            try:
                items[key] = decode_item(item)
            except ShapeError as error:
                raise error.inside(key) from None
        return items

    return decode_mapping


def _dataclass_decoder(cls: type, allow_unknown: bool) -> _Decoder:
    hints = get_type_hints(cls)
    decoders = {name: _decoder(hints[name], allow_unknown) for name, _ in _defaults(cls)}
    required = [name for name, default in _defaults(cls) if default is MISSING]

    def decode_dataclass(value: Any) -> Any:
        values = {}
        for name, item in _require_object(value).items():
            if decode_field := decoders.get(name):
                try:
                    values[name] = decode_field(item)
                except ShapeError as error:
                    raise error.inside(name) from None
            elif not allow_unknown:
                raise ShapeError(name, "is not a field that this release knows")
        for name in required:
            if name not in values:
                raise ShapeError(name, "is missing")
        return cls(**values)

    return decode_dataclass


def _require_object(value: Any) -> Json:
    if not isinstance(value, dict):
        raise ShapeError("", "must be an object")
    return value
