import subprocess

from tests.faults import crowd


def test_sixteen_processes_open_one_new_store_and_lose_nothing(root):
    assert crowd.run("stampede", root, 16, 2) == 16 * 2 * 3
    assert subprocess.check_output(["git", "status", "--porcelain", "-uall"], cwd=root) == b""


def test_every_acknowledged_call_outlives_a_kill(root):
    assert crowd.run("kills", root, 12) > 0


def test_a_kill_while_the_store_is_made_leaves_one_that_works(tmp_path):
    assert crowd.run("births", tmp_path, 6) >= 6 * 3
