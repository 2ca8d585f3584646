"""Requirements and globs, as people give them."""

import pytest

from tests.support.client import cli, connect
from tests.support.lessons import run

RULE = "Keep the web client in step."


async def test_a_requirement_needs_no_examples_and_the_brief_says_what_it_asks(workspace, root):
    async with connect(workspace) as agent:
        result = await agent.call(
            "log_lesson", lesson=RULE, paths=["api/*"], must_pass="make lint", before="push"
        )
    assert "note" not in result
    blocked = run(
        root, "edit", result["lesson_id"], "--also-change", "web/*", "--severity", "block"
    )
    assert (blocked["severity"], blocked["also_change"]) == ("block", ["web/*"])
    terms = "(only in “api/*”; before you push, pass “make lint” and also change “web/*”)"
    assert terms in cli(root, "brief").stdout
    assert "Must pass: `make lint`" in cli(root, "show", blocked["id"]).stdout


def test_clearing_what_is_required_clears_when_it_is_due(root):
    id_ = run(root, "add", RULE, "--must-pass", "make", "--before", "stop")["id"]
    assert run(root, "edit", id_, "--must-pass", "")["before"] == "commit"


@pytest.mark.parametrize(
    ("options", "field"),
    [
        (["--before", "push"], "before"),
        (["--must-pass", "make", "--on", "command", "--when", "x", "--bad", "x"], "on"),
        (["--must-pass", "make", "--when", "("], "when"),
        (["--must-pass", "deploy --token ghp_" + "a1" * 18], "must_pass"),
        (["--also-change", "../other/*"], "also_change"),
        (["--paths", "!/somewhere/else/*"], "paths"),
    ],
)
def test_what_makes_no_sense_is_refused(root, options, field):
    result = cli(root, "lessons", "add", RULE, *options)
    assert (result.exit_code, f"{field}: " in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("a/*,b/*", ["a/*", "b/*"]),
        ("*.py, !tests/*", ["*.py", "!tests/*"]),
        ("src,lib", ["src", "lib"]),
        ("a.py,b/c.py", ["a.py", "b/c.py"]),
        ("src/*.{ts,tsx},lib/*", ["src/*.{ts,tsx}", "lib/*"]),
        ("docs/a,b.md", ["docs/a,b.md"]),
        ("!./old/*", ["!old/*"]),
    ],
)
def test_globs_in_one_text_are_read_as_meant(root, typed, stored):
    assert run(root, "add", RULE, "--paths", typed)["paths"] == stored


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("src/*.ts", "web/src/*.ts"),
        ("!src/*.ts", "!web/src/*.ts"),
        ("src/*.py", "src/*.py"),
        ("*.ts", "*.ts"),
        ("web/src/*", "web/src/*"),
        ("./*.ts", "web/*.ts"),
        ("../src/*", "src/*"),
        ("empty/*.ts", "web/empty/*.ts"),
    ],
)
def test_a_glob_typed_in_a_subfolder_is_read_as_meant(root, monkeypatch, typed, stored):
    for name in ("src/a.py", "web/src/b.ts", "web/empty/keep"):
        (root / name).parent.mkdir(parents=True)
        (root / name).write_text("")
    monkeypatch.chdir(root / "web")
    assert run(root, "add", RULE, "--paths", typed)["paths"] == [stored]


def test_the_json_that_lessons_prints_can_be_added_elsewhere(root, tmp_path):
    run(root, "add", RULE, "--also-change", "web/*")
    (tmp_path / "all.json").write_text(cli(root, "lessons", "--json").stdout)
    (other := tmp_path / "other").mkdir()
    (added,) = run(other, "add", "--from", tmp_path / "all.json")
    assert (added["text"], added["also_change"]) == (RULE, ["web/*"])
