import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.diff.change import Change, new_file
from ldd_mcp.diff.file_kinds import BRIEF_END, BRIEF_START
from ldd_mcp.lessons.triggers.firing import (
    Finding,
    Unchecked,
    fires,
    scan,
    scan_command,
)
from ldd_mcp.lessons.triggers.patterns import InvalidPattern, Searchable, check_syntax
from tests.support.triggers import BAIT, RUNAWAY, trigger


def lines_found(lesson, text, path="a.py"):
    return [finding.line for finding in fires(lesson, new_file(path, text))]


def test_every_matching_line_is_found():
    found = fires(trigger(r"float\("), Change("a.py", [(3, "float(a)"), (4, "b"), (9, "float(c)")]))
    assert found == [Finding("l_1", "a.py", 3, "float(a)"), Finding("l_1", "a.py", 9, "float(c)")]


@given(
    st.lists(st.sampled_from([*"ae1,{}[]()|?+", "{e}", "{1}", "{,2}", "{i<=1}", r"\{", "\\\\"])),
    st.lists(st.sampled_from([*"ae1,{}\\", "{e}", "{i<=1}"]), max_size=6).map("".join),
)
def test_a_pattern_means_what_it_does_to_re(parts, line):
    pattern = "".join(parts[:8])
    try:
        check_syntax(pattern)
    except InvalidPattern:
        return
    assert Searchable([line]).matches(pattern) == ([0] if re.search(pattern, line) else [])


def test_braces_in_code_are_text():
    assert lines_found(trigger(r"\bf.*{e}\W"), 'f"{e}" \nf"{e}x" 1\nf"{error}"') == [1]


@pytest.mark.parametrize("gap", [0, 5000])
def test_unless_silences_the_whole_file_wherever_it_stands(gap):
    lesson, filler = trigger("get", "timeout"), "pass\n" * gap
    assert lines_found(lesson, f"get(\n{filler}timeout=3)") == []
    assert lines_found(lesson, f"timeout = 3\n{filler}get()") == []
    assert lines_found(lesson, f"{filler}get()") == [gap + 1]


def test_paths_confine_a_pattern():
    assert lines_found(trigger("x", paths=["src/*"]), "x", "src/a/b.py") == [1]
    assert lines_found(trigger("x", paths=["src/*"]), "x", "tests/b.py") == []


def test_paths_alone_fire_once_on_any_edit():
    lesson = trigger(unless="reviewed", paths=["*.py"])
    assert [f.line for f in fires(lesson, Change("a.py", [(7, "a"), (8, "b")]))] == [7]
    assert fires(lesson, Change("a.py")) == [Finding("l_1", "a.py", 1, "")]
    assert lines_found(lesson, "a\n# reviewed") == []
    assert lines_found(lesson, "a\n# ldd: allow l_1") == []


@pytest.mark.parametrize(
    ("comment", "allowed"),
    [
        ("# ldd: allow l_1", True),
        ("/* ldd:allow l_2, l_1 */", True),
        ("<!-- ldd: allow l_1-->", True),
        ("# ldd: allow l_2 ldd: allow l_1 (legacy)", True),
        ("# ldd: allow l_12", False),
        ("# ldd: allow", False),
        ("# l_1", False),
    ],
)
def test_a_line_can_be_allowed_for_one_lesson(comment, allowed):
    assert lines_found(trigger("eval"), f"eval {comment}\neval") == ([2] if allowed else [1, 2])


@pytest.mark.parametrize(
    ("command", "refused"),
    [
        ("git push --force", True),
        ("cd app\ngit push --force\ngit push --force", True),
        ("git push \\\n  --force", True),
        ("git push --force # ldd: allow l_1", True),
        ("git push --force-with-lease", False),
        ("git status", False),
    ],
)
def test_a_command_trigger_reads_commands_only(command, refused):
    lesson = trigger("^git push --force", "with-lease", on="command")
    found = scan_command([lesson, trigger("git", id="l_2")], command).findings
    assert [finding.lesson_id for finding in found] == ["l_1"] * refused
    assert lines_found(lesson, command) == []


def test_our_own_text_fires_nothing():
    text = f"eval a\n{BRIEF_START}\nNever eval.\n{BRIEF_END}\neval b\n"
    assert lines_found(trigger("eval"), text, "AGENTS.md") == [1, 5]
    assert lines_found(trigger("eval"), text, "app/.ldd/lessons.jsonl") == []
    added = [(3, "Never eval."), (0, "Never eval."), (5, "eval b")]
    update = Change("AGENTS.md", added, text=lambda: text.replace("\n", "\r\n"))
    assert [finding.line for finding in fires(trigger("eval"), update)] == [5]


def test_broken_triggers_are_named_and_the_others_work_on_any_thread():
    patterns = {"runs": RUNAWAY, "open": "(a", "huge": "a|b{99999999}", "long": "a?" * 1001}
    lessons = [trigger(pattern, id=name) for name, pattern in patterns.items()]
    lessons += [trigger("a", RUNAWAY, id="unless"), trigger("a!", id="sound")]
    with ThreadPoolExecutor() as pool:
        found = pool.submit(scan, lessons, [new_file("a.py", BAIT)], timeout=0.05).result()
    assert [finding.lesson_id for finding in found.findings] == ["sound"]
    broken = found.broken
    assert broken.pop("runs") == broken.pop("unless") == "was cut off on a.py"
    assert sorted(broken) == ["huge", "long", "open"]
    assert all(problem.startswith("is invalid: ") for problem in broken.values())


def test_blocks_run_before_runaways_spend_the_budget_and_the_rest_are_named():
    lessons = [trigger(RUNAWAY, id=f"l_{n}") for n in range(3)]
    block = trigger("a!", id="block", severity="block")
    found = scan([*lessons, block], [new_file("a.py", BAIT)], timeout=60, budget=1)
    assert [finding.lesson_id for finding in found.findings] == ["block"]
    assert [each.lesson_id for each in found.unchecked] == ["l_0", "l_1", "l_2"]


def test_a_trigger_that_was_cut_off_on_many_files_still_reads_the_next():
    changes = [*(new_file(f"{n}.js", BAIT) for n in range(5)), new_file("a.py", "aa")]
    found = scan([trigger(RUNAWAY)], changes, timeout=0.02)
    assert found.findings == [Finding("l_1", "a.py", 1, "aa")]
    assert found.unchecked == [Unchecked("l_1", "cut off", f"{n}.js") for n in range(5)]


def test_no_budget_left_means_no_finding_is_guessed():
    found = scan([trigger("a"), trigger(paths=["*"], id="l_2")], [new_file("a.py", "a")], budget=0)
    assert (found.findings, found.out_of_time, found.broken) == ([], True, {})


def test_an_unreadable_file_is_named_and_still_fires_a_trigger_of_paths():
    lessons = [trigger("a"), trigger(paths=["*"], id="l_2")]
    found = scan(lessons, [Change("a.py", unreadable="it is too large")])
    assert [finding.lesson_id for finding in found.findings] == ["l_2"]
    assert found.unchecked == [Unchecked("l_1", "unreadable", "a.py", "it is too large")]
