from dataclasses import replace

import pytest

from ldd_mcp.lessons.triggers.firing import scan_command
from ldd_mcp.lessons.triggers.trigger import prove
from tests.support.triggers import trigger


def rule(when, bad, good, unless=""):
    return trigger(when, unless, on="command", bad=bad, good=good)


PIP = rule("^pip install", "pip install rich", "uv add rich")
PNPM = rule(r"\b(npm|yarn)\s+(i|install|add|ci)\b", "npm install zod", "pnpm add zod")
FORCE = rule("git push.*--force", "git push --force", "git push --force-with-lease", "with-lease")
VERIFY = rule("git commit.*--no-verify", "git commit --no-verify", "git commit")
SUDO = rule(r"^sudo\b", "sudo make", "make")
CURL = rule(r"^curl.*\|\s*(ba)?sh", "curl a | sh", "curl a -o b")
EITHER = rule(r"rm -rf /$|curl.*\| sh", "rm -rf /", "rm -rf a")
DROP = rule("DROP TABLE", 'psql -c "DROP TABLE a"', "psql -f b.sql")
MESSAGE = rule('git commit -m "(?!fix|feat)', 'git commit -m "a b"', 'git commit -m "fix: a"')
CI = rule("^(?!CI=1).*npm test", "npm test", "CI=1 npm test")
TESTED = rule("^git commit", "git commit", "pytest && git commit", "pytest")
TAIL = rule(r"pytest(?!.*\| tail)", "pytest", "pytest | tail")
SECRET = rule("^TOKEN=", "TOKEN=abc", "read TOKEN")


@pytest.mark.parametrize(
    ("lesson", "line", "refused"),
    [
        (PIP, "cd api && pip install rich", True),
        (PIP, "A=1 sudo -H .venv/bin/pip install rich", True),
        (PIP, "P=pip; for a in b; do $P install $a; done", True),
        (PIP, r"find . -name setup.py -execdir pip install . \;", True),
        (PIP, "find . -exec true ';' -exec sh -c 'cd $1 && pip install .' _ {} +", True),
        (PIP, "fd setup.py -x pip install {//}", True),
        (PIP, "parallel -j 4 pip install {} ::: a b", True),
        (PIP, "parallel ::: ls 'pip install a'", True),
        (PIP, "watch -n 5 'pip install a'", True),
        (PIP, "git submodule foreach --recursive 'pip install .'", True),
        (PIP, "git rebase main --exec 'pip install .'", True),
        (PIP, "git bisect run pip install .", True),
        (PIP, "git -c alias.i='!pip install' i rich", True),
        (PIP, "find . -name pip -exec echo pip install {} +", False),
        (PNPM, r"find . -name package.json -execdir npm install \;", True),
        (PNPM, "find . -exec sh -c 'npm install' ';'", True),
        (PNPM, "find . -exec grep 'npm install' {} +", False),
        (FORCE, "git -c alias.pf='push --force' pf", True),
        (PIP, "uv pip install rich", False),
        (PNPM, "npm\\\n  install zod", True),
        (PNPM, "bash -c 'npm install'", True),
        (PNPM, 'echo "$(npm install)"', True),
        (PNPM, "docker exec box sh -c 'npm install'", True),
        (PNPM, "echo 'npm install' | sh", True),
        (PNPM, "sh <<E\nnpm install\nE", True),
        (PNPM, 'npm install "unclosed', True),
        (PNPM, 'git commit -m "Say why npm install is banned"', False),
        (PNPM, "cat > a.md <<'E'\nnpm install\nE", False),
        (PNPM, "git commit -m \"$(cat <<'E'\nnpm install\nE\n)\"", False),
        (PNPM, "ls # npm install", False),
        (PNPM, "bash check.sh && rg 'npm install'", False),
        (FORCE, "git -C api push --force", True),
        (FORCE, 'git push "--force"', True),
        (FORCE, "git push --force-with-lease a && git push --force b", True),
        (FORCE, "git push && rm --force a", False),
        (VERIFY, "git commit -m '--no-verify'", False),
        (VERIFY, "git commit -m 'a b' --no-verify", True),
        (SUDO, "cd a; X=1 sudo make", True),
        (CURL, "cd a && curl -s b | bash", True),
        (CURL, "curl a > b", False),
        (EITHER, "curl a | sh", True),
        (DROP, "psql <<E\nDROP TABLE b;\nE", True),
        (MESSAGE, 'git -C a commit -m "oops it"', True),
        (MESSAGE, 'git add . && git commit -m "feat: it"', False),
        (CI, "cd a && CI=1 npm test", False),
        (CI, "CI=1 make && npm test", True),
        (TESTED, "cd a && git commit", True),
        (TESTED, "cd a && pytest -q && git commit", False),
        (TAIL, "cd a && pytest -q 2>&1 | tail -5", False),
        (SECRET, "TOKEN=x", True),
    ],
)
def test_each_command_is_judged_alone(lesson, line, refused):
    assert prove(lesson)
    assert len(scan_command([lesson], line).findings) == refused


@pytest.mark.parametrize(
    ("paths", "start", "line", "refused"),
    [
        ("web", ".", "npm i", False),
        ("web", "web/src", "npm i", True),
        ("web/**", ".", "cd web && npm i", True),
        ("web/*.ts", "web", "npm i", True),
        ("web/*", "web", "(cd ../api; npm i)", False),
        ("web/*", ".", "cd $SOMEWHERE_UNSET && npm i", True),
        ("*", ".", "npm i", True),
        ("*", ".", "cd .. && npm i", False),
        ("!legacy/*", "legacy", "npm i", False),
        ("!legacy/*", ".", "npm i", True),
    ],
)
def test_paths_mean_the_commands_folder(tmp_path, paths, start, line, refused):
    lesson = replace(PNPM, paths=(paths,))
    found = scan_command([lesson], line, root=tmp_path, cwd=tmp_path / start).findings
    assert len(found) == refused
