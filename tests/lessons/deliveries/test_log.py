import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.lessons.deliveries import log
from ldd_mcp.lessons.deliveries.entries import Catch, Delivery, add_up, from_json, to_json
from ldd_mcp.lessons.deliveries.tally import read_tally
from ldd_mcp.project import find_project
from tests.support.project_files import write

AT = "2026-01-31T00:00:00Z"


@pytest.fixture
def project(root):
    (root / ".ldd").mkdir()
    return find_project(root)


def fill(project, messages):
    for n in range(messages):
        log.count_shown(project, "edit", 10, ["l_a", "l_b"])
        catch = Catch(f"t_{n}", AT, "edit", "l_a", "private line", "a.py", 1, "mended", "/my/tree")
        log.append(project, [catch])


def test_the_log_stays_bounded_and_its_counts_stay_right(project, monkeypatch):
    monkeypatch.setattr(log, "MAX_BYTES", 5000)
    monkeypatch.setattr(log, "_CATCHES_KEPT", 5)
    fill(project, 100)
    totals = add_up(log.read(project))
    assert log.path_of(project).stat().st_size < 5500
    assert totals.told == {"l_a edit": 100, "l_b edit": 100}
    assert (totals.characters, totals.outcomes) == ({"edit": 1000}, {"l_a mended": 100})
    assert log.restore(project, log.dump(project)) == 0

    log.forget(project, ["l_a"])
    text = log.path_of(project).read_text()
    assert "l_a" not in text
    assert "private line" not in text
    assert add_up(log.read(project)).told == {"l_b edit": 100}


def test_a_dump_is_restored_once_without_this_machines_paths(project, tmp_path):
    fill(project, 3)
    dumped, other = log.dump(project), find_project(tmp_path)
    assert "/my/tree" not in json.dumps(dumped)
    assert [log.restore(other, dumped), log.restore(other, dumped)] == [6, 0]
    assert add_up(log.read(other))[3:] == add_up(log.read(project))[3:]


def test_a_torn_line_costs_only_itself(project):
    write(log.path_of(project), '[1]\n{"kind": "message", "id": "t_1", "at"')
    log.count_shown(project, "brief", 7, ["l_a"])
    assert add_up(log.read(project)).characters == {"brief": 7}


def test_a_link_in_the_logs_place_is_not_followed(project, tmp_path):
    victim = write(tmp_path / "notes.txt", "Mine.\n")
    log.path_of(project).symlink_to(victim)
    log.count_shown(project, "brief", 7, ["l_a"])
    assert victim.read_text() == "Mine.\n"


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=4,
)
SOUND = [
    to_json(Delivery("t_1", AT, "edit", 1, ["l_a"])),
    to_json(Catch("t_2", AT, "edit", "l_a", "x")),
    to_json(add_up([Delivery("t_1", AT, "edit", 1, ["l_a"])])),
]


@given(st.sampled_from(SOUND), st.data())
def test_an_entry_with_any_field_changed_is_skipped_or_can_be_added_up(sound, data):
    changed = sound | {data.draw(st.sampled_from(sorted(sound))): data.draw(VALUES)}
    if entry := from_json(changed):
        assert to_json(entry) == changed
        assert min(add_up([entry]).characters.values(), default=0) >= 0


@given(st.lists(st.sampled_from(["tell", "catch", "judge", "forget"]), max_size=8))
def test_a_running_tally_agrees_with_reading_the_whole_log(project, steps):
    log.path_of(project).unlink(missing_ok=True)
    for n, step in enumerate(steps):
        if step == "tell":
            log.count_shown(project, "edit", n, ["l_a", "l_b"])
        elif step == "catch":
            log.append(project, [Catch(f"t_{n}", AT, "edit", "l_a", "x")])
        elif step == "judge":
            log.set_outcome(project, ["t_0", "t_1", "t_2"], "mended")
        else:
            log.forget(project, ["l_a"])
        tally = read_tally(project)
        assert add_up([tally.messages, *tally.others.values()])[1:] == add_up(log.read(project))[1:]
