"""A block is not got round, or left unchecked, unseen."""

import json
import subprocess
import sys

import pytest

from tests.support.client import PROGRAM, cli
from tests.support.hooks import BAD, FORCE, GOOD, ROUND, QuickChat, share
from tests.support.project_files import write

BLOCK = ROUND | {"severity": "block"}
ID = BLOCK["id"]


@pytest.fixture
def chat(root):
    share(root, BLOCK, FORCE | {"severity": "block"})
    chat = QuickChat(root)
    chat.prompt()
    return chat


def test_a_waived_block_is_challenged_and_shown_once(chat):
    waived = f"{BAD.strip()}  # ldd: allow {ID}\n"
    assert f"{ID} was waived" in chat.write("a.py", waived)
    assert "a.py:1" in chat.notice
    assert chat.shell("more", {"a.py": waived + GOOD}) is None
    assert chat.stop() is None


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("1d", "retired or removed"),
        ('1s/"block"/"warn"/', "a warning"),
        ("1s/bround/b(r)ound/", "chan"),
    ],
)
def test_a_block_that_is_weakened_in_its_file_is_challenged_and_shown(chat, script, words):
    assert words in chat.shell(f"sed -i '{script}' .ldd/lessons.jsonl")
    assert ID in chat.notice
    assert chat.shell("ls") is None


def test_retiring_a_block_is_refused_once_and_then_shown(root, chat):
    assert chat.command(f"ldd-mcp show {ID}; echo 'ldd-mcp lessons retire {ID}'") is None
    assert "for the user to decide" in chat.command(f"ldd-mcp lessons retire {ID}")
    assert chat.command(f"ldd-mcp lessons retire {ID}") is None
    cli(root, "lessons", "retire", ID)
    assert chat.stop() is None
    assert f"{ID} was retired" in chat.notice


def test_what_the_user_retires_between_turns_is_not_challenged(root, chat):
    chat.stop()
    cli(root, "lessons", "retire", ID)
    chat.prompt()
    assert (chat.shell("ls"), chat.notice) == (None, None)


def test_hooks_that_are_switched_off_in_a_turn_hold_until_the_next_message(chat):
    assert "hooks = false" in chat.write(".ldd/config.toml", "hooks = false\n")
    assert "hooks = false" in chat.notice
    assert chat.command("git push --force")
    chat.stop()
    chat.prompt()
    assert chat.command("git push --force") is None


def test_a_damaged_store_is_said_once_and_refuses_nothing(root):
    write(root / ".ldd/memory.db", "not a database" * 100)
    chat = QuickChat(root, env={"LDD_HOOKS": ""})
    assert chat.command("ls") is None
    assert "A block may have gone unchecked" in chat.notice
    assert "damaged" in chat.shell("ls")
    assert (chat.write("a.py", BAD), chat.notice) == (None, None)


def test_when_git_fails_that_is_said(root, chat):
    chat.env["LDD_HOOKS"] = ""
    assert "could not finish its checks" in chat.shell("echo damaged > .git/index")


def answer(root, client, event, **payload):
    data = json.dumps({"session_id": "one", "cwd": str(root)} | payload)
    line = [*PROGRAM, "hook", event, "--client", client]
    printed = subprocess.run(line, input=data, capture_output=True, text=True).stdout
    return json.loads(printed or "{}").get("hookSpecificOutput", {}).get("additionalContext", "")


def test_after_a_compression_that_fires_no_hook_the_brief_is_told_again(root, tmp_path):
    share(root, ROUND)
    transcript = write(tmp_path / "t.jsonl", "")

    def prompt():
        return answer(root, "gemini", "prompt", prompt="Go on.", transcript_path=str(transcript))

    assert ID in answer(root, "gemini", "start")
    assert not prompt()
    line = {"id": "m1", "type": "gemini", "content": "Got it. Thanks for the additional context!"}
    write(transcript, json.dumps(line) + "\n")
    assert ID in prompt()
    assert not prompt()


def test_a_brief_fits_a_client_that_counts_bytes_and_only_that_counts_as_told(root):
    lessons = [
        {"id": f"l_{n:06}", "lesson": f"{n} " + "金额用分" * 18, "topics": [f"ledger{n}"]}
        for n in range(70)
    ]
    share(root, *lessons)
    brief = answer(root, "codex", "start")
    assert 0 < len(brief.encode()) <= 10_000
    left_out = next(each for each in lessons if each["id"] not in brief)
    assert left_out["id"] in answer(root, "codex", "prompt", prompt=f"Fix {left_out['topics'][0]}")


def test_a_scan_that_runs_out_of_time_says_so_and_stop_reads_those_lines(chat, monkeypatch):
    with monkeypatch.context() as hurried:
        hurried.setattr("ldd_mcp.hooks.findings._SCAN_SECONDS", 0)
        assert f"The block {ID} had no time left for a.py" in chat.write("a.py", BAD)
    assert "a.py:1" in chat.stop()


def test_a_hook_that_reaches_its_deadline_says_so(root):
    program = (
        "from ldd_mcp.hooks import edit, run\n"
        "def stall(call): run._DEADLINE = 0; run._exit_at_deadline('edit')\n"
        "edit.answer = stall; run.run_hook('edit', 'claude')"
    )
    data = json.dumps({"session_id": "one", "cwd": str(root)})
    done = subprocess.run([sys.executable, "-c", program], input=data.encode(), capture_output=True)
    assert "ran out of time" in json.loads(done.stdout)["systemMessage"]
