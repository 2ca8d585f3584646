import re
import subprocess
from pathlib import Path

from tests.support.client import PROGRAM
from tests.support.project_files import tree

README = (Path(__file__).parents[2] / "README.md").read_text("utf-8")


def test_a_correction_is_told_at_the_next_mistake_and_a_fix_is_proven(root, monkeypatch):
    monkeypatch.setenv("LDD_HOOKS", "off")
    run = subprocess.run([*PROGRAM, "demo"], cwd=root, capture_output=True, text=True, check=True)
    rest = output = " ".join(run.stdout.split())
    beats = ("a script", "log_lesson", "new conversation", "tax.py:2", "fails", "fixed", "1 heeded")
    for beat in beats:
        assert beat in rest
        rest = rest.partition(beat)[2]
    assert tree(root) == tree(Path.home()) == {}
    for line in re.search(r"```text\n(.*?)```", README, re.DOTALL)[1].splitlines():
        assert " ".join(line.split()) in output
