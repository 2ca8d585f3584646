import asyncio
import os
import re
import shlex
import signal
import subprocess
import sys
import time
import tracemalloc
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import anyio
import pytest

from ldd_mcp.config import Settings
from ldd_mcp.errors import RuleViolation
from ldd_mcp.project import find_project
from ldd_mcp.runs.checks import run_check
from ldd_mcp.store.store import Store
from ldd_mcp.verify.verdict import MAX_DETAIL
from tests.support.chains import open_chain
from tests.support.client import cli, connect
from tests.support.runs import CHECK, commit

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these are POSIX shell commands")

# A child that holds the output pipe and ignores SIGTERM.
STUBBORN = "trap '' TERM; sleep 300 & echo $$ > draft; mv draft group"
SERVER = """
import anyio, pathlib, sys
from tests.runs.test_checks import checked
anyio.run(checked, sys.argv[1], pathlib.Path.cwd())
"""


async def checked(command, folder, seconds=60):
    with closing(Store(find_project(folder))) as store:
        settings = Settings(check_timeout=seconds)
        run, detail = await run_check(store, settings, "tests", command, folder)
    return SimpleNamespace(correct=run.passed, detail=detail)


@pytest.fixture
def check(tmp_path, monkeypatch):
    for number in range(10):  # As in a login session, wherever the tests run.
        monkeypatch.setenv(f"SESSION_{number}", "1")
    return lambda command, timeout=60: checked(command, tmp_path, timeout)


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def living_groups():
    if Path("/proc/self/stat").exists():  # Slim images have no ps.
        rows = []
        for stat in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                state, _, group = (stat / "stat").read_text().rpartition(")")[2].split()[:3]
                rows.append((group, state))
    else:
        table = subprocess.check_output(["ps", "-A", "-o", "pgid=", "-o", "stat="], text=True)
        rows = map(str.split, table.splitlines())
    return {int(group) for group, state in rows if not state.startswith("Z")}


def group_ends(folder):
    group = int((folder / "group").read_text())
    assert os.getpgrp() in living_groups()
    return eventually(lambda: group not in living_groups())


async def started(folder):
    assert await anyio.to_thread.run_sync(eventually, (folder / "group").exists)
    assert int((folder / "group").read_text()) in living_groups()


async def test_the_exit_status_decides_and_the_output_is_shown(check, tmp_path):
    (tmp_path / "here.txt").write_text("it's $HOME")
    passed = await check("cat 'here.txt' | tr a-z A-Z")
    assert (passed.correct, passed.detail.splitlines()[1:]) == (True, ["IT'S $HOME"])
    failed = await check(r"printf '\033[31mone\033[0m\r\n\377\n'; echo two >&2; exit 3")
    assert failed.detail.startswith('Check "tests": fails (exit 3)')
    assert (failed.correct, failed.detail.splitlines()[1:]) == (False, ["one", "\ufffd", "two"])


async def test_a_check_is_a_run_and_can_show_a_fix(root, workspace):
    commit(root, {"value.txt": "1"})
    workspace.checks["tests"] = " ".join(CHECK)
    async with connect(workspace) as agent:
        wrong = await agent.call("log_outcome", chain_id=await open_chain(agent), check="tests")
        (root / "value.txt").write_text("2")
        right = await agent.call("log_outcome", chain_id=await open_chain(agent), check="tests")
    assert (wrong["correct"], right["verified_by"], right["proof"]) == (False, "check", "fixed")
    assert "exit 1" in cli(root, "show", re.search(r"r_\w+", right["detail"])[0]).output


async def test_a_check_has_no_input_and_cannot_write_to_our_output(check, capfd):
    assert (await check("echo out; echo err >&2; cat; ! read line")).correct
    assert capfd.readouterr() == ("", "")


async def test_our_keys_are_withheld_and_printed_secrets_masked(check, monkeypatch):
    for name in ("OPENAI_API_KEY", "LDD_TOKEN", "KEPT"):
        monkeypatch.setenv(name, name.lower())
    verdict = await check(f'echo "<$OPENAI_API_KEY$LDD_TOKEN$KEPT>" ghp_{"a1" * 400}')
    assert verdict.detail.endswith("<kept> [masked]")


async def test_only_the_tail_of_a_flood_is_kept(check):
    tracemalloc.start()
    try:
        verdict = await check("yes flood | head -c 60000000; echo the end")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert verdict.detail.endswith("flood\nthe end")
    assert len(verdict.detail) <= MAX_DETAIL
    assert peak < 10_000_000


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("no-such-test-runner", "was not found.*no-such-test-runner"),
        ("touch plain; ./plain", "is not executable"),
        ("kill -s KILL $$", "stopped by SIGKILL"),
        ("sh -c 'kill -s TERM $$'; exit $?", "stopped by SIGTERM"),
        ("a\0b", "could not start"),
    ],
)
async def test_a_check_that_did_not_run_to_its_end_gives_no_verdict(check, command, reason):
    with pytest.raises(RuleViolation, match=f"^check: .*{reason}"):
        await check(command)


