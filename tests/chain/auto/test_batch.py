import json
import os
import signal
import subprocess
import threading

import pytest

from ldd_mcp.chain.auto import batch_attempts
from ldd_mcp.errors import LddError
from tests.support.client import PROGRAM, allow_interrupt, cli
from tests.support.endpoint import EMPTY_CHOICES, ERROR_CHOICE, HANG, serve, status
from tests.support.scripted_chain import PRIMED, asked, health, proposal, roles

NO_LESSON = {"diagnosis": "I cannot find it"}


def write_tasks(root, truths, encoding="utf-8"):
    rows = [{"id": n, "task": f"Riddle {n}", "ground_truth": t} for n, t in enumerate(truths)]
    path = root.parent / "tasks.jsonl"
    path.write_bytes("".join(json.dumps(row) + "\r\n" for row in rows).encode(encoding))
    return ["cot", "run", "--tasks", str(path), "--task-type", "math"]


def always(answer, **others):
    return roles(**{"Proposal": proposal(PRIMED, answer), "Review": NO_LESSON, **others})


def batch(root, server, words, *flags, exit_code=0):
    ran = cli(root, *words, "--json", *flags, env=server.env)
    assert ran.exit_code == exit_code, ran.output
    return json.loads(ran.stdout)


def test_both_methods_are_costed_and_greedy_stays_out_of_calibration(root):
    words = write_tasks(root, [1, 1.0, "1", 2], "utf-16")
    script = always("1", Solution={"reasoning": "Plainly", "answer": 2})
    flags = ["--compare-greedy", "--input-price", 1, "--output-price", 5]
    with serve(script) as server:
        summary = batch(root, server, words, *flags)["summary"]
        shown = cli(root, *words, *flags, env=server.env)
    names = ("n", "accuracy", "tokens", "tokens_per_success", "cost_per_success")
    # Three calls a chain, and one more to review the wrong one, at 120 tokens each.
    assert [summary["dialectical"][name] for name in names] == [4, 0.75, 1560, 520, 0.000866667]
    assert [summary["greedy"][name] for name in names] == [4, 0.25, 480, 480, 0.0008]
    assert summary["difference"] == {"only_dialectical": 3, "only_greedy": 1, "p_value": 0.625}
    (math,) = health(root)["task_types"]
    assert (math["chains"], math["outcomes"], math["accuracy"]) == (4, 4, 0.75)
    assert len(server.requests) == 17
    assert "Tokens per success 520 480" in " ".join(shown.stdout.split())
    assert "could be chance" in shown.stdout
    assert "8/8" in shown.stderr
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=root) == b""


def test_bad_replies_count_against_the_method_and_no_success_has_no_cost(root):
    with serve(lambda _: "Pardon?") as server:
        result = batch(root, server, write_tasks(root, [1, 2]), "--compare-greedy")
    for method in ("dialectical", "greedy"):
        totals = result["summary"][method]
        assert (totals["no_verdict"], totals["accuracy"], totals["tokens"]) == (2, 0, 720)
        assert totals["tokens_per_success"] is None


def test_an_outage_stops_the_batch_and_the_next_run_does_only_what_is_left(root):
    words = write_tasks(root, [1] * 6)
    with serve(always("1", Proposal=[proposal("So", "1"), *[status(401)] * 3])) as server:
        assert batch(root, server, words, exit_code=1)["unfinished"] == 5
    with serve(always("1")) as server:
        for _ in range(2):
            assert batch(root, server, words)["summary"]["dialectical"]["correct"] == 6
        assert len(asked(server, "Proposal")) == 5
        other = batch(root, server, words, "--model", "another")
    assert not any(result["resumed"] for result in other["results"])


def test_ctrl_c_keeps_finished_tasks_and_closes_the_chain_in_play(root):
    words = write_tasks(root, [1, 1])
    stuck, answer = threading.Event(), always("1")

    def script(request):
        if request.shape == "Attack" and "Riddle 1" in request.text and not stuck.is_set():
            stuck.set()
            return HANG
        return answer(request)

    with serve(script) as server:
        with subprocess.Popen(
            [*PROGRAM, *words],
            cwd=root,
            env=os.environ | server.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            # A shell has background jobs ignore the signal, and children inherit that.
            preexec_fn=allow_interrupt,
        ) as process:
            stuck.wait(120)
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=120)
        assert "Interrupted. 1 task unfinished." in errors
        assert health(root)["open"] == []
        results = batch(root, server, words)["results"]
    assert [result["resumed"] for result in results] == [True, False]


