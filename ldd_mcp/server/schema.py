"""Input schemas in the small subset of JSON Schema that every client and provider takes."""

import types
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

_SCALARS = {str: "string", float: "number", int: "integer", bool: "boolean"}


def portable_schema(model: type[BaseModel]) -> dict[str, Any]:
    """Types, choices and descriptions, with no `$ref`, union, title or default.

    Read straight from the fields: pydantic's generator would first build every validator,
    which would slow start-up. Ranges belong in descriptions, as some clients hide keywords.
    """
    properties = {}
    for name, field in model.model_fields.items():
        properties[name] = _schema(field.annotation)
        if field.description:
            properties[name]["description"] = field.description
    required = [name for name, field in model.model_fields.items() if field.is_required()]
    schema = {"type": "object", "properties": properties}
    return schema | {"required": required} if required else schema


def _schema(annotation: Any) -> dict[str, Any]:
    origin, members = get_origin(annotation), get_args(annotation)
    if origin in (Annotated, Union, types.UnionType):
        return _schema(members[0])
    if origin in (list, tuple):
        return {"type": "array", "items": _schema(members[0])}
    if origin is Literal:
        return {"type": "string", "enum": list(members)}
    if issubclass(annotation, BaseModel):
        return portable_schema(annotation)
    return {"type": _SCALARS[annotation]}
