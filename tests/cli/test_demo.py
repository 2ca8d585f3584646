import re
import subprocess
from pathlib import Path

from tests.support.client import PROGRAM

README = (Path(__file__).parents[2] / "README.md").read_text("utf-8")


def test_the_demo_fails_learns_is_warned_and_passes(root):
    run = subprocess.run([*PROGRAM, "demo"], cwd=root, capture_output=True, text=True, check=True)
    rest = " ".join(run.stdout.split())
    for beat in ("a script", "they FAIL", "Lesson: ", "reject", "they pass", "2 chains"):
        assert beat in rest
        rest = rest.partition(beat)[2]
    for line in re.search(r"```text\n(.*?)```", README, re.DOTALL)[1].splitlines():
        assert " ".join(line.split()) in " ".join(run.stdout.split())
    assert not (root / ".ldd").exists()
