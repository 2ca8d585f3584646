import subprocess

import pytest

from ldd_mcp.errors import LddError
from ldd_mcp.project import find_project
from ldd_mcp.workspace import Workspace
from tests.support.chains import finished, open_chain, primers
from tests.support.client import connect


def git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    command = ["git", "-C", folder, *identity, *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_the_flag_beats_the_variable_which_beats_the_search(root, tmp_path, monkeypatch):
    deep = root / "a" / "b"
    deep.mkdir(parents=True)
    monkeypatch.chdir(deep)
    assert find_project().root == root
    (root / "a" / ".ldd").mkdir()
    monkeypatch.setenv("LDD_PROJECT", "${CLAUDE_PROJECT_DIR}")
    assert find_project().store_path == root / "a" / ".ldd" / "memory.db"
    monkeypatch.setenv("LDD_PROJECT", str(tmp_path))
    assert find_project().root == tmp_path
    assert find_project(deep).root == deep


def test_a_project_that_is_not_there_is_refused(tmp_path):
    with pytest.raises(LddError, match="not a folder"):
        find_project(tmp_path / "typo")


async def test_worktrees_share_a_store_and_resolve_their_own_files(root, workspace, tmp_path):
    git(root, "commit", "--allow-empty", "-m", "start")
    linked = tmp_path / "linked"
    git(root, "worktree", "add", linked)
    thesis = "parse_date returns aware datetimes"
    async with connect(workspace) as agent:
        await finished(agent, False, thesis, lesson="parse_date returns naive ones.")
    with Workspace(find_project(start=linked)) as other:
        async with connect(other) as agent:
            assert await primers(agent, thesis, "lesson")
            chain_id = await open_chain(agent)
            (linked / "r.xml").write_text('<testsuite><testcase name="t"/></testsuite>')
            outcome = await agent.call("log_outcome", chain_id=chain_id, junit_report="r.xml")
    assert outcome["correct"]
    assert not (linked / ".ldd").exists()


def test_a_submodule_keeps_its_own_store(root):
    (root / ".git" / "modules" / "lib").mkdir(parents=True)
    (root / "lib").mkdir()
    (root / "lib" / ".git").write_text("gitdir: ../.git/modules/lib\n")
    assert find_project(start=root / "lib").folder == root / "lib" / ".ldd"


@pytest.mark.parametrize("theirs", [{}, {".gitignore": "*.tmp", "cot_traces.jsonl": "{}\n"}])
async def test_using_the_tools_leaves_git_status_clean(root, workspace, theirs):
    for name, text in theirs.items():
        (root / ".ldd").mkdir(exist_ok=True)
        (root / ".ldd" / name).write_text(text)
    git(root, "add", "-A")
    git(root, "commit", "--allow-empty", "-m", "start")
    async with connect(workspace) as agent:
        await finished(agent, False, lesson="Look first.")
        assert git(root, "status", "--porcelain") == ""
    (root / ".ldd" / "config.toml").write_text("")
    assert git(root, "status", "--porcelain", "-uall") == "?? .ldd/config.toml\n"


def test_an_ignore_file_whose_first_write_was_cut_short_leaves_git_status_clean(root):
    (root / ".ldd").mkdir()
    (root / ".ldd" / ".gitignore").touch()
    find_project(root).private_file("report.html").touch()
    assert git(root, "status", "--porcelain") == ""


@pytest.mark.parametrize("marker", [".ldd", ".git"])
@pytest.mark.parametrize("variable", ["HOME", "TMPDIR"])
def test_folders_below_home_or_temp_do_not_share_its_store(tmp_path, monkeypatch, variable, marker):
    monkeypatch.setenv(variable, str(tmp_path))
    for name in (marker, "a", "b/.ldd", "b/src"):
        (tmp_path / name).mkdir(parents=True)
    assert find_project(start=tmp_path).root == tmp_path
    assert find_project(start=tmp_path / "a").folder == tmp_path / "a" / ".ldd"
    assert find_project(start=tmp_path / "b" / "src").root == tmp_path / "b"


def test_a_repository_that_holds_the_temp_folder_is_still_a_project(root, monkeypatch):
    (root / "tmp").mkdir()
    (root / "src").mkdir()
    monkeypatch.setenv("TMPDIR", str(root / "tmp"))
    assert find_project(start=root / "src").root == root


@pytest.mark.parametrize("place", ["../linked", ".claude/worktrees/linked"])
def test_files_lead_to_a_worktree_made_after_the_project_was_found(root, place):
    project = find_project(root)
    (root / "both.py").touch()
    git(root, "add", "-A")
    git(root, "commit", "-m", "start")
    git(root, "worktree", "add", place)
    linked = (root / place).resolve()
    (linked / "new.py").touch()
    assert project.worktree_of("both.py") == project
    for name in (linked / "both.py", f"{place}/both.py", "new.py"):
        assert project.worktree_of(name) == find_project(linked)
    assert find_project(linked).worktree_of(root / "both.py") == project
    assert project.worktree_of(root.parent / "elsewhere.py") is None


def test_an_empty_folder_named_git_is_no_repository(tmp_path):
    (tmp_path / ".git").mkdir()
    (folder := tmp_path.resolve() / "app").mkdir()
    project = find_project(start=folder)
    assert (project.root, project.git_folder) == (folder, None)
