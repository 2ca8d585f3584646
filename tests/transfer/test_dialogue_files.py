import json
import re
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.dialogue import service
from ldd_mcp.dialogue.moves import DialogueMove
from ldd_mcp.dialogue.report import markdown
from ldd_mcp.errors import LddError
from ldd_mcp.project import find_project
from ldd_mcp.transfer.dialogue_files import export, load, save
from ldd_mcp.workspace import Workspace
from tests.support.dialogue import long_dialogue


@pytest.fixture
def saved(workspace, tmp_path):
    path = tmp_path / "saved.json"
    save(workspace, long_dialogue(workspace, 10).id, path)
    return path


def test_a_saved_dialogue_loads_in_another_project_from_any_encoding(workspace, saved, tmp_path):
    saved.write_text(saved.read_text().replace("\n", "\r\n"), encoding="utf-16", newline="")
    with Workspace(find_project(tmp_path)) as other:
        assert load(other, saved) == service.latest(workspace)


def test_loading_never_rewinds_the_stored_dialogue(workspace, saved):
    original = service.latest(workspace)
    assert load(workspace, saved) == original
    service.say(workspace, DialogueMove.parse({"message": "More", "dialogue_id": original.id}))
    copy = load(workspace, saved)
    assert (copy.turn, service.named(workspace, original.id).turn) == (10, 11)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ('"version": 1', '"version": 2', "Upgrade"),
        ('"version": 1', '"version": "one"', "no valid version"),
        ('"version": 1,', '"version": 1', "not valid JSON"),
        ("ldd-mcp dialogue", "other", "not a saved dialogue"),
        ('"events"', '"events": 3, "was"', "events"),
        ('"opened_at": "', '"opened_at": "x', "opened_at"),
        ('"kind": "dialogue"', '"kind": "chain"', "a chain, not a dialogue"),
        ('"kind": "said"', '"kind": "sung"', "event 1"),
        ('"message": "Opening"', '"message": 7', "event 1: message"),
        ('"earlier": "p9"', '"earlier": "p99"', "p99"),
        ('"topic": null', '"topic": null, "n": NaN', "not a usable number"),
    ],
)
def test_a_damaged_file_is_named_with_its_fault(workspace, saved, old, new, named):
    saved.write_text(saved.read_text().replace(old, new))
    with pytest.raises(LddError, match=named) as caught:
        load(workspace, saved)
    assert str(saved) in str(caught.value)


@pytest.mark.parametrize(
    "edit", [{"id": "my talk"}, {"state": "closed"}, {"task_type": "code"}, {"note": "mine"}]
)
def test_a_file_edited_by_hand_loads_with_its_turns(workspace, saved, edit):
    original, data = service.latest(workspace), json.loads(saved.read_text())
    data["dialogue"] |= edit
    saved.write_text(json.dumps(data))
    loaded = load(workspace, saved)
    assert replace(loaded, id=original.id) == original
    assert re.fullmatch("s_[0-9a-f]{12}", loaded.id)
    assert service.load_record(workspace, loaded.id).state == "open"


def test_a_number_that_was_put_in_quotes_still_loads(workspace, saved):
    original = service.latest(workspace)
    edited, count = re.subn(r'"turn": (\d+)', r'"turn": "\1"', saved.read_text())
    saved.write_text(edited)
    assert count
    assert replace(load(workspace, saved), id=original.id) == original


def slots(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


@given(st.integers(0), st.sampled_from([None, -1, 10**30, "", "p0", "\ud800", [], {}, [[]]]))
def test_whatever_is_damaged_a_file_is_refused_or_sound(workspace, saved, at, value):
    data = json.loads(saved.read_text())
    places = list(slots(data))
    holder, key = places[at % len(places)]
    holder[key] = value
    damaged = saved.with_name("damaged.json")
    damaged.write_text(json.dumps(data))
    with suppress(LddError):
        load(workspace, damaged)
    stored = service.load_record(workspace, service.latest(workspace).id)
    assert "## Dialectical appendix" in markdown(stored)


@pytest.mark.parametrize("write", [save, export])
def test_only_our_own_files_are_overwritten(workspace, tmp_path, write):
    dialogue, path = long_dialogue(workspace, 2), tmp_path / "file"
    write(workspace, dialogue.id, path)
    write(workspace, dialogue.id, path)
    path.write_text("{}")
    with pytest.raises(LddError, match="left alone"):
        write(workspace, dialogue.id, path)
    assert path.read_text() == "{}"


def test_markdown_has_every_turn_and_an_appendix_and_keeps_text_as_text(workspace):
    dialogue = long_dialogue(workspace, 10)
    move = {
        "dialogue_id": dialogue.id,
        "message": "<script>\x1b[2J\n# Mine\n![x](y)",
        "resolves": ["p9", "a1"],
        "summary": "So far",
    }
    service.say(workspace, DialogueMove.parse(move))
    text = markdown(service.load_record(workspace, dialogue.id))
    assert text.count("### Turn ") == 11
    assert "> &lt;script>\n> \\# Mine\n> !\\[x](y)" in text
    assert "**x1** (turn 10, resolved: p9 was withdrawn in turn 11)" in text
    assert "**a1** (turn 2, examined)" in text
    assert text.endswith("### Summary after turn 11\n\n> So far\n")
