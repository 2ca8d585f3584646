import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.errors import LddError
from ldd_mcp.lessons import team_file
from ldd_mcp.lessons.lesson import FIELDS
from ldd_mcp.lessons.recall import recall_error
from ldd_mcp.lessons.sharing import export_team_file
from ldd_mcp.project import find_project
from ldd_mcp.workspace import Workspace
from tests.support.client import cli
from tests.support.lessons import TEXT, THESIS, forget, recalled, run, stored, teach

LINE = json.dumps({"id": "l_0123456789ab", "task_type": "code", "lesson": TEXT, "thesis": THESIS})


@pytest.fixture
def clone(tmp_path):
    (tmp_path / "clone" / ".ldd").mkdir(parents=True)
    with Workspace(find_project(tmp_path / "clone")) as opened:
        yield opened


def file_of(workspace):
    return workspace.project.team_lessons_path


def send(source, target):
    shutil.copy(export_team_file(source.store)[0], file_of(target))


def test_a_fresh_clone_is_primed_and_exports_the_same_bytes(workspace, clone):
    teach(workspace)
    teach(workspace, "c_2", "Sockets close.", "They leak.\u2028日本語", files=("net.py",))
    send(workspace, clone)
    before = file_of(clone).read_bytes()
    assert before.splitlines() == sorted(before.splitlines())
    assert recalled(clone) == [TEXT]
    teach(clone, "c_3", "A teammate's own thesis.")
    teach(workspace, "c_4")
    for side in (workspace, clone):
        assert export_team_file(side.store)[1] == 2
        assert file_of(side).read_bytes() == before


def test_readers_see_a_long_file_without_making_a_store(clone):
    others = [json.dumps({"task_type": "code", "lesson": f"Shard {n} broke."}) for n in range(300)]
    file_of(clone).write_text("\n".join([*others, LINE]))
    error = "FAILED test_parse_duration - ValueError: day count in hours"
    assert [one.text for one in recall_error(clone.store, error)] == [TEXT]
    assert recalled(clone, write=False) == [TEXT]
    assert not clone.store.exists()


def test_readers_heed_a_retirement_at_once(clone):
    file_of(clone).write_text(LINE)
    assert recalled(clone) == [TEXT]
    file_of(clone).write_text(LINE.replace("}", ', "retired": true}'))
    assert recalled(clone, write=False) == recall_error(clone.store, TEXT) == []


def test_retiring_restoring_and_editing_travel(workspace, clone):
    teach(workspace)
    send(workspace, clone)
    old, lesson_id = file_of(clone).read_bytes(), stored(workspace)[0].id
    run(clone.project.root, "retire", lesson_id)
    send(clone, workspace)
    assert recalled(workspace) == []
    run(workspace.project.root, "restore", lesson_id)
    run(workspace.project.root, "edit", lesson_id, "--text", "Mind the days.")
    send(workspace, clone)
    assert recalled(clone) == ["Mind the days."]
    file_of(clone).write_bytes(old)
    assert recalled(clone) == [TEXT]


def test_a_line_edited_or_removed_by_hand_takes_effect(clone):
    file_of(clone).write_text(LINE)
    assert recalled(clone) == [TEXT]
    file_of(clone).write_text(LINE.replace(TEXT, "Mind the days."))
    assert recalled(clone) == ["Mind the days."]
    file_of(clone).write_text("")
    assert recalled(clone) == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_any_usual_encoding_reads_the_same(clone, encoding):
    file_of(clone).write_bytes(f"\r\n{LINE}\r\n\r\n{LINE}\r\n".encode(encoding))
    assert recalled(clone) == [TEXT]
    assert clone.recaller.note is None


def test_faults_are_named_and_an_export_settles_the_conflict_without_loss(clone):
    edited = LINE.replace(TEXT, "Mind the days.").replace("}", ', "revision": 1, "by": "ops"}')
    lines = ["{broken", "<<<<<<< HEAD", edited, "=======", LINE, ">>>>>>> main"]
    file_of(clone).write_text("\n".join(lines))
    assert recalled(clone) == ["Mind the days."]
    assert "line 1, which is not valid JSON" in clone.recaller.note
    assert "line 2, a merge conflict marker" in clone.recaller.note
    export_team_file(clone.store)
    kept, bad = file_of(clone).read_text().splitlines()
    assert (json.loads(kept), bad) == (json.loads(edited), "{broken")


def test_letters_that_cannot_be_read_are_named_and_stop_an_export(clone):
    data = LINE.encode() + '\n{"lesson": "Привет"}\n'.encode("cp1251")
    file_of(clone).write_bytes(data)
    assert recalled(clone) == [TEXT]
    assert "Save it as UTF-8" in clone.recaller.note
    with pytest.raises(LddError, match="UTF-8"):
        export_team_file(clone.store)
    assert file_of(clone).read_bytes() == data


def test_the_longest_lesson_still_travels_once_it_is_masked(workspace, clone):
    teach(workspace, text="ftp://me:x@host " * 1_250)
    send(workspace, clone)
    assert recalled(clone) == recalled(workspace) != []


def test_a_foreign_file_is_left_alone(clone):
    teach(clone)
    file_of(clone).write_text('{"lesson": "piano", "day": "Monday"}\n')
    with pytest.raises(LddError, match="did not write"):
        export_team_file(clone.store)
    assert "piano" in file_of(clone).read_text()


def test_what_is_forgotten_does_not_come_back_from_our_own_export(workspace):
    teach(workspace)
    export_team_file(workspace.store)
    forget(workspace, "c_1")
    assert recalled(workspace) == []
    assert b"colons" not in workspace.store.path.read_bytes()
    assert export_team_file(workspace.store)[1] == 0


def test_forgetting_a_chain_keeps_a_teammates_lesson_until_that_is_forgotten_too(workspace, clone):
    teach(workspace)
    send(workspace, clone)
    assert recalled(clone) == [TEXT]
    teach(clone)
    forget(clone, "c_1")
    assert recalled(clone) == [TEXT]
    assert cli(clone.project.root, "forget", stored(clone)[0].id).exit_code == 0
    send(workspace, clone)
    assert recalled(clone) == []


_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=3
)
_names = st.sampled_from([*json.loads(LINE), *FIELDS, "revision", "retired", "was", "x"])


@given(
    st.binary()
    | st.dictionaries(_names, _json).map(lambda d: json.dumps(json.loads(LINE) | d).encode())
)
def test_no_line_can_cost_its_neighbour(clone, line):
    file_of(clone).write_bytes(LINE.replace("l_0", "l_f").encode() + b"\n" + line)
    contents = team_file.read(file_of(clone))
    assert contents.lines["l_f123456789ab"].lesson.text == TEXT
    for id_, shared in contents.lines.items():
        for written in team_file.rewritten(shared, shared.lesson):
            assert json.loads(team_file.render(written))["id"] == id_


@pytest.mark.parametrize(
    ("when", "good", "proven"),
    [("round", "cents(x)", True), ("round", "round(y)", False), ("round(", "cents(x)", False)],
)
def test_a_line_written_by_hand_is_proven_by_its_examples(tmp_path, when, good, proven):
    path = tmp_path / "lessons.jsonl"
    path.write_text(json.dumps({"lesson": "Cents.", "when": when, "bad": "round(x)", "good": good}))
    (line,) = team_file.read(path).lines.values()
    assert line.lesson.proven is proven
