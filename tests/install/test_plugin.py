import re
import shutil
import subprocess
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from ldd_mcp import __version__, guides
from ldd_mcp.clients.client import load_client
from ldd_mcp.clients.settings import FORWARDED, PLUGIN
from ldd_mcp.install.hooks import placed_hooks
from tests.support.client import cli
from tests.support.project_files import read, tree, write

REPOSITORY = guides.HOME
MANIFEST = read(REPOSITORY / ".claude-plugin/plugin.json")
SERVER = read(REPOSITORY / MANIFEST["mcpServers"])["mcpServers"]["ldd"]
HOOKS = read(REPOSITORY / MANIFEST["hooks"])["hooks"]
TOOLS = "sh cat cksum dirname head ln ls mkdir mktemp readlink rm tail cp"
ECHO = '#!/bin/sh\necho "$@"\n'


@pytest.fixture
def plugin():
    """A copy where Codex keeps it."""
    folder = Path.home() / ".codex/plugins/cache/ldd-mcp/ldd" / __version__
    shutil.copytree(REPOSITORY / "plugin", folder / "plugin")
    for name in ("pyproject.toml", "ldd_mcp/__init__.py"):
        write(folder / name, (REPOSITORY / name).read_bytes())
    return folder


@pytest.fixture
def path(tmp_path):
    """A PATH with no Python, uv or ldd-mcp."""
    (folder := tmp_path / "bin").mkdir()
    for name in TOOLS.split():
        (folder / name).symlink_to(shutil.which(name))
    return folder


def run(argv, path, **env):
    env = {"HOME": str(Path.home()), "PATH": str(path), **env}
    return subprocess.run(argv, env=env, input="{}", capture_output=True, text=True, check=False)


def start(path, **env):
    return run([SERVER["command"], *SERVER["args"]], path, **env)


def stop_hook(path, plugin):
    line = HOOKS["Stop"][0]["hooks"][0]["command"]
    return run(["sh", "-c", line], path, CLAUDE_PLUGIN_ROOT=str(plugin))


def test_the_manifests_agree_with_the_package():
    market = read(REPOSITORY / ".claude-plugin/marketplace.json")
    assert f"{market['plugins'][0]['name']}@{market['name']}" == PLUGIN
    assert MANIFEST["version"] == __version__
    assert all((REPOSITORY / name).exists() for name in (*MANIFEST["agents"], MANIFEST["commands"]))
    assert set(FORWARDED) <= set(SERVER["env_vars"])


@pytest.mark.parametrize(("name", "flag"), [("claude", ""), ("codex", " --client codex")])
def test_each_client_s_plugin_has_all_of_its_hooks(name, flag):
    client, manifest = load_client(name), read(REPOSITORY / f".{name}-plugin/plugin.json")
    assert manifest["hooks"] == f"./{client.plugin_hooks}"
    for key in ("name", "version", "mcpServers"):
        assert manifest[key] == MANIFEST[key]
    found = [
        (hook.place[1], hook.matcher or "", hook.entry["command"].partition('launch" ')[2])
        for hook in placed_hooks(read(REPOSITORY / manifest["hooks"])["hooks"])
    ]
    wanted = [
        (hook.name, hook.matcher, f"hook {event}{flag}; exit 0")
        for event, hook in client.registrations()
    ]
    assert sorted(found) == sorted(wanted)


def test_a_hook_of_a_plugin_that_is_gone_does_not_block(path, tmp_path):
    assert stop_hook(path, tmp_path / "gone").returncode == 0


def test_nothing_in_the_plugin_approves_ldd_mcp_run():
    pages = [*(REPOSITORY / "plugin").rglob("*.md"), *guides.SKILLS.rglob("SKILL.md")]
    lines = (line for page in pages for line in page.read_text().splitlines())
    approvals = [line for line in lines if line.startswith("allowed-tools:")]
    assert approvals
    for pattern in re.findall(r"Bash(?:\((.*?)\))?", "\n".join(approvals)):
        # Bare `Bash` approves everything, and `prefix:*` whatever starts with the prefix.
        wildcard = pattern.replace(":*", "*") or "*"
        assert not fnmatchcase("ldd-mcp run -- make", wildcard)
        assert not pattern.startswith("ldd-mcp run")


@pytest.mark.parametrize("place", ["path", "home", "clone"])
def test_an_installed_program_is_used(plugin, path, place):
    folders = {"path": path, "home": Path.home() / ".local/bin", "clone": plugin / ".venv/bin"}
    write(folders[place] / "ldd-mcp", ECHO).chmod(0o755)
    assert start(path).stdout == "serve\n"
    assert start(path, CLAUDE_PLUGIN_ROOT=str(plugin), CODEX_HOME="/none").stdout == "serve\n"
    assert stop_hook(path, plugin).stdout == "hook stop\n"


def test_otherwise_it_is_built_once_from_the_plugin_s_source(plugin, path, tmp_path):
    python = write(tmp_path / "python", ECHO)
    python.chmod(0o755)
    log = tmp_path / "uv.log"
    uv = f"""#!/bin/sh
        echo noise; echo "$@" >>{log}
        [ "$1" = pip ] || {{ mkdir -p "$5/bin" && cp {python} "$5/bin"; }}"""
    write(path / "uv", uv).chmod(0o755)

    before = tree(Path.home())
    assert (stop_hook(path, plugin).stdout, tree(Path.home())) == ("", before)
    for _ in range(2):
        assert start(path).stdout == "-E -P -m ldd_mcp serve\n"
    _, installed = log.read_text().splitlines()
    assert installed.endswith(f" {plugin}")
    assert stop_hook(path, plugin).stdout.endswith("hook stop\n")


def test_a_failed_build_says_why_and_leaves_only_its_log(plugin, path):
    done = start(path)
    assert (done.returncode, done.stdout) == (1, "")
    assert "Neither uv nor Python" in done.stderr
    assert list(tree(Path.home() / ".cache/ldd-mcp/plugin")) == ["build.log"]


def test_doctor_reports_an_unbuilt_plugin_and_builds_nothing(root, plugin, path):
    write(Path.home() / ".codex/config.toml", f'[plugins."{PLUGIN}"]\nenabled = true\n')
    result = cli(root, "doctor", env={"PATH": str(path)})
    assert result.exit_code == 1
    assert "Codex (plugin): The server did not start" in result.output
    assert "launch' --version" in result.output
    assert not (Path.home() / ".cache").exists()
    assert "is on too" in cli(root, "install", "codex").output
