"""The fingerprint follows content, and nothing else."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldd_mcp.runs import checkout, content
from tests.support.runs import commit, git


def fingerprint(root):
    return content.snapshot(root).fingerprint()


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
    before = fingerprint(project)
    change(project)
    changed = fingerprint(project)
    git(project, "add", "-A")
    added = fingerprint(project)
    commit(project)
    assert before != changed == added == fingerprint(project)


@pytest.mark.parametrize("name", ["build/x", ".ldd/lessons.jsonl", "p/__pycache__/a.pyc", "a.txt"])
def test_ignored_files_caches_and_a_rewrite_do_not_count(project, name):
    before = fingerprint(project)
    write(name, "one")(project)
    assert fingerprint(project) == before
    commit(project)
    assert fingerprint(project) == before


def test_nothing_is_written(project):
    write("a.txt", "two")(project)
    write("b.txt")(project)

    def state():
        return {path: path.stat().st_mtime_ns for path in project.rglob("*")}

    before = state()
    fingerprint(project)
    assert state() == before


def test_a_nested_repository_counts_and_a_nested_worktree_does_not(project):
    git(project, "init", "-q", "inner")
    commit(project / "inner", {"lib.txt": "one"})
    before = fingerprint(project)
    commit(project)
    git(project, "worktree", "add", "-q", "trees/other")
    assert fingerprint(project) == before
    write("inner/lib.txt")(project)
    assert fingerprint(project) != before


def test_a_project_that_an_outer_repository_ignores_is_outside_git(project):
    write("build/app/main.py")(project)
    assert content.work_tree_of(project / "build/app") is None


def test_the_checkout_is_read_as_git_reads_it(project, tmp_path):
    head, linked = git(project, "rev-parse", "HEAD"), tmp_path / "linked"
    git(project, "worktree", "add", "-q", "-b", "fix/x", linked)
    assert (checkout.branch(linked), checkout.commit(linked)) == ("fix/x", head)
    git(project, "pack-refs", "--all")
    assert (checkout.branch(project), checkout.commit(project)) == ("main", head)
    git(project, "checkout", "-q", "--detach")
    assert (checkout.branch(project), checkout.commit(project)) == (None, head)


MOVES = st.tuples(st.sampled_from("abc"), st.sampled_from(["1", "2", "delete", "add", "commit"]))


@settings(max_examples=8)
@given(st.lists(MOVES, min_size=6, max_size=12))
def test_fingerprints_are_equal_exactly_when_the_files_are(tmp_path_factory, moves):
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
        seen.add((files, fingerprint(root)))
    assert len(seen) == len(dict(seen)) == len({value for _, value in seen})
