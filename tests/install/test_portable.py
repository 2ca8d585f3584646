"""What a team commits holds no path of this machine, and still works with nothing on PATH."""

import json
import os
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from ldd_mcp.clients.client import CLIENT_NAMES, load_client
from ldd_mcp.install import command
from tests.install.setups import (
    LESSON,
    WITH_HOOKS,
    command_of,
    fire,
    git,
    hooks,
    hooks_for,
    ok,
    teach,
)
from tests.support.client import cli
from tests.support.project_files import read, tree, write


def commit(root):
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Set up")


def committed_text(root):
    commit(root)
    return git(root, "show", "--format=", "HEAD")


@pytest.mark.parametrize("folder", [".", "packages/api"])
def test_no_path_of_this_machine_can_be_committed(root, folder):
    (project := root / folder).mkdir(parents=True, exist_ok=True)
    ok(project, "install", *CLIENT_NAMES)
    text = committed_text(root)
    assert "ldd-mcp hook stop --client codex" in text
    assert sys.prefix not in text
    assert str(root) not in text


def test_a_committed_local_settings_file_gets_no_path_either(root):
    write(root / ".claude/settings.local.json", "{}")
    git(root, "add", "-f", ".claude")
    ok(root, "install", "claude")
    assert sys.prefix not in committed_text(root)
    assert not any("args" in hook.entry for hook in hooks(root, "claude"))


@pytest.mark.parametrize("user", [False, True])
@pytest.mark.parametrize("name", WITH_HOOKS)
def test_each_event_has_its_hook_and_the_brief_arrives(root, name, user):
    ok(root, "install", name, *(["--user"] if user else []))
    placed = [(hook.place[1], hook.matcher or "") for hook in hooks(root, name, user)]
    assert sorted(placed) == sorted(
        (h.name, h.matcher) for _, h in load_client(name).registrations()
    )
    assert {"start", "prompt", "edit", "command", "failure", "stop"} <= set(load_client(name).hooks)
    teach(root)
    (subfolder := root / "src").mkdir()
    (start,) = hooks_for("start", root, name, user)
    assert LESSON in fire(start, subfolder)


def test_it_outlasts_git_clean_and_serves_a_new_worktree(root, tmp_path):
    ok(root, "install", "codex")
    teach(root)
    commit(root)
    git(root, "clean", "-fdx")
    git(root, "worktree", "add", "--detach", linked := tmp_path / "a linked 'tree")
    assert LESSON in fire(hooks_for("start", linked, "codex")[0], linked)


def test_a_teammate_s_clone_uses_their_own_ldd_mcp_or_stays_out_of_the_way(root, tmp_path):
    ok(root, "install", "codex")
    commit(root)
    git(tmp_path, "clone", root, clone := tmp_path / "clone")
    (stop,) = hooks_for("stop", clone, "codex")
    assert fire(stop, clone) == ""
    write(tmp_path / "bin/ldd-mcp", '#!/bin/sh\necho "$@"; exit 2\n').chmod(0o755)
    assert fire(stop, clone, f"{tmp_path}/bin:{os.defpath}") == "hook stop --client codex\n"
    ok(clone, "install", "codex")
    assert git(clone, "status", "--porcelain") == ""


@pytest.mark.parametrize("name", ["claude", "cursor"])
async def test_the_server_starts_in_the_right_project_with_a_bare_path(root, name):
    (project := root / "api").mkdir()
    ok(project, "install", name)
    config = project / (".mcp.json" if name == "claude" else ".cursor/mcp.json")
    entry = read(config)["mcpServers"]["ldd"]
    server = StdioServerParameters(
        command=entry["command"],
        args=[word.replace("${workspaceFolder}", str(project)) for word in entry["args"]],
        cwd=project if name == "claude" else Path.home(),
        env={"PATH": os.defpath},
    )
    async with Client(server) as client:
        opening = {"thesis": "It works.", "task": "Try it", "task_type": "code"}
        await client.call_tool("prime_antithesis", opening)
    assert (project / ".ldd/memory.db").exists()


def test_the_launcher_stays_while_another_worktree_needs_it(root, tmp_path):
    git(root, "commit", "--allow-empty", "-qm", "Start")
    git(root, "worktree", "add", linked := tmp_path / "linked")
    for place in (root, linked):
        ok(place, "install", "claude")
    ok(linked, "uninstall")
    assert (root / ".git/ldd-mcp/launch").exists()
    assert "settings.local" not in git(root, "status", "--porcelain", "-uall")


def test_a_link_in_the_project_cannot_aim_a_write_at_git_s_own_files(root):
    (root / ".mcp.json").symlink_to(root / ".git/hooks/pre-commit")
    assert cli(root, "install", "claude").exit_code == 1
    assert not (root / ".git/hooks/pre-commit").exists()


@pytest.mark.parametrize("user", [False, True])
@pytest.mark.parametrize("name", ["claude", "copilot", "vscode"])
def test_no_hook_that_copilot_loads_can_fail(root, name, user):
    """It ignores `args`, and denies the call if a hook exits with any other status than 0."""
    ok(root, "install", name, *(["--user"] if user else []))
    (entry,) = hooks_for("command", root, name, user)
    assert "args" not in entry
    assert fire(entry, root, tool_input={"command": "ls", "detach": True}) == ""
    assert fire({"command": command_of(entry).replace("ldd", "gone")}, root) == ""
    assert name == "claude" or entry["powershell"].endswith("--client copilot; exit 0")