async def test_a_crash_is_a_failure(check):
    assert not (await check("ulimit -c 0; kill -s SEGV $$")).correct


async def test_a_command_that_waits_for_all_its_children_ends(check):
    code = "import os\ntry: os.wait()\nexcept ChildProcessError: pass"
    assert (await check(f"exec {shlex.quote(sys.executable)} -c '{code}'")).correct


async def test_a_background_child_neither_delays_the_verdict_nor_outlives_it(check, tmp_path):
    assert (await check(STUBBORN)).correct
    assert group_ends(tmp_path)


async def test_a_time_out_ends_the_whole_group_and_gives_no_verdict(check, tmp_path):
    with pytest.raises(RuleViolation, match=r"timed out after 1 s.*no verdict.*stuck here"):
        await check(f"{STUBBORN}; echo stuck here; wait", timeout=1)
    assert group_ends(tmp_path)


async def test_a_check_may_clean_up_after_a_time_out_but_cannot_pass(check, tmp_path):
    with pytest.raises(RuleViolation, match="timed out"):
        await check("trap 'touch cleaned; exit 0' TERM; sleep 300 & wait", timeout=1)
    assert (tmp_path / "cleaned").exists()


async def test_cancelling_a_scope_ends_the_group_while_other_checks_go_on(check, tmp_path):
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(check, f"{STUBBORN}; wait")
        await started(tmp_path)
        assert (await check("true")).correct
        tasks.cancel_scope.cancel()
    assert group_ends(tmp_path)


async def test_cancelling_an_asyncio_task_twice_ends_the_group(check, tmp_path):
    task = asyncio.create_task(check(f"{STUBBORN}; wait"))
    await started(tmp_path)
    task.cancel()
    await asyncio.sleep(0.05)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert group_ends(tmp_path)


async def test_a_process_that_left_the_group_does_not_hold_up_the_verdict(check, tmp_path):
    code = "import subprocess as s; print(s.Popen(['sleep', '300'], start_new_session=True).pid)"
    verdict = await check(shlex.join([sys.executable, "-c", code]))
    os.kill(int(verdict.detail.split()[-1]), signal.SIGKILL)
    assert verdict.correct


@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_no_child_outlives_a_server_that_is_ended_mid_check(tmp_path, name):
    with subprocess.Popen(
        [sys.executable, "-c", SERVER, f"{STUBBORN}; wait"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
    ) as ours:
        running = eventually((tmp_path / "group").exists)
        ours.send_signal(signal.Signals[name])
    assert running
    assert group_ends(tmp_path)


async def test_a_check_that_ran_no_tests_gives_no_verdict(check):
    with pytest.raises(RuleViolation, match=r"ran no tests \(exit status 5\), so there is no"):
        await check(f"{shlex.quote(sys.executable)} -m pytest")


async def test_a_hidden_status_is_named_and_refused_if_the_output_shows_failures(check):
    assert "last command in the pipe" in (await check("false | tail -5")).detail
    with pytest.raises(RuleViolation, match="its output shows failures"):
        await check("""awk 'BEGIN { print "1 failed, 2 passed"; exit 1 }' | tail -5""")
    with pytest.raises(RuleViolation, match="exited with 0, but"):
        await check(f"{shlex.quote(sys.executable)} -m unittest absent >/dev/null 2>&1; true")


async def test_a_failure_in_a_bare_environment_says_so(check, monkeypatch):
    assert "bare" not in (await check("false")).detail
    for name in set(os.environ) - {"HOME", "PATH"}:
        monkeypatch.delenv(name)
    assert "environment is bare" in (await check('test -n "$PYTHONPATH"')).detail
    assert "bare" not in (await check("true")).detail


@pytest.mark.parametrize(
    ("code", "variable"),
    [
        ("import os; os.environ['DATABASE_URL']", "DATABASE_URL"),
        (
            "exit('define the environment variable DJANGO_SETTINGS_MODULE')",
            "DJANGO_SETTINGS_MODULE",
        ),
        ("import shop", "PYTHONPATH"),
        ("import misspelt", None),
        ("{}['SOME_KEY']", None),
    ],
)
async def test_a_failure_for_want_of_a_variable_gives_no_verdict(
    tmp_path, monkeypatch, code, variable
):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/shop.py").touch()
    for name in set(os.environ) - {"HOME", "PATH"}:
        monkeypatch.delenv(name)
    checking = checked(shlex.join([sys.executable, "-c", code]), tmp_path)
    if variable is None:
        assert (await checking).correct is False
    else:
        with pytest.raises(RuleViolation, match=f"--env {variable}.*environment is bare"):
            await checking


async def test_a_script_that_hides_its_runner_s_failures_gives_no_verdict(check):
    with pytest.raises(RuleViolation, match="counts failures"):
        await check("echo '1 failed, 2 passed in 0.1s'")
