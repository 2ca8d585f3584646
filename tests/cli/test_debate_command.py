import json
import os
import re
import signal
import subprocess
import threading

import pytest

from ldd_mcp.server.tools import debate as debate_tool
from tests.support.client import PROGRAM, allow_interrupt, cli
from tests.support.debate import FRAMING, RULING, TURNS, furnish, player
from tests.support.endpoint import HANG, serve, slow

ASK = ["debate", FRAMING["question"], "--a", FRAMING["side_a"], "--b", FRAMING["side_b"]]


def test_progress_goes_to_stderr_and_the_report_to_stdout(root):
    furnish(root)
    with serve(player()) as server:
        done = cli(root, *ASK, "--human-owned", env=server.env)
    assert done.exit_code == 0
    assert "  B1 [verified] Concurrent writers drop jobs." in done.stderr
    assert "Recommended side: Move it to Redis" in done.stdout
    assert "Turn 1" not in done.stdout


def test_without_a_model_it_says_how_to_set_one_or_go_keyless(root):
    done = cli(root, *ASK)
    assert done.exit_code == 1
    assert "LDD_MODEL" in done.stderr
    assert "refereed" in done.stderr
    assert not (root / ".ldd").exists()


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (ASK[:4], "--a and --b"),
        ([*ASK, "--resume", "d_1"], "--resume"),
        ([*ASK, "--max-turns", "0"], "max_turns"),
        (["debate", "--resume", "d_1"], "no debate"),
    ],
)
def test_a_bad_command_names_its_fault(root, words, named):
    with serve([]) as server:
        done = cli(root, *words, env=server.env)
    assert done.exit_code
    assert named in done.stderr


def test_ctrl_c_loses_no_finished_turn_and_the_debate_resumes(root):
    furnish(root)
    stuck, moves = threading.Event(), player([*TURNS[:2], HANG, *TURNS[2:], RULING])

    def script(request):
        if (reply := moves(request)) is HANG:
            stuck.set()
        return reply

    with serve(script) as server:
        with subprocess.Popen(
            [*PROGRAM, *ASK],
            cwd=root,
            env=os.environ | server.env,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=allow_interrupt,
        ) as process:
            stuck.wait(60)
            process.send_signal(signal.SIGINT)
            _, said = process.communicate(timeout=60)
        assert process.returncode == 130
        assert "Traceback" not in said
        debate_id = re.search(r"--resume (\w+)", said)[1]
        done = cli(root, "debate", "--resume", debate_id, "--json", env=server.env)
    assert json.loads(done.stdout)["turns"] == 5
    assert "Side B convinced side A." in cli(root, "debate", "--resume", debate_id).stdout


def test_a_call_from_the_shell_waits_for_one_move_of_a_slow_model(root, monkeypatch):
    monkeypatch.setattr(debate_tool, "AUTO_SECONDS", 0.01)
    with serve([slow(TURNS[0], 0.1)]) as server:
        arguments = json.dumps(FRAMING | {"mode": "auto"})
        done = cli(root, "call", "run_dialectic", arguments, env=server.env)
    assert json.loads(done.stdout)["turns"] == 1
