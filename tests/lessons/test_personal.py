"""Personal lessons hold in every project of their user, and reach nobody else."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from ldd_mcp.lessons.sources import active_lessons
from ldd_mcp.project import find_project
from ldd_mcp.workspace import Workspace
from tests.support.client import cli, connect
from tests.support.lessons import MONEY, TRIGGER, recalled, record, run

RULE = "Never force a push: it loses other people's commits."
FORCE = {"on": "command", "when": "--force", "bad": "git push --force", "good": "git push"}


@pytest.fixture
def elsewhere(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    return tmp_path / "elsewhere"


def texts(root):
    return [(each.text, each.scope) for each in active_lessons(find_project(root))]


def user_file():
    return Path.home() / ".config" / "ldd-mcp" / "lessons.jsonl"


async def test_it_holds_in_another_project_and_writes_in_neither(workspace, root, elsewhere):
    async with connect(workspace) as agent:
        result = await agent.call("log_lesson", lesson=RULE, scope="user", topics=["push"], **FORCE)
    assert result["proven"]
    assert "all their projects" in result["next"]
    assert texts(elsewhere) == texts(root) == [(RULE, "user")]
    with Workspace(find_project(elsewhere)) as other:
        assert recalled(other, "Push the branch.") == [RULE]
    assert not (root / ".ldd").exists()
    assert list(elsewhere.iterdir()) == []
    assert user_file().stat().st_mode & 0o077 == 0


def test_it_enters_nothing_that_others_read(workspace, root):
    run(root, "add", RULE, "--user")
    record(workspace, MONEY)
    for words in (["export", "--lessons"], ["export"], ["backup"], ["report"]):
        assert cli(root, *words).exit_code == 0
    assert cli(root, "brief", "--write", root / "AGENTS.md").exit_code == 0
    assert "behind" not in cli(root, "lessons").stdout
    assert cli(root, "export", "--user", root / ".ldd" / "lessons.jsonl").exit_code == 1
    written = {path.name: path.read_bytes() for path in root.rglob("*") if path.is_file()}
    assert b"Decimal" in written["AGENTS.md"]
    assert [name for name, data in written.items() if b"force a push" in data] == []


async def test_a_shared_server_neither_tells_nor_takes_one(root):
    run(root, "add", RULE, "--user", "--topics", "push")
    with Workspace(find_project(root).without_personal()) as shared:
        assert recalled(shared, "Push the branch.") == []
        async with connect(shared) as agent:
            result = await agent.client.call_tool("log_lesson", {"lesson": MONEY, "scope": "user"})
    assert result.is_error
    assert "lessons add --user" in result.content[0].text


async def test_an_agent_that_repeats_or_corrects_one_keeps_it_personal(workspace, root):
    async with connect(workspace) as agent:
        first = await agent.call("log_lesson", lesson=RULE, scope="user")
        again = await agent.call("log_lesson", lesson=RULE, topics=["push"])
        await agent.call(
            "log_lesson", lesson="Force only with a lease.", replaces=again["lesson_id"]
        )
    assert again["lesson_id"] == first["lesson_id"]
    assert texts(root) == [("Force only with a lease.", "user")]


async def test_a_project_lesson_said_again_for_every_project_moves(workspace, root, elsewhere):
    async with connect(workspace) as agent:
        said = "in every repo, no force"
        first = await agent.call("log_lesson", lesson=RULE, said=said, **FORCE)
        assert 'scope="user"' in first["next"]
        await agent.call("log_lesson", lesson=RULE, scope="user")
    assert [(each["scope"], each["when"]) for each in run(root, "--all")] == [("user", "--force")]
    assert texts(elsewhere) == [(RULE, "user")]


async def test_a_rule_said_for_all_my_projects_is_personal_with_no_scope_given(
    workspace, elsewhere
):
    async with connect(workspace) as agent:
        await agent.call("log_lesson", lesson=RULE, said="In all my projects, never force a push")
        await agent.call("log_lesson", lesson="Use tabs.", said="In my project we use tabs")
    assert texts(elsewhere) == [(RULE, "user")]


async def test_a_rule_for_every_report_is_not_taken_for_one_for_every_repository(workspace):
    async with connect(workspace) as agent:
        result = await agent.call("log_lesson", lesson="Start the year in April in any report.")
    assert "scope" not in result["next"]


async def test_an_agent_cannot_change_one_that_blocks(workspace, root):
    options = [word for name, value in FORCE.items() for word in (f"--{name}", value)]
    block = run(root, "add", RULE, "--user", "--severity", "block", *options)
    async with connect(workspace) as agent:
        result = await agent.client.call_tool(
            "log_lesson", {"lesson": "Ok", "replaces": block["id"]}
        )
    assert result.is_error
    assert [each["severity"] for each in run(root)] == ["block"]


def test_it_is_edited_retired_moved_and_forgotten_like_any_other(root, elsewhere):
    id_ = run(root, "add", RULE, "--user")["id"]
    run(elsewhere, "edit", id_, "--topics", "push")
    run(elsewhere, "retire", id_)
    assert texts(root) == []
    assert run(root, "restore", id_)[0]["topics"] == ["push"]
    assert "personal" in cli(root, "show", id_).stdout
    assert list(elsewhere.iterdir()) == []
    moved = run(root, "edit", id_, "--scope", "project")
    assert (texts(root), texts(elsewhere)) == ([(RULE, "project")], [])
    back = run(root, "edit", moved["id"], "--user")
    assert [each["id"] for each in run(root, "--all")] == [id_] == [back["id"]]
    assert cli(elsewhere, "forget", id_).exit_code == 0
    assert (texts(root), user_file().read_text()) == ([], "")


def test_a_team_file_cannot_claim_a_line_for_the_user(root):
    (root / ".ldd").mkdir()
    line = {"lesson": MONEY, "scope": "user", "source": "user", **TRIGGER}
    (root / ".ldd" / "lessons.jsonl").write_text(json.dumps(line))
    assert texts(root) == [(MONEY, "project")]


def test_several_projects_write_at_once_and_none_is_lost(tmp_path, root):
    writers = []
    for writer in range(4):
        (folder := tmp_path / f"p{writer}").mkdir()
        lines = [json.dumps({"lesson": f"Rule {n} of writer {writer}."}) for n in range(10)]
        (folder / "new.jsonl").write_text("\n".join(lines))
        words = ["lessons", "add", "--user", "--from", "new.jsonl", "--json"]
        command = [sys.executable, "-m", "ldd_mcp", *words]
        writers.append(subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL))
    assert [each.wait() for each in writers] == [0] * 4
    assert len(texts(root)) == 40


def test_a_server_and_hooks_that_see_different_variables_agree(root, tmp_path, monkeypatch):
    id_ = run(root, "add", RULE, "--user")["id"]
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    run(root, "add", MONEY, "--user")
    run(root, "retire", id_)
    assert texts(root) == [(MONEY, "user")]
    assert MONEY in (tmp_path / "config" / "ldd-mcp" / "lessons.jsonl").read_text()


@pytest.mark.parametrize("command", ["export", "backup"])
def test_it_is_saved_when_asked_and_comes_back(root, tmp_path, command):
    run(root, "add", RULE, "--user", "--must-pass", "make lint")
    assert cli(root, command, "--user", tmp_path / "mine.jsonl").exit_code == 0
    user_file().unlink()
    (back,) = run(root, "add", "--user", "--from", tmp_path / "mine.jsonl")
    assert (back["text"], back["must_pass"], back["scope"]) == (RULE, "make lint", "user")


def test_hooks_of_this_project_alone_bring_the_command_for_all(root):
    assert cli(root, "install", "claude").exit_code == 0
    assert "install claude --user" in cli(root, "lessons", "add", RULE, "--user").stderr
    assert cli(root, "install", "claude", "--user").exit_code == 0
    assert "install" not in cli(root, "lessons", "add", MONEY, "--user").stderr
