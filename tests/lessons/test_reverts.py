"""A union merge can leave a lesson's earlier line beside its edit. Real git makes each file."""

import json

import pytest

from ldd_mcp.lessons.sources import active_lessons
from ldd_mcp.project import find_project
from tests.lessons.test_sources import Clone, author, teammate  # noqa: F401
from tests.support.client import cli
from tests.support.lessons import MONEY, run

CHANGES = {
    "topics": ("edit", "--topics", "price"),
    "severity": ("edit", "--severity", "block"),
    "retired": ("retire",),
}


@pytest.fixture
def pair(author, teammate):  # noqa: F811
    """Two clones of a file with a second lesson, whose line is the first one's neighbour."""
    run(author.root, "add", "Indent with spaces.")
    author.share()
    teammate.pull(author)
    return author, teammate


def edit_neighbour(clone):
    other = next(each for each in run(clone.root) if each["text"] != MONEY)
    run(clone.root, "edit", other["id"], "--topics", "layout")
    clone.share()


def edited_for_both(pair, field="topics"):
    one, other = pair
    before = one.lesson()[field]
    one.change(*CHANGES[field])
    one.share()
    other.pull(one)
    return before


def join(clone, other, how):
    clone.git("pull", "--no-edit", f"--{how}", other.root, "main")


def assert_settled(clone, **expected):
    """As the merge left the file, and after an export."""
    for lines in (2, 1):
        assert clone.file.read_text().count(MONEY) == lines
        assert {name: clone.lesson()[name] for name in expected} == expected
        assert clone.note() == ""
        clone.export()


@pytest.mark.parametrize("field", CHANGES)
@pytest.mark.parametrize("how", ["no-rebase", "rebase"])
@pytest.mark.parametrize("reverter_pulls", [True, False])
def test_a_revert_holds_against_a_branch_that_kept_the_edit(pair, field, how, reverter_pulls):
    before = edited_for_both(pair, field)
    pair[0].git("revert", "--no-edit", "HEAD")
    edit_neighbour(pair[1])
    here, there = pair if reverter_pulls else reversed(pair)
    join(here, there, how)
    assert_settled(here, **{field: before})
    assert ["layout"] in [each["topics"] for each in run(here.root)]


def test_a_revert_holds_after_the_neighbouring_line_has_changed(pair):
    edited_for_both(pair)
    edit_neighbour(pair[0])
    pair[0].git("revert", "--no-edit", "HEAD~")
    assert sorted(each["topics"] for each in run(pair[0].root)) == [[], ["layout"]]
    assert_settled(pair[0], topics=[])


def test_a_revert_holds_while_the_merge_is_not_yet_committed(pair):
    edited_for_both(pair)
    pair[0].git("revert", "--no-edit", "HEAD")
    edit_neighbour(pair[1])
    pair[1].git("pull", "--no-rebase", "--no-commit", pair[0].root, "main")
    assert_settled(pair[1], topics=[])


def test_a_running_process_sees_a_revert_that_is_committed_after_it_read_the_file(pair):
    clone, before = pair[0], edited_for_both(pair)
    edit_neighbour(clone)
    clone.git("revert", "--no-commit", "HEAD~")
    clone.lesson()
    clone.git("commit", "--no-edit")
    assert_settled(clone, topics=before)


def test_a_revert_and_later_edits_of_other_fields_all_stand(pair):
    edited_for_both(pair)
    pair[0].git("revert", "--no-edit", "HEAD")
    for clone, option in zip(pair, ("--said", "--thesis"), strict=True):
        clone.change("edit", option, "So.")
        clone.share()
    pair[1].pull(pair[0])
    assert_settled(pair[1], topics=[], said="So.", thesis="So.")


def test_a_revert_and_another_edit_of_that_field_are_named(pair):
    edited_for_both(pair)
    pair[0].git("revert", "--no-edit", "HEAD")
    pair[1].change("edit", "--topics", "fee")
    pair[1].share()
    pair[1].pull(pair[0])
    assert "disagree on topics" in pair[1].note()


@pytest.mark.parametrize("how", ["no-rebase", "rebase"])
@pytest.mark.parametrize("was_reverted_before", [True, False])
def test_an_edit_holds_against_a_branch_that_never_had_it(pair, how, was_reverted_before):
    if was_reverted_before:
        edited_for_both(pair)
        pair[0].git("revert", "--no-edit", "HEAD")
        pair[1].pull(pair[0])
    pair[0].change(*CHANGES["topics"])
    pair[0].share()
    edit_neighbour(pair[1])
    join(pair[1], pair[0], how)
    assert_settled(pair[1], topics=["price"])


def test_a_rebased_edit_of_another_field_is_no_revert(pair):
    one, other = pair
    one.change(*CHANGES["topics"])
    one.share()
    other.change(*CHANGES["severity"])
    other.share()
    join(other, one, "rebase")
    assert_settled(other, topics=["price"], severity="block")


def test_a_revert_by_hand_that_was_rebased_is_named_until_a_person_settles_it(pair):
    edited_for_both(pair)
    pair[0].git("checkout", "HEAD~", "--", ".ldd/lessons.jsonl")
    pair[0].git("commit", "-m", "Go back")
    edit_neighbour(pair[1])
    join(pair[0], pair[1], "rebase")
    pair[0].share()
    assert "disagree on topics" in pair[0].note()
    pair[0].change("edit", "--topics", "")
    pair[0].export()
    (line,) = (json.loads(x) for x in pair[0].file.read_text().splitlines() if MONEY in x)
    assert "topics" not in line


def test_a_clone_without_the_history_names_the_two_lines(pair, tmp_path):
    edited_for_both(pair, "severity")
    pair[0].git("revert", "--no-edit", "HEAD")
    edit_neighbour(pair[1])
    pair[1].pull(pair[0])
    pair[1].git("clone", "--depth=1", pair[1].root.as_uri(), tmp_path / "job")
    assert "disagree on severity" in Clone(tmp_path / "job").note()
    assert "disagree on severity" in cli(tmp_path / "job", "review").stderr


def test_review_names_a_block_that_a_revert_takes_away_without_removing_its_line(pair):
    edited_for_both(pair, "severity")
    edit_neighbour(pair[0])
    pair[0].git("revert", "--no-edit", "HEAD~")
    (in_use,) = (x for x in active_lessons(find_project(pair[0].root), masked=False) if x.when)
    assert in_use.severity == "warn"
    assert "turned into a warning" in cli(pair[0].root, "review", "--base", "HEAD~").stderr
