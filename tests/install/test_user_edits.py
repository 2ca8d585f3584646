"""Whatever a user adds to our entries outlasts `install` and `uninstall`."""

import json
import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldd_mcp.install.hook_line import parse_hook_line
from tests.install.setups import WITH_HOOKS, command_of, hook_files, hooks, hooks_for, ok
from tests.support.project_files import read, write

OURS = "/opt/venv/bin/python -E -P -m ldd_mcp hook stop"


@pytest.mark.parametrize(
    ("line", "rest"),
    [
        (f"{OURS} || true", ""),
        (f"{OURS} || true; ./lint.sh", "./lint.sh"),
        (f"{OURS} --client codex && ./lint.sh 'a; b'", "./lint.sh 'a; b'"),
        (f"./lint.sh; {OURS} || true", "./lint.sh"),
        (f"cd x && {OURS}\n./lint.sh", "cd x && ./lint.sh"),
        ("'/my apps/ldd-mcp' hook stop --client=gemini;./lint.sh", "./lint.sh"),
        (f"{OURS} | tee log", None),
        (f"{OURS} 2>>log || true", None),
        (f"LDD_HOOKS=debug {OURS}", None),
        (f"timeout 5 {OURS}; ./lint.sh", None),
        (f"./lint.sh || {OURS}", None),
    ],
)
def test_our_command_is_cut_out_only_where_the_rest_can_stand_alone(line, rest):
    assert parse_hook_line(line).without_ours() == rest


@pytest.mark.parametrize("line", [f"echo '{OURS}'", "ldd-mcp; hook stop", "other hook stop", "'"])
def test_a_line_that_only_mentions_us_is_not_ours(line):
    assert parse_hook_line(line) is None


@given(
    st.lists(st.sampled_from([*"'\"\\;&|() \n$", OURS, "ldd-mcp", " hook ", "stop", "--client"]))
)
def test_any_line_is_split_without_losing_text_around_ours(pieces):
    line = "".join(pieces)
    if found := parse_hook_line(line):
        assert line.startswith(found.before)
        assert line.endswith(found.after)
        assert "hook" in line[len(found.before) : len(line) - len(found.after)]


def edit_hook(root, name, user, at, change):
    file, every = hook_files(root, name, user)[0], hooks(root, name, user)
    data = entry = read(file.path)
    for key in every[at % len(every)].place:
        parent, entry = entry, entry[key]
    change(entry, parent)
    write(file.path, data)


def around(before, after):
    def change(entry, _):
        entry["command"] = before + command_of(entry) + after
        entry.pop("args", None)

    return change


IN_PLACE = [
    *(around("", after) for after in ("; ./MINE.sh", " && ./MINE.sh", " | tee MINE", " 2>>MINE")),
    *(around(before, "") for before in ("./MINE.sh; ", "MINE=1 ", "nice -n MINE ")),
    lambda entry, _: entry.update(command=entry["command"] + "; ./MINE.sh"),
    lambda _, siblings: siblings.append({"type": "command", "command": "./MINE.sh"}),
]


def tune(entry, _):
    entry["statusMessage"] = "MINE"


@settings(max_examples=20)
@given(
    name=st.sampled_from(WITH_HOOKS),
    at=st.integers(0, 6),
    change=st.sampled_from([*IN_PLACE, tune]),
    steps=st.lists(st.sampled_from(["install", "uninstall"]), min_size=1, max_size=3),
)
def test_an_edit_to_a_hook_is_kept_and_no_hook_is_doubled(
    tmp_path_factory, name, at, change, steps
):
    root = tmp_path_factory.mktemp("project")
    subprocess.run(["git", "init", "-q", root], check=True)
    ok(root, "install", name)
    count = len(hooks(root, name))
    edit_hook(root, name, False, at, change)
    for number, step in enumerate(steps, 1):
        ok(root, step, name)
        entries = [hook.entry for hook in hooks(root, name)]
        if change is tune and "uninstall" in steps[:number]:
            (saved,) = (root / ".git").glob("ldd-mcp-removed-*")
            assert "MINE" in saved.read_text()
        else:
            assert json.dumps(entries).count("MINE") == 1
        ours = [e for e in entries if parse_hook_line(command_of(e))]
        assert len(ours) == count if step == "install" else len(ours) <= 1


def test_a_command_appended_to_our_hook_is_all_that_uninstall_leaves(root):
    ok(root, "install", "codex")
    edit_hook(root, "codex", False, -1, around("", "; ./lint.sh"))
    assert "nothing to change" in ok(root, "install", "codex")
    ok(root, "uninstall")
    assert [hook.entry["command"] for hook in hooks(root, "codex")] == ["./lint.sh"]


def test_a_hook_that_cannot_be_taken_apart_is_left_and_named(root):
    ok(root, "install", "codex")
    edit_hook(root, "codex", False, -1, around("", " | tee log"))
    assert "Stop hook in .codex/hooks.json was edited" in ok(root, "uninstall")
    assert len(hooks_for("stop", root, "codex")) == 1


def test_of_two_entries_for_one_event_the_edited_one_stays(root):
    ok(root, "install", "codex")
    edit_hook(root, "codex", False, -1, lambda entry, group: group.append(entry | {"timeout": 3}))
    ok(root, "install", "codex")
    assert [entry["timeout"] for entry in hooks_for("stop", root, "codex")] == [3]


@pytest.mark.parametrize("flags", [[], ["--user"]])
def test_settings_in_our_server_s_entry_are_put_aside_and_not_lost(root, flags):
    ok(root, "install", "cursor", *flags)
    base = root.home() if flags else root
    data = read(config := base / ".cursor/mcp.json")
    data["mcpServers"]["ldd"]["env"] = {"LDD_MODEL": "mine"}
    data["mcpServers"]["ldd"]["args"] += ["--base-url", "http://localhost:1"]
    write(config, data)
    assert "nothing to change" in ok(root, "install", "cursor", *flags)
    saved = base / re.search(r"kept in (?:~/)?(\S+)\.", ok(root, "uninstall", *flags))[1]
    assert not config.exists()
    assert read(saved) == [data["mcpServers"]]
    assert saved.stat().st_mode & 0o777 == 0o600


def test_a_line_added_to_the_launcher_stays(root):
    ok(root, "install", "codex")
    launcher = root / ".git/ldd-mcp/launch"
    write(launcher, "export LDD_MODEL=mine\n" + launcher.read_text())
    for step in ("install", "uninstall"):
        ok(root, step, "codex")
        assert "export LDD_MODEL=mine\n" in launcher.read_text()
