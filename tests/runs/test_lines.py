import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.runs.lines import hidden_status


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
