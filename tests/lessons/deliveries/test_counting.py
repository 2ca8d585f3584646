import json
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.errors import LddError
from ldd_mcp.lessons.deliveries import counting, transfer
from ldd_mcp.lessons.deliveries.summary import summarize
from ldd_mcp.lessons.triggers.firing import Finding
from ldd_mcp.project import find_project
from ldd_mcp.store.database import empty_database
from ldd_mcp.store.store import Store
from tests.support.lessons import record
from tests.support.project_files import write

AT, EARLIER = "2026-01-31T00:00:00Z", "2026-01-01T00:00:00Z"
MESSAGE = {"kind": "message", "id": "t_1", "at": AT, "route": "edit", "characters": 10}
MESSAGE["lessons"] = ["l_a", "l_b"]
CATCH = {"kind": "catch", "id": "t_2", "at": AT, "route": "edit", "lesson_id": "l_a"}
CATCH |= {"text": "private line", "path": "a.py", "line": 1, "root": "/my/tree"}
CUT_OFF = {"kind": "cut_off", "id": "l_a", "at": AT, "reason": "was cut off", "trigger": "1"}
TOTALS = {
    "kind": "totals",
    "id": "t_0",
    "at": AT,
    "since": EARLIER,
    "characters": {"edit": 500, "chains": 70},
    "told": {"l_a edit": 40, "l_c edit": 2},
    "outcomes": {"l_a mended": 30, "l_a kept": 4},
}
ENTRIES = [TOTALS, MESSAGE, CATCH | {"outcome": "mended"}, CUT_OFF]


@pytest.fixture
def old_files(root):
    lines = map(json.dumps, [TOTALS, MESSAGE, CATCH, [1], CUT_OFF, CATCH | {"outcome": "mended"}])
    write(root / ".ldd/deliveries.jsonl", "\n".join(lines) + '\n{"kind": "message", "id": "t_9", ')
    write(root / ".ldd/dismissed.txt", "\ufeff\r\n[AGENTS.md#abc]\r\nm_12\r\nCLAUDE.md#abc")


def assert_whole(store):
    summary = summarize(store, [])
    assert summary.characters_by_route == {"edit": 510, "chains": 70}
    told = {id_: (each.told, each.last_told) for id_, each in summary.lessons.items()}
    assert told == {"l_a": (41, AT), "l_b": (1, AT), "l_c": (2, "")}
    assert (summary.heeded, summary.not_heeded, summary.flagged) == (31, 4, 35)
    assert (summary.since, [each.text for each in summary.latest]) == (EARLIER, ["private line"])


def test_the_files_of_format_4_are_read_whole_where_there_is_no_store(old_files, workspace):
    assert_whole(workspace.store)
    with workspace.store.read() as db:
        dismissed = db.execute("SELECT * FROM dismissals").fetchall()
        assert db.execute("SELECT lesson_id FROM cut_offs").fetchall() == [("l_a",)]
    assert dismissed == [("abc", "AGENTS.md#abc"), ("m_12", "m_12")]


@pytest.mark.parametrize("format_4", [True, False])
def test_an_export_is_restored_once_and_names_no_folder(old_files, workspace, tmp_path, format_4):
    with workspace.store.read() as db:
        entries = ENTRIES if format_4 else list(transfer.dump(db))
    assert format_4 or "/my/tree" not in json.dumps(entries)
    with closing(Store(find_project(tmp_path))) as other:
        with other.write() as db:
            assert all(transfer.restore(db, each) for each in entries)
            assert not any(transfer.restore(db, each) for each in entries)
            assert db.execute("SELECT DISTINCT root FROM catches").fetchall() == [("",)]
        assert_whole(other)


def test_forgetting_a_lesson_leaves_no_trace_of_it_and_keeps_the_others(old_files, workspace):
    with workspace.store.write() as db:
        transfer.forget(db, ["l_a"])
        left = "\n".join(db.iterdump())
    assert not any(trace in left for trace in ("'l_a'", '"l_a"', "private line"))
    assert summarize(workspace.store, []).routes == {"edit": 3}


def test_a_count_gives_way_to_a_writer(workspace):
    counting.record(workspace.store, "brief", 5, ["l_a"])
    assert not workspace.project.folder.exists()
    lesson = record(workspace, "Prices are Decimal.")
    with closing(Store(workspace.project, in_hook=True, lock_timeout=0.01)) as store:
        with closing(sqlite3.connect(store.path)) as writer:
            writer.execute("BEGIN IMMEDIATE")
            counting.record(store, "brief", 5, [lesson.id])
        counting.record(store, "brief", 7, [lesson.id])
    assert summarize(workspace.store, []).characters == 7


@pytest.mark.parametrize(
    ("resent_in", "proven", "outcome"),
    [("one", True, "kept"), ("one", False, "unknown"), ("another", True, "mended")],
)
def test_a_refusal_is_heeded_if_its_turn_ends_with_no_second_try(
    workspace, root, resent_in, proven, outcome
):
    store = workspace.store
    trigger = {"when": "--force", "bad": "git push --force", "good": "git push" if proven else ""}
    lesson = record(workspace, "Never force.", on="command", **trigger)
    flagged = counting.Flagged(lesson, root, Finding(lesson.id, "", 0, "git push --force"))
    counting.record(store, "command", 10, [lesson.id], [flagged], "one")
    counting.judge(store, {lesson.id: lesson}, ended="another")
    assert summarize(store, [lesson]).latest[0].outcome == "unknown"
    counting.record_resent(store, resent_in, [lesson])
    counting.judge(store, {lesson.id: lesson}, ended="one")
    assert summarize(store, [lesson]).latest[0].outcome == outcome


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=4) | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def db():
    with closing(empty_database()) as db:
        yield db


@given(sound=st.sampled_from(ENTRIES), data=st.data())
def test_an_entry_with_any_field_changed_is_refused_or_adds_up(db, sound, data):
    changed = sound | {data.draw(st.sampled_from(sorted(sound))): data.draw(VALUES)}
    db.execute("BEGIN")
    try:
        transfer.restore(db, changed)
    except LddError:
        assert list(transfer.dump(db)) == []
    else:
        told = Counter()
        for entry in transfer.dump(db):
            told.update(entry.get("lessons", ()))
        sums = db.execute("SELECT lesson_id, sum(times) FROM lesson_sums GROUP BY lesson_id")
        assert Counter(dict(sums)) == told
    finally:
        db.rollback()
