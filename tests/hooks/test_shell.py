"""The hooks on both sides of a shell command, and before an edit."""

import sys

import pytest

from tests.support.hooks import BAD, FORCE, GOOD, ROUND, QuickChat, commit, git, share
from tests.support.lessons import record
from tests.support.project_files import record as record_call
from tests.support.project_files import tree, write

PLACE = {"id": "l_0000dd", "lesson": "Generated.", "paths": ["gen/*"], "severity": "block"}
BLOCK = ROUND | {"severity": "block"}
COMMIT = "git add -A && git -c user.name=T -c user.email=t@example.invalid commit -qm Work"
APPEND = f"echo '{BAD.strip()}' >>"
ERROR = "TypeError: can't compare offset-naive and offset-aware datetimes"


def begun(root, *lessons, **options):
    share(root, *lessons)
    write(root / "a.py", GOOD)
    write(root / "gen/api.py", GOOD)
    commit(root)
    chat = QuickChat(root, **options)
    chat.prompt()
    return chat


def test_a_shell_edit_is_told_at_once_and_costs_no_turn(root):
    chat = begun(root, ROUND)
    assert chat.shell("ls") is None
    assert "a.py:2" in chat.shell(f"{APPEND} a.py")
    assert chat.shell("sed -i '1i import os' a.py") is None
    assert chat.stop() is None


def test_only_a_block_that_stands_sends_the_agent_back(root):
    chat = begun(root, BLOCK)
    assert chat.shell(f"{APPEND} a.py; {APPEND} b.py")
    chat.shell("rm b.py")
    text = chat.stop()
    assert ("a.py:2" in text, "b.py" in text) == (True, False)
    assert chat.stop() is None


@pytest.mark.parametrize("commands", [0, 2])
def test_what_the_user_saves_while_no_command_runs_is_theirs(root, commands):
    chat = begun(root, BLOCK)
    for n in range(commands + 1):
        write(root / f"theirs{n}.py", BAD)
        if n < commands:
            assert chat.shell("ls") is None
    assert (chat.stop(), chat.notice) == (None, None)


def test_what_another_servers_tool_wrote_is_the_agents(root, tmp_path):
    chat = begun(root, ROUND, transcript_path=tmp_path / "t.jsonl")
    record_call(tmp_path / "t.jsonl", "mcp__files__write_file", {}, {})
    write(root / "b.py", BAD)
    assert "b.py:1" in chat.stop()


def test_the_users_lines_stay_theirs_through_a_stash(root):
    chat = begun(root, ROUND)
    chat.stop()
    write(root / "a.py", GOOD + BAD)
    chat.prompt()
    assert chat.shell("git -c user.name=T -c user.email=t@example.invalid stash") is None
    assert chat.shell("git stash pop") is None
    assert chat.stop() is None


@pytest.mark.parametrize("made", ["before", "now"])
def test_a_shell_edit_in_another_worktree_is_told(root, made):
    chat, making = begun(root, ROUND), "git worktree add -q ../other"
    if made == "before":
        assert chat.shell(making) is None
    assert "a.py:2" in chat.shell(f"{making * (made == 'now') or 'true'}; {APPEND} ../other/a.py")


def test_a_submodules_own_lines_are_not_the_agents_but_an_edit_there_is(root, tmp_path):
    write((library := tmp_path / "library") / "old.py", BAD)
    git(library, "init", "-q")
    commit(library)
    chat = begun(root, ROUND)
    assert chat.shell(f"git -c protocol.file.allow=always submodule add {library} lib") is None
    assert "lib/new.py:1" in chat.shell(f"{APPEND} lib/new.py")


def test_a_commit_on_a_branch_that_the_agent_left_is_told(root):
    chat = begun(root, ROUND)
    text = chat.shell(f"git checkout -qb fix && {APPEND} a.py && {COMMIT} && git checkout -q main")
    assert "a.py:2" in text


def test_a_huge_file_is_named_and_hides_no_other(root):
    text = begun(root, BLOCK).shell(f"seq 600000 > 0.py; {APPEND} b.py")
    assert "b.py:1" in text
    assert "could not read 0.py" in text


