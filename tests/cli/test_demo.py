import subprocess

from tests.support.client import PROGRAM


def test_the_demo_fails_learns_is_warned_and_passes(root):
    run = subprocess.run([*PROGRAM, "demo"], cwd=root, capture_output=True, text=True, check=True)
    rest = " ".join(run.stdout.split())
    for beat in ("a script", "they FAIL", "Lesson: ", "reject", "they pass", "2 chains"):
        assert beat in rest
        rest = rest.partition(beat)[2]
    assert not (root / ".ldd").exists()
