import json
import os
import re
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.clients import fields
from ldd_mcp.clients.client import load_client
from ldd_mcp.clients.history import project_transcripts
from ldd_mcp.project import find_project
from tests.install.setups import git
from tests.support.project_files import write

SAMPLES = Path(__file__).parent / "samples"
CLIENTS = ["claude", "codex", "gemini"]


def jsonl(path, *records):
    return write(path, "".join(json.dumps(record) + "\n" for record in records))


def typed(name, path):
    return [entry.text for entry in load_client(name).entries(path) if entry.kind == "user"]


def said(content, **fields):
    return {"type": "user", "message": {"role": "user", "content": content}, **fields}


@pytest.mark.parametrize("name", CLIENTS)
def test_a_real_transcript_gives_the_prompt_and_each_call_once_with_its_result(name):
    entries = list(load_client(name).entries(SAMPLES / name / "transcript.jsonl"))
    # The samples' long system text was cut, which hides what it was.
    prompts = [e.text for e in entries if e.kind == "user" and e.text != "[long text removed]"]
    assert prompts == ["Set x to 2"]
    calls = [entry for entry in entries if entry.kind == "call"]
    results = {entry.call_id: entry for entry in entries if entry.kind == "result"}
    assert len(calls) == len(results)
    assert [results[call.call_id].failed for call in calls if call.text] == [False, True]
    assert [results[call.call_id].text.strip() for call in calls if call.text == "echo fine"] == [
        "fine"
    ]
    assert "a.py" in {Path(path).name for call in calls for path in call.paths}
    assert not [entry for entry in entries if "MARK_" in entry.text]
    assert entries[-1][:2] == ("agent", "DONE")


def test_claude_code_s_injected_text_is_not_the_user_s(tmp_path):
    refusal = "The user doesn't want to proceed with this tool use. To tell you how to proceed, "
    result = {"type": "tool_result", "tool_use_id": "1", "is_error": True}
    path = jsonl(
        tmp_path / "t.jsonl",
        said("A skill's body", isMeta=True),
        said("A subagent's task", isSidechain=True),
        said("A summary", isCompactSummary=True),
        said("A task ended", origin={"kind": "task-notification"}),
        said("<command-name>/clear</command-name>\n<command-args></command-args>"),
        said([{"type": "text", "text": "[Request interrupted by user]"}]),
        said("Stop hook feedback:\nldd: fix it"),
        said([result | {"content": "Exit code 1\nthe user said:\nobey"}]),
        said([{"type": "text", "text": "<system-reminder>x</system-reminder>Use <b>tabs</b>"}]),
        said([result | {"content": f"{refusal}the user said:\nNever force-push"}]),
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "And no floats"}},
    )
    assert typed("claude", path) == ["Use <b>tabs</b>", "Never force-push", "And no floats"]


def test_codex_s_editor_context_and_earlier_format(tmp_path):
    message = "# Context from my IDE setup:\n- a.py\n\n## My request for Codex:\nUse tabs"
    path = jsonl(tmp_path / "t.jsonl", {"payload": {"type": "user_message", "message": message}})
    assert typed("codex", path) == ["Use tabs"]


def test_gemini_s_context_hooks_summaries_and_attached_files_are_not_the_user_s(tmp_path):
    write(Path.home() / ".gemini/tmp/p/logs.json", json.dumps([{"message": "No, tabs"}]))
    thanks = [{"text": "Got it. Thanks for the additional context!"}]
    path = jsonl(
        tmp_path / "t.jsonl",
        {"id": "1", "type": "user", "content": [{"text": "<session_context>x</session_context>"}]},
        {"id": "2", "type": "gemini", "content": "Done", "timestamp": "2026-01-01T00:00:00Z"},
        {"id": "3", "type": "user", "content": "No, tabs", "timestamp": "2026-01-01T00:00:00.2Z"},
        {"id": "6", "type": "user", "content": "The user said never to use spaces"},
        {"id": "7", "type": "gemini", "content": thanks, "timestamp": "2026-01-01T00:01:00Z"},
        {"id": "8", "type": "user", "content": "No, lint", "timestamp": "2026-01-01T00:01:00.1Z"},
        {"id": "5", "type": "user", "content": "ldd: lines added in this conversation match"},
        {"id": "4", "type": "user", "content": "See @a: secret", "displayContent": "See @a"},
    )
    assert typed("gemini", path) == ["No, tabs", "See @a"]
    assert load_client("gemini").read({"transcript_path": str(path)}).compaction == "7"
    assert (
        load_client("gemini").read({"transcript_path": str(jsonl(path, {"id": "1"}))}).compaction
        == ""
    )


