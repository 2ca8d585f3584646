"""What a run proves, as `log_outcome` reports it."""

import os
import sys
import time

import pytest

from tests.support.chains import card, doubt, open_chain, step
from tests.support.client import cli, connect
from tests.support.runs import CHECK, commit, git, run

PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
QUICK_PYTEST = {"env": os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}}
GOOD = "def test_good():\n    pass\n"
MORE = "def test_one():\n    pass\ndef test_two():\n    pass\n"
BAD = "def test_bad():\n    assert open('value.txt').read() == '2'\n"


@pytest.fixture(autouse=True)
def project(root):
    commit(root, {"value.txt": "1"})


def fix(root):
    (root / "value.txt").write_text("2")


async def close(workspace, run_id, *, refused=False):
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent)
        await step(agent, chain_id)
        return await (agent.refused if refused else agent.call)(
            "log_outcome", chain_id=chain_id, run=run_id
        )


async def test_a_failure_then_a_change_then_a_pass_is_fixed(root, workspace):
    failing = run(root, CHECK)
    wrong = await close(workspace, failing.id)
    assert (wrong["correct"], wrong["verified_by"], "proof" in wrong) == (False, "run", False)
    fix(root)
    passing, head = run(root, CHECK), git(root, "rev-parse", "HEAD")
    commit(root)
    result = await close(workspace, passing.id)
    assert (result["correct"], result["verified_by"], result["proof"]) == (True, "run", "fixed")
    assert (result["command"], result["commit"]) == ("grep -qx 2 value.txt", head[:8])
    assert failing.id in result["detail"]
    async with connect(workspace) as agent:
        assert (await card(agent))["verified"] == {"n": 2, "right": 1, "accuracy": 0.5, "fixed": 1}


async def test_a_failure_of_another_command_or_in_another_folder_shows_no_fix(root, workspace):
    (root / "sub").mkdir()
    run(root / "sub", CHECK)
    run(root, ["false"])
    fix(root)
    assert (await close(workspace, run(root, CHECK).id))["proof"] == "passes"


@pytest.mark.parametrize("name", ["value.txt", "new.txt"])
async def test_a_stale_run_is_refused_until_the_content_is_back(root, workspace, name):
    fix(root)
    passing = run(root, CHECK)
    (root / name).write_text("3")
    assert "stale" in await close(workspace, passing.id, refused=True)
    (root / name).unlink()
    fix(root)
    assert (await close(workspace, passing.id))["correct"]


@pytest.mark.parametrize("results", ["FP", "F.FP", "F.PF", "PF.P", "FP.P"])
async def test_a_flaky_pass_is_no_fix(root, workspace, tmp_path, results):
    """F is a failure, P a pass, and a dot an edit. The command also writes a log each time."""
    luck = tmp_path / "luck"
    command = ["sh", "-c", f"echo $$ > log.txt; exit $(cat {luck})"]
    for result in results:
        if result == ".":
            fix(root)
            continue
        luck.write_text("0" if result == "P" else "1")
        done = run(root, command)
        if result == "P":
            passing = done
    result = await close(workspace, passing.id)
    assert (result["proof"], "flaky" in result["detail"]) == ("passes", True)


@pytest.mark.parametrize("report", [[], ["--junitxml=report.xml"]], ids=["output", "junit"])
@pytest.mark.parametrize(
    ("tests", "proof"),
    [
        (GOOD + BAD, "fixed"),
        (GOOD, "passes"),
        (GOOD + GOOD.replace("good", "other"), "passes"),
        (f"import pytest\n{GOOD}@pytest.mark.skip\n{BAD}", "passes"),
        (f"import pytest\n{GOOD}{MORE}@pytest.mark.skip\n{BAD}", "passes"),
    ],
    ids=["mended", "deleted", "replaced", "skipped", "skipped among new ones"],
)
async def test_the_test_that_failed_must_pass(root, workspace, report, tests, proof):
    (root / "test_it.py").write_text(GOOD + BAD)
    assert run(root, PYTEST + report, **QUICK_PYTEST).returncode == 1
    fix(root)
    (root / "test_it.py").write_text(tests)
    result = await close(workspace, run(root, PYTEST + report, **QUICK_PYTEST).id)
    assert result["proof"] == proof
    assert ("not compared" in result["detail"]) == (proof == "fixed" and not report)


