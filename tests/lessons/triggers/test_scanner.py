import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from ldd_mcp.lessons.triggers import scanner as scanner_module
from ldd_mcp.lessons.triggers.own_text import BRIEF_END, BRIEF_START
from ldd_mcp.lessons.triggers.scanner import Scanner, split_lines
from ldd_mcp.lessons.triggers.timed_search import ChildSearcher
from ldd_mcp.lessons.triggers.trigger import Finding, Trigger

RUNAWAY, BAIT = "(a+)+$", "a" * 50 + "!"


def lines_found(trigger, text, path="a.py"):
    with Scanner([("l_1", trigger)]) as scanner:
        return [finding.line for finding in scanner.scan_file(path, split_lines(text))]


def test_every_matching_line_is_found():
    with Scanner([("l_1", Trigger(r"float\("))]) as scanner:
        found = scanner.scan_file("a.py", [(3, "float(a)"), (4, "int(b)"), (9, "float(c)\r")])
    assert found == [Finding("l_1", "a.py", 3, "float(a)"), Finding("l_1", "a.py", 9, "float(c)")]


@pytest.mark.parametrize("gap", [0, 5000])
def test_unless_silences_the_whole_file_wherever_it_stands(gap):
    trigger, filler = Trigger("get", "timeout"), "pass\n" * gap
    assert lines_found(trigger, f"get(\n{filler}timeout=3)") == []
    assert lines_found(trigger, f"timeout = 3\n{filler}get()") == []
    assert lines_found(trigger, f"{filler}get()") == [gap + 1]


def test_paths_confine_a_pattern():
    assert lines_found(Trigger("x", paths=["src/*"]), "x", "src/a/b.py") == [1]
    assert lines_found(Trigger("x", paths=["src/*"]), "x", "tests/b.py") == []


def test_paths_alone_fire_once_on_any_edit():
    trigger = Trigger(unless="reviewed", paths=["*.py"])
    with Scanner([("l_1", trigger)]) as scanner:
        assert [f.line for f in scanner.scan_file("a.py", [(7, "a"), (8, "b")])] == [7]
        assert scanner.scan_file("a.py", []) == [Finding("l_1", "a.py", 1, "")]
    assert lines_found(trigger, "a\n# reviewed") == []
    assert lines_found(trigger, "a\n# ldd: allow l_1") == []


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
    assert lines_found(Trigger("eval"), f"eval {comment}\neval") == ([2] if allowed else [1, 2])


@pytest.mark.parametrize(
    ("command", "fires"),
    [
        ("git push --force", True),
        ("cd app\ngit push --force\ngit push --force", True),
        ("git push \\\n  --force", True),
        ("git push --force # ldd: allow l_1", True),
        ("git push --force-with-lease", False),
        ("git status", False),
    ],
)
def test_a_command_trigger_reads_commands_only(command, fires):
    trigger = Trigger("^git push --force", "with-lease", on="command")
    with Scanner([("l_1", trigger), ("l_2", Trigger("git"))]) as scanner:
        assert [f.lesson_id for f in scanner.scan_command(command)] == ["l_1"] * fires
    assert lines_found(trigger, command) == []


def test_our_own_text_fires_nothing(tmp_path):
    text = f"eval a\n{BRIEF_START}\nNever eval.\n{BRIEF_END}\neval b\n"
    assert lines_found(Trigger("eval"), text, "AGENTS.md") == [1, 5]
    assert lines_found(Trigger("eval"), text, "app/.ldd/lessons.jsonl") == []
    (tmp_path / "AGENTS.md").write_bytes(text.replace("\n", "\r\n").encode())
    with Scanner([("l_1", Trigger("eval"))], root=tmp_path) as scanner:
        found = scanner.scan_file("AGENTS.md", [(3, "Never eval."), (5, "eval b")])
    assert [finding.line for finding in found] == [5]


@pytest.mark.parametrize("where", ["main thread", "worker thread", "without signals"])
def test_broken_triggers_are_named_and_the_others_work(where, monkeypatch):
    patterns = {"runs": RUNAWAY, "open": "(a", "warns": "[[:alpha:]]", "long": "a?" * 1001}
    triggers = [(name, Trigger(pattern)) for name, pattern in patterns.items()]
    triggers += [("unless", Trigger("a", RUNAWAY)), ("sound", Trigger("a!"))]

    def scan():
        with Scanner(triggers, timeout=0.05) as scanner:
            return scanner.scan_file("a.py", [(1, BAIT)]), scanner.broken

    if where == "without signals":
        monkeypatch.setattr(
            scanner_module, "open_searcher", lambda: ChildSearcher(use_signals=False)
        )
    with ThreadPoolExecutor() as pool:
        found, broken = pool.submit(scan).result() if where == "worker thread" else scan()
    assert [finding.lesson_id for finding in found] == ["sound"]
    assert broken.pop("runs") == broken.pop("unless") == "was cut off on a.py"
    assert sorted(broken) == ["long", "open", "warns"]
    assert all(problem.startswith("is invalid: ") for problem in broken.values())
    assert signal.getitimer(signal.ITIMER_VIRTUAL) == (0, 0)


def test_a_crowd_of_runaways_spends_the_budget_after_the_sound_trigger_has_run():
    triggers = [(f"l_{n}", Trigger(f"(a+)+$|b{n}")) for n in range(1000)]
    with Scanner([*triggers, ("sound", Trigger("a!"))], timeout=10, budget=0.5) as scanner:
        assert [f.lesson_id for f in scanner.scan_file("a.py", [(1, BAIT)])] == ["sound"]
        assert scanner.out_of_time
        assert "l_0" in scanner.broken


def test_a_trigger_that_was_cut_off_on_one_file_still_reads_the_next():
    with Scanner([("l_1", Trigger(RUNAWAY))], timeout=0.02) as scanner:
        assert scanner.scan_file("generated.js", [(1, BAIT)]) == []
        assert scanner.scan_file("a.py", [(1, "aa")]) == [Finding("l_1", "a.py", 1, "aa")]


def test_no_budget_left_means_no_finding_is_guessed():
    with Scanner([("l_1", Trigger("a")), ("l_2", Trigger(paths=["*"]))], budget=0) as scanner:
        assert scanner.scan_file("a.py", [(1, "a")]) == []
        assert (scanner.out_of_time, scanner.broken) == (True, {})
