"""Verdicts where the line's status is not the check's."""

import pytest

from benchmarks.check_commands import DATA, piped, rows_of, verdict

REAL = rows_of(DATA / "runner_outputs.jsonl")
PASSED, FAILED = "..\n2 passed in 0.1s\n", "F.\n1 failed, 1 passed in 0.1s\n"
CARGO_PASSED = "running 2 tests\n..\ntest result: ok. 2 passed; 0 failed\n\n"


@pytest.mark.parametrize("row", REAL, ids=lambda row: f"{row['command']}: {row['case']}")
def test_real_output_never_gives_the_opposite_verdict(row, tmp_path):
    assert (row["status"] != 0) not in dict(piped(row, tmp_path)).values()


@pytest.mark.parametrize("case", ["passes", "fails"])
@pytest.mark.parametrize(
    "command",
    [
        *("pytest", "python -m unittest", "tox", "make test", "just test", "mise run test"),
        *("mypy a.py", "ruff check .", "jest", "vitest run --globals", "npm test", "pnpm test"),
        *("eslint a.js", "go test ./...", "go vet ./...", "cargo test", "mvn -o -B test"),
        "gradle --offline --no-daemon test",
    ],
)
def test_real_output_is_read_through_tail(command, case, tmp_path):
    row = next(row for row in REAL if (row["command"], row["case"]) == (command, case))
    assert dict(piped(row, tmp_path))["tail -20"] == (case == "passes")


@pytest.mark.parametrize("case", ["unloadable", "no target"])
def test_a_runner_that_could_not_start_gives_no_verdict(case, tmp_path):
    rows = [row for row in REAL if row["case"] == case]
    assert {verdict(r["command"], r["status"], r["output"], tmp_path) for r in rows} == {None}


@pytest.mark.parametrize(
    ("line", "status", "output", "expected"),
    [
        ("cd . && pytest", 1, "", False),
        ("pytest", None, PASSED, True),
        ("pytest && git commit", 1, PASSED + "nothing to commit", True),
        ("go vet ./... && git commit", 1, "nothing to commit", None),
        ("go vet ./... && pytest | tail; git status", 0, PASSED, True),
        ('go vet ./...; echo "exit: $?"', 0, "note\nexit: 0\n", True),
        ("tsc | tail -1; echo rc=${PIPESTATUS[0]}", 0, "x\nrc=2\n", False),
        ("tsc | tail -1; echo rc=$?", 0, "x\nrc=0\n", None),
        ("tsc && echo FINE || echo BAD", 0, "note\nFINE\n", True),
        ("go test ./... && echo PASS; true", 0, "PASS\nFAIL\tshop\t0.1s\nFAIL\n", False),
        ("pytest > log 2>&1; tail -3 log", 0, FAILED, False),
        ("pytest > /dev/null; cat old.log", 0, PASSED, None),
        ("pytest a | tail -1; pytest b | tail -1", 0, PASSED, None),
        ("make lint && make test", 2, "make: *** [Makefile:2: test] Error 1", None),
        ("make test | tail", 0, "sh: 1: make: not found", None),
        ("timeout 5 go vet ./... | tail", 0, "", None),
        ("test -f x && go vet ./... | tail; true", 0, "", None),
        ("go vet ./... 2>/dev/null | tail", 0, "", None),
        ("go test ./... | grep -E '^(ok|FAIL)'", 0, "ok  \tshop\t0.1s\n", True),
        ("go test ./... | grep ^ok", 0, "ok  \tshop\t0.1s\n", None),
        ("cargo test typo | tail -2", 0, "test result: ok. 0 passed; 0 failed\n\n", None),
        ("pytest --cov --cov-fail-under=90 | tail -1", 0, "2 passed in 0.1s\n", None),
        ("gofmt -l .", 0, "a.go\n", False),
        ("gofmt -l .", 0, "", True),
        ("flake8 --exit-zero", 0, "a.py:1:1: F401 unused", False),
        ("timeout 5 go test ./... | tail", 0, "ok  \tshop\t0.1s\n", None),
        ("timeout 60 pytest | tail -3", 0, PASSED, True),
        ("timeout -k 5 ${T:-60} ruff check | tail", 0, "All checks passed!\n", True),
        ("timeout 60 pytest | tail -3", 0, "..", None),
        ("timeout -s INT 60 pytest | tail -1", 0, "2 passed in 59.9s\n", None),
        ("timeout --signal=2 60 pytest | tail -1", 0, "2 passed in 59.9s\n", None),
        ("timeout 60 make test | tail", 0, PASSED, None),
        ("FLAGS='--timeout 30' go test ./... | tail", 0, "ok  \tshop\t0.1s\n", True),
        ("go test ./... | tee log", 130, "ok  \tshop\t0.1s\n", None),
        ("mocha | cat", 130, "2 passing\n", None),
        ("cargo test | tail", 0, "test result: ok. 2 passed; 0 failed\n\nrunning 3 tests\n", None),
        ("cargo test | tail; cargo test --doc | tail", 0, CARGO_PASSED * 2, True),
        ("jest | tail", 0, "Test Suites: 1 passed, 1 of 3 total\nTests: 2 passed, 2 total\n", None),
        ("vitest | tail", 0, "Test Files  1 passed (3)\nTests  2 passed (2)\n", None),
        ("vitest | tail", 0, "Test Files  1 passed | 2 skipped (3)\nTests  2 passed (2)\n", True),
        ("pytest -n2 | tail -3", 0, "INTERNALERROR> assert 0\n\n2 passed in 1.4s\n", None),
        ("pytest --session-timeout=1 | tail -1", 0, "2 passed in 1.4s\n", None),
        ("pytest | tail -2", 0, "! session-timeout: 1 sec exceeded !\n2 passed in 1.4s\n", None),
        ("pytest &", 0, PASSED, None),
        ("for d in a b; do pytest $d; done", 0, PASSED, None),
        ("pytest -q 'open", 0, PASSED, None),
    ],
)
def test_a_line_s_other_commands_are_allowed_for(line, status, output, expected, tmp_path):
    assert verdict(line, status, output, tmp_path) is expected
