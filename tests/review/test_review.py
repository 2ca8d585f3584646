import json
import re

import pytest

from ldd_mcp.review import formats, service
from tests.review.reviewing import BLOCK, LESSONS, WARN, review, share
from tests.support.client import cli
from tests.support.repository import commit, git, write
from tests.support.triggers import BAIT, RUNAWAY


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


def test_sarif_keeps_to_githubs_limits_and_says_so(project, monkeypatch):
    monkeypatch.setattr(formats, "_RESULTS", 2)
    share(project, [LESSONS[0] | {"lesson": "Use {0} or {x}. " * 110}, LESSONS[1]])
    write(project, {"a.py": "float(a)\nfloat(b)\neval(x)\n"})
    (run,) = json.loads(review(project, "--format", "sarif").stdout)["runs"]
    assert [each["ruleId"] for each in run["results"]] == [BLOCK, WARN]
    assert run["results"][1]["message"]["text"].startswith("Use {{0}} or {{x}}.")
    description = run["tool"]["driver"]["rules"][1]["fullDescription"]["text"]
    assert 1000 < len(description) <= 1024
    assert not re.search("[{}]", re.sub("{{|}}", "", description))
    assert "Only 2 of 3" in json.dumps(run["invocations"])


def test_a_block_that_is_cut_off_gives_status_2_and_is_still_tried_on_later_files(project):
    share(project, [LESSONS[1] | {"when": f"{RUNAWAY}|eval"}])
    minified = {f"{n}.min.js": BAIT for n in range(4)}
    write(project, minified | {"z.py": "eval(x)\n", ".ldd/config.toml": "trigger_timeout = 0.05"})
    result = review(project)
    assert (result.exit_code, "z.py:1: block" in result.stdout) == (2, True)
    assert f"The block {BLOCK} was cut off on 0.min.js" in result.stderr


@pytest.mark.parametrize(("damaged", "status"), [(0, 0), (1, 2)])
def test_a_damaged_line_gives_status_2_if_it_blocks(project, damaged, status):
    lines = [json.dumps(each) for each in LESSONS]
    lines[damaged] = lines[damaged].replace(":", "", 1)
    commit(project, {".ldd/lessons.jsonl": "\n".join(lines)})
    result = review(project)
    assert (result.exit_code, "not everything was checked" in result.stdout) == (status, True)


def test_a_damaged_or_lost_store_gives_status_2(root):
    commit(root)
    words = ("--when=eval", "--bad=eval(x)", "--good=int(x)", "--severity=block")
    assert cli(root, "lessons", "add", "No eval.", *words).exit_code == 0
    (store,) = (root / ".ldd").glob("*.db")
    store.write_bytes(store.read_bytes()[:5000])
    assert review(root).exit_code == 2
    git(root, "clean", "-qfdx")
    assert review(root).exit_code == 2


def test_files_that_git_calls_binary_are_read_if_they_are_text(project):
    write(project, {".gitattributes": "a.py -diff\n", "a.py": "eval(x)\n"})
    (project / "b.py").write_bytes("eval(x)\r\n".encode("utf-16"))
    (project / "c.png").write_bytes(b"\x89PNG\0\0\0eval(x)\n")
    git(project, "add", "-A")
    assert places(project, "--staged") == places(project) == [("a.py", 1), ("b.py", 1)]
    assert review(project).exit_code == 1


@pytest.mark.parametrize("crash", [MemoryError, RecursionError])
def test_a_crash_is_a_fault_and_not_a_finding(project, monkeypatch, crash):
    def scan(*_, **__):
        raise crash

    monkeypatch.setattr(service, "scan", scan)
    result = review(project)
    assert (result.exit_code, "went unchecked" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("lessons", "how"),
    [
        ([LESSONS[0], LESSONS[1] | {"severity": "warn"}], "was turned into a warning"),
        ([LESSONS[0], LESSONS[1] | {"paths": ["nowhere/*"]}], "had its paths changed"),
        (LESSONS[:1], "was removed"),
    ],
)
def test_a_change_that_weakens_a_block_is_named(project, lessons, how):
    share(project, lessons)
    for words in ([], ["--diff=-"]):
        result = review(project, "--format=github", *words, stdin=git(project, "diff"))
        assert f"The block {BLOCK} {how} in this change." in result.stdout


def test_a_team_file_that_is_moved_away_is_named(project):
    git(project, "mv", ".ldd/lessons.jsonl", ".ldd/old.jsonl")
    assert f"{BLOCK} was removed" in review(project, "--staged").stderr


def test_a_waived_or_retired_block_and_silenced_hooks_are_named(project):
    write(project, {"a.py": f"# ldd: allow {BLOCK}\neval(x)\nfloat(x)  # ldd: allow {WARN}\n"})
    write(project, {".ldd/config.toml": "hooks = false"})
    silenced, waived = json.loads(review(project, "--format=json").stdout)["warnings"]
    assert "hooks = false" in silenced
    assert f"{BLOCK} is waived at a.py:2" in waived
    cli(project, "lessons", "retire", BLOCK)
    assert f"{BLOCK} was retired" in review(project).stderr


def test_pre_commit_reviews_the_commits_that_it_names_and_admits_to_checking_none(
    project, monkeypatch
):
    git(project, "branch", "base")
    commit(project, {"a.py": "eval(x)\n"})
    monkeypatch.setenv("PRE_COMMIT", "1")
    assert "--all-files" in review(project, "--staged").stderr
    monkeypatch.setenv("PRE_COMMIT_FROM_REF", "base")
    monkeypatch.setenv("PRE_COMMIT_TO_REF", "HEAD")
    write(project, {"untracked.py": "eval(x)\n"})
    assert places(project, "--staged") == [("a.py", 1)]


def test_an_unmet_also_change_is_a_finding_that_no_skeptic_can_dismiss(project):
    rule = {"id": WARN, "lesson": "Note it.", "paths": ["api/*"], "also_change": ["NEWS.md"]}
    share(project, [rule])
    commit(project)
    git(project, "checkout", "-qb", "feature")
    write(project, {"api/a.py": "x = 1\n"})
    assert places(project) == [("api/a.py", 1)]
    assert places(project, "--verdicts=-", stdin='{"breaches": []}') == [("api/a.py", 1)]
    commit(project, {"NEWS.md": "New.\n"})
    write(project, {"api/a.py": "x = 2\n"})
    assert places(project) == []
    assert places(project, "--diff=-", stdin=git(project, "diff")) == [("api/a.py", 1)]