def reporting(root, tmp_path, status, cases):
    """A run that writes a report with these test cases."""
    (tmp_path / "xml").write_text(f"<testsuite>{cases}</testsuite>")
    script = f"cat {tmp_path}/xml > report.xml; exit $STATUS"
    environment = os.environ | {"STATUS": str(status)}
    return run(root, ["sh", "-c", script], "--junit", "report.xml", env=environment)


def case(name, inner=""):
    return f'<testcase name="{name}">{inner}</testcase>'


@pytest.mark.parametrize(
    ("reports", "shown"),
    [
        (
            [case("a", "<failure/>") + case("b", "<failure/>"), case("b", "<failure/>"), case("b")],
            "gone",
        ),
        ([case("pkg.test_x", "<error/>"), case("pkg.test_x.test_a")], "fixed"),
        ([case("a", "<failure/>"), case("a", "<flakyFailure/>")], "flaky"),
    ],
    ids=["dropped midway", "module did not load", "passed on a rerun"],
)
def test_reports_are_compared(root, tmp_path, reports, shown):
    for number, cases in enumerate(reports, start=1):
        (root / "value.txt").write_text(f"try {number}")
        done = reporting(root, tmp_path, int(number < len(reports)), cases)
    assert shown in done.last_line


async def test_a_report_of_failures_outweighs_status_0(root, workspace, tmp_path):
    done = reporting(root, tmp_path, 0, case("a", "<failure/>"))
    assert (done.returncode, (await close(workspace, done.id))["correct"]) == (0, False)


@pytest.mark.parametrize("source", ["<project/>", "<!-- <testsuite/> --><project", ""])
async def test_other_xml_in_a_folder_of_reports_is_still_content(root, workspace, source):
    commit(root, {"pom.xml": source})
    script = f"echo '<testsuite>{case('a')}</testsuite>' > TEST-a.xml"
    done = run(root, ["sh", "-c", script], "--junit", ".")
    assert "not used" not in done.last_line
    assert (await close(workspace, done.id))["correct"] is True
    (root / "pom.xml").write_text("<project><edited/></project>")
    assert "stale" in await close(workspace, done.id, refused=True)


def test_an_old_report_in_the_folder_does_not_hide_a_flaky_pass(root):
    (root / "TEST-old.xml").write_text(f"<testsuite>{case('b')}</testsuite>")
    script = f"echo '<testsuite>{case('a')}</testsuite>' > $REPORT; exit $STATUS"
    for report, status in (("TEST-a.xml", "1"), ("TEST-old.xml", "0")):
        environment = os.environ | {"REPORT": report, "STATUS": status}
        done = run(root, ["sh", "-c", script], "--junit", ".", env=environment)
    assert "flaky" in done.last_line


@pytest.mark.parametrize("ahead", [0, 100], ids=["this clock", "a file server's clock"])
def test_a_report_that_the_command_did_not_write_is_not_used(root, ahead):
    (root / "report.xml").write_text(f"<testsuite>{case('a', '<failure/>')}</testsuite>")
    os.utime(root / "report.xml", (time.time() + ahead,) * 2)
    assert (
        "passes; its JUnit report was not used"
        in run(root, ["true"], "--junit", "report.xml").last_line
    )


def test_a_deleted_test_file_is_no_fix_even_if_the_runner_is_silent(root):
    commit(root, {"tests/a.sh": "true", "tests/b.sh": "false"})
    command = ["sh", "-c", "for test in tests/*; do sh $test || exit 1; done"]
    run(root, command)
    (root / "tests/b.sh").unlink()
    assert "a test file was deleted" in run(root, command).last_line


async def test_a_file_that_the_command_writes_counts_only_once_someone_edits_it(root, workspace):
    command = ["sh", "-c", "echo $$ > out.txt; grep -qx 2 value.txt"]
    run(root, command)
    fix(root)
    commit(root)
    passing = run(root, command)
    assert (await close(workspace, passing.id))["proof"] == "fixed"
    (root / "out.txt").write_text("by hand")
    assert "stale" in await close(workspace, passing.id, refused=True)


async def test_a_log_that_was_there_before_is_doubted_once(root, workspace):
    (root / "log.txt").write_text("old")
    command = ["sh", "-c", "echo $$ >> log.txt"]
    assert "log.txt changed" in await close(workspace, run(root, command).id, refused=True)
    assert (await close(workspace, run(root, command).id))["correct"]


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo $$ > value.txt", "value.txt changed"),
        ("echo $$ > value.txt; false", "value.txt changed"),
        ("no-such-command", "no verdict"),
        ("kill -TERM $$", "no verdict"),
        ("(echo '1 failed in 0.1s'; false) | cat", "no verdict"),
    ],
)
async def test_some_runs_decide_nothing(root, workspace, script, reason):
    assert reason in await close(workspace, run(root, ["sh", "-c", script]).id, refused=True)


