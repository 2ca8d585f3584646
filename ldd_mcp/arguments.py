"""Arguments, whoever sends them: their schema, the loose forms taken, and the values refused."""

import json
import re
import types
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher, get_close_matches
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, Self, Union, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from ldd_mcp.errors import RuleViolation
from ldd_mcp.masking.mask import mask
from ldd_mcp.text import MAX_LABEL, MAX_TEXT, Json, clean, clip, label

_MAX_FAULTS = 4
#: The kinds whose empty value is 0.
_ZEROED = ("number", "integer", "boolean")
_SCALARS = {float: "number", int: "integer", bool: "boolean"}

# Known additions of clients and proxies, as `_letters` spells them. They need no mention.
_CLIENTS_OWN = frozenset(
    {"waitforprevious", "taskprogress", "requiresapproval", "explanation", "randomstring"}
    | {"sessionid", "toolcallid", "chatid", "chatinput", "action", "tool"}
)
#: One wrong letter in four.
_TYPO = 0.75
_LONGEST_NAME = 60


# These raise ValueError("rule|repair").
def _verbatim(value: Any) -> Any:
    # An answer of 42 often arrives as a number.
    if isinstance(value, int | float) and not isinstance(value, bool):
        value = json.dumps(value, allow_nan=False)
    if not isinstance(value, str):
        return value
    if len(value) > MAX_TEXT:
        raise ValueError(f"has {len(value):,} characters, and the limit is {MAX_TEXT:,}|Shorten it")
    return clean(value)


def _not_blank(value: str) -> str:
    if not value.strip():
        raise ValueError("is blank|Write it out")
    return value


def _short_label(value: str) -> str:
    name = _not_blank(label(value))
    if len(name) > MAX_LABEL:
        raise ValueError(f"is longer than {MAX_LABEL} characters|Use a short, reusable name")
    return name


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"must be a number, not {str(value).lower()}|Send a number")
    return value


#: Text that is compared before it is stored, so it is not yet masked. May be blank.
Verbatim = Annotated[str, BeforeValidator(_verbatim)]
#: Text with its secrets masked. May be blank.
Note = Annotated[Verbatim, AfterValidator(mask)]
Text = Annotated[Note, AfterValidator(_not_blank)]
Label = Annotated[Note, AfterValidator(_short_label)]
Id = Annotated[Verbatim, AfterValidator(str.strip), AfterValidator(_not_blank)]
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_not_boolean)]
Probability = Annotated[
    float, Field(ge=0, le=1, allow_inf_nan=False), BeforeValidator(_not_boolean)
]
Count = Annotated[int, Field(ge=0, le=1_000_000), BeforeValidator(_not_boolean)]


