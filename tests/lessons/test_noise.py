"""Triggers are tried on the project's history, and the noisy ones are named."""

import json
import shlex
import subprocess

import pytest

from ldd_mcp.diff import changes
from tests.support.client import cli
from tests.support.lessons import MONEY, TRIGGER, record, run


@pytest.fixture
def history(root):
    """Of 24 commits, six call `float` in tests, and one elsewhere."""
    script = ""
    for n in range(24):
        path = f"tests/test_{n}.py" if n % 4 == 0 else f"shop/m{n}.py"
        text = f"x = float(y{n})\n" if n % 4 == 0 or n == 1 else f"x = call{n}()\n"
        script += f"commit refs/heads/main\ncommitter t <t@example.com> {10**9 + n} +0000\n"
        script += f"data 1\nc\nM 644 inline {path}\ndata {len(text)}\n{text}\n"
    subprocess.run(["git", "-C", root, "fast-import", "--quiet"], input=script.encode(), check=True)
    subprocess.run(["git", "-C", root, "reset", "-q", "--hard"], check=True)


def test_lessons_names_the_noisiest_with_a_command_that_narrows_it(workspace, root, history):
    noisy = record(workspace, MONEY, **TRIGGER)
    record(workspace, "Never eval.", when=r"eval\(", bad="eval(x)", good="x")
    section = cli(root, "lessons").stdout.partition("Noisiest:\n")[2].partition("\n\n")[0]
    heading, line, command = map(str.strip, section.splitlines())
    assert heading.startswith(f"{noisy.id}: It would have fired on ")
    assert "float(y" in line
    assert cli(root, *shlex.split(command)[1:]).exit_code == 0
    assert "Noisiest" not in cli(root, "lessons").stdout
    assert ["!tests/*"] in [each["paths"] for each in run(root)]


def test_one_trigger_is_shown_its_past_lines_and_what_it_reads(root, history):
    options = [word for name, value in TRIGGER.items() for word in (f"--{name}", value)]
    told = run(root, "add", MONEY, *options)
    assert (told["reads"], len(told["past"])) == ("code", 3)
    assert "Reads: code" in cli(root, "lessons").stdout


def test_every_trigger_of_a_long_file_is_tried_with_progress(root, history, tmp_path):
    lines = [
        {"lesson": f"Avoid call {n}.", "when": rf"call{n}\(", "bad": f"call{n}()", "good": "x"}
        for n in range(48)
    ]
    (tmp_path / "new.jsonl").write_text("\n".join(map(json.dumps, lines)))
    result = cli(root, "lessons", "add", "--from", tmp_path / "new.jsonl")
    assert result.stdout.count("It would have fired") == 17
    assert "31 triggers fired on none" in result.stdout
    assert "Tried the triggers on" in result.stderr


def test_a_trial_that_stops_early_says_so(root, history, monkeypatch):
    whole = changes.in_commits
    monkeypatch.setattr(
        changes, "in_commits", lambda root, commits, **more: whole(root, commits[:5], **more)
    )
    result = cli(root, "lessons", "add", "--from=-", input=json.dumps({"lesson": MONEY, **TRIGGER}))
    assert "Stopped after the newest 5 commits" in result.stderr
