import codecs
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from ldd_mcp import guides
from ldd_mcp.errors import LddError
from ldd_mcp.files import decode, encoding_of
from ldd_mcp.install import pending_edits
from tests.install.setups import ok
from tests.support.client import cli
from tests.support.project_files import read, tree, write

NAMES = ["claude", "codex", "gemini", "copilot", "cursor", "vscode", "opencode"]
PLACES = {
    "claude": (".mcp.json", ".claude.json", "mcpServers", ".claude/skills"),
    "codex": (".codex/config.toml", ".codex/config.toml", "mcp_servers", ".agents/skills"),
    "gemini": (".gemini/settings.json", ".gemini/settings.json", "mcpServers", ".agents/skills"),
    "copilot": (".mcp.json", ".copilot/mcp-config.json", "mcpServers", ".agents/skills"),
    "cursor": (".cursor/mcp.json", ".cursor/mcp.json", "mcpServers", ".agents/skills"),
    "vscode": (".vscode/mcp.json", ".config/Code/User/mcp.json", "servers", ".agents/skills"),
    "opencode": ("opencode.json", ".config/opencode/opencode.json", "mcp", ".opencode/skills"),
}


def refused(root, *words):
    before = tree(root.parent)
    result = cli(root, *words)
    assert result.exit_code == 1
    assert tree(root.parent) == before
    return result.output


def entry(root):
    return read(root / ".mcp.json")["mcpServers"]["ldd"]


@pytest.mark.parametrize("user", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_install_is_repeatable_and_leaves_no_trace_once_undone(root, name, user, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    base, other = (Path.home(), root) if user else (root, Path.home())
    flags = ["--user"] if user else []
    ok(root, "install", name, *flags)
    config = base / PLACES[name][user]
    data = tomllib.loads(config.read_text()) if name == "codex" else read(config)
    server = data[PLACES[name][2]]["ldd"]
    argv = server["command"] if name == "opencode" else [server["command"], *server["args"]]
    assert Path(argv[0]).samefile(sys.executable) if user else argv[0] == "sh"
    assert "serve" in argv
    skills = ".config/opencode/skills" if user and name == "opencode" else PLACES[name][3]
    assert tree(base / skills / "dialectic") == tree(guides.SKILLS / "dialectic") != {}
    assert tree(other) == {}

    installed = tree(base)
    assert "nothing to change" in ok(root, "install", name, *flags)
    assert tree(base) == installed
    ok(root, "uninstall", *flags)
    assert tree(base) == {}


COMMENTED = '// mine\n{\n\t"servers": {\n\t\t"a": {"url": "http://x"}, // keep\n\t},\n}'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("vscode", COMMENTED),
        ("vscode", codecs.BOM_UTF8 + COMMENTED.replace("\n", "\r\n").encode()),
        ("vscode", codecs.BOM_UTF16_BE + COMMENTED.encode("utf-16-be")),
        ("vscode", "// nothing yet\n"),
        ("claude", '{"mcpServers": {"a": {}}}\n'),
        ("gemini", '{\n    "theme": "é" /* dark */\n}\n'),
        ("codex", codecs.BOM_UTF8 + b'# mine\r\nmodel = "x"'),
        ("codex", "[mcp_servers]\n"),
    ],
)
def test_uninstall_leaves_your_settings_and_comments(root, name, content):
    path = write(root / PLACES[name][0], content)
    path.chmod(0o600)
    original = path.read_bytes()
    ok(root, "install", name)
    text = decode(path.read_bytes())
    assert "serve" in text
    assert text.count("\r\n") == (text.count("\n") if b"\r\n" in original else 0)
    assert path.stat().st_mode & 0o777 == 0o600
    ok(root, "uninstall", name)
    left = "".join(decode(path.read_bytes()).split()).removesuffix("{}")
    assert left == "".join(decode(original).split())
    assert encoding_of(path.read_bytes()) == encoding_of(original)


def test_your_hooks_and_later_settings_stay(root):
    mine = {"type": "command", "command": "notify"}
    path = write(root / ".claude/settings.local.json", {"hooks": {"Stop": [{"hooks": [mine]}]}})
    ok(root, "install", "claude")
    settings = read(path)
    assert len(settings["hooks"]["Stop"]) == 2
    settings["hooks"]["SessionStart"][0]["hooks"].append(mine)
    write(path, settings | {"model": "opus"})
    ok(root, "uninstall", "claude")
    groups = [{"hooks": [mine]}]
    assert read(path) == {"hooks": {"Stop": groups, "SessionStart": groups}, "model": "opus"}


def test_a_dry_run_shows_the_diff_without_your_keys_and_writes_nothing(root):
    key = "ghp_" + "a1" * 18
    write(root / ".mcp.json", {"mcpServers": {"a": {"token": key}}})
    before = tree(root)
    output = ok(root, "install", "claude", "codex", "gemini", "--dry-run")
    assert tree(root) == before
    assert '+    "ldd": {' in output
    assert "+[mcp_servers.ldd]" in output
    assert output.count("would create .agents/skills/dialectic (") == 1
    assert key not in output
    ok(root, "install", "codex")
    installed = tree(root)
    assert "-[mcp_servers.ldd]" in ok(root, "uninstall", "--dry-run")
    assert tree(root) == installed