class Arguments(BaseModel):
    """Base of every tool's arguments, and of every object inside them."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def parse(cls, data: Any) -> Self:
        """Read `data`, or raise a `RuleViolation` that names each fault."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first, *rest = (_explain(fault) for fault in error.errors()[:_MAX_FAULTS])
            also = "".join(f". Also {str(other).removesuffix('.')}" for other in rest)
            raise RuleViolation(first.field, first.rule, first.repair + also) from None

    @classmethod
    def implied(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Values that follow from those given, for required fields that were left out."""
        return {}

    @classmethod
    def keeps_zero(cls, name: str, given: dict[str, Any]) -> bool:
        """Whether a `0` or `false` is meant, in a call whose other optional fields were filled.

        `given` has the fields that hold real values. By default a `0` is a filler and a `false`
        is kept, since dropping it could lose a verdict.
        """
        return _fields(cls)[name].kind == "boolean"

    @model_validator(mode="before")
    @classmethod
    def _normalize(cls, data: Any) -> Any:
        data = _decoded(data)
        if not isinstance(data, Mapping):
            return data
        fields = _fields(cls)
        for name in data:
            if name not in fields:
                raise ValueError(_unknown(str(name), list(fields)))
        read = cls._without_fillers(
            {name: _reshaped(value, fields[name]) for name, value in data.items()}
        )
        return cls.implied(read) | read

    @classmethod
    def _without_fillers(cls, data: dict[str, Any]) -> dict[str, Any]:
        """Some proxies give every optional field an empty value of its type, which means unset."""
        fields = _fields(cls)
        optional = {name: value for name, value in data.items() if fields[name].optional}
        empty = {name: value for name, value in optional.items() if _is_empty(value, fields[name])}
        # A client that sends null can tell unset from 0. An empty list is often sent on purpose,
        # so it shows filling only when no field at all was left out.
        filled = any(
            value is not None and (value not in ([], ()) or len(data) == len(fields))
            for value in empty.values()
        )
        given = {name: value for name, value in data.items() if name not in empty}
        if not filled:
            return given
        zeros = {
            name
            for name, value in optional.items()
            if _is_empty(value, fields[name], in_filled=True) and name not in empty
        }
        real = {name: value for name, value in given.items() if name not in zeros}
        return real | {name: data[name] for name in zeros if cls.keeps_zero(name, real)}


class _Field(NamedTuple):
    kind: str
    """Its type, as JSON Schema names it."""
    optional: bool = False
    choices: tuple[str, ...] = ()
    item: "_Field | None" = None
    """Of an array."""
    model: type[BaseModel] | None = None
    """Of an object."""


@cache
def _fields(model: type[BaseModel]) -> dict[str, _Field]:
    return {
        name: _describe(field.annotation)._replace(optional=not field.is_required())
        for name, field in model.model_fields.items()
    }


def _describe(annotation: Any) -> _Field:
    origin = get_origin(annotation)
    if origin in (Annotated, Union, types.UnionType):
        return _describe(get_args(annotation)[0])
    if origin in (list, tuple):
        return _Field("array", item=_describe(get_args(annotation)[0]))
    if origin is Literal:
        return _Field("string", choices=get_args(annotation))
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return _Field("object", model=annotation)
    return _Field(_SCALARS.get(annotation, "string"))


def _is_empty(value: Any, field: _Field, *, in_filled: bool = False) -> bool:
    """Whether a value holds nothing. With `in_filled`, neither does a `0` or a `false`."""
    if field.model:
        value = _decoded(value)
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, list | tuple):
        item = field.item
        return not value or (
            item is not None and all(_is_empty(each, item, in_filled=in_filled) for each in value)
        )
    if isinstance(value, Mapping):
        inner = _fields(field.model) if field.model else {}
        # A choice has no empty value, so a proxy that fills fields may send any of them.
        return all(
            name in inner
            and (
                (in_filled and inner[name].choices)
                or _is_empty(each, inner[name], in_filled=in_filled)
            )
            for name, each in value.items()
        )
    return value is None or (in_filled and value == 0 and field.kind in _ZEROED)


def _reshaped(value: Any, field: _Field) -> Any:
    if field.choices and isinstance(value, str):
        typed = value.strip().lower()
        return next((choice for choice in field.choices if choice.lower() == typed), typed)
    if field.item:
        value = _decoded(value)
        return value if value is None or isinstance(value, list | tuple) else [value]
    return value


def _decoded(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value


def _unknown(name: str, known: list[str]) -> str:
    name = clip(clean(name), 60).replace("|", " ")
    close = get_close_matches(name, known, n=1)
    repair = f"Use `{close[0]}`, or drop it" if close else f"Use only {', '.join(known)}"
    return f"`{name}` is not a known argument|{repair}"


def _explain(fault: ErrorDetails) -> RuleViolation:
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])
    field = path.removeprefix(".") or "arguments"
    kind, context = fault["type"], fault.get("ctx", {})
    if kind == "value_error":
        rule, _, repair = str(context["error"]).partition("|")
        return RuleViolation(field, rule, repair or "Correct it and call again")
    if kind == "missing":
        return RuleViolation(field, "is required", "Add it")
    if kind == "too_long":
        return RuleViolation(field, f"takes at most {context['max_length']} items", "Send fewer")
    if kind == "model_type":
        return RuleViolation(field, "must be a JSON object", "Send it as the tool's schema shows")
    rule = fault["msg"].replace("Input should", "must").partition(", unable to")[0]
    sent = clip(clean(repr(fault["input"])), 40) if _is_small(fault["input"]) else "it"
    return RuleViolation(field, rule, f"Replace {mask(sent)} with such a value")


def _is_small(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) < 16
    return (
        value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 1e9)
    )


def portable_schema(model: type[BaseModel]) -> Json:
    """In the small subset of JSON Schema that every client and provider takes.

    Read straight from the fields: pydantic's generator would first build every validator,
    which would slow start-up. Ranges belong in descriptions, as some clients hide keywords.
    """
    fields, properties = _fields(model), {}
    for name, field in fields.items():
        description = model.model_fields[name].description
        properties[name] = _schema(field) | ({"description": description} if description else {})
    required = [name for name, field in fields.items() if not field.optional]
    schema = {"type": "object", "properties": properties}
    return schema | {"required": required} if required else schema


def _schema(field: _Field) -> Json:
    if field.model:
        return portable_schema(field.model)
    if field.item:
        return {"type": "array", "items": _schema(field.item)}
    return {"type": field.kind} | ({"enum": list(field.choices)} if field.choices else {})


def without_extras(model: type[Arguments], sent: Json) -> tuple[Json, list[str]]:
    """The arguments to parse, and the names of dropped ones that the agent should hear of.

    A misspelt or misplaced argument of ours stays in, so that parsing refuses it by name.
    """
    unknown = [name for name in sent if name not in model.model_fields]
    if not unknown:
        return sent, []
    nested = set(_names(model))
    silent = {name for name in unknown if _letters(name) in _CLIENTS_OWN}
    dropped = [
        name
        for name in unknown
        if name not in silent
        and name not in nested
        and not any(_resembles(name, ours) for ours in model.model_fields)
    ]
    gone = silent.union(dropped)
    kept = {name: value for name, value in sent.items() if name not in gone}
    return kept, [name for name in dropped if not name.startswith(("_", "$"))]


def _names(model: type[BaseModel]) -> Iterator[str]:
    for name, field in _fields(model).items():
        yield name
        if inner := (field.item or field).model:
            yield from _names(inner)


def _resembles(name: str, ours: str) -> bool:
    """A typo, another case or separator, or one word of our name, as `junit` is."""
    sent, known = _letters(name), _letters(ours)
    if sorted(sent) == sorted(known) or sent in ours.split("_"):
        return True
    return abs(len(sent) - len(known)) < 2 and SequenceMatcher(None, sent, known).ratio() >= _TYPO


def _letters(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name[:_LONGEST_NAME].lower())
