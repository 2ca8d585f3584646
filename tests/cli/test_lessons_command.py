import pytest

from tests.support.client import cli
from tests.support.lessons import TEXT, THESIS, recalled, run, teach


def test_a_person_adds_finds_edits_retires_and_restores_a_lesson(root, workspace):
    words = ("--task-type", "Code", "--thesis", THESIS, "--failure-mode", "Wrong Units")
    added = run(root, "add", TEXT, *words)
    assert (added["task_type"], added["failure_mode"]) == ("code", "wrong_units")
    assert run(root) == run(root, "search", "colons") == [added]
    assert run(root, "search", "banana") == run(root, "--task-type", "math") == []
    edited = run(root, "edit", added["id"], "--text", "Leap seconds exist.", "--failure-mode", "")
    assert edited == added | {"text": "Leap seconds exist.", "failure_mode": None}
    assert run(root, "search", "hours") == []
    run(root, "retire", added["id"])
    assert run(root) == recalled(workspace) == []
    assert run(root, "--retired") == run(root, "list", "--all") == [edited | {"retired": True}]
    run(root, "restore", added["id"])
    assert recalled(workspace) == ["Leap seconds exist."]


def test_adding_a_known_lesson_merges(root, workspace):
    teach(workspace)
    assert "Merged" in cli(root, "lessons", "add", TEXT, "--task-type", "code").stdout
    (lesson,) = run(root)
    assert (lesson["seen"], lesson["thesis"]) == (2, THESIS)


def test_the_listing_is_plain_text_and_options_may_come_first(root, workspace, tmp_path):
    teach(workspace, text="Red \x1b[31malert\nnext")
    output = cli(tmp_path, "lessons", "--project", root, "list").stdout
    assert "  Red alert next\n" in output


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["retire", "l_missing"], "no lesson"),
        (["edit", "l_missing", "--text", "x"], "no lesson"),
        (["edit", "l_missing"], "Give --text"),
        (["add", " ", "--task-type", "code"], "is blank"),
        (["add", "x" * 20_001, "--task-type", "code"], "Shorten it"),
        (["add", "x", "--task-type", "-"], "task_type"),
        (["search", " "], "is blank"),
    ],
)
def test_a_refusal_names_its_cause_and_makes_no_store(root, words, said):
    result = cli(root, "lessons", *words)
    assert result.exit_code != 0
    assert said in result.stderr
    assert "No lessons" in cli(root, "lessons").stdout
    assert not (root / ".ldd").exists()
