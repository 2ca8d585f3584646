"""Whatever a user adds to our entries outlasts `install` and `uninstall`."""

import pytest

from ldd_mcp.install.command import hook_in
from tests.install.setups import WITH_HOOKS, command_of, hook_files, hooks, hooks_for, ok
from tests.support.project_files import read, write

OURS = "/opt/venv/bin/python -E -P -m ldd_mcp hook stop"


@pytest.mark.parametrize(
    "line",
    [
        f"{OURS} || true",
        f"{OURS} --client codex",
        "'/my apps/ldd-mcp' hook stop --client=gemini",
        r"C:\Py\python.exe -E -P -m ldd_mcp hook stop",
        r'& "C:\Program Files\Py\python.exe" -E -P -m ldd_mcp hook stop --client codex',
    ],
)
def test_a_line_that_install_wrote_on_any_machine_is_ours(line):
    assert hook_in({"command": line}).options[0] == "stop"


@pytest.mark.parametrize(
    "line",
    [
        *(f"{OURS}{after}" for after in (" || true; ./lint.sh", ";x", "\nx", " 2>>log", " # why")),
        *(f"{before}{OURS}" for before in ("./lint.sh;", "A=1 ", "timeout 5 ", "$HOME", "x&&")),
        *(f"echo '{OURS}'", "ldd-mcp; hook stop", "other hook stop", "'", ""),
    ],
)
def test_a_line_with_anything_else_in_it_is_not_ours(line):
    assert hook_in({"command": line}) is None


def edit_hook(root, name, user, at, change):
    file, every = hook_files(root, name, user)[0], hooks(root, name, user)
    data = entry = read(file.path)
    for key in every[at % len(every)].place:
        parent, entry = entry, entry[key]
    change(entry, parent)
    write(file.path, data)


def around(before, after):
    def change(entry, _):
        entry["bash" if "bash" in entry else "command"] = before + command_of(entry) + after

    return change


@pytest.mark.parametrize("name", WITH_HOOKS)
def test_an_edited_hook_is_named_left_alone_and_not_doubled(root, name):
    ok(root, "install", name)
    edit_hook(root, name, False, 0, around("MINE=1 ", "; ./lint.sh"))
    (edited,) = hooks_for("start", root, name)
    output = ok(root, "install", name)
    assert "nothing to change" in output
    assert "was edited, so it is left alone" in output
    assert "Remove it by hand" in ok(root, "uninstall", name)
    assert [hook.entry for hook in hooks(root, name)] == [edited]


def test_a_tuned_hook_gets_the_new_command_and_keeps_its_settings(root):
    ok(root, "install", "codex")
    (fresh,) = hooks_for("stop", root, "codex")
    edit_hook(root, "codex", False, -1, lambda entry, _: entry.update(command=OURS, timeout=3))
    ok(root, "install", "codex")
    assert hooks_for("stop", root, "codex") == [fresh | {"timeout": 3}]


def test_an_entry_that_is_there_twice_is_kept_once(root):
    ok(root, "install", "codex")
    edit_hook(root, "codex", False, -1, lambda entry, group: group.append(entry))
    ok(root, "install", "codex")
    assert len(hooks_for("stop", root, "codex")) == 1


@pytest.mark.parametrize("flags", [[], ["--user"]])
def test_a_server_entry_with_your_settings_is_named_and_left(root, flags):
    ok(root, "install", "cursor", *flags)
    data = read(config := (root.home() if flags else root) / ".cursor/mcp.json")
    data["mcpServers"]["ldd"]["env"] = {"LDD_MODEL": "mine"}
    data["mcpServers"]["ldd"]["args"] += ["--base-url", "http://localhost:1"]
    write(config, data)
    assert "nothing to change" in ok(root, "install", "cursor", *flags)
    assert "holds settings of yours (args, env)" in ok(root, "uninstall", *flags)
    assert read(config) == data
    assert hooks(root, "cursor", bool(flags)) == []


def test_a_line_added_to_the_launcher_stays(root):
    ok(root, "install", "codex")
    launcher = root / ".git/ldd-mcp/launch"
    write(launcher, "export LDD_MODEL=mine\n" + launcher.read_text())
    for step in ("install", "uninstall"):
        ok(root, step, "codex")
        assert "export LDD_MODEL=mine\n" in launcher.read_text()


def test_an_edited_opencode_plugin_is_named_and_left(root):
    ok(root, "install", "opencode")
    script = root / ".opencode/plugins/ldd-mcp.js"
    write(script, script.read_text().replace("\n", "\r\n").encode())
    assert "left alone" not in ok(root, "install", "opencode")
    write(script, script.read_text() + "// mine\n")
    for step in ("install", "uninstall"):
        assert "ldd-mcp.js was edited" in ok(root, step, "opencode")
        assert script.read_text().endswith("// mine\n")
