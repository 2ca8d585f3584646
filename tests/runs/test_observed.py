"""Runs that hooks see, and how they stand. The programs are stand-ins, run by a real shell."""

import os
import subprocess
from contextlib import closing

import pytest

from ldd_mcp.clients.client import CommandResult
from ldd_mcp.project import find_project
from ldd_mcp.runs import lines, observed, receipt
from ldd_mcp.runs.standing import Present
from ldd_mcp.store.store import Store
from tests.support.chains import open_chain, step
from tests.support.client import cli, connect
from tests.support.runs import commit, git

PROGRAMS = {
    "pytest": 'grep -q 2 app.py && echo "2 passed in 0.1s" && exit\n'
    'echo "FAILED tests/test_a.py::test_a"; echo "1 failed, 1 passed in 0.1s"; exit 1',
    "black": "sed -i.old 's/  */ /' app.py; rm app.py.old; echo 'All done! '",
    "mypy": "echo 'Success: no issues found'",
    "make": "sh Makefile",
    "jest": "cat ../said; grep -q 2 app.py",
    "go": "cat ../said; grep -q 2 app.py",
}


@pytest.fixture(autouse=True)
def programs(root, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name, script in PROGRAMS.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    commit(root, {"app.py": "x  = 2\n", "tests/test_a.py": "def test_a(): pass\n"})


def store_of(root):
    return closing(Store(find_project(root), in_hook=True))


def typed(root, line, required=(), max_runs=200, **more):
    with store_of(root) as store:
        start = observed.before(store.project, line, root, required)
        done = subprocess.run(["sh", "-c", line], cwd=root, capture_output=True, text=True)
        result = {"status": done.returncode, "output": done.stdout + done.stderr} | more
        return start and observed.after(
            store, CommandResult(line, **result), root, start, required, max_runs
        )


def standing(root, required, covers=bool):
    with store_of(root) as store:
        return Present.of(store, root).standing(lines.parts(required, root)[0].what, covers)


def receipt_of(root):
    with store_of(root) as store:
        return receipt.line(store, root)


def test_a_requirement_says_what_is_missing(root):
    assert standing(root, "pytest").state == "never"
    typed(root, "pytest -k a")
    assert standing(root, "pytest") == ("narrowed", "pytest -k a")
    typed(root, "pytest | wc -l")
    assert standing(root, "pytest").state == "no_verdict"
    typed(root, "pytest -q tests 2>&1 | tail -3")
    assert standing(root, "pytest").state == "passed"
    commit(root, {"app.py": "x = 1\n"})
    assert standing(root, "pytest") == ("stale", "app.py")
    assert standing(root, "pytest", lambda path: path.startswith("web/")).state == "passed"
    typed(root, "pytest | tail")
    assert standing(root, "pytest") == ("failed", "by its output")
    assert not (root / ".ldd").exists()


@pytest.mark.parametrize(
    ("line", "required", "state"),
    [
        ("echo 'x = 22' > app.py && pytest", "pytest", "passed"),
        ("pytest && echo 'x = 1' > app.py", "pytest", "stale"),
        ("echo 22 > app.py; pytest && git checkout app.py", "pytest", "no_verdict"),
        ("pytest | tee out.txt && git add app.py", "pytest", "passed"),
        ("black . && mypy . && pytest", "black .", "passed"),
        ("black . && mypy . && pytest", "pytest", "passed"),
        ("pytest && black .", "pytest", "stale"),
        ("black . && echo 'y  = 1' >> app.py", "black .", "no_verdict"),
        ("mypy . && pytest > report.txt", "mypy .", "passed"),
        ("cmp app.py app.py", "cmp app.py app.py", "passed"),
        ("! grep -r TODO app.py", "! grep -r TODO app.py", "passed"),
        ("! grep -r x app.py", "! grep -r x app.py", "failed"),
    ],
)
def test_a_run_counts_for_the_content_that_it_saw(root, line, required, state):
    typed(root, line, [required])
    assert standing(root, required).state == state


def test_a_run_in_another_worktree_counts_only_there(root, tmp_path):
    git(root, "worktree", "add", "-q", tmp_path / "linked")
    (tmp_path / "linked/app.py").write_text("x = 1")
    assert typed(root, "cd ../linked && pytest")[0].passed is False
    assert standing(root, "pytest").state == "never"
    assert typed(root, "pytest")[0].proof == "passes"
    assert standing(tmp_path / "linked", "pytest").state == "failed"


@pytest.mark.parametrize("more", [{"background": True}, {"cut": True}, {"output": "x\n" * 99_999}])
def test_what_was_not_seen_to_its_end_gives_no_verdict(root, more):
    assert typed(root, "pytest | cat", **more)[0].passed is None


def test_a_line_without_a_check_starts_no_git(root, monkeypatch):
    monkeypatch.setenv("PATH", "")
    for line in ("ls -la", "grep -r pytest .", "ldd-mcp run -- pytest", "cd /usr && pytest"):
        assert observed.before(find_project(root), line, root) is None


def test_the_values_of_secret_variables_are_not_stored(root, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "plain words")
    (root / ".env").write_text("export MAIL_TOKEN='from a file'\n")
    (root / "Makefile").write_text("echo $DB_PASSWORD, $API_KEY, from a file, $HOME")
    (run,) = typed(root, "API_KEY=typedhere make test")
    assert run.output == f"[masked], [masked], [masked], {os.environ['HOME']}\n"


def test_narrowed_runs_do_not_push_out_a_whole_one(root):
    typed(root, "pytest")
    for name in "abc":
        typed(root, f"pytest -k {name}", max_runs=1)
    with store_of(root) as store:
        kept = [run.command_line for run in Present.of(store, root).runs]
    assert kept == ["pytest -k c", "pytest"]


def test_the_receipt_and_the_branch_name_the_checks(root):
    assert receipt_of(root) == "no check ran on the files as they are"
    git(root, "checkout", "-q", "-b", "topic")
    typed(root, "mypy . && pytest -k a")
    (root / "README.md").write_text("Prose.")
    assert receipt_of(root) == "passed: `mypy .`; passed, but narrowed: `pytest -k a`"
    assert "- `mypy .` (r_" in cli(root, "show", "--since", "main").output
    (root / "app.py").write_text("x = 1")
    assert receipt_of(root).endswith("(`pytest -k a` ran before app.py changed)")
    assert "mypy" not in cli(root, "show", "--since", "main").output
    typed(root, "pytest | tail")
    assert receipt_of(root) == "failed: `pytest`"


async def test_a_chain_closes_on_the_last_run_in_a_project_that_had_no_store(root, workspace):
    (root / "app.py").write_text("x = 1")
    typed(root, "pytest | tail; mypy .")
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent)
        wrong = await agent.call("log_outcome", chain_id=await open_chain(agent), run="last")
        (root / "app.py").write_text("x = 2")
        assert "stale" in await agent.refused("log_outcome", chain_id=chain_id, run="last")
        typed(root, "pytest -xq | tail -3")
        logged = await step(agent, chain_id, antitheses=[{"text": "It is one.", "run": "last"}])
        right = await agent.call("log_outcome", chain_id=chain_id, run="last")
    assert "failed" in cli(root, "show").output.partition("  pytest\n")[0].splitlines()[-1]
    assert (wrong["correct"], logged["decision"], right["proof"]) == (False, "commit", "fixed")


