"""The command line, other clients' payloads, and faults that must not reach the agent."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ldd_mcp.clients.client import EVENTS
from tests.support.client import PROGRAM
from tests.support.hooks import BAD, FORCE, ROUND, Chat, share
from tests.support.lessons import record
from tests.support.project_files import said, tree, write

RELEASED = Path(__file__).parents[1] / "released/0.1.0"


def hook(root, *words, **payload):
    data = json.dumps({"session_id": "one", "cwd": str(root)} | payload)
    return subprocess.run([*PROGRAM, "hook", *words], input=data, capture_output=True, text=True)


@pytest.mark.parametrize(
    "words", [[], ["nope"], ["edit", "--client"], ["edit", "--client=nope"], ["edit", "--new"]]
)
def test_a_wrong_command_line_never_has_the_status_that_blocks(root, words):
    done = hook(root, *words)
    assert (done.returncode, done.stdout) == (1, "")
    assert "Use " in done.stderr


def test_codex_is_told_of_a_patch_and_gemini_is_refused_in_its_own_form(root):
    share(root, ROUND, FORCE)
    write(root / "b.py", BAD)
    patch = f"*** Begin Patch\n*** Add File: b.py\n+{BAD}*** End Patch"
    done = hook(
        root, "edit", "--client=codex", tool_name="apply_patch", tool_input={"command": patch}
    )
    assert "b.py:1" in json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]
    shell = {"tool_name": "run_shell_command", "tool_input": {"command": "git push --force"}}
    assert (
        json.loads(hook(root, "command", "--client", "gemini", **shell).stdout)["decision"]
        == "deny"
    )


def test_where_one_event_follows_passes_and_failures_only_a_failure_is_answered(workspace, root):
    error = "TypeError: can't compare offset-naive and offset-aware datetimes"
    lesson = record(workspace, f"parse_date returns naive values, which raised {error}.")

    def after(event, content):
        response = {"llmContent": content, "returnDisplay": error}
        shell = {"tool_name": "run_shell_command", "tool_input": {"command": "pytest"}}
        return hook(root, event, "--client", "gemini", **shell, tool_response=response).stdout

    failed = f"Output: {error}\nExit Code: 1"
    assert after("failure", f"Output: {error}") == after("edit", failed) == ""
    assert lesson.id in after("failure", failed)
    assert after("failure", failed) == ""


@pytest.mark.parametrize("fault", ["damaged store", "bad settings", "damaged state"])
def test_the_team_files_lessons_are_told_despite(root, fault):
    share(root, ROUND)
    said("start", root)
    if fault == "damaged store":
        write(root / ".ldd/memory.db", "not a database" * 100)
    elif fault == "bad settings":
        write(root / ".ldd/config.toml", "brief_characters = = 3")
    else:
        write(Path.home() / ".cache/ldd-mcp/conversations.db", "not a database" * 100)
    assert ROUND["id"] in said("start", root)
    assert ROUND["id"] in said("edit", root, tool_input={"file_path": "a.py", "content": BAD})


def test_a_store_of_the_last_release_is_read(root):
    share(root, ROUND)
    shutil.copy(RELEASED / "memory.db", root / ".ldd")
    chat = Chat(root)
    assert ROUND["id"] in chat.start()
    assert chat.prompt() is None
    assert ROUND["id"] in chat.write("a.py", BAD)
    assert chat.stop() is None


def test_a_huge_edit_gets_a_short_answer(root):
    share(root, ROUND)
    content = f"x = round({'1' * 2_000_000})\n" + BAD * 20_000
    assert 0 < len(Chat(root).write("a.py", content)) < 600


def test_a_hook_ends_at_its_deadline_when_its_input_never_does():
    program = "from ldd_mcp.hooks import run; run._DEADLINE = 0.1; run.answer_and_exit(['edit'])"
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as never_closed, os.fdopen(writing, "wb"):
        done = subprocess.run([sys.executable, "-c", program], stdin=never_closed, timeout=60)
    assert done.returncode == 0


@pytest.mark.parametrize("event", EVENTS)
def test_with_no_lessons_a_hook_makes_nothing_and_imports_little(root, event):
    edit = {"file_path": "a.py", "content": BAD, "command": "ls"}
    payload = {"session_id": "one", "cwd": str(root), "prompt": "Hello.", "tool_input": edit}
    command = [sys.executable, "-X", "importtime", "-m", "ldd_mcp", "hook", event]
    done = subprocess.run(command, input=json.dumps(payload), capture_output=True, text=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert (done.stdout, tree(root)) == ("", {})
    assert "ldd_mcp.hooks.call" in imported
    assert not imported & {"click", "regex", "sqlite_utils"}
