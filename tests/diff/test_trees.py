"""A tree's id follows content, and nothing else."""

import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldd_mcp.diff import trees
from ldd_mcp.diff.trees import Trees
from ldd_mcp.git import GitError
from tests.support.runs import commit, git


def tree_id(root):
    return Trees(root).now().id


def write(name, text="new"):
    def change(root):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())

    return change


def edit_unchecked(root):
    git(root, "update-index", "--assume-unchanged", "a.txt")
    write("a.txt")(root)


CHANGES = {
    "edit": write("a.txt", "two"),
    "new file": write("sub/b.txt"),
    "odd name": write('-a\tb\n"é.txt'),
    "name that is not UTF-8": write(os.fsdecode(b"\xff.txt")),
    "deletion": lambda root: (root / "a.txt").unlink(),
    "rename": lambda root: (root / "a.txt").rename(root / "b.txt"),
    "folder for a file": lambda root: ((root / "a.txt").unlink(), write("a.txt/b")(root)),
    "mode": lambda root: (root / "a.txt").chmod(0o755),
    "link": lambda root: (root / "link").symlink_to("./nowhere/"),
    "converted line ends": write("b.txt", "x\r\ny\r\n"),
    "file that git was told not to check": edit_unchecked,
}


@pytest.fixture
def project(root):
    commit(root, {"a.txt": "one", ".gitignore": "build/\n", ".gitattributes": "*.txt text\n"})
    return root


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_counts_and_adding_or_committing_it_does_not(project, change):
    before = tree_id(project)
    change(project)
    changed = tree_id(project)
    git(project, "add", "-A")
    added = tree_id(project)
    commit(project)
    assert before != changed == added == tree_id(project)


@pytest.mark.parametrize("name", ["build/x", ".ldd/lessons.jsonl", "p/__pycache__/a.pyc", "a.txt"])
def test_ignored_files_caches_and_a_rewrite_do_not_count(project, name):
    before = tree_id(project)
    write(name, "one")(project)
    assert tree_id(project) == before
    commit(project)
    assert tree_id(project) == before


def test_nothing_is_written(project):
    write("a.txt", "two")(project)
    write("b.txt")(project)

    def state():
        return {path: path.is_file() and path.read_bytes() for path in project.rglob("*")}

    before = state()
    tree_id(project)
    assert state() == before


def test_a_nested_repository_counts_and_a_nested_worktree_does_not(project):
    git(project, "init", "-q", "inner")
    commit(project / "inner", {"lib.txt": "one"})
    before = tree_id(project)
    commit(project)
    git(project, "worktree", "add", "-q", "trees/other")
    assert tree_id(project) == before
    write("inner/lib.txt")(project)
    assert tree_id(project) != before


def test_a_project_that_an_outer_repository_ignores_is_outside_git(project):
    write("build/app/main.py")(project)
    write("app/main.py")(project)
    assert Trees.of(project / "build/app") is None
    assert Trees.of(project / "app").top == project
    git(project, "add", "-f", "build")
    assert Trees.of(project / "build/app").top == project


MOVES = st.tuples(st.sampled_from("abc"), st.sampled_from(["1", "2", "delete", "add", "commit"]))


@settings(max_examples=8)
@given(st.lists(MOVES, min_size=6, max_size=12))
def test_tree_ids_are_equal_exactly_when_the_files_are(tmp_path_factory, moves):
    root = tmp_path_factory.mktemp("random")
    git(root, "init", "-q")
    seen = set()
    for name, move in moves:
        if move == "add":
            git(root, "add", "-A")
        elif move == "commit":
            commit(root)
        elif move == "delete":
            (root / name).unlink(missing_ok=True)
        else:
            (root / name).write_text(move)
        files = frozenset((path.name, path.read_text()) for path in root.glob("[abc]"))
        seen.add((files, tree_id(root)))
    assert len(seen) == len(dict(seen)) == len({value for _, value in seen})


def changed(project, change):
    before = tree_id(project)
    change(project)
    return sorted(Trees(project).changes(before, tree_id(project)))


def cache():
    return trees.cache_folder() / "trees"


