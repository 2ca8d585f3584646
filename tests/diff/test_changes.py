import os

import pytest

from ldd_mcp import git as our_git
from ldd_mcp.diff import changes
from tests.support.repository import added, commit, git, write

BODY = "".join(f"line {n}\n" for n in range(10))


def uncommitted(root):
    return added(changes.since(root, our_git.head(root)))


def test_before_the_first_commit_every_file_is_new(root):
    write(
        root, {"staged": "a\n", "new": "\ufeffb\r\n", "ignored": "c", ".git/info/exclude": "ign*"}
    )
    git(root, "add", "staged")
    assert uncommitted(root) == {"staged": [(1, "a")], "new": [(1, "b")]}
    assert added(changes.staged(root)) == {"staged": [(1, "a")]}


@pytest.mark.parametrize("tell_git", [True, False])
def test_a_moved_file_adds_only_its_new_lines(root, tell_git):
    commit(root, {"old.py": BODY})
    (root / "old.py").unlink()
    write(root, {"new.py": f"{BODY}added\n", "other.py": "line 1\nunrelated\n"})
    if tell_git:
        git(root, "add", "-A")
    found = uncommitted(root)
    assert found["new.py"] == [(11, "added")]
    assert found["other.py"] == [(1, "line 1"), (2, "unrelated")]


def test_the_users_settings_change_nothing_and_run_nothing(root):
    first = commit(root, {"é.py": "a\n\nb\n", ".gitattributes": "*.py diff=odd\n"})
    second = commit(root, {"é.py": "a\n\nb\nc\n"})
    write(root, {"é.py": "a\n\nb\nc\nd\n"})
    git(root, "add", "-A")
    for setting in (
        *("diff.noprefix=true", "diff.mnemonicPrefix=true", "color.ui=always", "diff.context=9"),
        *("diff.relative=true", "core.quotePath=false", "format.pretty=oneline", "log.showRoot=no"),
        *("diff.external=touch ran", "diff.odd.textconv=touch ran", "core.fsmonitor=touch ran"),
        *("log.decorate=full", "diff.suppressBlankEmpty=true", "i18n.logOutputEncoding=UTF-16"),
    ):
        git(root, "config", *setting.split("="))
    assert uncommitted(root) == added(changes.staged(root)) == {"é.py": [(5, "d")]}
    history = [(id_, c.path) for id_, its in changes.in_commits(root, [second, first]) for c in its]
    assert history == [(second, "é.py"), (first, ".gitattributes"), (first, "é.py")]
    assert not (root / "ran").exists()


def test_a_touched_file_is_no_change_and_the_index_is_not_rewritten(root):
    commit(root, {"a": "a\n", "image": b"\0"})
    index = (root / ".git" / "index").read_bytes()
    for name in ("a", "image"):
        os.utime(root / name, (1, 1))
    assert uncommitted(root) == {}
    assert (root / ".git" / "index").read_bytes() == index


def test_a_project_in_a_subfolder_sees_its_own_files_even_from_a_git_hook(root, monkeypatch):
    commit(root, {"app/a": "", "b": ""})
    write(root, {"app/a": "x\n", "app/new": "y\n", "b": "z\n", "c": "z\n"})
    git(root, "add", "-u")
    monkeypatch.setenv("GIT_DIR", str(root / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", ".git/index")
    assert uncommitted(root / "app") == {"a": [(1, "x")], "new": [(1, "y")]}
    assert added(changes.staged(root / "app")) == {"a": [(1, "x")]}


def test_links_binaries_and_other_repositories_add_no_lines(root, tmp_path):
    for name in ("submodule", "nested"):
        git(root, "init", "-q", name)
        commit(root / name, {"a": "a\n"})
    git(root, "add", "submodule")
    write(tmp_path, {"secret": "x\n", "project/image": b"a\n\0"})
    (root / "link").symlink_to(tmp_path / "secret")
    assert uncommitted(root) == {"image": [], "link": []}


def test_each_source_gives_its_own_version_of_the_whole_text(root):
    first = commit(root, {"app/a": BODY})
    git(root, "mv", "app/a", "app/b")
    second = commit(root, {"app/b": f"{BODY}committed\n", "outside": "x\n"})
    write(root, {"app/b": "staged\n"})
    git(root, "add", "-A")
    write(root, {"app/b": "saved\n"})
    app = root / "app"
    (moved,) = changes.between(app, first, second)
    assert (moved.path, moved.moved_from, moved.added) == ("b", "a", [(11, "committed")])
    assert moved.text() == f"{BODY}committed\n"
    assert [each.text() for each in changes.staged(app)] == ["staged\n"]
    assert [each.text() for each in changes.since(app, second)] == ["saved\n"]


def test_new_files_are_read_without_writing_to_the_repository(root, tmp_path):
    commit(root, {"a": "a\n"})
    git(root, "worktree", "add", "-q", str(tmp_path / "other"))
    write(tmp_path / "other", {"new": "b\n", "empty": ""})
    before = {path: path.read_bytes() for path in (root / ".git").rglob("*") if path.is_file()}
    assert uncommitted(tmp_path / "other") == {"new": [(1, "b")], "empty": []}
    assert before == {p: p.read_bytes() for p in (root / ".git").rglob("*") if p.is_file()}


def test_a_name_that_is_not_utf8_is_kept(root):
    name = os.fsdecode(b"caf\xe9.py")
    write(root, {name: b"caf\xe9\n"})
    untracked = uncommitted(root)
    git(root, "add", "-A")
    assert untracked == uncommitted(root) == {name: [(1, "café")]}
