"""A block that is unread, lost or weakened is never passed over in silence."""

import json
import subprocess

import pytest

from ldd_mcp.lessons.sources import active_lessons
from ldd_mcp.lessons.weakening import weakened, weakened_here
from ldd_mcp.project import find_project
from tests.support.client import cli
from tests.support.lessons import MONEY, TRIGGER, record, run

WARN = {"id": "l_aaaaaa", "lesson": MONEY, **TRIGGER}
BLOCK = WARN | {"severity": "block"}


def read(root, text=None):
    """The lessons in use, and whether each gap may affect a block."""
    if text is not None:
        (root / ".ldd").mkdir(exist_ok=True)
        (root / ".ldd" / "lessons.jsonl").write_text(text)
    unchecked = []
    lessons = active_lessons(find_project(root), unchecked=unchecked, masked=False)
    return lessons, [each.blocks for each in unchecked]


@pytest.mark.parametrize(
    ("text", "may_block"),
    [
        (json.dumps(BLOCK) + ",", True),
        (json.dumps(WARN) + ",", False),
        (json.dumps(BLOCK)[:50], True),
        (json.dumps(BLOCK).replace("\\\\(", "\\("), True),
        (json.dumps(BLOCK | {"when": "("}), True),
        (json.dumps(BLOCK | {"paths": 5}), True),
        (json.dumps(BLOCK | {"good": ""}), True),
        (json.dumps(BLOCK | {"retired": "no"}), True),
        (json.dumps(WARN | {"severity": "error"}), True),
        (json.dumps(WARN | {"topics": 5}), False),
        (json.dumps(BLOCK | {"topics": 5}), False),
        (json.dumps(BLOCK) + "\n" + json.dumps(BLOCK | {"paths": ["a/*"]}), True),
    ],
)
def test_a_faulty_line_says_whether_a_block_may_be_lost(root, text, may_block):
    assert read(root, text)[1] == [may_block]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(BLOCK | {"severity": " Block"}),
        json.dumps([BLOCK], indent=2),
        json.dumps(BLOCK, indent=2).replace("\n", "\r\n"),
        f"```json\n# Money\n{json.dumps(BLOCK)}\n```",
        json.dumps(WARN | {"Severity": "BLOCK"}),
        json.dumps(BLOCK).replace("\\\\b", "\\b"),
    ],
)
def test_a_line_typed_by_hand_is_read_as_meant(root, text):
    (lesson,), gaps = read(root, text)
    assert (lesson.severity, lesson.when, gaps) == ("block", TRIGGER["when"], [])


def test_an_unknown_severity_keeps_the_trigger(root):
    (lesson,), _ = read(root, json.dumps(WARN | {"severity": "error"}))
    assert (lesson.when, lesson.severity) == (TRIGGER["when"], "warn")


@pytest.mark.parametrize("severity", ["warn", "block"])
def test_a_store_lost_to_git_clean_is_named_until_it_is_restored(workspace, root, severity):
    record(workspace, MONEY, **TRIGGER, severity=severity)
    workspace.store.close()
    subprocess.run(["git", "-C", root, "clean", "-qfdx"], check=True)
    assert read(root) == ([], [severity == "block"])
    assert cli(root, "restore").exit_code == 0
    assert read(root)[1] == []


def test_a_lost_store_whose_lessons_the_team_file_has_is_no_gap(workspace, root):
    record(workspace, MONEY, **TRIGGER, severity="block")
    workspace.store.close()
    cli(root, "export", "--lessons")
    subprocess.run(["git", "-C", root, "add", "-A"], check=True)
    subprocess.run(["git", "-C", root, "clean", "-qfdx"], check=True)
    assert read(root)[1] == []


@pytest.mark.parametrize("size", [0, 100, 5000])
def test_a_truncated_store_is_named_and_the_team_file_still_read(workspace, root, size):
    record(workspace, "Close the socket.", **TRIGGER, severity="block")
    workspace.store.close()
    path = workspace.project.store_path
    path.write_bytes(path.read_bytes()[:size])
    lessons, gaps = read(root, json.dumps(WARN))
    assert ([each.text for each in lessons], any(gaps)) == ([MONEY], True)


@pytest.mark.parametrize(
    ("change", "how"),
    [
        (None, "was removed"),
        ({"retired": True}, "was retired"),
        ({"severity": "warn"}, "was turned into a warning"),
        ({"good": ""}, "was turned into a warning"),
        ({"paths": ["!pay.py"], "unless": "#"}, "had its unless, paths changed"),
        ({"topics": ["fee"], "reads": "text"}, None),
    ],
)
def test_what_a_new_version_of_the_file_does_to_a_block(change, how, tmp_path):
    path = tmp_path / "lessons.jsonl"
    after = "" if change is None else json.dumps(BLOCK | change)
    found = [(lesson.id, said) for lesson, said in weakened(path, json.dumps(BLOCK), after)]
    assert found == ([(BLOCK["id"], how)] if how else [])
    assert weakened(path, json.dumps(WARN), after) == []


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(
    ("command", "how"),
    [
        (["lessons", "retire"], "was retired"),
        (["lessons", "edit", "--severity=warn"], "was turned into a warning"),
        (["lessons", "edit", "--paths=docs/*"], "had its paths changed"),
        (["forget"], "was removed"),
    ],
)
def test_a_block_weakened_here_is_shown_until_it_is_exported(workspace, root, shared, command, how):
    id_ = record(workspace, MONEY, **TRIGGER, severity="block").id
    if shared:
        cli(root, "export", "--lessons")
    assert cli(root, *command[:2], id_, *command[2:]).exit_code == 0
    assert f"The block {id_} {how}." in cli(root, "lessons").stderr
    cli(root, "export", "--lessons")
    assert ("The block" in cli(root, "lessons").stderr) == (command == ["forget"] and not shared)


def test_a_block_that_is_restored_is_no_longer_shown(workspace, root):
    id_ = record(workspace, MONEY, **TRIGGER, severity="block").id
    for verb in ("retire", "restore"):
        run(root, verb, id_)
    with workspace.store.read() as db:
        assert weakened_here(db, workspace.project) == []
