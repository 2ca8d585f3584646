import json
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.errors import LddError
from ldd_mcp.lessons import storage as lesson_storage
from ldd_mcp.lessons.lesson import Lesson, Rating, Sighting, lesson_id
from ldd_mcp.lessons.sightings import sync_source
from ldd_mcp.lessons.transfer import dump_lessons, restore_lesson
from ldd_mcp.project import Project
from ldd_mcp.store.database import empty_database
from tests.support.lessons import TEXT, THESIS, forget, recalled, stored, teach

NO_FILE = Project(Path(__file__).parent, Path(__file__).parent / ".ldd")


@pytest.mark.parametrize(
    "repeat",
    [
        TEXT,
        TEXT.upper().replace(",", ""),
        TEXT.replace(" ", "  ").rstrip("."),
    ],
)
def test_repeats_merge_and_count(workspace, repeat):
    teach(workspace)
    teach(workspace, "c_2", "Elapsed time has three fields.", repeat)
    (lesson,) = stored(workspace)
    assert (lesson.text, lesson.seen) == (TEXT, 2)
    assert recalled(workspace, "Elapsed time has three fields.") == [TEXT]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Flush the write buffer on shutdown", "Never flush the write buffer on shutdown"),
        ("The upload pool holds 10 open sockets", "The upload pool holds 20 open sockets"),
        (
            "Open exported csv files with utf-8 encoding",
            "Open exported json files with utf-8 encoding",
        ),
        ("Take the lock before the snapshot", "Take the snapshot before the lock"),
    ],
)
def test_lessons_that_differ_in_substance_stay_apart(workspace, first, second):
    teach(workspace, "c_1", text=first)
    teach(workspace, "c_2", text=second)
    assert {lesson.text for lesson in stored(workspace)} == {first, second}


def test_a_late_lesson_replaces_the_unexplained_failure(workspace):
    teach(workspace, text="")
    assert recalled(workspace) == [""]
    teach(workspace)
    assert recalled(workspace) == [TEXT]


def test_syncing_again_undoes_no_edit_retirement_or_deletion(workspace):
    teach(workspace)
    with workspace.store.write() as db:
        (lesson,) = lesson_storage.listing(db)
        lesson_storage.change(db, NO_FILE, lesson.id, {"text": "Mind the days.", "retired": True})
    teach(workspace)
    teach(workspace, "c_2")
    (lesson,) = stored(workspace)
    assert (lesson.text, lesson.retired, lesson.seen) == ("Mind the days.", True, 2)
    with workspace.store.write() as db:
        assert lesson_storage.delete(db, NO_FILE, lesson.id)
        assert not lesson_storage.delete(db, NO_FILE, lesson.id)
    teach(workspace)
    assert stored(workspace) == []


def test_a_repeat_of_a_retired_lesson_stays_retired(workspace):
    teach(workspace)
    with workspace.store.write() as db:
        lesson_storage.change(db, NO_FILE, lesson_storage.listing(db)[0].id, {"retired": True})
    teach(workspace, "c_2", text=TEXT.replace(",", ""))
    assert recalled(workspace) == []


def test_forgetting_a_chain_leaves_none_of_its_words_on_disk(workspace):
    teach(workspace, "c_1", "Zanzibar is safe.", TEXT, evidence="wombat", files=("ylk",))
    teach(workspace, "c_2")
    with workspace.store.write() as db:
        lesson_storage.change(
            db, NO_FILE, lesson_storage.listing(db)[0].id, {"failure_mode": "units"}
        )
    forget(workspace, "c_1")
    (lesson,) = stored(workspace)
    assert (lesson.thesis, lesson.text, lesson.failure_mode) == (THESIS, TEXT, "units")
    disk = b"".join(path.read_bytes() for path in workspace.project.folder.iterdir()).lower()
    assert b"colons" in disk
    assert not [word for word in (b"anzibar", b"ombat", b"ylk") if word in disk]