def test_the_id_is_the_one_that_git_would_commit(project):
    write("sub/b.txt")(project)
    found = Trees(project).now()
    commit(project)
    assert (found.id, found.untracked) == (git(project, "rev-parse", "HEAD^{tree}"), {"sub/b.txt"})
    assert Trees(project).without(found.id, ["sub/b.txt"]) == git(project, "rev-parse", "@~^{tree}")


def test_one_git_is_started_when_nothing_changed(project, monkeypatch):
    write("b.txt")(project)
    time.sleep(0.05)
    before, started, start = tree_id(project), [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(a) or start(*a, **k))
    assert (tree_id(project), len(started)) == (before, 1)


def test_a_file_that_becomes_ignored_leaves_the_tree(project):
    write("out.log")(project)
    assert changed(project, write(".git/info/exclude", "*.log")) == ["out.log"]


def test_a_nested_repository_with_no_commit_can_come_and_go(project):
    git(project, "init", "-q", "inner")
    assert changed(project, write("inner/a/lib.txt")) == ["inner/a/lib.txt"]
    commit(project / "inner", {"b.txt": "b"})
    assert Trees(project).git("show", f"{tree_id(project)}:inner/b.txt") == b"b"
    gone = changed(project, lambda root: shutil.rmtree(root / "inner"))
    assert gone == ["inner/a/lib.txt", "inner/b.txt"]


def test_a_linked_worktree_in_conflict_is_read_as_it_stands(project, tmp_path):
    linked = tmp_path / "li:nked"
    git(project, "worktree", "add", "-q", "-b", "other", linked)
    commit(project, {"a.txt": "main"})
    commit(linked, {"a.txt": "other"})
    with pytest.raises(subprocess.CalledProcessError):
        git(linked, "merge", "main")
    assert b"<<<<" in Trees(linked).git("show", f"{tree_id(linked)}:a.txt")


def test_a_folder_that_became_a_link_is_not_followed(project, tmp_path):
    commit(project, {"lib/a": "one"})
    write("elsewhere/a", "two")(tmp_path)
    shutil.rmtree(project / "lib")
    (project / "lib").symlink_to(tmp_path / "elsewhere")
    assert "lib/a" not in Trees(project).entries(tree_id(project))


@pytest.mark.parametrize("kind", ["huge", "unreadable"])
def test_a_file_that_is_not_copied_still_counts(project, monkeypatch, kind):
    if kind == "huge":
        monkeypatch.setattr(trees, "MAX_FILE_BYTES", 2)
    else:
        monkeypatch.setattr(os, "access", lambda *_: False)
    assert changed(project, write("data", "first")) == ["data"]
    assert changed(project, write("data", "the second")) == ["data"]
    with pytest.raises(GitError):
        Trees(project).git("cat-file", "blob", f"{tree_id(project)}:data")


def test_too_much_untracked_content_is_refused(project, monkeypatch):
    monkeypatch.setattr(trees, "MAX_UNCOMMITTED_FILES", 0)
    write("b.txt")(project)
    with pytest.raises(GitError, match="ignore"):
        tree_id(project)


def test_copies_are_private_and_a_deleted_cache_is_made_again(project):
    write("secret")(project)
    before = tree_id(project)
    assert cache().stat().st_mode & 0o077 == 0
    shutil.rmtree(cache())
    assert Trees(project).git("show", f"{tree_id(project)}:secret") == b"new"
    assert tree_id(project) == before


def test_a_cache_that_cannot_be_written_is_done_without(project, tmp_path, monkeypatch):
    before = tree_id(project)
    monkeypatch.setenv("XDG_CACHE_HOME", str(project / "a.txt"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert tree_id(project) == before


def test_parallel_callers_agree(project):
    for text in ("one", "three"):
        write("b.txt", text)(project)
        with ThreadPoolExecutor(6) as pool:
            assert len(set(pool.map(tree_id, [project] * 6))) == 1


def test_pruning_drops_only_trees_that_are_not_in_use(project):
    made = {}
    for text in ("idle", "in use"):
        write("b.txt", text)(project)
        made[text] = tree_id(project)
    for path in cache().rglob("*"):
        os.utime(path, (0, 0))
    Trees(project).keep(made["in use"])
    write("b.txt", "newest")(project)
    tree_id(project)
    assert Trees(project).git("show", f"{made['in use']}:b.txt") == b"in use"
    with pytest.raises(GitError):
        Trees(project).git("show", f"{made['idle']}:b.txt")
