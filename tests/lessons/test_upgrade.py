"""What stores of formats 3 and 4 held about lessons, on its way to format 5."""

import json
import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from ldd_mcp.lessons.lesson import Lesson, lesson_id
from ldd_mcp.lessons.sharing import export_team_file
from tests.support.client import cli
from tests.support.lessons import recalled, stored

RELEASED = Path(__file__).parents[1] / "released"
ID = "l_cccccc"
TEAM = {"text": "Close the socket.", "topics": ["net"]}
LINE = {"id": ID, "task_type": "code", "lesson": TEAM["text"], "topics": ["net"]}


@contextmanager
def old_store(workspace, release="0.2.0"):
    workspace.project.folder.mkdir(exist_ok=True)
    shutil.copy(RELEASED / release / "memory.db", workspace.project.store_path)
    with closing(sqlite3.connect(workspace.project.store_path)) as db, db:
        yield db


def curate(db, body, team_file=None, id_=ID):
    row = (id_, team_file, json.dumps(body))
    db.execute("INSERT INTO lesson_curation VALUES (?, 'code', ?, ?)", row)


def sight(db, chain_id, id_, text, **more):
    body = json.dumps({"thesis": "It holds.", "text": text, "files": [], **more})
    row = (chain_id, lesson_id("code", Lesson(text=text)), id_, chain_id, body)
    db.execute(
        "INSERT INTO lesson_sightings VALUES (?, 'outcome', ?, ?, 'live', 'code', ?, ?)", row
    )


def found(workspace):
    return next((each for each in stored(workspace) if each.id == ID), None)


def write_line(workspace, line):
    workspace.project.team_lessons_path.write_text(json.dumps(line) if line else "")


@pytest.mark.parametrize("by_import", [False, True])
@pytest.mark.parametrize("exported", [False, True])
def test_only_changes_that_were_not_exported_override_the_file(
    workspace, tmp_path, exported, by_import
):
    body = {"team": TEAM, "edits": {"topics": ["tcp"]}, "revision": 1, "flips": 1}
    with old_store(workspace) as db:
        if not by_import:
            curate(db, body, "a file")
    changes = {"topics": ["tcp"], "revision": 1, "retired": True}
    write_line(workspace, LINE | changes if exported else LINE)
    if by_import:
        item = {"format": "ldd-mcp export", "version": 1, "kind": "lesson", "sightings": []}
        path = tmp_path / "old.jsonl"
        path.write_text(json.dumps(item | {"id": ID, "task_type": "code", "curation": body}))
        assert cli(workspace.project.root, "import", path).exit_code == 0
    assert (found(workspace).topics, found(workspace).retired) == (("tcp",), True)
    write_line(workspace, LINE)
    assert found(workspace).topics == (("net",) if exported else ("tcp",))
    assert found(workspace).retired is not exported


@pytest.mark.parametrize(("team_file", "kept"), [(None, True), ("a file", False)])
def test_an_imported_team_lesson_stays_and_a_copy_of_a_line_goes(workspace, team_file, kept):
    with old_store(workspace) as db:
        curate(db, {"team": TEAM}, team_file)
    assert bool(found(workspace)) is kept


def test_a_forgotten_line_stays_forgotten(workspace):
    with old_store(workspace) as db:
        curate(db, {"trusted_from": 1}, "a file")
    write_line(workspace, LINE)
    assert found(workspace) is None
    assert ID not in export_team_file(workspace.store)[0].read_text()


@pytest.mark.parametrize("retired", [False, True])
def test_lookalikes_that_were_merged_are_separated(workspace, retired):
    texts = ("Flush the buffer on shutdown", "Never flush the buffer on shutdown")
    first, second = (lesson_id("code", Lesson(text=text)) for text in texts)
    with old_store(workspace, "0.1.0") as db:
        for number, text in enumerate(texts * 2):
            sight(db, f"c_{number}", first, text)
        if retired:
            curate(db, {"flips": 1}, id_=first)
    split = {(x.id, x.text, x.seen, x.retired) for x in stored(workspace) if x.text in texts}
    assert split == {(first, texts[0], 2, retired), (second, texts[1], 2, retired)}


def test_secrets_and_absolute_paths_leave_the_disk(workspace):
    secret, files = "ghp_" + "a1" * 18, [str(workspace.project.root / "net.py")]
    with old_store(workspace, "0.1.0") as db:
        curate(db, {"added": {"text": f"Send {secret}", "files": files}})
        sight(db, "c_1", "l_dddddd", f"Hide {secret}", files=files)
    cleaned = {each.text for each in stored(workspace) if each.files == ("net.py",)}
    assert cleaned == {"Send [masked]", "Hide [masked]"}
    workspace.store.close()
    assert secret.encode() not in workspace.project.store_path.read_bytes()


def test_every_lesson_is_indexed_by_todays_terms(workspace):
    korean = "주문의 금액은 정수로"
    with old_store(workspace, "0.1.0") as db:
        curate(db, {"added": {"text": korean}})
    assert recalled(workspace, "주문을 받고 금액도 더한다") == [korean]