async def test_an_unknown_run_is_refused(workspace):
    assert "has no run" in await close(workspace, "r_000000", refused=True)


def test_outside_git_it_says_what_cannot_be_shown(tmp_path):
    folder = tmp_path / "plain"
    (folder / ".ldd").mkdir(parents=True)
    run(folder, CHECK)
    fix(folder)
    assert "passes; without git" in run(folder, CHECK).last_line


async def test_a_cited_run_outlives_the_limit(root, workspace):
    (root / ".ldd").mkdir()
    (root / ".ldd/config.toml").write_text("max_runs = 1")
    cited = run(root, CHECK).id
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent)
        logged = await step(agent, chain_id, antitheses=[{"text": "It is one.", "run": cited}])
        missing = doubt(status="refuted", run="r_0")
        refusal = await agent.refused(
            "log_step", chain_id=chain_id, thesis="t", prior=1, antitheses=[missing]
        )
    assert (logged["decision"], refusal.startswith("antitheses[0].run")) == ("reject", True)
    dropped, newest = run(root, ["true"]).id, run(root, ["true"]).id
    assert [cli(root, "show", each).exit_code for each in (cited, dropped, newest)] == [0, 1, 0]
    assert "`grep -qx 2 value.txt` on top of" in cli(root, "show", chain_id).output


UNIT = "import unittest\nclass T(unittest.TestCase):\n    def test_%s(self): assert %d\n"
CASES = "import pytest\n@pytest.mark.parametrize('x', [1, %d])\ndef test_x(x): assert x\n"
BROKEN = f"import absent\n{MORE}"
SKIP = "import pytest\n@pytest.mark.skip\n"


@pytest.mark.parametrize(
    ("command", "before", "after", "shown"),
    [
        (PYTEST, BROKEN, {"test_it.py": ""}, "gone"),
        (
            PYTEST,
            BROKEN,
            {"test_it.py": f"import pytest\npytest.importorskip('x')\n{MORE}"},
            "gone",
        ),
        (PYTEST, BROKEN, {"absent.py": ""}, ": fixed"),
        ([*PYTEST, "-k", "bad"], BAD, {"value.txt": "2", "more_test.py": MORE}, ": fixed"),
        ([*PYTEST, "-q"], BAD, {"test_it.py": SKIP + BAD + MORE}, "skipped"),
        (
            PYTEST,
            BAD,
            {"more_test.py": MORE, "pytest.ini": "[pytest]\naddopts=-k 'not bad'"},
            "deselected",
        ),
        ([*PYTEST, "-vv"], CASES % 0, {"test_it.py": CASES % 2}, "gone"),
        ([*PYTEST, "-vv"], BAD, {"value.txt": "2"}, ": fixed"),
        (
            [sys.executable, "-m", "unittest"],
            UNIT % ("a", 0),
            {"test_it.py": UNIT % ("b", 1) + "# test_a", "NEWS.md": "test_a"},
            "gone",
        ),
    ],
    ids=["emptied", "skipped", "loads", "-k", "-qq", "deselected", "case", "-v", "mentioned"],
)
def test_lost_tests_are_noticed_without_a_report(root, command, before, after, shown):
    commit(root, {"test_it.py": before, "test_other.py": GOOD})
    assert run(root, command, **QUICK_PYTEST).returncode
    commit(root, after)
    assert shown in run(root, command, **QUICK_PYTEST).last_line


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        ("ok 1 - adds\n# pass 1\n# fail 0", ": fixed"),
        ("ok 1 - other\n# pass 1\n# fail 0", "gone"),
        ("1 passed, 1 rerun in 0.1s", "flaky"),
        ("1 failed, 2 passed in 0.1s\ndone", "no verdict"),
        ("1 failed in 0.1s\n1 passed in 0.2s", ": fixed"),
    ],
)
def test_a_script_s_status_0_is_weighed_against_its_output(root, output, shown):
    commit(root, {"t.sh": "echo 'not ok 1 - adds\n# pass 0\n# fail 1'; exit 1"})
    run(root, ["sh", "t.sh"])
    commit(root, {"t.sh": f"echo '{output}'"})
    assert shown in run(root, ["sh", "t.sh"]).last_line