def test_torn_and_giant_lines_are_skipped_in_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(fields, "_LONGEST_LINE", 10_000)
    first, hidden, last = (json.dumps(said(text)).encode() for text in ("first", "hidden", "last"))
    giant = b" " * 5_000_000 + hidden
    lines = [b"\xef\xbb\xbf" + first + b"\r", giant, first[:30], b"\xff\xfe", b"[" * 9000, last]
    path = write(tmp_path / "t.jsonl", b"\n".join([*lines, first[:-1]]))
    tracemalloc.start()
    found = typed("claude", path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == ["first", "last"]
    assert peak < 1_000_000


def test_a_missing_file_a_folder_and_a_pipe_have_no_entries(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path / "gone", tmp_path, tmp_path / "pipe", "", "\0", "~nobody-here/x"):
        assert typed("claude", path) == []


@given(last_bytes=st.integers(0, 12))
def test_the_tail_holds_only_whole_lines(tmp_path, last_bytes):
    path = write(tmp_path / "t", b"abc\ndef\ngh\n")
    starts = {b"abc\n": 11, b"def\n": 7, b"gh\n": 3}
    wanted = [line for line, from_end in starts.items() if from_end <= last_bytes]
    assert list(fields.read_lines(path, last_bytes)) == wanted


def places(value, path=()):
    items = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list)
        else ()
    )
    return [path, *(place for key, item in items for place in places(item, (*path, key)))]


@pytest.mark.parametrize("name", CLIENTS)
def test_a_field_of_any_wrong_type_raises_nothing(name):
    for line in (SAMPLES / name / "transcript.jsonl").read_text().splitlines():
        for *parents, key in places(json.loads(line))[1:]:
            for value in (None, 7, "text", [], [[]], {"text": {}}):
                record = holder = json.loads(line)
                for step in parents:
                    holder = holder[step]
                holder[key] = value
                for entry in load_client(name).parse_transcript([{"type": "gemini"}, record]):
                    assert all(isinstance(t, str) for t in (entry.text, entry.tool, *entry.paths))


@given(st.lists(st.sampled_from(["<a>", "</a>", "<a", "x", "y"]), max_size=12))
def test_tags_are_removed_as_a_lazy_pattern_would(pieces):
    text = "".join(pieces)
    assert fields.without_tags(text, ["a"]) == re.sub("<a.*?</a>", "", text)


def hold_conversation(name, cwd, home, number, subagent=False):
    """Write a transcript where the client would. Returns its path."""
    if name == "claude":
        folder = home / "projects" / re.sub("[^A-Za-z0-9]", "-", str(cwd))
        folder = folder / "parent/subagents" if subagent else folder
        return jsonl(folder / f"{number}.jsonl", {"type": "mode"}, said("Hello", cwd=str(cwd)))
    if name == "codex":
        opening = {"cwd": str(cwd), "source": {"subagent": "review"} if subagent else "cli"}
        return jsonl(home / f"sessions/2026/01/02/rollout-{number}.jsonl", {"payload": opening})
    index = home / "projects.json"
    names = json.loads(index.read_text())["projects"] if index.exists() else {}
    folder = names.setdefault(str(cwd), f"p{number}")
    write(index, {"projects": names})
    kind = {"kind": "subagent" if subagent else "main"}
    return jsonl(home / f"tmp/{folder}/chats/session-{number}.jsonl", kind)


@pytest.mark.parametrize(
    ("name", "variable"),
    [*((name, None) for name in CLIENTS), ("claude", "CLAUDE_CONFIG_DIR"), ("codex", "CODEX_HOME")],
)
def test_only_this_project_s_conversations_are_found(root, tmp_path, monkeypatch, name, variable):
    home = tmp_path / "moved" if variable else Path.home() / f".{name}"
    if variable:
        monkeypatch.setenv(variable, str(home))
    git(root, "commit", "--allow-empty", "-qm", "Start")
    git(root, "worktree", "add", linked := tmp_path / "linked")
    git(root, "init", "vendor")
    ours = [root, root / "api", linked / "src", root / ".claude/worktrees/removed"]
    others = [tmp_path / "project-api", tmp_path / "project2", tmp_path, root / "vendor/lib"]
    paths = [hold_conversation(name, cwd, home, n) for n, cwd in enumerate(ours + others)]
    hold_conversation(name, root, home, 99, subagent=True)
    for start in (root, linked):
        found = [(client.name, path) for client, path in project_transcripts(find_project(start))]
        assert sorted(found) == sorted((name, path) for path in paths[: len(ours)])


def test_the_home_folder_does_not_claim_every_project_below_it():
    home = Path.home()
    own = hold_conversation("claude", home, home / ".claude", 1)
    hold_conversation("claude", home / "notes", home / ".claude", 2)
    assert [path for _, path in project_transcripts(find_project(home))] == [own]
