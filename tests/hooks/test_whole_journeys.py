"""Journeys that cross the hooks, the lesson files and the command line."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.client import cli
from tests.support.hooks import BAD, GOOD, ROUND, Chat, QuickChat, commit, git, share
from tests.support.lessons import run
from tests.support.project_files import write

BLOCK = ROUND | {"severity": "block"}
PERSONAL = ("add", "No round().", "--user", "--when", ROUND["when"], "--severity", "block")
EXAMPLES = ("--bad", BAD, "--good", GOOD)


def begun(root, *lessons):
    if lessons:
        share(root, *lessons)
    write(root / "a.py", GOOD)
    commit(root)
    chat = QuickChat(root)
    chat.prompt()
    return chat


@pytest.mark.parametrize(("kind", "is_told"), [("code", True), ("markdown", False)])
def test_a_notebooks_cell_is_read_alike_at_the_edit_the_stop_and_the_review(root, kind, is_told):
    def save(*cells):
        listed = [{"cell_type": of, "source": text.splitlines(True)} for of, text in cells]
        return write(root / "n.ipynb", json.dumps({"cells": listed}, indent=1))

    old, source = ("code", "old = round(x)"), 'name = "a"\ntotal = round(row["price"])'
    save(old)
    chat = begun(root, BLOCK)
    given = {"notebook_path": save(old, (kind, source)), "new_source": source}
    told = chat.hook("edit", tool_name="NotebookEdit", tool_input=given, tool_response={})
    for text in (told, chat.stop(), cli(root, "review").output):
        assert ("total = round" in (text or ""), "old =" in (text or "")) == (is_told, False)


def test_after_git_clean_the_lost_lessons_are_named_and_come_back(root):
    chat = begun(root)
    run(root, "add", "No round().", "--when", ROUND["when"], *EXAMPLES, "--severity", "block")
    git(root, "clean", "-fdx")
    assert "ldd-mcp restore" in chat.start()
    write(root / "b.py", BAD)
    assert cli(root, "review").exit_code == 2
    assert cli(root, "restore").exit_code == 0
    assert "c.py:1" in chat.write("c.py", BAD)


def test_personal_lessons_hold_where_there_is_no_store_and_put_nothing_there(root):
    run(root, *PERSONAL, *EXAMPLES)
    run(root, "add", "Check first.", "--user", "--must-pass", "sh check", "--severity", "block")
    write(root / "check", "test -e a.py\n")
    chat = begun(root)
    assert "a.py:1" in chat.write("a.py", BAD)
    chat.write("a.py", GOOD * 2)
    assert "never run" in chat.command("git commit -am Work")
    chat.shell("sh check")
    assert chat.command("git commit -am Work") is None
    assert chat.stop() is None
    assert "passed: `sh check`" in chat.notice
    assert sorted(path.name for path in root.iterdir()) == [".git", "a.py", "check"]


@pytest.mark.parametrize(
    ("weaken", "undo", "how"),
    [
        (["retire"], ["restore"], "was retired"),
        (["edit", "--severity=warn"], ["edit", "--severity=block"], "was turned into a warning"),
    ],
)
def test_a_weakened_personal_block_is_named_until_it_is_put_back(root, weaken, undo, how):
    id_ = run(root, *PERSONAL, *EXAMPLES)["id"]
    chat = begun(root)
    run(root, *weaken, id_)
    assert f"the block {id_} {how}" in chat.shell("ls")
    assert f"The block {id_} {how}" in cli(root, "review").output
    run(root, *undo, id_)
    assert id_ not in cli(root, "review").output


@pytest.mark.parametrize(
    ("typed", "slip", "status"),
    [('"block"}', '"block",}', 2), ('"block"', '"Block"', 1), (r"\\bround\\(", r"\bround\b", 1)],
)
def test_a_slip_on_a_blocks_line_never_passes_in_silence(root, typed, slip, status):
    share(root, {"id": "l_0000cc", "lesson": "Be brief."}, BLOCK)
    file = root / ".ldd/lessons.jsonl"
    write(file, file.read_text().replace(typed, slip))
    assert slip in file.read_text()
    write(root / "a.py", GOOD)
    commit(root)
    chat = QuickChat(root)
    told = f"{chat.prompt()} {chat.write('a.py', BAD)}"
    assert ("a.py:1" if status == 1 else "unchecked") in told
    assert cli(root, "review").exit_code == status


def test_eight_large_edits_at_once_among_many_lessons_are_each_told(root):
    others = (
        {"id": f"l_1{n:05x}", "lesson": f"Avoid old{n}.", "topics": [f"old{n}"]}
        | ({"when": rf"\bold{n}\(", "bad": f"old{n}(x)"} if n % 10 == 0 else {})
        for n in range(10_000)
    )
    begun(root, BLOCK, *others)
    content = "".join(f"value{n} = work({n})\n" for n in range(3000)) + BAD
    with ThreadPoolExecutor(8) as pool:
        told = list(pool.map(lambda n: Chat(root).write(f"f{n}.py", content), range(8)))
    assert [f"f{n}.py:3001" in text for n, text in enumerate(told)] == [True] * 8


@pytest.mark.parametrize(("source", "verdict"), [("", "no verdict"), ("#[test]\n", "passed")])
def test_the_tail_of_a_cargo_suite_is_no_pass_if_there_are_no_tests(root, source, verdict):
    chat = begun(root)
    chat.write("src/lib.rs", f"{source}fn a() {{}}\n")
    call = {"tool_name": "Bash", "tool_input": {"command": "cargo test 2>&1 | tail -5"}}
    tail = "   Doc-tests a\n\nrunning 0 tests\n\ntest result: ok. 0 passed; 0 failed; 0 ignored\n"
    chat.hook("command", **call)
    chat.hook("failure", **call, tool_response={"stdout": tail, "stderr": ""})
    chat.stop()
    assert f"{verdict}: `cargo test`" in chat.notice