def test_copilot_is_answered_in_its_own_form_through_claude_code_s_file(root):
    ok(root, "install", "claude")
    teach(root)
    printed = fire(hooks_for("start", root, "claude")[0], root, timestamp="2026-01-01T00:00:00Z")
    assert LESSON in json.loads(printed)["additionalContext"]


def test_copilot_s_shared_file_is_the_same_from_any_system(root, monkeypatch):
    ok(root, "install", "copilot")
    before = read(root / ".github/hooks/ldd-mcp.json")
    monkeypatch.setattr(command, "is_windows", lambda: True)
    ok(root, "install", "copilot")
    assert read(root / ".github/hooks/ldd-mcp.json") == before


def test_vs_code_s_earlier_hooks_move_to_copilot_s_form(root):
    earlier = {"type": "command", "timeout": 10, "command": "ldd-mcp hook edit --client vscode"}
    write(root / ".github/hooks/ldd-mcp.json", {"hooks": {"PostToolUse": [earlier]}})
    ok(root, "install", "vscode")
    (entry,) = hooks_for("edit", root, "vscode")
    assert set(entry) == {"type", "timeout", "bash", "powershell", "matcher"}


def test_an_install_in_the_home_folder_leaves_the_user_s_hooks_in_force(root):
    ok(root, "install", "claude", "--user")
    ok(Path.home(), "install", "claude")
    assert len(hooks_for("stop", root, "claude", user=True)) == 1


@pytest.mark.parametrize("folder", ["Program Files", "O'Brien", "R&D", "a(b)", "$x"])
def test_on_windows_no_line_needs_sh_and_any_path_is_quoted(root, monkeypatch, folder):
    monkeypatch.setattr(command, "is_windows", lambda: True)
    monkeypatch.setattr(command, "python_path", lambda: rf"C:\{folder}\python.exe")
    for flags in ([], ["--user"]):
        ok(root, "install", "codex", "claude", *flags)
        again = ok(root, "install", "codex", "claude", *flags)
        assert (again.count("nothing to change"), "edited" in again) == (2, False)
    lines = [hooks_for("stop", root, "codex", user)[0]["command"] for user in (False, True)]
    quoted = folder.replace("'", "''")
    assert lines == [
        "ldd-mcp hook stop --client codex; exit 0",
        rf"& 'C:\{quoted}\python.exe' -E -P -m ldd_mcp hook stop --client codex; exit 0",
    ]
    assert hooks_for("stop", root, "claude")[0]["shell"] == "powershell"


def test_vs_code_is_told_the_workspace_since_it_starts_a_user_s_server_at_home(root, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    ok(root, "install", "vscode", "--user")
    entry = read(Path.home() / ".config/Code/User/mcp.json")["servers"]["ldd"]
    assert entry["args"][-2:] == ["--project", "${workspaceFolder}"]


def test_named_variables_are_passed_on_by_name_and_never_by_value(root):
    check = "tests=pytest --ds $SETTINGS $HOME $unset"
    flags = ["--env", "PYTHONPATH", "--env", "DB_TOKEN", "--check", check]
    env = {"DB_TOKEN": "hunter2", "SETTINGS": "shop.settings"}
    assert "bare environment" in ok(root, "install", "codex", "gemini", "cursor", *flags, env=env)
    ok(root, "install", "codex", "--env", "PYTHONPATH")
    codex = tomllib.loads((root / ".codex/config.toml").read_text())["mcp_servers"]["ldd"]
    assert codex["env_vars"][-4:] == ["OPENAI_API_KEY", "PYTHONPATH", "DB_TOKEN", "SETTINGS"]
    gemini = read(root / ".gemini/settings.json")["mcpServers"]["ldd"]["env"]
    assert gemini == {"OPENAI_API_KEY": "${OPENAI_API_KEY}", "DB_TOKEN": "${DB_TOKEN}"}
    cursor = read(root / ".cursor/mcp.json")["mcpServers"]["ldd"]["env"]
    assert cursor["SETTINGS"] == "${env:SETTINGS}"
    assert "hunter2" not in committed_text(root)
    assert "left alone" not in ok(root, "uninstall")
    refusal = cli(root, "install", "codex", "--env", "DB_TOKEN=hunter2")
    assert (refusal.exit_code, "hunter2" in refusal.output) == (2, False)


def test_it_says_when_the_agent_s_shell_would_not_find_the_program(root):
    assert "not on PATH" in ok(root, "install", "claude", env={"PATH": os.defpath})
    scripts = Path(shutil.which("ldd-mcp", path=Path(sys.executable).parent)).parent
    assert "not on PATH" not in ok(
        root, "install", "claude", env={"PATH": f"{scripts}:{os.defpath}"}
    )


def test_no_shell_command_is_approved_on_the_user_s_behalf(root):
    ok(root, "install", *CLIENT_NAMES)
    settings = [data for name, data in tree(root).items() if data and "skills" not in name]
    for word in (b"permissions", b'"allow', b"autoApprove", b"approval", b"ldd-mcp run"):
        assert not [data for data in settings if word in data]


def test_a_check_that_hides_its_status_is_named(root):
    assert 'Check "tests"' in ok(root, "install", "claude", "--check", "tests=false | tail -5")
    assert 'Check "tests"' not in ok(root, "install", "claude", "--check", "tests=false")
