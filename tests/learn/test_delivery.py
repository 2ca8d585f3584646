"""A learned lesson stays out of the brief of just those clients that load its rule anyway."""

import json
import subprocess

import pytest

from tests.learn.helpers import add, offered
from tests.support.client import PROGRAM, cli
from tests.support.hooks import Chat
from tests.support.lessons import MONEY, TRIGGER
from tests.support.project_files import write

RULE = "- **Money**: keep it out of floats.\n"


def learn(root):
    [candidate] = offered(root)
    add(root, {"candidate": candidate["id"], "lesson": MONEY, "topics": ["refund"], **TRIGGER})


def briefed(root, client, session="one"):
    payload = json.dumps({"session_id": f"{client}-{session}", "cwd": str(root)})
    command = [*PROGRAM, "hook", "start", "--client", client]
    done = subprocess.run(command, input=payload, capture_output=True, text=True, check=True)
    return MONEY in done.stdout


@pytest.mark.parametrize(
    ("files", "needs_it"),
    [
        ({"CLAUDE.md": RULE}, ["codex"]),
        ({"AGENTS.md": RULE}, []),
        ({"AGENTS.md": RULE, "CLAUDE.md": "<!-- none -->"}, ["claude"]),
        ({"AGENTS.md": RULE, "CLAUDE.md": "@AGENTS.md"}, []),
        ({"AGENTS.md": RULE, ".claude/rules/py/money.md": RULE}, []),
        ({"a.md": RULE, "CLAUDE.md": "@a.md", "AGENTS.md": "@a.md"}, ["codex"]),
    ],
)
def test_only_a_client_that_does_not_load_the_rule_is_briefed(root, files, needs_it):
    for name, text in files.items():
        write(root / name, text)
    learn(root)
    assert [client for client in ("claude", "codex") if briefed(root, client)] == needs_it


@pytest.mark.parametrize(
    ("header", "is_loaded"),
    [
        ("globs:\nalwaysApply: true", True),
        ("globs: *.py\nalwaysApply: false", True),
        ("globs:\n  - '*.py'", True),
        ("globs: []\nalwaysApply: false", False),
        ("alwaysApply: false\nglobs:", False),
    ],
)
def test_a_cursor_rule_that_is_loaded_only_on_request_is_briefed(root, header, is_loaded):
    write(root / ".cursor/rules/money.mdc", f"---\n{header}\n---\n{RULE}")
    learn(root)
    assert briefed(root, "cursor") != is_loaded


def test_it_fires_at_a_line_and_joins_the_brief_once_the_rule_is_deleted(root):
    write(root / "AGENTS.md", RULE)
    (root / "CLAUDE.md").symlink_to("AGENTS.md")
    learn(root)
    chat = Chat(root)
    assert (chat.start(), briefed(root, "codex")) == (None, False)
    assert MONEY in chat.write("pay.py", TRIGGER["bad"])
    write(root / "AGENTS.md", "- Tag each release.\n")
    assert briefed(root, "claude")


def test_a_lesson_in_a_files_own_words_needs_no_candidate_id(root):
    write(root / "CLAUDE.md", f"1. {MONEY}\n")
    add(root, {"lesson": MONEY, **TRIGGER})
    assert (briefed(root, "claude"), briefed(root, "codex")) == (False, True)


def test_a_shared_label_does_not_pass_for_the_rule(root):
    write(root / "AGENTS.md", "Money:\n- no floats anywhere\n")
    learn(root)
    write(root / "CLAUDE.md", "Money:\n- euros only\n")
    assert (briefed(root, "claude"), briefed(root, "codex")) == (True, False)


def test_a_written_brief_omits_what_its_file_says_and_is_no_candidate(root):
    write(root / "AGENTS.md", RULE)
    learn(root)
    for name in ("AGENTS.md", "GEMINI.md", "GEMINI.md"):
        assert cli(root, "brief", "--write", root / name).exit_code == 0
    assert MONEY not in (root / "AGENTS.md").read_text()
    assert MONEY in (root / "GEMINI.md").read_text()
    assert offered(root) == []


def test_a_reversed_rule_is_silent_and_named(root):
    write(root / "AGENTS.md", "- Use pnpm, not npm.\n")
    trigger = {"on": "command", "when": r"^npm\b", "bad": "npm add zod", "good": "pnpm add zod"}
    text = "Add packages with pnpm: a second lock file breaks the build."
    [lesson] = add(root, {"candidate": offered(root)[0]["id"], "lesson": text, **trigger})
    assert text in Chat(root).command("npm add zod")
    write(root / "AGENTS.md", "- Use npm, not pnpm.\n")
    chat = Chat(root, session="later")
    assert text not in f"{chat.start()}{chat.command('npm add zod')}"
    listed = cli(root, "lessons").output
    assert f"{lesson['id']} is silent and needs a person" in listed
    assert [each["text"] for each in offered(root)] == ["Use npm, not pnpm."]


@pytest.mark.parametrize(
    ("name", "header"),
    [("pay/CLAUDE.md", ""), (".claude/rules/pay.md", "---\npaths: pay/*\n---\n")],
)
def test_a_rule_that_is_loaded_only_after_a_read_is_briefed(root, name, header):
    write(root / name, header + RULE)
    learn(root)
    assert briefed(root, "claude")


def test_a_nested_rule_is_told_once_when_a_file_is_created_below_it(root):
    add(root, {"lesson": "Tag each release.", "topics": ["release"]})
    write(root / "pay/CLAUDE.md", RULE)
    chat = Chat(root)
    assert chat.write("shop/new.py", "x = 1") is None
    assert "keep it out of floats" in chat.write("pay/new.py", "x = 1")
    assert chat.write("pay/other.py", "x = 1") is None