@pytest.mark.parametrize(
    ("name", "path", "content", "reason"),
    [
        ("claude", ".mcp.json", '{\n"a": ', "line 2"),
        ("claude", ".mcp.json", '{"a": 1,}', "line 1"),
        ("claude", ".mcp.json", "[]", "top level is not an object"),
        ("claude", ".mcp.json", '{"mcpServers": []}', "mcpServers is not an object"),
        ("claude", ".mcp.json", '{"mcpServers": {}, "mcpServers": {}}', "given twice"),
        ("claude", ".mcp.json", "[" * 5000, "too deeply"),
        ("claude", ".mcp.json", b'{"a": "\xe9"}', "utf-8"),
        ("claude", ".mcp.json", {"mcpServers": {"ldd": {"command": "ldd"}}}, "did not register"),
        ("claude", ".claude/settings.local.json", {"hooks": {"Stop": {}}}, "Stop is not a list"),
        ("cursor", ".cursor/hooks.json", {"hooks": []}, "hooks is not an object"),
        ("claude", ".claude", "a file", "Not a directory"),
        ("codex", ".codex/config.toml", "a = \n", "line 1"),
        ("codex", ".codex/config.toml", "mcp_servers = 1\n", "not a table"),
        ("codex", ".agents/skills/.ldd-mcp.json", {"files": {"../../x": "0"}}, "not a receipt"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_what_cannot_be_edited_is_left_alone_with_the_reason(root, name, path, content, reason):
    write(root / path, content)
    output = refused(root, "install", name)
    assert reason in output
    assert path in output


def test_one_broken_client_does_not_stop_the_next(root):
    write(root / ".codex/config.toml", "[")
    assert cli(root, "install", "codex", "gemini").exit_code == 1
    assert read(root / ".agents/skills/.ldd-mcp.json")["clients"] == ["gemini"]


def test_a_failed_write_undoes_the_others(root, monkeypatch):
    real = pending_edits.replacing

    def full_disk(path, **options):
        if path.name == "SKILL.md":
            raise LddError("No space left on device")
        return real(path, **options)

    monkeypatch.setattr(pending_edits, "replacing", full_disk)
    write(root / ".mcp.json", "{}")
    assert "No space" in refused(root, "install", "claude")


def test_a_foreign_server_survives_uninstall(root):
    write(root / ".mcp.json", {"mcpServers": {"ldd": {"command": "ldd"}}})
    assert "not ours" in ok(root, "uninstall", "claude")
    assert entry(root) == {"command": "ldd"}


def test_a_link_is_followed_at_home_but_not_out_of_a_project(root):
    target = write(root.parent / "dotfiles/mcp.json", "{}")
    for link in (root / ".mcp.json", Path.home() / ".claude.json"):
        link.symlink_to(target)
    assert "out of the project" in refused(root, "install", "claude")
    ok(root, "install", "claude", "--user")
    assert "ldd" in read(target)["mcpServers"]


def test_foreign_edited_and_added_skill_files_are_never_touched(root):
    skills = root / ".claude/skills"
    write(skills / "dialectic/SKILL.md", "my own")
    assert "dialectic is not ours" in ok(root, "install", "claude")
    write(skills / "dialectical-cot/SKILL.md", "edited")
    write(skills / "socratic-dialogue/notes.md", "added")
    assert "was edited" in ok(root, "install", "claude")
    ok(root, "uninstall", "claude")
    assert {name: data for name, data in tree(skills).items() if data} == {
        "dialectic/SKILL.md": b"my own",
        "dialectical-cot/SKILL.md": b"edited",
        "socratic-dialogue/notes.md": b"added",
    }


def test_an_upgrade_replaces_and_retires_our_own_files(root, tmp_path, monkeypatch):
    older = Path(shutil.copytree(guides.SKILLS, tmp_path / "older"))
    write(older / "dialectic/SKILL.md", "old")
    write(older / "dialectic/gone/old.md", "old")
    with monkeypatch.context() as patch:
        patch.setattr(guides, "SKILLS", older)
        ok(root, "install", "claude")
    ok(root, "install", "claude")
    assert tree(root / ".claude/skills/dialectic") == tree(guides.SKILLS / "dialectic")


def test_shared_skills_go_with_their_last_client(root):
    ok(root, "install", "codex", "gemini")
    assert "stay for gemini" in ok(root, "uninstall", "codex")
    assert (root / ".agents/skills/dialectic/SKILL.md").exists()
    ok(root, "uninstall", "gemini")
    assert tree(root) == {}


def test_a_reinstall_mends_the_command_and_keeps_what_you_added(root):
    old = {"command": "/gone/ldd-mcp", "args": ["serve", "--model", "m", "--check=a=b"]}
    write(root / ".mcp.json", {"mcpServers": {"ldd": old | {"env": {"A": "1"}}}})
    assert 'keeps its check "a=b"' in ok(root, "install", "claude")
    assert entry(root)["command"] == "sh"
    ok(root, "install", "claude", "--check", "tests=pytest -q")
    assert entry(root)["args"][-5:] == ["serve", "--model", "m", "--check", "tests=pytest -q"]
    assert entry(root)["env"] == {"A": "1"}


def test_with_no_name_it_sets_up_the_clients_that_it_finds(root, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert "Name one of" in refused(root, "install")
    write(tmp_path / "bin/codex", "").chmod(0o755)
    (Path.home() / ".cursor").mkdir()
    ok(root, "install")
    assert read(root / ".agents/skills/.ldd-mcp.json")["clients"] == ["codex", "cursor"]
    assert not (root / ".mcp.json").exists()


def test_a_client_that_moved_its_home_is_followed(root, tmp_path):
    env = {"CODEX_HOME": str(tmp_path / "x"), "CLAUDE_CONFIG_DIR": str(tmp_path / "c")}
    ok(root, "install", "codex", "claude", "--user", env=env)
    for name in ("x/config.toml", "c/.claude.json", "c/settings.json", "c/skills/dialectic"):
        assert (tmp_path / name).exists()


def test_codex_is_not_trusted_on_your_behalf(root):
    assert "trust the folder" in ok(root, "install", "codex")
    write(Path.home() / ".codex/config.toml", f'[projects."{root}"]\ntrust_level = "trusted"')
    assert "trust the folder" not in ok(root, "install", "codex")


@pytest.mark.parametrize("prefix", ["/h/.cache/uv/archive-v0/x", "/h/.cache/pipx/1a2b"])
def test_a_temporary_environment_is_not_registered(root, prefix, monkeypatch):
    monkeypatch.setattr(sys, "prefix", prefix)
    output = refused(root, "install", "claude")
    assert "uv tool install" in output
    assert "install ldd-mcp" not in output


@pytest.fixture
def unmarked(tmp_path):
    """A project outside git, which nothing but the command itself can point to."""
    project = tmp_path / "a project"
    project.mkdir()
    ok(project, "install", "claude", "--check", "tests=exit 0")
    return project


async def test_the_command_works_from_any_folder_with_no_path(unmarked, tmp_path):
    for name in ("ldd_mcp/__init__.py", "click.py"):
        write(tmp_path / "elsewhere" / name, "raise SystemExit('shadowed')")
    server = StdioServerParameters(
        command=entry(unmarked)["command"],
        args=entry(unmarked)["args"],
        cwd=tmp_path / "elsewhere",
        env={"PATH": "", "PYTHONPATH": "."},
    )
    async with Client(server) as client:
        opening = {"thesis": "It works.", "task": "Try it", "task_type": "code"}
        opened = (await client.call_tool("prime_antithesis", opening)).structured_content
        closing = {"chain_id": opened["chain_id"], "check": "tests"}
        closed = (await client.call_tool("log_outcome", closing)).structured_content
    assert closed["verified_by"] == "check"
    assert (unmarked / ".ldd/memory.db").exists()


def test_a_hook_whose_python_is_gone_does_not_fail(unmarked):
    ok(unmarked, "install", "gemini")
    (group,) = read(unmarked / ".gemini/settings.json")["hooks"]["AfterAgent"]
    line = "/gone" + group["hooks"][0]["command"]
    done = subprocess.run(["sh", "-c", line], capture_output=True, check=False)
    assert (done.returncode, done.stdout) == (0, b"")


def test_it_ends_with_the_number_of_candidates_and_what_to_type(root):
    assert ok(root, "install", "claude").splitlines()[-1].startswith("Found 0 candidates")
    write(root / "AGENTS.md", "- Never use float for prices.\n- Always run the linter first.\n")
    last = ok(root, "install", "claude").splitlines()[-1]
    assert last.startswith("Found 2 candidates")
    assert "learning-lessons" in last
    assert not (root / ".ldd").exists()


def test_a_damaged_store_does_not_fail_an_install(root):
    write(root / ".ldd/memory.db", "not a database" * 100)
    assert "could not be counted" in ok(root, "install", "claude")


def test_a_file_that_two_clients_read_keeps_our_entries_until_the_last_goes(root):
    ok(root, "install", "claude", "copilot", "vscode")
    assert "updated" not in ok(root, "install", "claude", "copilot", "vscode")
    output = ok(root, "uninstall", "copilot")
    assert "The hooks stay for vscode" in output
    assert "The server stays for claude" in output
    assert "serve" in entry(root)["args"]
    assert "Copilot" not in ok(root, "uninstall")
    assert tree(root) == {}


def test_nothing_is_said_to_stay_for_a_client_that_goes_too(root):
    ok(root, "install", "codex", "copilot", "vscode", "gemini")
    notes = [
        line for line in ok(root, "uninstall", "copilot", "vscode").split("\n") if "Note" in line
    ]
    assert set(notes) == {"  Note: The skills stay for codex, gemini."}
    assert "stay" not in ok(root, "uninstall")
