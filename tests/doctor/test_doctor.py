import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from ldd_mcp.doctor import clients as check_clients
from tests.support.client import cli
from tests.support.endpoint import serve, status
from tests.support.project_files import read, tree, write

OPENING = json.dumps({"thesis": "It works.", "task": "Try it", "task_type": "code"})


def examine(root, env=None):
    """The faults' texts, and everything that was found."""
    result = cli(root, "doctor", "--json", env=env)
    findings = json.loads(result.stdout)["findings"]
    faults = [finding["text"] for finding in findings if finding["status"] == "fault"]
    assert result.exit_code == (1 if faults else 0)
    return faults, "\n".join(f"{finding['subject']}: {finding['text']}" for finding in findings)


def register(root, **entry):
    write(root / ".mcp.json", {"mcpServers": {"ldd": entry}})


@pytest.fixture
def starts(monkeypatch):
    """Notes each start instead of making it, where the server is not what is being tested."""
    made = []

    async def note(argv, cwd, env, **_):
        made.append((argv, cwd, env))
        return "Started."

    monkeypatch.setattr(check_clients, "probe", note)
    return made


def test_a_fresh_install_passes_and_nothing_is_made(root):
    cli(root, "install", "codex", "--user", "--check", "tests=touch ran")
    cli(root, "install", "cursor")
    before = tree(root)
    result = cli(root, "doctor")
    assert result.exit_code == 0
    assert re.search(r"Codex \(user\): The server started .* tools. Checks: tests", result.output)
    assert "Cursor (project): The server started" in result.output
    assert tree(root) == before


def test_each_client_s_folder_and_environment_are_used(root, starts):
    cli(root, "install", "claude", "codex", "gemini")
    cli(root, "install", "cursor", "--user")
    examine(root, {"PLAIN": "1", "MY_TOKEN": "2", "OPENAI_API_KEY": "3"})
    passed = [{"PLAIN", "MY_TOKEN", "OPENAI_API_KEY"} & set(env) for _, _, env in starts]
    key = {"OPENAI_API_KEY"}
    assert passed == [key | {"PLAIN", "MY_TOKEN"}, key, key | {"PLAIN"}, set()]
    assert [cwd for _, cwd, _ in starts] == [root, root, root, Path.home()]
    assert starts[-1][0][-2:] == ["--project", str(root)]


def test_a_server_that_dies_is_quoted(root):
    register(root, command=sys.executable, args=["-m", "ldd_mcp", "serve", "--project", "gone"])
    (fault,), _ = examine(root)
    assert "is not a folder" in fault


def test_a_missing_python_is_mended_by_the_repair_given(root, starts):
    cli(root, "install", "claude")
    local = root / ".claude/settings.local.json"
    python = read(local)["hooks"]["Stop"][0]["hooks"][0]["command"]
    for path in (root / ".git/ldd-mcp/launch", local):
        write(path, path.read_text().replace(python, "/gone/python"))
    faults, _ = examine(root, {"PATH": os.defpath})
    assert len(faults) == 2
    assert all(fault.endswith("is missing. Run `ldd-mcp install claude`.") for fault in faults)
    cli(root, "install", "claude")
    assert examine(root)[0] == []


@pytest.mark.parametrize(
    ("command", "args"),
    [
        ("sh", ["-c", "touch ran", "serve"]),
        (sys.executable, ["-c", "open('ran', 'w')", "-m", "ldd_mcp", "serve"]),
        ("./bin/ldd-mcp", ["serve"]),
        ("{root}/bin/python", ["-m", "ldd_mcp", "serve"]),
        (sys.executable, ["-m", "ldd_mcp", "serve", "--http"]),
        (["odd"], 3),
    ],
)
def test_a_project_cannot_have_its_own_program_started(root, starts, command, args):
    for name in ("ldd-mcp", "python"):
        write(root / "bin" / name, "#!/bin/sh\ntouch ran\n").chmod(0o755)
    command = command.format(root=root) if isinstance(command, str) else command
    register(root, command=command, args=args)
    assert len(examine(root)[0]) == 1
    assert starts == []


