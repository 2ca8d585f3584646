from ldd_mcp.runs import checkout
from tests.support.runs import commit, git


def test_the_checkout_is_read_as_git_reads_it(root, tmp_path):
    commit(root)
    head, linked = git(root, "rev-parse", "HEAD"), tmp_path / "linked"
    git(root, "worktree", "add", "-q", "-b", "fix/x", linked)
    assert (checkout.branch(linked), checkout.commit(linked)) == ("fix/x", head)
    git(root, "pack-refs", "--all")
    assert (checkout.branch(root), checkout.commit(root)) == ("main", head)
    git(root, "checkout", "-q", "--detach")
    assert (checkout.branch(root), checkout.commit(root)) == (None, head)
