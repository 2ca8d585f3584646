import os
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from ldd_mcp.requirements.attempts import attempts_in
from ldd_mcp.requirements.staging import change_of
from tests.support.hooks import QuickChat, commit, git, returns, share
from tests.support.project_files import write

TESTS = "python -B -m unittest"
CHECKED = {"id": "l_0000aa", "lesson": "Test first.", "must_pass": TESTS}
BLOCKING = CHECKED | {"severity": "block"}
NEWS = {"id": "l_0000bb", "lesson": "Tell users.", "also_change": ["NEWS.md"], "paths": ["src/*"]}
COMMIT = "git add -A && git commit -qm Work"
SUITE = """\
import unittest
from src.price import PRICE

class Test(unittest.TestCase):
    def test_positive(self):
        self.assertGreater(PRICE, 0)

    def test_whole(self):
        self.assertIsInstance(PRICE, int)
"""
_CALLS = count()


def bash(folder, line):
    names = {
        f"GIT_{who}_{what}": "a@b" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run(
        ["bash", "-c", line],
        cwd=folder,
        env=os.environ | names | path,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


class Agent(QuickChat):
    def sh(self, line):
        """The refusal, or None once the line has run between its two hooks."""
        call = {"tool_name": "Bash", "tool_input": {"command": line}}
        call["tool_use_id"] = f"toolu_{next(_CALLS)}"
        if refusal := self.hook("command", **call):
            return refusal
        done = bash(self.root, line)
        if done.returncode:
            self.hook("failure", **call, error=f"Exit code {done.returncode}\n{done.stdout}")
        else:
            self.hook("failure", **call, tool_response={"stdout": done.stdout, "stderr": ""})
        return None


def project(top, *lessons, folder="."):
    root = top / folder
    write(root / "src/price.py", "PRICE = 1\n")
    write(root / "test_price.py", SUITE)
    write(root / "NEWS.md", "# News\n")
    share(root, *lessons)
    git(top, "init", "-qb", "main")
    commit(top)
    write(root / "src/price.py", "PRICE = 2\n")
    return Agent(root)


@pytest.fixture
def top(tmp_path):
    return tmp_path.resolve() / "shop"


def test_each_refusal_says_what_is_missing(top):
    agent = project(top, BLOCKING)
    assert "never run" in agent.sh(COMMIT)
    agent.sh(f"{TESTS} test_price.Test.test_whole")
    assert "narrowed" in agent.sh(COMMIT)
    agent.sh(f"{TESTS} 2>&1 | head -1")
    assert "no verdict" in agent.sh(COMMIT)
    write(top / "src/price.py", "PRICE = -1\n")
    agent.sh(f"{TESTS} 2>&1 | tail -3")
    assert "failed" in agent.sh(COMMIT)
    write(top / "src/price.py", "PRICE = 3\n")
    agent.sh(f"{TESTS} -v 2>&1 | tail -3")
    write(top / "NEWS.md", "# More\n")
    assert "stale: “NEWS.md”" in agent.sh(COMMIT)
    agent.sh(TESTS)
    assert Agent(top, "a later conversation").sh(COMMIT) is None
    assert git(top, "status", "--porcelain") == ""


def test_a_warning_lets_the_same_content_through_and_judges_the_next_afresh(top):
    agent = project(top, CHECKED)
    assert agent.sh(COMMIT)
    assert agent.sh(COMMIT) is None
    write(top / "src/price.py", "PRICE = 3\n")
    assert agent.sh(COMMIT)
    assert "requirement: 2; then checked: 0; let through unchecked: 1" in returns(top).text()


def test_only_files_under_its_paths_call_for_a_check_or_make_it_stale(top):
    agent = project(top, BLOCKING | {"paths": ["src/*"]})
    write(top / "NEWS.md", "# More\n")
    assert agent.sh("git commit -qm News NEWS.md") is None
    agent.sh(TESTS)
    assert "would be stale" in agent.command("echo X=1 >> src/price.py && git commit -am Work")
    assert agent.sh("echo More >> NEWS.md && git commit -qam Work") is None


def test_a_check_in_the_same_line_counts_only_if_it_gates_the_commit(top):
    agent = project(top, BLOCKING)
    for line in (f"{TESTS} && {COMMIT}", f"set -eo pipefail; {TESTS} | tail; {COMMIT}"):
        assert agent.command(line) is None
    for line in (f"{TESTS} | tail && {COMMIT}", f"{TESTS}; {COMMIT}", f"{TESTS} || {COMMIT}"):
        assert "would not stop the commit" in agent.command(line)
    assert "would be stale" in agent.command(f"{TESTS} && sed -i s/2/0/ src/price.py && {COMMIT}")


def test_a_formatter_counts_for_what_it_left_itself(top):
    write(top / "fmt", "#!/bin/sh\nsed -i 's/  */ /g' src/price.py\n").chmod(0o755)
    agent = project(top, BLOCKING | {"must_pass": "./fmt"})
    write(top / "src/price.py", "PRICE  =  2\n")
    agent.sh("./fmt && echo 'TAX  = 1' >> src/price.py")
    assert agent.command(COMMIT)
    agent.sh("./fmt")
    assert agent.command(COMMIT) is None


def test_a_lesson_s_command_is_never_run(top):
    agent = project(top, BLOCKING | {"must_pass": "./script $(touch ran)"})
    assert agent.sh(COMMIT)
    assert not (top / "ran").exists()


def test_a_project_in_a_subfolder_minds_only_its_own_files(top):
    agent = project(top, BLOCKING, folder="api")
    write(top / "web/page.js", "1\n")
    assert agent.sh("git -C .. add web && git -C .. commit -qm Web") is None
    assert "never run" in agent.sh("git -C .. commit -qam Api")
    agent.sh(TESTS)
    assert agent.sh("cd .. && git commit -qam Api") is None


def test_a_run_counts_only_in_its_own_worktree_and_other_repositories_are_left_alone(top):
    agent = project(top, BLOCKING)
    git(top, "worktree", "add", "-q", "../other")
    write(top / "../other/src/price.py", "PRICE = 2\n")
    agent.sh(TESTS)
    assert "never run" in agent.sh("git -C ../other commit -qam Work")
    agent.sh(f"cd ../other && {TESTS}")
    assert agent.sh("git -C ../other commit -qam Work") is None
    project(top / "../unrelated")
    assert agent.sh("git -C ../unrelated commit -qam Work") is None


@pytest.mark.parametrize(
    "files",
    [
        {".git/hooks/pre-commit": f"#!/bin/sh\nset -e\n{TESTS} -q\necho Done\n"},
        {
            ".git/hooks/pre-commit": "#!/bin/sh\n# https://pre-commit.com\n",
            ".pre-commit-config.yaml": f"repos: [{{hooks: [{{id: t, entry: {TESTS}}}]}}]",
        },
        {
            ".git/hooks/pre-commit": "#!/bin/sh\nlefthook run pre-commit\n",
            "lefthook.yml": f"pre-commit: {{commands: {{test: {{run: {TESTS}}}}}}}",
        },
        {".husky/_/pre-commit": "#!/bin/sh\n", ".husky/pre-commit": f"{TESTS}\necho Done\n"},
    ],
)
def test_a_check_that_git_s_own_hook_runs_is_not_asked_for(top, files):
    agent = project(top, BLOCKING)
    for name, text in files.items():
        write(top / name, text).chmod(0o755)
    if ".husky/pre-commit" in files:
        git(top, "config", "core.hooksPath", ".husky/_")
    assert agent.command(COMMIT) is None
    assert "never run" in agent.command("git commit -anm Work")


def test_a_commit_is_judged_in_the_folder_that_the_shell_tool_names(top):
    agent = project(top, BLOCKING)
    git(top, "worktree", "add", "-q", "../other")
    write(top / "../other/src/price.py", "PRICE = 2\n")
    agent.sh(TESTS)
    given = {"command": COMMIT, "workdir": str(top.parent / "other")}
    assert "never run" in agent.hook("command", tool_name="Bash", tool_input=given)


def test_a_hook_that_ignores_the_check_s_status_does_not_count(top):
    agent = project(top, BLOCKING)
    write(top / ".git/hooks/pre-commit", f"#!/bin/sh\n{TESTS}\nexit 0\n").chmod(0o755)
    assert "never run" in agent.command(COMMIT)


def test_a_companion_is_met_by_the_commit_the_line_or_the_branch(top):
    agent = project(top, NEWS | {"severity": "block"})
    assert "“src/price.py” changes, and “NEWS.md” does not" in agent.command(COMMIT)
    assert agent.command(f"echo More >> NEWS.md && {COMMIT}") is None
    write(top / "NEWS.md", "# More\n")
    assert agent.command("git add src && git commit -m Work")
    assert agent.sh("git switch -qc topic && git commit -qm News NEWS.md") is None
    assert agent.command(COMMIT) is None


def test_when_decides_whether_it_applies(top):
    agent = project(top, NEWS | {"when": "^def "})
    assert agent.command(COMMIT) is None
    write(top / "src/price.py", "def price(): ...\n")
    assert "NEWS.md" in agent.command(COMMIT)


def test_a_push_or_a_pull_request_is_judged_on_the_branch(top):
    agent = project(top, NEWS | {"before": "push", "severity": "block"})
    assert agent.sh(f"git switch -qc topic && {COMMIT}") is None
    for line in ("git push -u origin topic", "gh pr create --fill"):
        assert "a push here requires more" in agent.command(line)
    assert agent.command("git push origin --delete old") is None
    write(top / "NEWS.md", "# More\n")
    assert agent.command("git push")
    assert agent.command(f"{COMMIT} && git push") is None


def test_a_stop_is_judged_on_the_conversation_s_own_work(top):
    agent = project(top, CHECKED | {"before": "stop"})
    agent.prompt()
    assert agent.stop() is None
    agent.prompt()
    agent.write("src/price.py", "PRICE = 3\n")
    assert "never run" in agent.stop()
    agent.sh(TESTS)
    assert agent.stop(stop_hook_active=True) is None
    agent.prompt()
    assert agent.stop() is None


@pytest.mark.parametrize(
    "line", ["git commit --dry-run -a", "echo 'git commit -a'", "git log --grep commit"]
)
def test_what_commits_nothing_is_no_attempt(line):
    assert attempts_in(line, Path()) == []


@pytest.mark.parametrize(
    "line",
    [
        "git commit -m Work",
        "git commit -am Work",
        "git commit --amend --no-edit",
        "git commit -m 'src/price.py' NEWS.md",
        "git commit -im Work src",
        "git add -A && git commit -m Work",
        "git add -u; git commit --message Work",
        "cd src && git add . && git commit -m Work",
        "git add src/*.py && git reset -q HEAD NEWS.md && git commit -m Work",
        "git reset -q && git add src/new.py && git commit -m Work",
        "git restore --staged NEWS.md; git rm -q test_price.py; git commit -m Work",
        "git mv test_price.py test_cost.py && git commit -m Work",
        "cat > late.py <<END\nX = 1\nEND\ngit add late.py && git commit -F - <<END\nWork\nEND",
    ],
)
def test_the_change_is_what_git_then_commits(top, line):
    project(top)
    commit(top)
    write(top / "src/price.py", "PRICE = 3\n")
    write(top / "src/new.py", "NEW = 1\n")
    write(top / "NEWS.md", "# More\n")
    git(top, "add", "NEWS.md")
    before = git(top, "status", "--porcelain"), git(top, "count-objects")
    (attempt,) = attempts_in(line, top)
    expected = {change.path for change in change_of(attempt, top, 60)}
    assert (git(top, "status", "--porcelain"), git(top, "count-objects")) == before
    assert bash(top, line).returncode == 0
    assert expected == set(git(top, "show", "--name-only", "--no-renames", "--format=").split())


@pytest.mark.parametrize(
    ("first", "is_refused"),
    [
        ("git checkout -q -b topic", False),
        ("git checkout -b topic main", False),
        ("(git switch -c topic || git switch topic)", False),
        ("git checkout -b topic old", True),
        ("git checkout main src", True),
        ("echo Work > .git/MESSAGE", False),
        ("rm -rf cache ../elsewhere.py absent", False),
        ("sed -i 's/$/!/' NEWS.md", False),
        ("cp src/price.py NEWS.md", False),
        ("sed -i s/2/3/ */*.py", True),
        ("rm -r src", True),
        ("cp NEWS.md src", True),
        ("mv src/price.py .", True),
        ("echo x | tee $FILE", True),
    ],
)
def test_only_a_command_that_may_reach_its_files_makes_a_pass_stale(top, first, is_refused):
    agent = project(top, BLOCKING | {"paths": ["src/*", "cache/*"]})
    bash(top, "git branch old && git commit --allow-empty -m Later && echo cache/ > .gitignore")
    write(top / "cache/entry", "")
    agent.sh(TESTS)
    assert bool(agent.command(f"{first} && {COMMIT}")) == is_refused


@pytest.mark.parametrize(
    ("line", "is_refused"),
    [
        (f"sed -i s/1/2/ src/*.py && {COMMIT}", True),
        (f"cp NEWS.md src/new.py && {COMMIT}", True),
        ("git stash pop && git commit -am Work", True),
        (f"git stash pop && {TESTS} && git commit -am Work", False),
        (f"python src/price.py > NEWS.md && {COMMIT}", False),
        ("touch src/new.py NEWS.md && git commit -am Work", False),
        (f"cd $(mktemp -d) && git init && ./fill && {COMMIT}", False),
        (f"mkdir new && cd new && git init && ./fill && {COMMIT}", False),
    ],
)
def test_a_line_that_makes_its_own_change_in_a_clean_work_tree(top, line, is_refused):
    agent = project(top, BLOCKING | {"paths": ["src/*"]})
    git(top, "stash")
    assert bool(agent.command(line)) == is_refused


def test_a_companion_that_the_line_writes_counts_only_if_it_is_staged(top):
    agent = project(top, NEWS | {"severity": "block"})
    line = "echo More >> NEWS.md && git add {} && git commit -m Work"
    assert agent.command(line.format("src"))
    assert not any(agent.command(line.format(each)) for each in (".", "src '*.md'", "-u"))


@pytest.mark.parametrize("lesson", [CHECKED, BLOCKING])
def test_a_users_later_edit_does_not_send_the_agent_back(top, lesson):
    agent = project(top, lesson | {"before": "stop"})
    agent.prompt()
    agent.write("src/price.py", "PRICE = 3\n")
    agent.sh(TESTS)
    assert agent.stop() is None
    write(top / "src/price.py", "PRICE = 3\nTAX = 1\n")
    agent.prompt("What does this do?")
    assert agent.stop() is None
    agent.prompt()
    agent.write("src/price.py", "PRICE = 3\n")
    agent.write("src/price.py", "PRICE = 4\n")
    assert "stale" in agent.stop()


@pytest.mark.parametrize(
    ("ending", "line", "is_refused"),
    [
        ("pass", "pytest -q | tail -1", False),
        ("pass", "timeout -k 1 10m pytest -q | tail -1", False),
        ("pytest.exit('no database')", "echo Start; pytest | tail -1", True),
        ("pytest.exit('no\\ndatabase')", "pytest -q | tail -2", True),
        ("pytest.exit('enough', 0)", "pytest -q | grep passed", True),
        ("raise KeyboardInterrupt", "pytest -q | tail -2", True),
        ("os.kill(os.getpid(), signal.SIGINT)", "pytest -q | tail -1", True),
        ("time.sleep(60)", "timeout -s INT 3 pytest -q | tail -1", True),
        ("0 and pytest.exit('never')", "pytest -q | tail -3", False),
    ],
)
def test_a_run_that_was_cut_short_is_no_pass(top, monkeypatch, ending, line, is_refused):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    agent = project(top, BLOCKING | {"must_pass": "pytest"})
    imports = "import os, pytest, signal, time; signal.signal(2, signal.default_int_handler)"
    write(top / "test_price.py", f"{imports}\ndef test_a(): pass\ndef test_b(): {ending}\n")
    agent.sh(line)
    refusal = agent.command(COMMIT)
    assert "no verdict" in refusal if is_refused else refusal is None


@pytest.mark.parametrize(
    ("aliases", "line"),
    [
        ({"ci": "commit"}, "git ci -am Work"),
        ({"ci": "commit", "cam": "ci -a -m", "aa": "add -A"}, "git CAM Work"),
        ({"aa": "add -A"}, "git aa && git commit -m Work"),
        ({"save": '!f() { git add src && git commit -m "$1"; }; f'}, "cd src && git save Work"),
        ({}, "git -c alias.x='commit -a' x -m Work"),
        ({}, "git config alias.x 'commit -a' && git x -m Work"),
    ],
)
def test_a_commit_through_an_alias_is_judged(top, aliases, line):
    agent = project(top, BLOCKING | {"paths": ["src/*"]})
    for name, value in aliases.items():
        git(top, "config", "--global", f"alias.{name}", value)
    assert "never run" in agent.sh(line)
    assert agent.sh(f"{TESTS} && {line}") is None
    assert git(top, "status", "--porcelain", "src") == ""


def test_an_alias_is_judged_by_what_it_does(top):
    agent = project(top, BLOCKING | {"before": "push"})
    git(top, "config", "alias.ship", "!git push origin HEAD")
    git(top, "config", "alias.pushed", "log @{push}..")
    assert "a push here requires more" in agent.command("git ship")
    assert agent.command("git pushed") is None


def with_library(top, kind):
    library = top / "lib" if kind == "clone" else top.parent / "lib"
    write(library / "tax.py", "TAX = 1\n")
    git(library, "init", "-qb", "main")
    commit(library)
    if kind == "submodule":
        git(top, "-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "lib")
        git(top, "commit", "-qm", "Library")
    write(top / "lib/tax.py", "TAX = 2\n")


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        ("submodule", f"cd lib && {COMMIT}"),
        ("submodule", f"git submodule foreach '{COMMIT}'"),
        ("clone", "git -C lib commit -qam Work"),
    ],
)
def test_a_commit_in_a_nested_repository_is_judged_as_the_project_s(top, kind, line):
    elsewhere = BLOCKING | {"id": "l_0000cc", "lesson": "No.", "must_pass": "x", "paths": ["src/*"]}
    news = NEWS | {"severity": "block", "paths": ["lib/*"]}
    agent = project(top, BLOCKING | {"paths": ["lib/*"]}, news, elsewhere)
    with_library(top, kind)
    refusal = agent.sh(line)
    assert "never run" in refusal
    assert "“lib/tax.py” changes, and “NEWS.md” does not" in refusal
    write(top / "NEWS.md", "# More\n")
    agent.sh(TESTS)
    write(top / "lib/tax.py", "TAX = 3\n")
    assert "stale: “lib/tax.py”" in agent.sh(line)
    agent.sh(TESTS)
    assert agent.sh(line) is None
    assert git(top / "lib", "status", "--porcelain") == ""


def test_pushing_a_submodule_or_moving_it_is_judged(top):
    agent = project(
        top, BLOCKING, BLOCKING | {"id": "l_0000cc", "lesson": "Too.", "before": "push"}
    )
    with_library(top, "submodule")
    assert agent.command("git -C lib push") is None
    commit(top / "lib")
    assert "a push here requires more" in agent.command("git -C lib push")
    assert "never run" in agent.command("git commit -m Move lib")


def test_a_clone_that_the_project_ignores_is_left_alone(top):
    agent = project(top, BLOCKING)
    with_library(top, "clone")
    write(top / ".gitignore", "lib/\n")
    assert agent.command(f"cd lib && {COMMIT}") is None


def test_staging_in_a_nested_repository_is_no_part_of_the_outer_commit(top):
    agent = project(top, BLOCKING)
    with_library(top, "clone")
    assert agent.command("git -C lib add -A; git commit --allow-empty -m Nothing") is None


def test_a_project_that_is_a_folder_of_repositories_judges_their_commits(top):
    share(top, BLOCKING | {"must_pass": "cmp lib/tax.py lib/tax.py"})
    with_library(top, "clone")
    agent = Agent(top)
    assert "never run" in agent.sh(f"cd lib && {COMMIT}")
    agent.sh("cmp lib/tax.py lib/tax.py")
    assert agent.sh(f"cd lib && {COMMIT}") is None


def test_a_personal_requirement_is_met_in_the_repository_that_is_committed_to(top):
    project(top / "one")
    for terms in (f"Test. --must-pass '{TESTS}'", "Tell. --also-change NEWS.md"):
        assert not bash(top, f"ldd-mcp lessons add {terms} --severity block --user").returncode
    agent = Agent(top)
    refusal = agent.sh(f"cd one && {COMMIT}")
    assert f"“cd one && {TESTS}” was never run" in refusal
    assert "“NEWS.md” does not" in refusal
    write(top / "one/NEWS.md", "# More\n")
    agent.sh(f"cd one && {TESTS}")
    assert agent.sh(f"cd one && {COMMIT}") is None
