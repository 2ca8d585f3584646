import json
from dataclasses import dataclass, field
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.store.codec import EventCodec, ShapeError, decode, encode
from ldd_mcp.store.records import Event


@dataclass(frozen=True)
class Part:
    text: str
    weight: float = 1.0


@dataclass(frozen=True)
class Whole:
    at: str
    side: Literal["A", "B"]
    count: int | None = None
    done: bool = False
    parts: tuple[Part, ...] = ()
    notes: dict[str, str] = field(default_factory=dict)


EVENTS = EventCodec({"whole": Whole, "part": Part})
PARTS = st.builds(Part, st.text(), st.floats(allow_nan=False))
WHOLES = st.builds(
    Whole,
    st.text(min_size=1),
    st.sampled_from("AB"),
    st.none() | st.integers(),
    st.booleans(),
    st.lists(PARTS).map(tuple),
    st.dictionaries(st.text(), st.text()),
)
NAMES = st.sampled_from(["at", "side", "count", "done", "parts", "notes", "text", "weight"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["A", ""]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=4),
)


@given(WHOLES | PARTS)
def test_an_event_survives_being_stored(item):
    event = EVENTS.encode(item)
    assert EVENTS.decode(Event(event.kind, event.at, json.loads(json.dumps(event.body)))) == item


@given(st.dictionaries(NAMES, JSON))
def test_any_json_is_decoded_faithfully_or_refused(data):
    data = {"at": "now", "side": "A", **data}
    try:
        whole = decode(Whole, data, strict=True, allow_unknown=False)
    except ShapeError as error:
        named = error.where
    else:
        named = "at"
        assert (whole.count, whole.done) == (data.get("count"), data.get("done", False))
    assert named.startswith(tuple(data))


def test_defaults_are_left_out_unless_asked_for():
    assert EVENTS.encode(Whole("now", "A", parts=(Part("x"),))) == Event(
        "whole", "now", {"side": "A", "parts": [{"text": "x"}]}
    )
    assert encode(Part("x"), keep_defaults=True) == {"text": "x", "weight": 1.0}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({}, "events[0].side is missing"),
        ({"side": "C"}, "events[0].side must be 'A' or 'B'"),
        ({"side": "A", "count": True}, "events[0].count must be a valid integer"),
        (
            {"side": "A", "parts": [{"text": "x"}, {"text": 1}]},
            "events[0].parts[1].text must be a valid string",
        ),
        ({"side": "A", "parts": "x"}, "events[0].parts must be a list"),
    ],
)
def test_a_fault_is_named_by_its_path(body, message):
    with pytest.raises(ShapeError) as caught:
        EVENTS.decode(Event("whole", "now", body), "events[0]", strict=True)
    assert str(caught.value) == message


def test_unknown_fields_are_ignored_or_refused_as_asked():
    assert decode(Part, {"text": "x", "colour": "red"}) == Part("x")
    with pytest.raises(ShapeError, match="colour is not a field"):
        decode(Part, {"text": "x", "colour": "red"}, allow_unknown=False)


def test_a_stored_number_in_quotes_is_read():
    assert decode(Part, {"text": "x", "weight": "2"}) == Part("x", 2.0)


def test_a_lone_surrogate_is_left_for_the_store_to_clean():
    assert encode(Part("\udcff")) == {"text": "\udcff"}
