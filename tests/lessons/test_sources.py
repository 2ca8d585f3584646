"""The team file under real git: merges, branches and reverts."""

import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.lessons import team_file
from ldd_mcp.lessons.lesson import Lesson
from tests.support.client import cli
from tests.support.lessons import MONEY, TRIGGER, run

OPTIONS = [word for name, value in TRIGGER.items() for word in (f"--{name}", value)]


class Clone:
    def __init__(self, root):
        self.root, self.file = root, root / ".ldd" / "lessons.jsonl"

    def git(self, *words):
        person = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        subprocess.run(["git", "-C", self.root, *person, *words], check=True, capture_output=True)

    def export(self):
        result = cli(self.root, "export", "--lessons")
        assert result.exit_code == 0, result.output
        return result.stderr

    def share(self):
        self.export()
        self.git("add", "-A")
        self.git("commit", "-m", "Share")

    def pull(self, other):
        self.git("pull", "--no-rebase", "--no-edit", other.root, "main")

    def lesson(self):
        return next(each for each in run(self.root, "--all") if each["text"] == MONEY)

    def change(self, verb, *options):
        run(self.root, verb, self.lesson()["id"], *options)

    def note(self):
        return cli(self.root, "lessons").stderr


@pytest.fixture
def author(tmp_path):
    (tmp_path / "author").mkdir()
    clone = Clone(tmp_path / "author")
    clone.git("init", "-b", "main")
    (clone.root / ".gitattributes").write_text(".ldd/lessons.jsonl merge=union\n")
    run(clone.root, "add", MONEY, *OPTIONS)
    clone.share()
    return clone


@pytest.fixture
def teammate(author, tmp_path):
    author.git("clone", author.root, tmp_path / "teammate")
    return Clone(tmp_path / "teammate")


@pytest.fixture(params=["author", "teammate"])
def either(request):
    return request.getfixturevalue(request.param)


def test_two_peoples_edits_of_different_fields_both_survive_a_union_merge(author, teammate):
    author.change("edit", "--severity", "block")
    author.share()
    for topic in ("price", "refund"):
        teammate.change("edit", "--topics", topic)
        teammate.share()
    teammate.pull(author)
    assert len(teammate.file.read_text().splitlines()) == 2
    teammate.share()
    author.pull(teammate)
    for each in (author, teammate):
        assert (each.lesson()["severity"], each.lesson()["topics"]) == ("block", ["refund"])
        assert each.note() == ""
        assert len(each.file.read_text().splitlines()) == 1


def test_edits_of_one_field_are_named_and_kept_until_a_person_settles_them(author, teammate):
    for each, topics in ((author, ["price"]), (teammate, ["fee", "refund"])):
        for topic in topics:
            each.change("edit", "--topics", topic)
            each.share()
    teammate.pull(author)
    assert "disagree on topics" in teammate.note()
    assert "disagree on topics" in teammate.export()
    lines = map(json.loads, teammate.file.read_text().splitlines())
    assert sorted(line["topics"] for line in lines) == [["price"], ["refund"]]
    teammate.change("edit", "--topics", teammate.lesson()["topics"][0])
    assert teammate.note() == ""
    teammate.share()
    # The author's line turns up again, as it does when a neighbouring line is merged.
    teammate.file.write_text(teammate.file.read_text() + author.file.read_text())
    assert (teammate.lesson()["topics"], teammate.note()) == (["refund"], "")


def test_lines_that_do_not_say_what_was_edited_keep_a_block_and_are_named(teammate):
    line = json.loads(teammate.file.read_text())
    sides = [{"severity": "block", "revision": 1}, {"topics": ["fee"], "revision": 2}]
    teammate.file.write_text("\n".join(json.dumps(line | side) for side in sides))
    assert (teammate.lesson()["severity"], teammate.lesson()["topics"]) == ("block", ["fee"])
    assert "disagree on severity, topics" in teammate.note()


def test_a_branch_that_retires_a_lesson_leaves_main_alone(either):
    before = either.file.read_bytes()
    either.git("checkout", "-b", "quiet")
    either.change("retire")
    either.share()
    assert either.lesson()["retired"]
    either.git("checkout", "main")
    assert not either.lesson()["retired"]
    either.export()
    assert either.file.read_bytes() == before


def test_a_reverted_edit_stays_reverted(author, teammate):
    before = author.file.read_bytes()
    author.change("edit", "--topics", "price")
    author.share()
    teammate.pull(author)
    assert teammate.lesson()["topics"] == ["price"]
    author.git("revert", "--no-edit", "HEAD")
    teammate.pull(author)
    for each in (author, teammate):
        each.export()
        assert (each.lesson()["topics"], each.file.read_bytes()) == ([], before)


def test_changes_that_are_not_exported_wait_through_a_branch_without_the_lesson(teammate):
    teammate.change("edit", "--topics", "price")
    teammate.change("retire")
    teammate.git("checkout", "-b", "bare")
    teammate.file.unlink()
    assert run(teammate.root, "--all") == []
    teammate.share()
    teammate.git("checkout", "main")
    teammate.export()
    line = json.loads(teammate.file.read_text())
    assert (line["topics"], line["retired"]) == (["price"], True)


def test_an_edit_that_is_not_exported_outlasts_a_pull_and_the_clash_is_named(author, teammate):
    teammate.change("edit", "--topics", "fee", "--unless", "cents")
    author.change("edit", "--topics", "price", "--severity", "block")
    author.share()
    teammate.pull(author)
    found = teammate.lesson()
    assert (found["topics"], found["unless"], found["severity"]) == (["fee"], "cents", "block")
    assert "has changed in topics" in teammate.export()
    assert teammate.note() == ""


def test_reading_stores_none_of_the_file(teammate):
    run(teammate.root, "add", "Indent with spaces.")
    teammate.change("edit", "--topics", "price")
    teammate.export()
    stored = b"".join(path.read_bytes() for path in teammate.file.parent.glob("memory.db*"))
    assert b"Indent" in stored
    assert b"binary fractions" not in stored


def test_a_forgotten_line_is_dropped_once_and_can_then_be_reverted(either):
    assert cli(either.root, "forget", either.lesson()["id"]).exit_code == 0
    assert run(either.root) == []
    either.share()
    assert either.file.read_text() == ""
    either.git("revert", "--no-edit", "HEAD")
    assert [each["text"] for each in run(either.root)] == [MONEY]


_edits = st.lists(
    st.tuples(st.sampled_from(["text", "thesis", "said"]), st.sampled_from("abc")), max_size=4
)


def _edited(line, edits):
    for name, value in edits:
        (line,) = team_file.rewritten(line, Lesson.of(vars(line.lesson) | {name: value}))
    return line


@given(_edits, _edits, _edits)
def test_a_merge_keeps_each_sides_edit_or_names_the_field(common, left, right):
    (start,) = team_file.rewritten(None, Lesson(id="l_aaaaaa", text="a"))
    base = _edited(start, common)
    one, other = _edited(base, left), _edited(base, right)
    merged = team_file.merge([one, other])
    assert merged.data == team_file.merge([other, base, one]).data
    for name, key in (("text", "lesson"), ("thesis", "thesis"), ("said", "said")):
        changed = [each for each in (one, other) if each.past(key) != base.past(key)]
        values = {getattr(each.lesson, name) for each in changed or [base]}
        assert getattr(merged.lesson, name) in values
        if len(values) == 1:
            assert key not in merged.conflicts
        elif key not in merged.conflicts:
            # Only a value that the other side had itself tried, and left, may give way.
            (lost,) = values - {getattr(merged.lesson, name)}
            assert all((name, lost) in edits for edits in (left, right))
