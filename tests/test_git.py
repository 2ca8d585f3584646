import pytest

from ldd_mcp import git
from tests.support.repository import commit, write


def test_head_and_prefix_are_none_where_there_is_none(root, tmp_path):
    assert (git.head(tmp_path), git.prefix(tmp_path), git.head(root)) == (None, None, None)
    made = commit(root, {"app/a": ""})
    assert (git.head(root), git.prefix(root), git.prefix(root / "app")) == (made, "", "app/")


def test_a_revision_is_never_read_as_an_option(root):
    commit(root)
    assert git.commit_id(root, "--all") is None


def test_files_are_listed_unless_ignored(root):
    commit(root, {"new\nline": "", ".gitignore": "*.log"})
    write(root, {"é b": "", "a.log": ""})
    assert sorted(git.list_files(root)) == [".gitignore", "new\nline", "é b"]


def test_a_command_that_hangs_is_ended_with_its_children(root):
    with pytest.raises(git.GitTimeout):
        git.run(root, "-c", "alias.hang=!sleep 600", "hang", timeout=0.1)


def test_a_failure_gives_gits_reason(root):
    with pytest.raises(git.GitError, match="nowhere"):
        git.run(root, "show", "nowhere")


def test_a_missing_git_is_named(root, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(git.GitError, match="not installed"):
        git.run(root, "status")
    assert git.head(root) is None
