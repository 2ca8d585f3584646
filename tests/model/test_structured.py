import json
from contextlib import suppress
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field

from ldd_mcp.arguments import Arguments, Probability, Text
from ldd_mcp.model.failures import BadReply
from ldd_mcp.model.reply import read_shape
from ldd_mcp.model.request import strict_schema
from ldd_mcp.model.tokens import estimate_tokens


class Part(Arguments):
    title: Text
    stance: Literal["for", "against"] = "for"


class Whole(Arguments):
    prior: Probability
    parts: list[Part] = Field(default=[], max_length=3)
    best: Part | None = None


def test_a_strict_schema_requires_every_field_and_lets_optional_ones_be_null():
    null = {"type": "null"}
    stance = {"anyOf": [{"type": "string", "enum": ["for", "against"]}, null]}
    part = {
        "type": "object",
        "properties": {"title": {"type": "string"}, "stance": stance},
        "required": ["title", "stance"],
        "additionalProperties": False,
    }
    assert strict_schema(Whole) == {
        "type": "object",
        "properties": {
            "prior": {"type": "number", "minimum": 0, "maximum": 1},
            "parts": {"anyOf": [{"type": "array", "maxItems": 3, "items": part}, null]},
            "best": {"anyOf": [part, null]},
        },
        "required": ["prior", "parts", "best"],
        "additionalProperties": False,
    }


@pytest.mark.parametrize(
    "reply",
    [
        '{"prior": 0.5, "parts": null, "best": null}',
        'Sure {really}:\n```json\n{"prior": "0.5"}\n```\nAs in {"other": 1}.',
        'First {"prior": 0.9}, but on reflection {"prior": 0.5}',
        '{"prior": oops} I mean {"prior": 0.5}',
        '[{"prior": 0.5, "best": {"title": "two\nlines"}}]',
    ],
)
def test_the_object_is_found_in_whatever_surrounds_it(reply):
    assert read_shape(reply, Whole).prior == 0.5


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        ('{"prior": 12}', "prior: must be less than or equal to 1"),
        ('{"prior": NaN}', "prior: must be a finite number"),
        ('{"prior": true}', "prior: must be a number"),
        ("{}", "prior: is required"),
        ('{"draft": {"prior": 0.5}, "pri', "no complete JSON object"),
        ('{"a":' * 50_000, "no complete JSON object"),
        ('{"prior": ' + "9" * 5000 + "}", "no complete JSON object"),
    ],
    ids=lambda value: value[:20],
)
def test_a_number_is_never_made_up(reply, fault):
    with pytest.raises(BadReply, match=fault):
        read_shape(reply, Whole)


@given(st.lists(st.sampled_from([*'{}[]",:\\ ', '{"prior":', "0.5", "7", "null"])).map("".join))
def test_any_reply_gives_a_number_that_it_holds_or_is_called_bad(reply):
    with suppress(BadReply):
        assert str(read_shape(reply, Whole).prior)[:3] in reply


@given(st.floats(0, 1), st.text(st.characters(exclude_characters="{")), st.text('}]" \n`'))
def test_prose_around_an_object_changes_nothing(prior, before, after):
    assert read_shape(before + json.dumps({"prior": prior}) + after, Whole).prior == prior


@given(st.text())
def test_no_text_is_estimated_under_a_token_for_three_bytes(text):
    assert estimate_tokens(text) * 3 >= len(text.encode())


@pytest.mark.parametrize("text", ["3141592653", "推論を検証する", "рассуждение", "{[(<>)]}"])
def test_digits_signs_and_other_scripts_cost_a_token_or_more_each(text):
    assert estimate_tokens(text) >= len(text)