def test_secrets_are_masked(workspace):
    token = "ghp_" + "a1" * 18
    teach(workspace, thesis=f"Send {token}", text=f"{token} leaked", evidence=token)
    assert stored(workspace)[0].text == "[masked] leaked"
    forget(workspace, "c_other")
    assert b"a1a1a1" not in workspace.store.path.read_bytes()


@pytest.mark.parametrize(
    "change",
    [
        {"id": "x"},
        {"task_type": 3},
        {"sightings": [1]},
        {"curation": {"flips": -1}},
        {"curation": 0},
        {"curation": {"format": 5, "line": "gone"}},
        {"curation": {"format": 5, "unexported": []}},
    ],
)
def test_a_bad_item_is_refused(workspace, change):
    teach(workspace)
    with workspace.store.write() as db, pytest.raises(LddError):
        restore_lesson(db, NO_FILE, next(dump_lessons(db, NO_FILE)) | change)


TEXTS = ["", TEXT, f"{TEXT} Truly.", "Close the socket.", "Never close the socket."]
THESES = [THESIS, "Sockets close by themselves.", "日付は正しい"]
_sighting = st.builds(
    Sighting,
    st.sampled_from("ab"),
    st.sampled_from("123"),
    st.sampled_from(THESES),
    st.sampled_from(TEXTS),
)
_ratings = st.dictionaries(
    st.sampled_from([lesson_id("code", Lesson("", text)) for text in TEXTS]),
    st.builds(Rating, st.integers(0, 1), st.integers(0, 1)),
    max_size=2,
)
_move = st.one_of(
    st.tuples(
        st.sampled_from(["c_1", "c_2", "c_3"]), st.tuples(st.lists(_sighting, max_size=2), _ratings)
    ),
    st.tuples(st.sampled_from(["add", "edit", "retire", "delete"]), st.sampled_from(TEXTS[1:])),
)


@cache
def _schema():
    with closing(empty_database()) as db:
        return db.serialize()


def _blank():
    db = sqlite3.connect(":memory:")
    db.deserialize(_schema())
    return closing(db)


def _play(db, moves):
    chains = {}
    for name, value in moves:
        lesson = next(iter(lesson_storage.listing(db)), None)
        if name.startswith("c_"):
            chains[name] = value
            sync_source(db, name, "code", *value)
        elif name == "add" or lesson is None:
            fields = Lesson(text=str(value))
            lesson_storage.add(db, lesson_storage.id_for(db, "code", fields), "code", fields)
        elif name == "edit":
            lesson_storage.change(db, NO_FILE, lesson.id, {"text": value, "files": ("a.py",)})
        elif name == "retire":
            lesson_storage.change(db, NO_FILE, lesson.id, {"retired": not lesson.retired})
        else:
            lesson_storage.delete(db, NO_FILE, lesson.id)
    return chains


def _derived(db):
    db.execute("CREATE VIRTUAL TABLE IF NOT EXISTS temp.v USING fts5vocab(main, lesson_index, row)")
    return (
        list(lesson_storage.listing(db)),
        db.execute("SELECT id, terms, only_source FROM lessons ORDER BY id").fetchall(),
        db.execute("SELECT * FROM lesson_terms").fetchall(),
        db.execute("SELECT term, doc FROM v").fetchall(),
    )


@given(st.lists(_move, max_size=12))
def test_a_rebuild_a_second_sync_and_an_import_all_give_what_the_moves_gave(moves):
    with _blank() as db, _blank() as copy:
        chains = _play(db, moves)
        expected, items = _derived(db), json.loads(json.dumps(list(dump_lessons(db, NO_FILE))))
        assert all(restore_lesson(copy, NO_FILE, item) for item in items)
        for target in (db, copy):
            for chain_id, value in reversed(chains.items()):
                sync_source(target, chain_id, "code", *value)
            assert not any(restore_lesson(target, NO_FILE, item) for item in items)
            assert _derived(target) == expected
            assert list(dump_lessons(target, NO_FILE)) == items
        db.execute("DELETE FROM lessons")
        lesson_storage.purge(db)
        for pair in lesson_storage.all_ids(db):
            lesson_storage.refresh(db, *pair)
        assert _derived(db) == expected
