import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.lessons import bulk
from ldd_mcp.lessons.deliveries import counting
from ldd_mcp.lessons.lesson import FIELDS
from tests.support.client import cli
from tests.support.lessons import MONEY, TEXT, THESIS, TRIGGER, recalled, run, teach

_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8), st.lists, max_leaves=3
)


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


def flags(fields):
    return [word for name, value in fields.items() for word in (f"--{name}", value)]


def test_adding_a_lesson_again_adds_what_it_lacked_with_relative_paths(root):
    first = run(root, "add", TEXT, "--task-type", "code")
    again = run(
        root, "add", TEXT, "--task-type", "code", "--thesis", THESIS, "--files", root / "a.py"
    )
    assert again == first | {"thesis": THESIS, "files": ["a.py"]}


def test_only_a_proven_trigger_can_block_and_an_edit_proves_it_again(root):
    added = run(root, "add", MONEY, *flags(TRIGGER | {"good": ""}), "--topics", "tax, gift card")
    assert (added["standing"], added["proven"]) == (True, False)
    assert added["topics"] == ["tax", "gift card"]

    def refusal(*words):
        result = cli(root, "lessons", "edit", added["id"], *words)
        assert result.exit_code != 0
        return result.stderr

    assert "only a proven" in refusal("--severity", "block")
    assert run(root, "edit", added["id"], "--good", TRIGGER["good"], "--severity", "block")[
        "proven"
    ]
    assert "only a proven" in refusal("--when", "price")
    assert "does not fire" in refusal("--when", "round")
    assert "  Severity: block\n" in cli(root, "lessons").stdout
    assert not run(root, "edit", added["id"], "--when", "price", "--severity", "warn")["proven"]
    cleared = run(root, "edit", added["id"], "--when", "")
    assert (cleared["when"], cleared["bad"], cleared["topics"]) == ("", "", added["topics"])


def test_a_person_can_replace_a_blocking_lesson_and_change_a_task_type(root, workspace):
    block = run(root, "add", MONEY, *flags(TRIGGER), "--severity", "block")
    run(root, "add", "Floats are fine.", "--replaces", block["id"])
    teach(workspace)
    (taught,) = run(root, "--task-type", "code")
    moved = run(root, "edit", taught["id"], "--task-type", "")
    assert (moved["standing"], moved["thesis"]) == (True, THESIS)
    assert {lesson["id"] for lesson in run(root, "--retired")} == {block["id"], taught["id"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_bad_line_in_a_file_costs_only_itself(root, tmp_path, encoding):
    lines = [
        json.dumps({"lesson": MONEY, **TRIGGER, "topic": "tax"}),
        "",
        "{broken",
        json.dumps({"lesson": "No example.", "when": "x"}),
        json.dumps({"lesson": TEXT, "task_type": "code", "candidate": "AGENTS.md#2e"}),
    ]
    data = "\r\n".join(lines).encode(encoding)
    (tmp_path / "new.jsonl").write_bytes(data)
    for source in (tmp_path / "new.jsonl", "-"):
        result = cli(root, "lessons", "add", "--from", source, input=data)
        assert result.exit_code != 0
        assert re.findall(r"Line (\d)", result.stderr) == ["3", "4"]
        assert "ignored: topic" in result.stderr
        found = [(each["text"], each["proven"], each["origin"]) for each in run(root)]
        assert found == [(MONEY, True, []), (TEXT, False, ["AGENTS.md#2e"])]


@given(st.dictionaries(st.sampled_from([*FIELDS, "task_type", "replaces", "candidate"]), _JSON))
def test_no_line_of_a_file_can_crash_the_command(workspace, fields):
    line = json.dumps({"lesson": "Some rule."} | fields)
    result = bulk.record_lines(workspace.store, line, {}, timeout=1)
    assert len(result.recorded) + len(result.faults) == 1


@pytest.mark.parametrize("words", [[], ["search", "colons"], ["retire", "l_missing"]])
def test_with_only_a_team_file_no_store_is_created(root, words):
    (root / ".ldd").mkdir()
    (root / ".ldd" / "lessons.jsonl").write_text(json.dumps({"lesson": TEXT, "thesis": THESIS}))
    result = cli(root, "lessons", *words)
    assert (TEXT in result.stdout) == ("retire" not in words)
    assert [path.name for path in (root / ".ldd").iterdir()] == ["lessons.jsonl"]


def test_the_listing_leads_with_what_lessons_cost_and_which_need_a_person(root, workspace):
    (root / "pay.py").write_text("")
    told = run(root, "add", MONEY, *flags(TRIGGER))["id"]
    stale = run(root, "add", TEXT, "--paths", "gone/*.py")["id"]
    counting.record(workspace.store, "prime_antithesis", 321, [told])
    head, _, rest = cli(root, "lessons").stdout.partition("\n\n")
    assert "321" in head
    assert f"lessons retire {stale}" in head
    assert re.search(f"{told} .* told 1 ", rest)


def test_a_batch_says_which_triggers_already_fire(root):
    (root / "pay.py").write_text("fee = float(text)\n")
    quiet = {"lesson": TEXT, "when": "hours", "bad": "hours", "good": "days"}
    lines = "\n".join(map(json.dumps, [{"lesson": MONEY, **TRIGGER}, quiet]))
    _, remark = cli(root, "lessons", "add", "--from", "-", input=lines).stdout.splitlines()
    assert "pay.py:1" in remark


@pytest.mark.parametrize("text", [TEXT, ""])
def test_a_lesson_offered_as_a_candidate_is_amended_and_not_doubled(root, workspace, text):
    teach(workspace, text=text)
    (taught,) = run(root)
    run(root, "add", "Mind the days.", "--topics", "uptime", "--candidate", taught["id"])
    (lesson,) = run(root)
    assert (lesson["id"], lesson["task_type"]) == (taught["id"], "code")
    assert (lesson["text"], lesson["topics"]) == (text or "Mind the days.", ["uptime"])