def test_an_edit_in_a_protected_place_is_refused_each_time(root):
    chat = begun(root, PLACE, PLACE | {"id": "l_0000de", "paths": ["a.py"], "severity": "warn"})
    (root / "link").symlink_to("gen")

    def attempt(name):
        return chat.hook("write", tool_name="Write", tool_input={"file_path": name})

    assert all(PLACE["id"] in attempt(name) for name in ("gen/new.py", "gen/new.py", "link/a"))
    assert attempt("a.py") is None


@pytest.mark.parametrize(
    "command", ["echo >> gen/api.py", "rm -r gen", "git mv a.py gen/", "mv gen/api.py out.py"]
)
def test_a_protected_place_that_a_command_changed_is_told_until_it_is_put_back(root, command):
    chat = begun(root, PLACE)
    assert PLACE["id"] in chat.shell(command)
    assert chat.shell("git reset -q --hard; git clean -qf") is None
    assert chat.stop() is None


def test_a_warning_refuses_a_command_once_a_turn(root):
    chat = begun(root, FORCE)
    for _ in range(2):
        assert chat.command("git push --force")
        assert chat.command("git status && git push --force") is None
        chat.stop()
        chat.prompt()


def test_a_task_notification_is_no_request_and_ends_no_turn(root):
    chat = begun(root, ROUND, FORCE)
    assert chat.command("git push --force")
    assert chat.prompt("<task-notification>Add sales tax</task-notification>") is None
    assert chat.command("git push --force") is None


@pytest.mark.parametrize(("program", "is_told"), [("bash a.sh", True), ("cat a.txt", False)])
def test_a_failure_behind_a_pipe_brings_its_lesson(workspace, root, program, is_told):
    record(workspace, f"parse_date returns naive values, which raised {ERROR}.")
    write(root / "a.txt", ERROR)
    write(root / "a.sh", "cat a.txt; exit 1")
    assert bool(QuickChat(root).shell(f"{program} 2>&1 | tail")) is is_told


def test_the_receipt_follows_a_turn_that_changed_code_and_leaves_no_file(root):
    chat = QuickChat(root, env={"PYTHONDONTWRITEBYTECODE": "1"})
    test = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n"

    def receipt(*steps):
        chat.prompt()
        for step in steps:
            chat.shell(*step)
        assert chat.stop() is None
        return chat.notice

    assert receipt(("note", {"README.md": "Hello."})) is None
    assert "no check ran" in receipt(("edit", {"a.py": GOOD}))
    check = f"{sys.executable} -B -m unittest 2>&1 | tail"
    assert receipt(("edit", {"test_a.py": test}), (check,)).startswith("ldd: passed: ")
    assert receipt(("ls",)) is None
    assert sorted(map(str, tree(root))) == ["README.md", "a.py", "test_a.py"]
    write(root / ".ldd/config.toml", "receipt = false")
    assert receipt(("edit", {"a.py": BAD})) is None


@pytest.mark.parametrize("tool", ["edit", "shell"])
def test_a_new_file_brings_its_folders_instruction_file_once(root, tool):
    write(root / "gen/CLAUDE.md", "Amounts are in cents.\n")
    chat = begun(root)

    def put(name, text):
        return chat.write(name, text) if tool == "edit" else chat.shell("put", {name: text})

    assert put("gen/api.py", GOOD + GOOD) is None
    assert "Amounts are in cents." in put("gen/new.py", GOOD)
    assert put("gen/newer.py", GOOD) is None


@pytest.mark.parametrize("line", ["pytest -q 2>&1 | tail -3", "sleep 9; git status", "make lint"])
def test_what_the_user_saves_while_a_command_only_looks_is_not_the_agents(root, line):
    chat = begun(root, BLOCK)
    assert chat.shell(line, {"theirs.py": BAD}) is None
    assert chat.stop() is None


@pytest.mark.parametrize(
    "line", ["pytest; ./fix", "make build", "make test gen", "cat a | tee {}", "cat a > {}"]
)
def test_a_line_that_may_write_is_credited_with_what_changed(root, line):
    chat = begun(root, ROUND)
    assert "new.py:1" in chat.shell(line.format(root / "new.py"), {"new.py": BAD})
