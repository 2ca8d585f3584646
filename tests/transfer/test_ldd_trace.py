import json

import pytest

from ldd_mcp.chain import storage as chain_storage
from ldd_mcp.lessons import storage as lesson_storage
from tests.support.client import cli

ECHO = "Historical failure mode in code chains (seen 2 times): Slices may copy"


def old_step(**changes):
    doubt = {"source": "independent", "content": "Slices may copy", "prob_applies": 0.2}
    echo = {"source": "primer", "content": ECHO, "prob_applies": 0.3, "impact": -0.25}
    return {
        "k": 0,
        "thesis": "The view shares its buffer",
        "thesis_prior": 1.0,
        "antitheses": [echo, doubt | {"impact": -0.5}],
        "synthesis": "The view shares its buffer",
        "predicted_correct": 0.825,
        "decision": "commit",
        "timestamp": "2026-02-01T10:00:05Z",
    } | changes


def trace(**changes):
    return {
        "task": "Does a café's memoryview copy?",
        "task_type": "code",
        "ground_truth": "no",
        "steps": [old_step()],
        "final_answer": "no",
        "predicted_chain_correct": 0.825,
        "actual_correct": True,
        "backtrack_count": 0,
        "terminal": "complete",
        "started_at": "2026-02-01T10:00:00Z",
        "ended_at": "2026-02-01T10:00:09Z",
    } | changes


