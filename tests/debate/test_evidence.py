"""Runs as sources, refutations, and what the report makes of them."""

import json
import re
import subprocess
import sys

import pytest

from ldd_mcp.debate import service
from ldd_mcp.debate.decisions import decisions
from ldd_mcp.debate.report import markdown
from ldd_mcp.runs import storage as run_storage
from ldd_mcp.runs.run import Run
from ldd_mcp.store.database import now
from tests.support.client import PROGRAM, cli, connect
from tests.support.debate import CRUX, FRAMING, RULING, TURNS, argue, claim, furnish, reply

TOOL = "run_dialectic"
KEY = "ghp_" + "a1" * 18


@pytest.fixture(autouse=True)
def evidence(root, workspace):
    furnish(root)
    output = f"warming up\r\x1b[31mlost 7\x1b[0m of 1000 jobs\nkey {KEY}\n"
    with workspace.store.write() as db:
        for run_id in ("r_ab12cd", "r_ffffff"):
            run_storage.add(db, Run(run_id, now(), ("python", "load.py"), "k", 1, output))


def answer(point, stance, **more):
    return {"point": point, "stance": stance, "text": f"On {point}.", **more}


async def ruled(agent, turns, ruling, **framing):
    last = await argue(agent, turns, **framing)
    return last, await agent.call(TOOL, debate_id=last["debate_id"], ruling=ruling)


@pytest.mark.parametrize(
    ("source", "quote", "status"),
    [
        ("run:r_ab12cd", "lost 7 of  1000", "verified"),
        (" `Run: r_ab12cd` ", "\x1b[31mlost 7", "verified"),
        ("r_ab12cd", f"key {KEY}", "verified"),
        ("run:r_ab12cd", "lost 8 of 1000", "not_found"),
        ("run:r_ab12cd", "python load.py", "not_found"),
        ("run:r_000000", "lost 7", "not_found"),
        ("run:r_ab12cd", " ", "unchecked"),
    ],
)
async def test_a_quote_is_checked_against_the_runs_output(workspace, source, quote, status):
    async with connect(workspace) as agent:
        result = await argue(agent, [{"claims": claim("Jobs are lost.", source, quote)}])
    run = {"run": "r_ab12cd"} if status == "verified" else {}
    assert result["citations"] == [{"point": "A1", "status": status} | run]
    assert KEY not in result["prompt"]


async def test_a_file_named_run_is_still_a_file(workspace, root):
    (root / "run").write_text("#!/bin/sh\nexec worker\n")
    async with connect(workspace) as agent:
        result = await argue(agent, [{"claims": claim("It execs.", "run:2", "exec worker")}])
    assert "A1 [verified, line 2]" in result["prompt"]


async def test_a_run_ranks_first_shows_its_command_and_is_kept(workspace):
    measured = claim("Seven in a thousand are lost.", "run:r_ab12cd", "lost 7")
    turns = [*TURNS[:3], reply(["A3"], measured), TURNS[4]]
    async with connect(workspace) as agent:
        last, closed = await ruled(agent, turns, RULING)
    assert "- B2 [verified by a run] Seven" in last["prompt"]
    assert "Command: (exit 1) python load.py" in last["prompt"]
    assert "strongest evidence" in last["prompt"]
    first = closed["report"].partition("Surviving argument of side B:\n")[2].splitlines()[0]
    assert first.startswith("- B2 (conceded by A; verified by a run)")
    assert first.endswith("run:r_ab12cd, exit 1: python load.py")
    assert "1 by a run" in closed["report"]
    with workspace.store.write() as db:
        run_storage.prune(db, 0)
        assert [run.id for run in run_storage.newest(db, 5)] == ["r_ab12cd"]


