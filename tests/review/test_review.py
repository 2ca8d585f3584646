import json

import pytest
from click.testing import CliRunner

from ldd_mcp.cli.root import root as program
from tests.support.repository import commit, git, write
from tests.support.triggers import BAIT, RUNAWAY

WARN, BLOCK = "l_aaaaaa", "l_bbbbbb"
LESSONS = [
    {"id": WARN, "lesson": "Prices are Decimal.", "when": r"float\(", "bad": "float(a)"},
    {"id": BLOCK, "lesson": "No eval: 100% of it\n::error::is unsafe.", "when": r"eval\(x\)$"}
    | {"bad": "eval(x)", "good": "int(x)", "proven": True, "severity": "block"},
]


def share(folder, lessons=LESSONS):
    write(folder, {".ldd/lessons.jsonl": "".join(json.dumps(each) + "\n" for each in lessons)})


def review(folder, *words, stdin=None):
    return CliRunner().invoke(program, ["review", "--project", str(folder), *words], input=stdin)


def places(folder, *words, stdin=None):
    result = review(folder, "--format", "json", *words, stdin=stdin)
    return [(each["path"], each["line"]) for each in json.loads(result.stdout)["findings"]]


@pytest.fixture
def project(root):
    share(root)
    commit(root, {"old.py": "float(old)\n"})
    return root


def test_a_finding_that_warns_passes_unless_strict(project):
    assert review(project, "--strict").exit_code == 0
    write(project, {"old.py": "float(old)\nfloat(new)\n"})
    result = review(project, "--format", "json")
    finding = {"lesson_id": WARN, "path": "old.py", "line": 2, "severity": "warn"}
    assert json.loads(result.stdout) == {"findings": [finding | {"lesson": "Prices are Decimal."}]}
    assert (result.exit_code, review(project, "--strict").exit_code) == (0, 1)
    assert [path.name for path in (project / ".ldd").iterdir()] == ["lessons.jsonl"]


def test_a_finding_that_blocks_fails_until_it_is_allowed(project):
    write(project, {"a.py": f"eval(x)\r\nfloat(x)  # ldd: allow {WARN}\r\n"})
    assert (places(project), review(project).exit_code) == ([("a.py", 1)], 1)
    write(project, {"a.py": f"/* ldd: allow {BLOCK} */ eval(x)\n"})
    assert (places(project), review(project).exit_code) == ([], 0)


def test_the_team_file_does_not_fire_its_own_triggers(root):
    share(root)
    write(root, {"a.py": "float(a)"})
    assert places(root) == [("a.py", 1)]


def test_staged_reads_the_index_and_not_the_work_tree(project):
    write(project, {"a.py": "float(a)\n"})
    git(project, "add", "a.py")
    write(project, {"a.py": "mended\n", "b.py": "float(b)\n"})
    assert places(project, "--staged") == [("a.py", 1)]


def test_base_leaves_out_what_the_other_branch_changed(project):
    git(project, "branch", "feature")
    commit(project, {"old.py": "mended\n", "theirs.py": "float(t)\n"})
    git(project, "checkout", "-q", "feature")
    commit(project, {"ours.py": "float(o)\n"})
    write(project, {"pending.py": "float(p)\n"})
    assert places(project, "--base", "main") == [("ours.py", 1), ("pending.py", 1)]


def test_a_shallow_clone_is_told_how_to_get_its_base(project, tmp_path):
    git(project, "branch", "base")
    commit(project)
    git(tmp_path, "clone", "-q", "--depth=1", "--no-single-branch", project.as_uri(), "clone")
    result = review(tmp_path / "clone", "--base", "origin/base")
    assert result.exit_code == 2
    assert "--unshallow" in result.stderr
    assert review(tmp_path / "clone").exit_code == 0