@pytest.mark.parametrize("name", ["tests/test_a.py", "conftest.py", "docs/a.md"])
def test_a_pass_after_no_change_to_code_is_no_fix(root, tmp_path, name):
    commit(root, {"Makefile": "test -f ../mended"})
    typed(root, "make test")
    (tmp_path / "mended").touch()
    commit(root, {name: "def test_a(): return"})
    (run,) = typed(root, "make test")
    assert (run.proof, f"only {name} changed" in run.caveat) == ("passes", True)


def test_a_command_that_has_stopped_running_tests_gives_no_verdict(root):
    commit(root, {"Makefile": "pytest", "app.py": "x = 1"})
    typed(root, "make test")
    commit(root, {"Makefile": "echo fine", "app.py": "x = 3"})
    assert "though 2 tests ran" in typed(root, "make test")[0].no_verdict


GO = ("go test ./...", "a_test.go", "--- FAIL: TestTwo (0.0s)\nFAIL\n", "ok  \tshop\t0.1s\n")
JEST = ("jest", "a.test.js", "● sums › case two\nTests: 1 failed", "Tests: 1 passed")
VITEST = (
    "make test",
    "a.test.js",
    "FAIL  a.test.js > case two\nTests  1 failed",
    "Tests  1 passed",
)
MOCHA = ("make test", "a.test.js", "1) case two\n1 failing", "1 passing")
TOTALS = "[WARNING] Tests run: 2, Failures: %d, Errors: 0, Skipped: %d"
MAVEN = ("make test", "ATest.java", TOTALS % (1, 0), TOTALS % (0, 1))


@pytest.mark.parametrize(
    ("runner", "old", "new", "caveat"),
    [
        (GO, "func TestTwo(t) {}", "func TestTwo(t) { t.Skip() }", "skipped or gone"),
        (GO, "func TestTwo(t) {}", "func TestTwo(t) {}", "does not show skipped tests"),
        (JEST, "it('case two', f)", "it('other', f)", "skipped or gone"),
        (VITEST, "it('case two', f)", "it('other', f)", "skipped or gone"),
        (MOCHA, "it('case two', f)", "it('other', f)", "skipped or gone"),
        (JEST, "it('case two', f)", "it('case two', g)", "file changed too (a.test.js)"),
        (MAVEN, "", "", "2 tests ran"),
    ],
)
def test_a_lost_test_is_noticed_beside_a_change_to_code(root, tmp_path, runner, old, new, caveat):
    line, file, failing, passing = runner
    for code, source, said in (("x = 1", old, failing), ("x = 2", new, passing)):
        commit(root, {"app.py": code, file: source, "Makefile": "jest"})
        (tmp_path / "said").write_text(said)
        (run,) = typed(root, line)
    assert caveat in run.caveat
    assert (run.proof == "fixed") == ("not a fix" not in run.caveat)


def test_a_repository_that_git_refuses_gets_git_s_reason(root):
    (root / ".git/HEAD").unlink()
    assert "not a git repository" in typed(root, "pytest")[0].caveat