def as_lines(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


@pytest.fixture
def take(root, tmp_path):
    def run(content, *flags):
        path = tmp_path / "traces.jsonl"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return cli(root, "import", path, *flags)

    return run


def stored(workspace):
    with workspace.store.read() as db:
        return list(chain_storage.scan(db))


def cards(root):
    return json.loads(cli(root, "cot", "health", "--json").stdout)["task_types"]


def test_verdicts_and_decisions_are_kept_as_recorded(take, workspace):
    lifted = old_step(thesis_prior=0.2, predicted_correct=0.985)
    wrong = {"ground_truth": "42", "final_answer": "42.0", "actual_correct": False}
    assert take(as_lines(trace(steps=[lifted], **wrong))).exit_code == 0
    (chain,) = stored(workspace)
    assert (chain.state, chain.outcome.verified_by) == ("failed", "ground_truth")
    assert (chain.steps[0].decision, chain.steps[0].predicted) == ("commit", 0.985)
    assert chain.outcome.predicted == 0.825


def test_neither_an_echo_nor_a_fear_is_learned(take, root, workspace):
    revised = old_step(decision="revise", synthesis=f"It shares, unless: {ECHO}")
    take(as_lines(trace(steps=[revised], actual_correct=False)))
    assert cards(root)[0]["common_failure_modes"] == []
    with workspace.store.read() as db:
        taught = [
            (each.thesis, each.text, each.failure_mode) for each in lesson_storage.listing(db)
        ]
    assert taught == [("The view shares its buffer", "", None)]


def test_chains_without_a_verdict_stay_out_of_the_statistics(take, root, workspace):
    none = {"actual_correct": None, "terminal": "partial"}
    gave_up = none | {"backtrack_count": 4, "final_answer": None}
    take(
        as_lines(
            trace(task="no truth", ground_truth=None, task_type="Code", **none),
            trace(task="no steps", steps=[], predicted_chain_correct=None, **gave_up),
            trace(task="gave up", **gave_up),
            trace(task="its word", ground_truth=None),
        )
    )
    assert {chain.task: chain.state for chain in stored(workspace)} == {
        "no truth": "unverified",
        "no steps": "unverified",
        "gave up": "partial",
        "its word": "complete",
    }
    (card,) = cards(root)
    assert (card["chains"], card["outcomes"], card["reported"]) == (4, 1, 1)


TWO = [trace(), trace(task="Line\u2028separators\x85are text", actual_correct=False)]


@pytest.mark.parametrize(
    "saved",
    [
        as_lines(*TWO).replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        as_lines(*TWO).replace("\n", "\r").encode(),
        as_lines(*TWO).encode("utf-16"),
        as_lines(TWO[0]).encode("cp1252") + as_lines(TWO[1]).encode(),
        as_lines(*TWO).encode("utf-16-be"),
        as_lines(*TWO).replace("1.0", "1").strip(),
        as_lines(*TWO).replace("\n", "", 1),
        as_lines(TWO[0]).encode("utf-8-sig") + as_lines(TWO[1]).encode("utf-8-sig"),
        json.dumps(TWO),
        json.dumps(TWO, indent=2, sort_keys=True),
        "\n".join(json.dumps(each, indent=2) for each in TWO),
        as_lines(*TWO).replace('Z"', '+00:00"').replace('count": 0', 'count": 0.0'),
        as_lines(*(each | {"task_type": "Code", "note": "added later"} for each in TWO)),
    ],
    ids=range(13),
)
def test_a_file_saved_another_way_adds_nothing(take, saved):
    assert take(as_lines(*TWO)).stdout == "Imported 2 chains.\n"
    again = take(saved)
    assert (again.exit_code, again.output) == (0, "Imported nothing new. Already here: 2 chains.\n")


def test_only_appended_lines_are_added(take):
    take(as_lines(TWO[0]))
    assert take(as_lines(*TWO)).stdout == "Imported 1 chain. Already here: 1 chain.\n"


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ('{"task": "cut sho', "is not JSON"),
        ("[1]", "is not a JSON object"),
        ('{"a": 1}', "is neither"),
        ("[" * 100_000, "nested too deeply"),
        (trace(task=7), "task must be a valid string"),
        (trace(task="x" * 20_001), "task is over 20,000"),
        (trace(task_type=" - "), "task_type needs"),
        (trace(actual_correct="yes"), "actual_correct must be a valid boolean"),
        (trace(predicted_chain_correct=float("nan")), "predicted_chain_correct is not a usable"),
        (trace(backtrack_count=10**400), "backtrack_count is not a usable"),
        (trace(started_at="last week"), "started_at must be a time"),
        (trace(ended_at="0001-01-01T00:00:00+09:00"), "ended_at must be a time"),
        (
            trace(steps=[old_step(thesis_prior=1.5)]),
            "steps[0].thesis_prior must be less than or equal to 1",
        ),
        (
            trace(steps=[old_step(thesis_prior=True)]),
            "steps[0].thesis_prior must be a valid number",
        ),
        (trace(steps=[old_step(decision="maybe")]), "steps[0].decision must be"),
        (trace(steps=[old_step()] * 201), "limit of 200 steps"),
    ],
    ids=range(16),
)
def test_a_bad_line_is_named_and_the_rest_imported(take, bad, reason):
    line = bad if isinstance(bad, str) else json.dumps(bad)
    result = take(f"{as_lines(TWO[0])}\n{line}\n{as_lines(TWO[1])}")
    assert (result.exit_code, result.stdout) == (1, "Imported 2 chains. Left out 1 bad line.\n")
    assert "traces.jsonl, line 3: " in result.stderr
    assert reason in result.stderr


def test_secrets_are_masked_before_anything_is_learned(take, root):
    secret = "ghp_" + "a1" * 18
    leaky = old_step(thesis=f"Push with {secret}")
    take(as_lines(trace(task=secret, task_type=secret, steps=[leaky], actual_correct=False)))
    disk = b"".join(path.read_bytes() for path in (root / ".ldd").iterdir())
    assert b"Push with [masked]" in disk
    assert b"a1a1a1" not in disk


def test_the_wrong_file_makes_no_store(take, root):
    result = take("a,b\n" * 100)
    assert (result.exit_code, len(result.stderr.splitlines())) == (1, 21)
    summary = take(json.dumps({"common_failure_modes": {}}, indent=2))
    assert "import cot_traces.jsonl instead" in summary.stderr
    assert "Cannot read" in cli(root, "import", root / "absent").stderr
    assert not (root / ".ldd").exists()
