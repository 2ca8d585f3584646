"""Payloads in `samples/` were written by the real clients. Cursor's and VS Code's are made up."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.clients.client import EVENTS
from ldd_mcp.clients.registry import NAMES, load, sender
from tests.install.setups import git
from tests.support.project_files import write

SAMPLES = Path(__file__).parent / "samples"
PROJECT = Path("/home/user/project")
NO_SUCH = "ls: cannot access 'nosuch': No such file or directory"


def sample(name, **changes):
    client = name.partition("/")[0]
    payload = json.loads((SAMPLES / f"{name}.json").read_text())
    transcript = {"transcript_path": str(SAMPLES / client / "transcript.jsonl")}
    return load(client).read(payload | transcript | changes)


def added(hook):
    return {Path(edit.path).name: edit.added for edit in hook.edits}


@pytest.mark.parametrize(
    "name", ["claude/UserPromptSubmit", "codex/UserPromptSubmit", "gemini/BeforeAgent"]
)
def test_a_prompt_is_what_the_user_typed(name):
    hook = sample(name)
    assert (hook.prompt, hook.launch_folder) == ("Set x to 2", str(PROJECT))
    assert len(hook.conversation_id) == 36


@pytest.mark.parametrize(
    ("name", "edits"),
    [
        ("claude/PostToolUse-Edit", [(PROJECT / "a.py", [(1, "x = 2")])]),
        ("claude/PostToolUse-Write", [(PROJECT / "b.py", [(1, "y = 1")])]),
        ("gemini/AfterTool-replace", [(PROJECT / "a.py", [(1, "x = 2")])]),
        ("gemini/AfterTool-write_file", [(PROJECT / "b.py", [(1, "y = 1")])]),
        (
            "codex/PostToolUse-apply_patch",
            [(PROJECT / "a.py", [(0, "x = 2")]), (PROJECT / "b.py", [(1, "y = 1")])],
        ),
    ],
)
def test_an_edit_is_its_added_lines_and_is_no_command(name, edits):
    hook = sample(name)
    assert [(Path(edit.path), edit.added) for edit in hook.edits] == edits
    assert (hook.command, hook.failure) == ("", None)


@pytest.mark.parametrize(
    ("name", "command", "failure"),
    [
        ("claude/PreToolUse-Bash", "echo fine", None),
        ("claude/PostToolUse-Bash", "echo fine", None),
        ("claude/PostToolUseFailure-Bash", "echo boom >&2; exit 3", "boom"),
        ("codex/PreToolUse-Bash", "echo fine", None),
        ("codex/PostToolUse-Bash", "echo fine", None),
        ("codex/PostToolUse-Bash-failed", "ls nosuch", f"{NO_SUCH}\n"),
        ("gemini/BeforeTool-run_shell_command", "echo fine", None),
        ("gemini/AfterTool-run_shell_command", "echo fine", None),
        ("gemini/AfterTool-run_shell_command-failed", "ls nosuch", NO_SUCH),
    ],
)
def test_a_command_fails_only_by_its_exit_status(name, command, failure):
    hook = sample(name)
    assert (hook.command, hook.failure, hook.edits) == (command, failure, [])


def test_what_only_looks_like_a_failure_is_none():
    printed = "Output: Exit Code: 1\nExit Code: 2\nall fine\nProcess Group PGID: 5"
    response = {"llmContent": printed}
    assert sample("gemini/AfterTool-run_shell_command", tool_response=response).failure is None
    assert sample("claude/PostToolUseFailure-Bash", is_interrupt=True).failure is None
    assert sample("codex/PostToolUse-Bash-failed", transcript_path=None).failure is None


@pytest.mark.parametrize("name", ["claude/Stop", "codex/Stop", "gemini/AfterAgent"])
def test_a_second_stop_is_known(name):
    assert not sample(name).stop_active
    assert sample(name, stop_hook_active=True).stop_active


@pytest.mark.parametrize("name", ["claude", "codex", "gemini"])
def test_a_start_says_whether_the_context_is_still_there(name):
    hooks = [sample(f"{name}/SessionStart", source=s) for s in ("startup", "resume", "compact")]
    assert [hook.resumed for hook in hooks] == [False, True, False]


def claude(tool, cwd, response=None, **given):
    payload = {"tool_name": tool, "tool_input": given, "tool_response": response, "cwd": str(cwd)}
    return added(load("claude").read(payload))


@pytest.mark.parametrize("has_original", [True, False])
def test_context_in_a_replacement_is_not_added_and_part_of_a_line_gives_the_line(
    tmp_path, has_original
):
    original = "import os\r\n\r\ndef f():\r\n\tprint(1)\r\n\treturn price\r\n"
    old, new = "print(1)\n\treturn price", "print(1)\n\treturn float(price)"
    write(tmp_path / "a.py", original.replace("price", "float(price)"))
    response = {"originalFile": original} if has_original else None
    found = claude("Edit", tmp_path, response, file_path="a.py", old_string=old, new_string=new)
    assert found == {"a.py": [(5, "\treturn float(price)")]}


def test_several_replacements_are_numbered_as_the_file_ends_up(tmp_path):
    steps = [
        {"old_string": "c", "new_string": "C", "replace_all": True},
        {"old_string": "a\n", "new_string": "a\nnew\n"},
    ]
    found = claude(
        "MultiEdit", tmp_path, {"originalFile": "a\nc\nb\nc\n"}, file_path="f", edits=steps
    )
    assert found == {"f": [(2, "new"), (3, "C"), (5, "C")]}


def test_new_text_that_is_also_elsewhere_in_the_file_gets_no_wrong_number(tmp_path):
    write(tmp_path / "f", "x = 2\nx = 2\n")
    found = claude("Edit", tmp_path, file_path="f", old_string="x = 1", new_string="x = 2")
    assert found == {"f": [(0, "x = 2")]}


def test_a_removal_is_an_edit_that_adds_nothing(tmp_path):
    found = claude(
        "Edit", tmp_path, {"originalFile": "a\nb\n"}, file_path="f", old_string="a\n", new_string=""
    )
    assert found == {"f": []}


def test_writing_over_a_file_adds_only_what_is_new(root):
    assert claude(
        "Write", root, {"originalFile": "a\nb\n"}, file_path="f", content="b\nc\na\n"
    ) == {"f": [(2, "c")]}
    write(root / "src/f", "a\nb\n")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Start")
    given = {"file_path": "src/f", "content": "a\nb\nc\n"}
    assert claude("Write", root, {"type": "update"}, **given) == {"f": [(3, "c")]}
    payload = {"tool_name": "Write", "tool_input": given, "workspace_roots": [str(root)], "cwd": ""}
    assert added(load("cursor").read(payload)) == {"f": [(3, "c")]}


def test_a_notebook_s_cell_has_no_line_numbers(tmp_path):
    given = {"notebook_path": "n.ipynb", "new_source": "a\nb"}
    assert claude("NotebookEdit", tmp_path, {"old_source": "a"}, **given) == {"n.ipynb": [(0, "b")]}
    assert claude("NotebookEdit", tmp_path, edit_mode="delete", **given) == {}


def test_an_edit_that_failed_added_nothing():
    assert (
        sample("gemini/AfterTool-replace", tool_response={"error": {"message": "no"}}).edits == []
    )


def test_cursor_s_payloads():
    common = {"conversation_id": "c", "cursor_version": "3.2", "workspace_roots": ["/w"], "cwd": ""}
    shell = common | {"tool_name": "Shell", "tool_input": {"command": "make"}}
    cursor = sender("claude", shell)
    hook = cursor.read(shell | {"tool_output": json.dumps({"exitCode": 2, "stderr": "boom"})})
    assert (hook.conversation_id, hook.cwd, hook.command, hook.failure) == (
        "c",
        "/w",
        "make",
        "boom",
    )
    assert cursor.read(shell | {"tool_output": '{"exitCode": 0}'}).failure is None
    assert cursor.read(shell | {"error_message": "timed out"}).failure == "timed out"
    assert cursor.read(common | {"loop_count": 1}).stop_active
    after_edit = common | {
        "file_path": "/w/a",
        "edits": [{"old_string": "a", "new_string": "a\nb"}],
    }
    assert added(cursor.read(after_edit)) == {"a": [(0, "b")]}


def test_vs_code_s_payloads_whatever_the_tool(tmp_path):
    def read(tool, response="", **given):
        payload = {"timestamp": "t", "sessionId": "s", "cwd": str(tmp_path), "tool_name": tool}
        payload |= {"tool_input": given, "tool_response": response}
        return sender("claude", payload).read(payload)

    write(tmp_path / "a", "one\ntwo\n")
    step = {"filePath": str(tmp_path / "a"), "oldString": "2", "newString": "two"}
    assert added(read("replace_string_in_file", **step)) == {"a": [(2, "two")]}
    assert added(read("multi_replace_string_in_file", replacements=[step])) == {"a": [(2, "two")]}
    assert added(read("create_file", filePath="b", content="x")) == {"b": [(1, "x")]}
    assert added(read("apply_patch", input="*** Add File: c\n+x")) == {"c": [(1, "x")]}
    failed = read("run_in_terminal", "boom\n\nCommand exited with code 1", command="make")
    assert (failed.conversation_id, failed.command, failed.failure) == ("s", "make", "boom")
    other = read("run_vscode_command", command="make", filePath="a")
    assert (other.command, other.edits, other.failure) == ("", [], None)


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_line_that_names_no_client_is_answered_in_the_sender_s_form(name):
    for path in (SAMPLES / name).glob("*.json"):
        assert sender("claude", json.loads(path.read_text())).name == name


def specific(event, **fields):
    return {"hookSpecificOutput": {"hookEventName": event, **fields}}


DENY = {"permissionDecision": "deny", "permissionDecisionReason": "T"}


@pytest.mark.parametrize(
    ("name", "event", "reply"),
    [
        ("claude", "failure", specific("PostToolUseFailure", additionalContext="T")),
        ("claude", "command", specific("PreToolUse", **DENY)),
        ("claude", "stop", {"decision": "block", "reason": "T"}),
        ("codex", "failure", specific("PostToolUse", additionalContext="T")),
        ("gemini", "prompt", specific("BeforeAgent", additionalContext="T")),
        ("gemini", "command", {"decision": "deny", "reason": "T"}),
        ("cursor", "edit", {"additional_context": "T"}),
        ("cursor", "command", {"permission": "deny", "user_message": "T", "agent_message": "T"}),
        ("cursor", "stop", {"followup_message": "T"}),
        ("vscode", "stop", specific("Stop", decision="block", reason="T")),
    ],
)
def test_replies(name, event, reply):
    assert json.loads(load(name).reply(event, "T")) == reply


KEYS = """tool_name tool_input tool_response tool_output file_path filePath notebook_path content
    old_string new_string edits replacements command input cwd prompt workspace_roots error type
    llmContent returnDisplay originalFile tool_use_id transcript_path"""
WORDS = ["Edit", "Write", "Bash", "Shell", "apply_patch", "create_file", "\0", "~x", "\ud800", "/"]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(WORDS) | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner)
    ),
    max_leaves=12,
)


@given(st.sampled_from(sorted(SAMPLES.glob("*/*.json"))), st.sampled_from(KEYS.split()), VALUES)
def test_no_payload_raises(path, key, value):
    payload = json.loads(path.read_text())
    inner = payload | {"tool_input": payload.get("tool_input", {}) | {key: value}}
    for name in NAMES:
        for changed in (payload | {key: value}, inner):
            hook = sender(name, changed).read(changed)
            assert all(Path(edit.path).is_absolute() for edit in hook.edits)
            assert isinstance(hook.prompt + hook.command + hook.cwd + (hook.failure or ""), str)


def test_every_record_is_whole():
    for name in NAMES:
        client = load(name)
        assert client.name == name
        assert set(client.hooks) <= set(EVENTS)
        assert client.loads(client.instruction_files[0])
    assert load("claude").loads(".claude/rules/style.md")
    assert not load("claude").loads("AGENTS.md")


def test_reading_a_payload_loads_nothing_slow():
    script = """
import sys
from ldd_mcp.clients.registry import NAMES, sender
for name in NAMES:
    sender(name, {}).read({"prompt": "Hello"})
slow = ("subprocess", "hashlib", "tomllib", "pydantic", "click", "charset_normalizer", "regex")
print([name for name in slow if name in sys.modules])
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout == "[]\n"