async def test_a_quote_from_a_worktree_made_later_is_checked_there(workspace, root, tmp_path):
    git = ["git", "-C", root, "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    async with connect(workspace) as agent:
        at = {"debate_id": (await argue(agent, []))["debate_id"]}
        subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
        subprocess.run([*git, "worktree", "add", "-q", tmp_path / "branch"], check=True)
        (tmp_path / "branch/new.py").write_text("WRITERS = 8\n")
        made = claim("Eight write.", str(tmp_path / "branch/new.py"), "WRITERS = 8")
        result = await agent.call(TOOL, **at, turn={"claims": made})
    assert result["citations"][0]["status"] == "verified"


@pytest.mark.parametrize(
    ("answers", "listed_under", "words"),
    [
        ([], "Refuted claims of side A", "refuted by B, unanswered"),
        ([answer("A1", "refute")], "Surviving argument of side A", "disputed by B, defended"),
        ([answer("A1", "concede")], None, None),
    ],
)
async def test_a_refutation_is_a_point_to_answer(workspace, answers, listed_under, words):
    refutation = answer("A1", "refute", source="notes.md", quote="lost 3 jobs")
    second = TURNS[1] | {"answers": [refutation, answer("A2", "concede")]}
    third = TURNS[2] | {"answers": TURNS[2]["answers"] + answers}
    async with connect(workspace) as agent:
        asked = await argue(agent, [TURNS[0], second])
        last, closed = await ruled(agent, [TURNS[0], second, third, *TURNS[3:]], CRUX)
    assert (asked["points"], asked["refuted"]) == (["B1"], ["A1"])
    assert "claims of yours: A1." in asked["prompt"]
    assert ("has not answered: A1" in last["prompt"]) == (not answers)
    assert "1 of 1 cited answer verified" in closed["report"]
    title, listed = None, []
    for line in closed["report"].splitlines():
        title = line.removesuffix(":") if line.endswith(":") else title
        if line.startswith("- A1 "):
            listed.append((title, line[len("- A1 (") : line.index(";")]))
    assert listed == ([(listed_under, words)] if words else [])


async def test_a_side_cannot_answer_its_own_unrefuted_claim(workspace):
    turns = [TURNS[0], reply(["A1", "A2"], "Writers drop jobs.", stance="concede")]
    async with connect(workspace) as agent:
        at = {"debate_id": (await argue(agent, turns))["debate_id"]}
        assert "Answer B1." in await agent.refused(TOOL, **at, turn=reply(["B1", "A1"]))


async def test_a_winner_in_a_crux_ruling_is_the_referees_leaning(workspace):
    async with connect(workspace) as agent:
        _, closed = await ruled(agent, TURNS, CRUX | {"winner": "B"})
    assert (closed["leaning"], "winner" in closed) == ("B", False)
    assert "The referee leans to side B: Move it to Redis" in closed["report"]


async def test_nothing_in_a_continue_ruling_is_dropped(workspace):
    async with connect(workspace) as agent:
        _, going = await ruled(agent, TURNS, CRUX | {"outcome": "continue", "winner": "A"})
    record = markdown(service.load_record(workspace, going["debate_id"]))
    assert all(part in record for part in (CRUX["crux"], CRUX["recommendation"], "Leaning: side A"))
    assert CRUX["crux"] in going["prompt"]
    assert "Leaning" not in going["prompt"]


async def test_side_b_is_not_warned_off_an_opening_that_it_has_not_made(workspace):
    async with connect(workspace) as agent:
        first, later = [(await argue(agent, TURNS[:n]))["prompt"] for n in (1, 3)]
    assert ("your opening" in first, "your opening" in later) == (False, True)


async def test_decisions_give_each_closed_debates_ruling_in_words(workspace):
    async with connect(workspace) as agent:
        await ruled(agent, TURNS, RULING)
        await ruled(agent, TURNS, RULING, human_owned=True)
        await ruled(agent, TURNS, CRUX | {"winner": "A"})
        await argue(agent, TURNS)
    with workspace.store.read() as db:
        crux, advised, settled = decisions(db)
    assert "Decided: Move it to Redis | Rejected: Keep it in SQLite" in settled.text
    assert "for a person to decide: Move it to Redis" in advised.text
    assert "Decided" not in advised.text + crux.text
    assert "leaned to: Keep it in SQLite" in crux.text


def test_a_debater_with_a_shell_cites_its_own_experiment(root):
    experiment = [*PROGRAM, "run", "--", sys.executable, "-c", "print('lost', 3 + 4, 'jobs')"]
    done = subprocess.run(experiment, cwd=root, capture_output=True, text=True, check=True)
    run_id = re.search(r"r_[0-9a-f]+", done.stderr.splitlines()[-1])[0]
    opened = json.loads(cli(root, "call", TOOL, json.dumps(FRAMING)).stdout)
    turn = {"claims": claim("Jobs are lost.", f"run:{run_id}", "lost 7 jobs")}
    move = {"debate_id": opened["debate_id"], "role": "A", "turn": turn}
    stored = json.loads(cli(root, "call", TOOL, "-", input=json.dumps(move)).stdout)
    assert stored["citations"] == [{"point": "A1", "status": "verified", "run": run_id}]