def test_a_task_given_twice_is_run_twice(root):
    path = root / "twice.jsonl"
    path.write_text('{"task": "Is it?", "task_type": "logic", "ground_truth": true}\n' * 2)
    words = ["cot", "run", "--tasks", path]
    with serve(always("True")) as server:
        batch(root, server, words)
        results = batch(root, server, words)["results"]
    assert len({result["chain_id"] for result in results if result["correct"]}) == 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            '{"task": "a", "task_type": "t", "ground_truth": 1}\n\n{oops\n[1]\n'
            '{"task": "a", "task_type": "t"}\n{"task": "a", "ground_truth": 1}\n',
            ["4 bad lines", "line 3: is not", "line 4:", "line 5: ground_truth", "--task-type"],
        ),
        ("x\n" * 25, ["and 15 more"]),
        ("\n", ["holds no tasks"]),
    ],
)
def test_bad_lines_are_named_before_anything_is_run(root, text, words):
    (root / "tasks.jsonl").write_text(text)
    with serve([]) as server:
        ran = cli(root, "cot", "run", "--tasks", root / "tasks.jsonl", env=server.env)
    assert ran.exit_code == 1
    assert all(each in ran.stderr for each in words), ran.stderr


@pytest.mark.parametrize("failure", [ERROR_CHOICE, EMPTY_CHOICES])
def test_a_failure_inside_a_200_leaves_the_task_to_be_resumed(root, failure):
    words = write_tasks(root, [1])
    with serve(lambda _: failure) as server:
        assert batch(root, server, words, exit_code=1)["unfinished"] == 1
    with serve(always("1")) as server:
        assert batch(root, server, words)["summary"]["dialectical"]["correct"] == 1


def resumed(root, words, *flags):
    with serve(always("1")) as server:
        return [result["resumed"] for result in batch(root, server, words, *flags)["results"]]


def test_afresh_runs_finished_tasks_again(root):
    words = write_tasks(root, [1])
    runs = [resumed(root, words, *flags) for flags in ([], ["--afresh"], [])]
    assert runs == [[False], [False], [True]]


def test_an_import_brings_the_finished_attempts_along(root, tmp_path):
    words = write_tasks(root, [1, 1])
    resumed(root, words)
    cli(root, "export", root / "out.jsonl")
    (other := tmp_path / "other").mkdir()
    assert "2 batch attempts" in cli(other, "import", root / "out.jsonl").stdout
    assert resumed(other, words) == [True, True]


def test_an_exported_attempt_is_checked(workspace):
    with workspace.store.write() as db, pytest.raises(LddError, match="no valid calls"):
        batch_attempts.restore(db, {"key": "task", "ended": "complete", "calls": -1})


def test_the_file_that_format_4_kept_is_read(root):
    # As release 0.1.0 wrote it for this task and model, but for the chain's id and a torn line.
    old = root / ".ldd" / "batch_results.jsonl"
    old.parent.mkdir()
    old.write_text(
        '{"format": "ldd-mcp batch results", "version": 1}\n'
        '{"91b6be36216a743cdf139e57d517872f": {"ended": "answered", "correct": true, '
        '"chain_id": null, "prompt_tokens": 200, "completion_tokens": 40, "calls": 2, '
        '"tokens_estimated": false}}\n[1]\n{"torn'
    )
    words = write_tasks(root, [1, 1])
    assert resumed(root, words) == [True, False]
    assert resumed(root, words) == [True, True]


def test_someone_elses_file_of_that_name_is_left_alone(root):
    theirs = root / ".ldd" / "batch_results.jsonl"
    theirs.parent.mkdir()
    theirs.write_text("mine\n")
    assert resumed(root, write_tasks(root, [1])) == [False]
    assert theirs.read_text() == "mine\n"
