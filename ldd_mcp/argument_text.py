"""Checks on text arguments, for pydantic's models and for commands that avoid loading pydantic.

Each returns the text as it is kept, or raises `ValueError("rule|repair")`.
"""

import json
from typing import Any

from ldd_mcp.errors import RuleViolation
from ldd_mcp.text import MAX_TEXT, clean, label

MAX_LABEL = 200


def verbatim(value: Any) -> Any:
    # An answer of 42 often arrives as a number.
    if isinstance(value, int | float) and not isinstance(value, bool):
        value = json.dumps(value, allow_nan=False)
    if not isinstance(value, str):
        return value
    if len(value) > MAX_TEXT:
        raise ValueError(f"has {len(value):,} characters, and the limit is {MAX_TEXT:,}|Shorten it")
    return clean(value)


def not_blank(value: str) -> str:
    if not value.strip():
        raise ValueError("is blank|Write it out")
    return value


def short_label(value: str) -> str:
    name = not_blank(label(value))
    if len(name) > MAX_LABEL:
        raise ValueError(f"is longer than {MAX_LABEL} characters|Use a short, reusable name")
    return name


def violation(field: str, error: Exception) -> RuleViolation:
    rule, _, repair = str(error).partition("|")
    return RuleViolation(field, rule, repair or "Correct it and call again")
