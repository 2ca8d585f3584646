import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from ldd_mcp.clients import codex
from ldd_mcp.clients.settings import PlacedHook
from ldd_mcp.doctor import clients as check_clients
from ldd_mcp.lessons.deliveries import counting
from ldd_mcp.lessons.sources import active_lessons
from ldd_mcp.project import find_project
from ldd_mcp.store.store import Store
from tests.install.setups import git, hooks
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
    python = read(local)["hooks"]["Stop"][0]["hooks"][0]["command"].split()[0]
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


def run_repair(text):
    """Run the first command that a finding gives."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"
    command = re.search("`((?:ldd-mcp|mkdir) .*?)`", text)[1]
    subprocess.run(command, shell=True, check=True, env=os.environ | {"PATH": path})


@pytest.mark.parametrize("source", ["automatic copy", "backup", "nothing"])
def test_a_damaged_store_is_untouched_and_the_recovery_works(root, starts, source):
    cli(root, "call", "prime_antithesis", OPENING)
    if source == "backup":
        cli(root, "backup")
    if source != "automatic copy":
        shutil.rmtree(root / ".git/ldd-mcp")
    store = root / ".ldd/memory.db"
    data = store.read_bytes()
    write(store, data[:8192] + b"\xff" * 8192 + data[16384:])
    before = store.read_bytes()
    (fault,), _ = examine(root)
    assert store.read_bytes() == before
    run_repair(fault)
    faults, report = examine(root)
    assert faults == []
    assert ("None yet" if source == "nothing" else "1 chain,") in report
    assert git(root, "status", "--short") == ""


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
    git(root, "commit", "--allow-empty", "-m", "start")
    git(root, "worktree", "add", linked)
    cli(linked, "call", "prime_antithesis", OPENING)
    cli(linked, "export")
    store = root / ".ldd/memory.db"
    data = store.read_bytes()
    write(store, data[:8192] + b"\xff" * 8192 + data[16384:])
    (fault,), _ = examine(linked)
    assert f"ldd-mcp import {root / '.ldd/cot_traces.jsonl'}" in fault


def test_a_store_lost_to_git_clean_comes_back_by_the_command_given(root, starts):
    cli(root, "call", "prime_antithesis", OPENING)
    git(root, "clean", "-fdx")
    run_repair(examine(root)[1])
    _, report = examine(root)
    assert "1 chain," in report
    assert "restore" not in report


def test_invalid_and_cut_off_triggers_are_named_and_no_other(root, starts):
    patterns = {"invalid": "(", "cut off": "slow", "sound": "float"}
    lines = (json.dumps({"lesson": f"Is {name}.", "when": when}) for name, when in patterns.items())
    write(root / ".ldd/lessons.jsonl", "\n".join(lines))
    project = find_project(root)
    lessons = {lesson.text[3:-1]: lesson for lesson in active_lessons(project)}
    with closing(Store(project)) as store:
        counting.record_cut_offs(store, [(lessons["cut off"], "ran away")])
    faults, _ = examine(root)
    named = [name for name, lesson in lessons.items() for fault in faults if lesson.id in fault]
    assert sorted(named) == ["cut off", "invalid"]


def test_a_pipe_in_a_check_and_codex_s_bare_environment_are_noted(root, starts):
    cli(root, "install", "claude", "--check", "tests=pytest | tail")
    report = examine(root)[1]
    assert 'Check "tests"' in report
    assert "bare" not in report
    cli(root, "install", "codex", "--check", "tests=pytest")
    assert "ldd-mcp install codex --env" in examine(root)[1]


def test_the_digest_of_a_hook_is_the_one_that_codex_recorded():
    line = 'sh "${CLAUDE_PLUGIN_ROOT}/plugin/launch" hook command --client codex; exit 0'
    hook = PlacedHook((), {"type": "command", "command": line, "timeout": 10}, "Bash")
    recorded = "sha256:d89faf527878b850711b73526193ba36589b7a014ba2658dc41fe6453350db79"
    assert codex._trust_hash("pre_tool_use", hook) == recorded


def test_codex_s_hooks_are_named_until_each_is_trusted_as_it_now_stands(root, starts, tmp_path):
    cli(root, "install", "codex")
    assert "not been told to trust 8 of our 8 hooks" in examine(root)[1]
    path, approvals = root / ".codex/hooks.json", []
    for hook in hooks(root, "codex"):
        _, event, group, _, within = hook.place
        label = "_".join(re.findall("[A-Z][a-z]+", event)).lower()
        approvals.append(f'[hooks.state."{path}:{label}:{group}:{within}"]')
        approvals.append(f'trusted_hash = "{codex._trust_hash(label, hook)}"')
    write(Path.home() / ".codex/config.toml", "\n".join(approvals))
    git(root, "add", "-A")
    git(root, "commit", "-m", "start")
    git(root, "worktree", "add", linked := tmp_path / "linked")
    for place in (root, linked):
        assert "told to trust" not in examine(place)[1]
    write(path, path.read_text().replace("hook stop --client codex", "hook stop --client codex; x"))
    assert "trust 1 of our 8 hooks (Stop)" in examine(root)[1]


def test_clients_that_share_the_server_s_file_are_checked_only_if_installed(root, starts):
    cli(root, "install", "claude")
    assert "Copilot" not in examine(root)[1]
    cli(root, "install", "copilot")
    cli(root, "uninstall", "claude")
    report = examine(root)[1]
    assert "Claude" not in report
    assert "only once you trust the folder" in report
    write(
        Path.home() / ".copilot/config.json",
        "// own\n" + json.dumps({"trustedFolders": [str(root)]}),
    )
    assert "trust the folder" not in examine(root)[1]


@pytest.mark.parametrize(
    ("name", "path", "content", "said"),
    [
        ("copilot", ".copilot/settings.json", {"disableAllHooks": True}, "disableAllHooks"),
        ("gemini", ".gemini/settings.json", {"hooksConfig": {"enabled": False}}, "hooksConfig"),
        ("codex", ".codex/config.toml", "[features]\nhooks = false", "features.hooks"),
    ],
)
def test_hooks_that_the_client_has_switched_off_are_named(root, starts, name, path, content, said):
    cli(root, "install", name)
    assert said not in examine(root)[1]
    write(Path.home() / path, content)
    assert said in examine(root)[1]


def test_missing_hooks_are_named(root, starts):
    cli(root, "install", "claude", "opencode")
    (root / ".opencode/plugins/ldd-mcp.js").unlink()
    settings = read(local := root / ".claude/settings.local.json")
    del settings["hooks"]["PostToolUse"]
    write(local, settings)
    report = examine(root)[1]
    assert "Hooks are missing: edit, failure." in report
    assert "Hooks are missing: start, subagent" in report


@pytest.mark.parametrize("trust", ["trusted", "modified", None])
def test_codex_is_asked_whether_an_update_ended_its_trust_in_the_plugin(
    root, starts, tmp_path, trust
):
    home = Path.home() / ".codex"
    write(home / "config.toml", '[plugins."ldd@ldd-mcp"]\nenabled = true\n')
    (home / "plugins/cache/ldd-mcp/ldd/1").mkdir(parents=True)
    listed = {"data": [{"hooks": [{"pluginId": "ldd@ldd-mcp", "trustStatus": trust}]}]}
    reply = json.dumps({"id": 2, "result": listed} if trust else {"id": 2, "error": {}})
    script = f"#!/bin/sh\nread a; echo '{{\"id\": 1}}'; read b; read c; echo '{reply}'; read d\n"
    write(tmp_path / "bin/codex", script).chmod(0o755)
    faults, report = examine(root, {"PATH": f"{tmp_path / 'bin'}:{os.defpath}"})
    assert ["/hooks" in fault for fault in faults] == ([True] if trust == "modified" else [])
    assert ("could not be asked" in report) == (trust is None)


def test_a_repository_that_git_refuses_is_a_fault_with_git_s_advice(root, starts):
    faults, _ = examine(root, {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"})
    assert any("safe.directory" in fault for fault in faults)
