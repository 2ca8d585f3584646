import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.check_commands import DATA, is_told_apart, rows_of
from ldd_mcp.runners.table import PROGRAMS
from ldd_mcp.runs.lines import hidden_status, may_write, parts
from ldd_mcp.shell import parse


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("false | tail -5", "pipe"),
        ("pytest -q 2>&1|tee log", "pipe"),
        ("cd app && CI=1 npm test |& grep -v noise", "pipe"),
        ("{ pytest; } | cat", "pipe"),
        ("(pytest && ruff check) | head", "pipe"),
        ("uv run bash -lc 'pytest | tail'", "pipe"),
        ("set -e; pytest | tail", "pipe"),
        ("pytest; echo done", "`;`"),
        ("pytest; ruff check", "`;`"),
        ("pytest\nruff check", "`;`"),
        ("pytest; echo $?", "`;`"),
        ("pytest; exit 0", "`;`"),
        ("pytest || true", "`||`"),
        ("pytest || :", "`||`"),
        ("pytest && echo ok || echo failed", "`||`"),
        ("pytest || exit 0", "`||`"),
        ("pytest &", "`&`"),
    ],
)
def test_a_hidden_status_is_found(command, cause):
    assert cause in hidden_status(command)


@pytest.mark.parametrize(
    "command",
    [
        "",
        "pytest -q;",
        "pytest -k 'a|b' > log 2>&1",
        'go test -run "A|B;C" ./... &> log',
        r"grep -q a\|b file # | tail",
        "cd app; export CI=1; . .venv/bin/activate; pytest",
        "ruff check && pytest \\\n  -q",
        "git ls-files | xargs ruff check",
        "pytest $(git diff --name-only | grep test_)",
        "set -euo pipefail; pytest | tail; ruff check",
        "bash -o pipefail -c 'pytest | tail'",
        "pytest; status=$?; rm -r tmp; exit $status",
        "pytest || exit 1; ruff check",
        "pytest || { cat log; exit 1; }",
        "pytest || pytest --last-failed",
        "rm -r tmp || true; pytest",
        "./server & sleep 1; pytest",
        "if pytest; then echo ok; else exit 1; fi",
    ],
)
def test_a_status_that_comes_through_is_not_warned_of(command):
    assert hidden_status(command) is None


@given(st.lists(st.sampled_from([*"|&;\n(){}'\"`\\#$ ", "sh -c ", "a=", "x", "exit", "=$?"])))
def test_any_text_is_read(parts):
    assert hidden_status("".join(parts)) != ""


@pytest.mark.parametrize(
    ("line", "writes"),
    [
        ("git add -A", False),
        ("git checkout -b topic", False),
        ("git checkout -qb topic", False),
        ("git switch -q --create topic", False),
        ("git checkout -b topic main", True),
        ("git restore --staged a.py", False),
        ("git restore --staged --worktree a.py", True),
        ("git reset HEAD~", False),
        ("git reset --hard", True),
        ("git stash", True),
        ("pytest -q > out.txt", False),
        ("ruff format --check", False),
        ("ruff format", True),
        ("npm run lint:fix", True),
        ("sed -n 1p a.py", False),
        ("sed -i s/a/b/ a.py", True),
        ("echo x > a.py", True),
        ("echo x > /tmp/message", False),
        ("./anything", True),
    ],
)
def test_which_commands_may_write(line, writes):
    assert may_write(parse(line).commands[0]) == writes


@pytest.mark.parametrize(
    ("required", "ran", "likeness"),
    [
        ("pytest", "uv run --with x python -m pytest -xvv --tb short -n4 2>&1 | tail", "same"),
        ("uv run pytest -q", "CI=1 timeout 60 .venv/bin/pytest .", "same"),
        ("pytest", "ldd-mcp run --claim x -- pytest", "same"),
        ("pytest tests/unit", "pytest tests", "same"),
        ("pytest", "pytest -k slow", "narrowed"),
        ("pytest", "pytest tests/test_a.py::test_b", "narrowed"),
        ("pytest", "cd api && pytest", "narrowed"),
        ("pytest tests/unit", "pytest tests/e2e", None),
        ("pytest", "pytest --collect-only", None),
        ("pytest", "pytest -c other.ini", None),
        ("ruff check .", "ruff check --fix", "same"),
        ("ruff check", "ruff check --exit-zero", None),
        ("ruff format", "ruff check", None),
        ("prettier --check .", "npx prettier --write .", "same"),
        ("prettier --check .", "prettier .", None),
        ("go test ./...", "go test -race -count=1 -v ./...", "same"),
        ("go test ./...", "go test", "narrowed"),
        ("go test ./...", "go test -run=Sum ./...", "narrowed"),
        ("cd api && go test ./...", "go -C api test ./...", "same"),
        ("cargo test", "cargo test --workspace -- --nocapture", "same"),
        ("cargo test", "cargo test -p codec", "narrowed"),
        ("cargo clippy -- -D warnings", "cargo clippy", "narrowed"),
        ("cargo clippy", "cargo clippy --all-targets -- -D warnings", "same"),
        ("cargo test --workspace", "cargo test", "narrowed"),
        ("go test -race ./...", "go test ./...", "narrowed"),
        ("mypy --strict", "mypy", "narrowed"),
        ("make test", "make -j 4 lint test", "same"),
        ("make test", "make test ONLY=a", "narrowed"),
        ("make test", "make -n test", None),
        ("make test", "make test-unit", None),
        ("npm test", "npm run -s test", "same"),
        ("npm test", "npm test -- a.test.js", "narrowed"),
        ("cd web && npm run lint", "npm --prefix web run lint", "same"),
        ("pnpm vitest run", "npx vitest", "same"),
        ("mise run fmt", "mise fmt", None),
        ("./gradlew test", "gradle test --tests A", "narrowed"),
        ("mvn verify", "./mvnw -B clean verify -DskipTests", "narrowed"),
        ("./scripts/check.sh", "bash scripts/check.sh --verbose", "same"),
        ("git diff --exit-code", "git status", None),
    ],
)
def test_whether_a_command_is_the_required_one(required, ran, likeness):
    (wanted,), (found,) = parts(required, Path("/p")), parts(ran, Path("/p"))
    assert found.what.covers(wanted.what) == likeness


@pytest.mark.parametrize("row", rows_of(DATA / "check_commands.jsonl"), ids=lambda r: r["command"])
def test_checks_are_told_from_other_commands(row):
    assert is_told_apart(row)
    assert not row["checks"] or PROGRAMS.intersection(re.findall(r"[\w-]+", row["command"]))


WORDS = "pytest go test -C npm run make -j -k -- uv python -m node --test cargo +x '' -xv = docker"


@given(st.lists(st.sampled_from(WORDS.split()), max_size=6))
def test_any_command_is_the_same_as_itself(words):
    for part in parts(" ".join(words), Path("/p")):
        assert part.what.covers(part.what) == "same" or part.what.idle


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("yarn workspace web test", "tests"),
        ("pnpm --filter web exec vitest run", "tests"),
        ("cross-env CI=1 node node_modules/jest/bin/jest.js", "tests"),
        ("dotenv -e .env -- eslint .", "lint"),
        ("hatch run lint:all", "lint"),
        ("bash scripts/run_tests.sh", "tests"),
        ("./gradlew spotlessCheck", "lint"),
        ("docker compose run web pip install pytest", None),
        ("npm run test:watch", None),
        ("python check_db.py", None),
    ],
)
def test_less_usual_spellings(line, kind):
    assert parts(line, Path("/p"))[0].what.kinds == (kind,) * bool(kind)
