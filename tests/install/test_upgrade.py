"""From the files that release 0.1.0's `install` wrote."""

import json
import sys
from pathlib import Path

import pytest

from ldd_mcp.clients.registry import NAMES
from tests.install.setups import LESSON, fire, git, hooks, hooks_for, ok, teach
from tests.support.client import cli
from tests.support.project_files import read, tree, write

WRITTEN = Path(__file__).parent / "written_by_0.1.0"
FILES = [
    *(".mcp.json", ".claude/settings.json", ".codex/config.toml", ".gemini/settings.json"),
    *(".cursor/mcp.json", ".vscode/mcp.json", "opencode.json"),
]


def as_written(name):
    text = (WRITTEN / name.lstrip(".").replace("/", "-")).read_text()
    return text.replace("/opt/venv/bin/python", sys.executable)


@pytest.fixture
def old(root):
    for name in FILES:
        write(root / name, as_written(name))
    write(root / ".claude/skills/.ldd-mcp.json", as_written("receipt.json"))
    return root


def test_its_hook_lines_still_run(old):
    teach(old)
    assert LESSON in fire(hooks_for("start", old, "claude")[0], old)
    for event in ("failure", "stop"):
        (entry,) = hooks_for(event, old, "claude")
        assert fire(entry | {"command": entry["command"].removesuffix(" || true")}, old) == ""


def test_an_upgrade_gives_what_a_fresh_install_gives(old, tmp_path):
    git(tmp_path, "init", fresh := tmp_path / "fresh")
    ok(fresh, "install", *NAMES, "--check", "tests=pytest -q")
    ok(old, "install", *NAMES)
    assert tree(old) == tree(fresh)


def test_a_user_s_hooks_are_upgraded_where_they_stand(root):
    write(Path.home() / ".claude/settings.json", as_written(".claude/settings.json"))
    ok(root, "install", "claude", "--user")
    events = [hook.entry["args"][-1] for hook in hooks(root, "claude", user=True)]
    assert events == ["start", "failure", "stop", "subagent", "prompt", "edit", "command"]


def test_it_is_uninstalled_without_being_upgraded_first(old):
    ok(old, "uninstall")
    assert tree(old) == {}


def test_a_tuned_hook_moves_with_its_settings_and_an_added_command_stays_shared(old):
    settings = read(old / ".claude/settings.json")
    settings["hooks"]["SessionStart"][0]["matcher"] = "startup"
    settings["hooks"]["SessionStart"][0]["hooks"][0]["timeout"] = 3
    settings["hooks"]["Stop"][0]["hooks"][0]["command"] += "; ./lint.sh"
    write(old / ".claude/settings.json", settings)
    ok(old, "install", "claude")
    (start,) = read(old / ".claude/settings.local.json")["hooks"]["SessionStart"]
    assert (start["matcher"], start["hooks"][0]["timeout"]) == ("startup", 3)
    lint = {"type": "command", "command": "./lint.sh", "timeout": 10}
    assert read(old / ".claude/settings.json") == {"hooks": {"Stop": [{"hooks": [lint]}]}}
    assert len(hooks_for("stop", old, "claude")) == 1


def test_doctor_says_it_is_out_of_date_until_the_upgrade(root):
    def notes():
        findings = json.loads(cli(root, "doctor", "--json").stdout)["findings"]
        return [each["text"] for each in findings if "out of date" in each["text"]]

    for name in FILES[:2]:
        write(root / name, as_written(name))
    (note,) = notes()
    assert "missing: subagent, prompt, edit, command. Run `ldd-mcp install claude`" in note
    ok(root, "install", "claude")
    assert notes() == []
