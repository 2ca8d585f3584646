"""Payloads in `samples/` were written by the real clients. The others are made up."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.clients.client import CLIENT_NAMES, EVENTS, CommandResult, load_client, sender
from tests.install.setups import git
from tests.support.project_files import write

SAMPLES = Path(__file__).parent / "samples"
PROJECT = Path("/home/user/project")
NO_SUCH = "ls: cannot access 'nosuch': No such file or directory"


def sample(name, **changes):
    client = name.partition("/")[0]
    payload = json.loads((SAMPLES / f"{name}.json").read_text())
    transcript = {"transcript_path": str(SAMPLES / client / "transcript.jsonl")}
    return load_client(client).read(payload | transcript | changes)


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
    assert (hook.command, hook.result) == ("", None)
    assert hook.targets == [str(path) for path, _ in edits]


@pytest.mark.parametrize(
    ("name", "command", "status", "output"),
    [
        ("claude/PostToolUse-Bash", "echo fine", 0, "fine"),
        ("claude/PostToolUseFailure-Bash", "echo boom >&2; exit 3", 3, "boom"),
        ("codex/PostToolUse-Bash", "echo fine", 0, "fine\n"),
        ("codex/PostToolUse-Bash-failed", "ls nosuch", 2, f"{NO_SUCH}\n"),
        ("gemini/AfterTool-run_shell_command", "echo fine", 0, "fine"),
        ("gemini/AfterTool-run_shell_command-failed", "ls nosuch", 2, NO_SUCH),
    ],
)
def test_a_command_s_result_has_its_status_and_bare_output(name, command, status, output):
    hook = sample(name)
    assert (hook.result, hook.edits, hook.targets) == (
        CommandResult(command, status, output),
        [],
        [],
    )


@pytest.mark.parametrize(
    "name", ["claude/{}ToolUse-Bash", "codex/{}ToolUse-Bash", "gemini/{}Tool-run_shell_command"]
)
def test_a_command_has_one_id_before_and_after_and_no_result_before(name):
    moments = ("Before", "After") if "gemini" in name else ("Pre", "Post")
    before, after = (sample(name.format(moment)) for moment in moments)
    assert (before.call_id, before.result) == (after.call_id, None)


def ended(name, **fields):
    client = load_client(name)
    payload = {"tool_name": client.shell_tools[0], "tool_input": {"command": "make"}}
    return client.read(payload | fields).result


def gemini(text):
    return ended(
        "gemini", tool_response={"llmContent": f"<untrusted_context>\n{text}\n</untrusted_context>"}
    )


def copilot(text):
    return ended("copilot", tool_result={"result_type": "success", "text_result_for_llm": text})


def test_output_that_looks_like_a_status_is_not_taken_for_one():
    assert gemini("Output: Exit Code: 1\nExit Code: 2\nfine\nProcess Group PGID: 5").status == 0
    text = "<shellId: 1 completed with exit code 0>\nboom"
    assert copilot(f"{text}\n<shellId: 2 completed with exit code 3>")[1:3] == (3, text)


def test_a_command_that_was_not_seen_to_end_well_never_has_status_0():
    running = [
        ended("claude", tool_response={"stdout": "", "backgroundTaskId": "b"}),
        gemini("Command moved to background (PID: 1). Output hidden."),
        copilot("<command started in background with shellId: 5>"),
    ]
    assert [(each.status, each.background) for each in running] == [(None, True)] * 3
    unknown = [
        ended("claude", tool_response={"stdout": "", "returnCodeInterpretation": "No matches"}),
        ended("codex", tool_response="fine", tool_use_id="not in any transcript"),
        ended("cursor", tool_output='{"stdout": "fine"}'),
        ended("opencode", tool_response={"output": "timed out", "metadata": {"exit": None}}),
        gemini("Output: half\nSignal: 9\nProcess Group PGID: 5"),
        gemini("Command was automatically cancelled because it exceeded the timeout"),
        copilot("half"),
    ]
    assert [each.status for each in unknown] == [None] * 7
    assert sample("claude/PostToolUseFailure-Bash", is_interrupt=True).result is None


def test_a_long_output_is_read_from_where_it_was_saved_or_is_known_to_be_cut(tmp_path):
    saved = write(tmp_path / "1-copilot-tool-output-2.txt", "first\nlast\n")

    def results():
        preview = f"Output too large to read at once (165.0 KB). Saved to: {saved}\nfirst"
        return [
            ended("claude", tool_response={"stdout": "first", "persistedOutputPath": str(saved)}),
            ended("opencode", tool_response={"metadata": {"exit": 0, "outputPath": str(saved)}}),
            copilot(f"{preview}\n<shellId: 1 completed with exit code 0>"),
        ]

    assert results() == [CommandResult("make", 0, "first\nlast\n")] * 3
    saved.unlink()
    assert all(each.cut for each in results())
    assert ended("claude", error="Exit code 3\n" + "x" * 10_030).cut


def test_a_command_starts_in_the_folder_that_its_call_names():
    hook = sample("gemini/BeforeTool-run_shell_command", tool_input={"dir_path": "api"})
    assert hook.command_folder == str(PROJECT / "api")


@pytest.mark.parametrize(
    ("name", "prompt", "left", "typed"),
    [
        ("claude", "<task-notification>\n<summary>x</summary></task-notification>", "", False),
        ("claude", "<ide_selection>x</ide_selection> Fix <b>it</b>", "Fix <b>it</b>", True),
        ("copilot", "<system_notification>Shell exited</system_notification>", "", False),
        ("copilot", "ldd: fix it", "ldd: fix it", False),
    ],
)
def test_a_client_s_notices_are_not_the_user_s_words(name, prompt, left, typed):
    hook = load_client(name).read({"prompt": prompt})
    assert (hook.prompt, hook.typed) == (left, typed)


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
    return added(load_client("claude").read(payload))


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
    assert added(load_client("cursor").read(payload)) == {"f": [(3, "c")]}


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
    assert (hook.conversation_id, hook.cwd) == ("c", "/w")
    assert hook.result == CommandResult("make", 2, "boom")
    assert cursor.read(shell | {"error_message": "timed out"}).result.output == "timed out"
    # The count may span the conversation, and would then silence every later turn.
    assert not cursor.read(common | {"loop_count": 1}).stop_active
    after_edit = common | {
        "file_path": "/w/a",
        "edits": [{"old_string": "a", "new_string": "a\nb"}],
    }
    assert added(cursor.read(after_edit)) == {"a": [(0, "b")]}


PATCH = "*** Begin Patch\n*** Add File: a\n+one\n*** End Patch"


@pytest.mark.parametrize(
    ("name", "tool", "given", "lines"),
    [
        ("copilot", "Write", {"path": "a", "file_text": "one\n"}, [(1, "one")]),
        ("copilot", "Edit", {"path": "a", "old_str": "2", "new_str": "two"}, [(2, "two")]),
        ("vscode", "Edit", PATCH, [(1, "one")]),
        ("opencode", "write", {"filePath": "a", "content": "one\n"}, [(1, "one")]),
        ("opencode", "edit", {"filePath": "a", "oldString": "2", "newString": "two"}, [(2, "two")]),
        ("opencode", "apply_patch", {"patchText": PATCH}, [(1, "one")]),
    ],
)
def test_copilot_s_and_opencode_s_edits(tmp_path, name, tool, given, lines):
    write(tmp_path / "a", "one\ntwo\n")
    payload = {"cwd": str(tmp_path), "tool_name": tool, "tool_input": given}
    hook = load_client(name).read(payload)
    assert (added(hook), hook.targets) == ({"a": lines}, [str(tmp_path / "a")])
    reading = load_client(name).read(payload | {"tool_name": "Read", "tool_input": {"path": "a"}})
    assert (reading.edits, reading.targets) == ([], [])


def test_a_patch_s_targets_include_what_it_moves_and_deletes():
    patch = "*** Delete File: a\n*** Update File: b\n*** Move to: c"
    hook = sample("codex/PostToolUse-apply_patch", tool_input={"command": patch})
    assert hook.targets == [str(PROJECT / name) for name in "abc"]


def test_a_copilot_subagent_belongs_to_its_parent_s_conversation_and_has_no_turns():
    payload = {"timestamp": "t", "session_id": "sub", "agent_id": "sub", "parent_agent_id": "main"}
    client = sender("claude", payload)
    hook = client.read(payload)
    assert (hook.conversation_id, hook.subagent_id) == ("main", "sub")
    assert [event for event in EVENTS if not client.answers(event, payload)] == ["prompt", "stop"]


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
        ("claude", "write", specific("PreToolUse", **DENY)),
        ("claude", "stop", specific("Stop", additionalContext="T")),
        ("codex", "stop", {"decision": "block", "reason": "T"}),
        ("codex", "failure", specific("PostToolUse", additionalContext="T")),
        ("gemini", "prompt", specific("BeforeAgent", additionalContext="T")),
        ("gemini", "command", {"decision": "deny", "reason": "T"}),
        ("cursor", "edit", {"additional_context": "T"}),
        ("cursor", "command", {"permission": "deny", "user_message": "T", "agent_message": "T"}),
        ("cursor", "stop", {"followup_message": "T"}),
        ("copilot", "start", {"additionalContext": "T"}),
        ("copilot", "command", DENY),
        ("vscode", "stop", {"decision": "block", "reason": "T"}),
    ],
)
def test_replies(name, event, reply):
    assert json.loads(load_client(name).read({}).reply(event, "T")) == reply


def test_a_reply_names_the_event_that_fired():
    reply = sample("claude/PostToolUse-Bash").reply("failure", "T")
    assert json.loads(reply) == specific("PostToolUse", additionalContext="T")


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("claude", '{"systemMessage": "N"}'),
        ("copilot", '{"type": "progress", "message": "N"}'),
        ("cursor", ""),
    ],
)
def test_a_line_for_the_user_sends_nothing_to_the_model(name, printed):
    assert load_client(name).read({}).reply("stop", "", "N") == printed


def test_codex_and_copilot_limit_bytes():
    assert [load_client(name).size("价格") for name in ("claude", "codex", "copilot")] == [2, 6, 6]


@pytest.mark.parametrize(
    ("name", "own", "other"),
    [("claude", "CLAUDE.md", "AGENTS.md"), ("opencode", "AGENTS.md", "CLAUDE.md")],
)
def test_the_other_instruction_file_is_loaded_only_without_the_client_s_own(root, name, own, other):
    assert load_client(name).loads(other, root)
    write(root / own, "")
    assert not load_client(name).loads(other, root)


KEYS = """tool_name tool_input tool_response tool_output tool_result path
    file_path filePath notebook_path content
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
    for name in CLIENT_NAMES:
        for changed in (payload | {key: value}, inner):
            hook = sender(name, changed).read(changed)
            assert all(Path(edit.path).is_absolute() for edit in hook.edits)
            assert all(Path(path).is_absolute() for path in hook.targets)
            output = hook.result.output if hook.result else ""
            assert isinstance(hook.prompt + hook.call_id + hook.command_folder + output, str)


def test_every_record_is_whole():
    for name in CLIENT_NAMES:
        client = load_client(name)
        assert client.name == name
        assert set(client.hooks) <= set(EVENTS)
        assert client.loads(client.instruction_files[0], Path())
    assert load_client("claude").loads(".claude/rules/style.md", Path())


def test_reading_a_payload_loads_nothing_slow():
    script = """
import sys
from ldd_mcp.clients.client import CLIENT_NAMES, sender
for name in CLIENT_NAMES:
    sender(name, {}).read({"prompt": "Hello"})
slow = ("subprocess", "hashlib", "tomllib", "pydantic", "click", "charset_normalizer", "regex")
print([name for name in slow if name in sys.modules])
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout == "[]\n"
