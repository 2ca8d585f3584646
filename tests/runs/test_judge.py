import os
import shlex
import subprocess
import sys

import pytest

from ldd_mcp.runners.output import Output
from ldd_mcp.runs import endings

PASSES = "def test_a(): pass\n"


def why_no_verdict(status, command, output):
    return endings.why_no_verdict(status, command, Output(output))


@pytest.mark.parametrize(
    ("source", "arguments", "cause"),
    [
        ("", "pytest", "ran no tests"),
        (PASSES, "pytest -qq -k other", "ran no tests"),
        ("import pytest\ndef test_a(): pytest.skip()", "pytest -q", "ran no tests"),
        (PASSES, "pytest --no-such-option", "wrong option"),
        (PASSES, "pytest missing.py", "wrong option"),
        (PASSES + "def test_b(): raise KeyboardInterrupt", "pytest", "interrupted"),
        (PASSES + "def test_b(): __import__('pytest').exit('no', 0)", "pytest", "interrupted"),
        ("", "unittest", "ran no tests"),
        (PASSES, "pytest", None),
        ("import missing", "pytest", None),
        ("def test_a(): print('no tests ran in 0.01s'); assert 0", "pytest", None),
    ],
)
def test_the_installed_runners_are_understood(tmp_path, source, arguments, cause):
    (tmp_path / "test_it.py").write_text(source)
    command = [sys.executable, "-m", *arguments.split()]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    ran = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    why = why_no_verdict(ran.returncode, shlex.join(command), ran.stdout + ran.stderr)
    assert why is None if cause is None else cause in why


@pytest.mark.parametrize(
    ("status", "command", "output"),
    [
        (127, "x", ""),
        (-9, "x", ""),
        (143, "x", ""),
        (124, "timeout 5 make test", ""),
        (5, ".venv/bin/pytest > log", ""),
        (
            2,
            "make test",
            "\x1b[33mno tests ran\x1b[0m in 0.01s\nmake: *** [Makefile:2: test] Error 5",
        ),
        (2, "make test", "make: *** No rule to make target 'test'.  Stop."),
        (1, "python -m pytest", "/usr/bin/python3: No module named pytest"),
        (1, "npm test", 'npm error Missing script: "test"'),
        (1, "jest", "No tests found, exiting with code 1"),
        (1, "vitest run", "No test files found, exiting with code 1"),
        (0, "node --test", "# tests 0\n# pass 0\n# fail 0"),
        (0, "ctest", "Test project /b\nNo tests were found!!!"),
        (0, "go test ./...", "?   \tshop\t[no test files]\nok  \tshop/a\t0.1s [no tests to run]"),
        (0, "cargo test", "test result: ok. 0 passed; 0 failed; 0 ignored; 3 filtered out"),
    ],
)
def test_an_ending_that_tested_nothing_gives_no_verdict(status, command, output):
    assert why_no_verdict(status, command, output)


@pytest.mark.parametrize(
    ("status", "command", "output"),
    [
        (5, "./check.sh", ""),
        (5, "mocha", "0 passing\n5 failing"),
        (5, "cat pytest.ini; exit 5", ""),
        (5, "pytest && ./lint", "3 passed in 0.1s"),
        (124, "./check.sh", ""),
        (-11, "pytest", ""),
        (4, "pytest", "ImportError while loading conftest '/p/conftest.py'."),
        (2, "./app --new", "usage: app\napp: error: unrecognized arguments: --new"),
        (2, "make", "make: *** No rule to make target 'a.h', needed by 'a.o'.  Stop."),
        (0, "go test ./...", "?   \tshop\t[no test files]\nok  \tshop/a\t0.1s"),
        (1, "go test ./...", "?   \tshop\t[no test files]\nFAIL\tshop/a [build failed]"),
        (
            0,
            "cargo test",
            "test result: ok. 2 passed; 0 failed\ntest result: ok. 0 passed; 0 failed",
        ),
    ],
)
def test_any_other_status_is_trusted(status, command, output):
    assert why_no_verdict(status, command, output) is None