def test_outside_git_only_a_diff_can_be_reviewed(tmp_path):
    share(tmp_path)
    diff = "--- /dev/null\n+++ b/a.py\n@@ -0,0 +1 @@\n+float(a)\n"
    write(tmp_path, {"change.diff": diff})
    assert places(tmp_path, "--diff", "-", stdin=diff) == [("a.py", 1)]
    assert places(tmp_path, "--diff", str(tmp_path / "change.diff")) == [("a.py", 1)]
    assert places(tmp_path, "--diff", "-", stdin="") == []
    result = review(tmp_path)
    assert result.exit_code == 2
    assert "--diff" in result.stderr


@pytest.mark.parametrize(
    "words",
    [
        ["--base", "nowhere"],
        ["--base=--all"],
        ["--diff", "missing"],
        ["--diff", "-"],
        ["--staged", "--base=main"],
    ],
)
def test_a_fault_has_status_2(project, words):
    result = review(project, *words, stdin="not a diff")
    assert (result.exit_code, result.stdout) == (2, "")


def test_a_team_file_that_gives_no_lesson_is_a_fault(project):
    write(project, {".ldd/lessons.jsonl": "{torn"})
    assert review(project).exit_code == 2


def test_broken_triggers_are_named_and_the_rest_apply(project):
    broken = {"l_cccccc": RUNAWAY, "l_dddddd": "(?<=x+)unreached"}
    share(
        project,
        LESSONS + [{"id": i, "lesson": i, "when": w, "bad": "a"} for i, w in broken.items()],
    )
    write(project, {"a.py": f"{BAIT}\neval(x)\n", ".ldd/config.toml": "trigger_timeout = 0.05"})
    result = review(project)
    assert result.exit_code == 1
    assert all(lesson_id in result.stderr for lesson_id in broken)


def test_text_shows_the_line_without_escape_codes_or_secrets(project):
    key = "ghp_" + "a1B2" * 9
    write(project, {"a\x1b[2J\n.py": f"float('\x1b]0;title\x07 {key}')\n"})
    first, second, *_ = review(project).stdout.splitlines()
    assert first == f'"a\\u001b[2J\\n.py":1: warn {WARN}: Prices are Decimal.'
    assert second.startswith("    | float('")
    assert "title" not in second
    assert key not in second


def test_annotations_are_escaped_and_named_from_the_repositorys_top(root):
    share(root / "app")
    write(root, {"app/a,b:c%\n.py": "float(x)\neval(x)\n"})
    place = "file=app/a%2Cb%3Ac%25%0A.py"
    assert review(root / "app", "--format", "github").stdout.splitlines() == [
        f"::error {place},line=2,title=Lesson {BLOCK}::No eval: 100%25 of it ::error::is unsafe.",
        f"::warning {place},line=1,title=Lesson {WARN}::Prices are Decimal.",
    ]


def test_a_diff_of_the_whole_repository_serves_a_project_in_a_subfolder(root):
    share(root / "app")
    write(root, {"app/a.py": "float(a)\n", "other/b.py": "float(b)\n"})
    git(root, "add", "-A")
    assert places(root / "app", "--diff", "-", stdin=git(root, "diff", "--cached")) == [("a.py", 1)]


def test_sarif_ties_each_result_to_a_rule_and_a_uri(project):
    write(project, {"é b#.py": "eval(x)\nfloat(x)\n"})
    log = json.loads(review(project, "--format", "sarif").stdout)
    (run,) = log["runs"]
    rules = run["tool"]["driver"]["rules"]
    assert log["version"] == "2.1.0"
    assert [
        (rules[each["ruleIndex"]]["id"], each["ruleId"], each["level"]) for each in run["results"]
    ] == [(BLOCK, BLOCK, "error"), (WARN, WARN, "warning")]
    location = run["results"][1]["locations"][0]["physicalLocation"]
    assert location["artifactLocation"]["uri"] == "%C3%A9%20b%23.py"
    assert location["region"] == {"startLine": 2}