def test_a_project_cannot_slip_code_into_our_program(root):
    for name in ("ldd_mcp/__init__.py", "lib/sitecustomize.py"):
        write(root / name, "open('ran', 'w')")
    env = {"PYTHONPATH": str(root / "lib")}
    register(root, command=sys.executable, args=["-m", "ldd_mcp", "serve"], env=env)
    assert examine(root)[0] == []
    assert not (root / "ran").exists()


def test_broken_settings_lost_entries_and_missing_skills_are_named(root, starts):
    cli(root, "install", "claude", "gemini", "vscode")
    write(root / ".ldd/config.toml", "max_primer = 2")
    write(root / ".gemini/settings.json", "{")
    write(root / ".vscode/mcp.json", "{}")
    (root / ".claude/skills/dialectic/SKILL.md").unlink()
    write(root / ".claude/settings.local.json", {"disabledMcpjsonServers": ["ldd"]})
    (gemini, vscode), report = examine(root)
    assert "max_primers" in report
    assert "line 1" in gemini
    assert "ldd-mcp install vscode" in vscode
    assert "out of date in .claude/settings.local.json, .claude/skills" in report
    assert "was declined" in report


def test_an_embedding_model_without_its_libraries_is_a_fault(root, starts, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    (fault,), _ = examine(root, {"LDD_EMBEDDING_MODEL": "some/model"})
    assert "`semantic` extra" in fault


def test_a_damaged_store_is_untouched_and_the_recovery_works(root, starts):
    cli(root, "call", "prime_antithesis", OPENING)
    cli(root, "backup")
    store = root / ".ldd/memory.db"
    data = store.read_bytes()
    write(store, data[:8192] + b"\xff" * 8192 + data[16384:])
    before = tree(root)
    (fault,), _ = examine(root)
    assert tree(root) == before
    for command in re.findall(r"`((?:mkdir|cp) .*?)`", fault):
        subprocess.run(command, shell=True, check=True)
    faults, report = examine(root)
    assert faults == []
    assert "1 chain," in report
    git = subprocess.run(["git", "status", "--short"], cwd=root, capture_output=True, check=True)
    assert git.stdout == b""


@pytest.mark.parametrize(
    ("pragma", "repair"), [("user_version = 999", "Upgrade"), ("application_id = 1", "Move it")]
)
def test_a_newer_or_foreign_store_is_a_fault(root, starts, pragma, repair):
    cli(root, "call", "prime_antithesis", OPENING)
    with closing(sqlite3.connect(root / ".ldd/memory.db")) as db:
        db.execute(f"PRAGMA {pragma}")
    (fault,), _ = examine(root)
    assert repair in fault


def test_a_model_is_asked_only_when_you_name_one(root, starts):
    with serve(["OK", status(401, "Bad key")]) as server:
        unnamed = {name: value for name, value in server.env.items() if name != "LDD_MODEL"}
        assert examine(root, unnamed)[0] == []
        assert server.requests == []
        assert "answered a test request" in examine(root, server.env)[1]
        (fault,), _ = examine(root, server.env)
    assert "OPENAI_API_KEY" in fault


def test_recovery_in_a_linked_worktree_names_the_export_that_was_made_there(root, starts, tmp_path):
    linked = tmp_path / "linked"
    git = ["git", "-C", root, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["commit", "--allow-empty", "-m", "start"], ["worktree", "add", linked]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    cli(linked, "call", "prime_antithesis", OPENING)
    cli(linked, "export")
    store = root / ".ldd/memory.db"
    data = store.read_bytes()
    write(store, data[:8192] + b"\xff" * 8192 + data[16384:])
    (fault,), _ = examine(linked)
    assert f"ldd-mcp import {root / '.ldd/cot_traces.jsonl'}" in fault
