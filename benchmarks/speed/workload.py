"""Chains made of real reasoning text, to fill a store with and to play against a server."""

import json
import random
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from ldd_mcp.chain import rules as chain_rules
from ldd_mcp.chain import storage as chain_storage
from ldd_mcp.chain.score import Antithesis, Gate
from ldd_mcp.chain.state import Chain, Priming
from ldd_mcp.lessons import storage as lesson_storage
from ldd_mcp.project import find_project
from ldd_mcp.store import records
from ldd_mcp.store.database import now
from ldd_mcp.workspace import Workspace

Json = dict[str, Any]
STEPS = 4
TASK_TYPE = "reasoning"
AGENT = "benchmark"

_STEP_TYPES = ("setup", "derive", "derive", "conclude")
_BATCH = 1000


@dataclass(frozen=True)
class Plan:
    task: str
    theses: list[str]
    priors: list[float]
    doubts: list[str]
    failure: Json | None
    """`failed_step`, `failure_mode` and `lesson`, for the one chain in four that fails."""


class Plans:
    def __init__(self, data: Path, seed: int) -> None:
        with (data / "chains_bigbench_mistake.jsonl").open(encoding="utf-8") as lines:
            rows = (json.loads(line) for line in lines)
            self._rows = [row for row in rows if sum(map(_is_text, row["steps"])) >= STEPS]
        self._random = random.Random(seed)
        self._made = 0

    def __iter__(self) -> "Plans":
        return self

    def __next__(self) -> Plan:
        pick = self._random
        self._made += 1
        row = pick.choice(self._rows)
        steps = list(filter(_is_text, row["steps"]))
        first = pick.randrange(len(steps) - STEPS + 1)
        failure = None
        if self._made % 4 == 0:
            # Two unrelated steps, so that nearly every lesson is new and none is merged away.
            parts = (pick.choice(each["steps"])[:160] for each in (row, pick.choice(self._rows)))
            failure = {
                "failed_step": pick.randint(1, STEPS),
                "failure_mode": f"{row['task']}_{pick.randrange(8)}",
                "lesson": "It went wrong at: {} Compare with: {}".format(*parts),
            }
        return Plan(
            task=row["question"],
            theses=steps[first : first + STEPS],
            priors=[round(pick.uniform(0.8, 0.99), 2) for _ in range(STEPS)],
            doubts=[
                f"Possibly entry {pick.randrange(10**6)} got miscopied upstream, unnoticed."
                for _ in range(STEPS)
            ],
            failure=failure,
        )


def _is_text(step: str) -> bool:
    return bool(step.strip())


def play(call: Callable[[str, Json], Json], plan: Plan) -> Json:
    """One chain through every chain tool. Gives its last step's result, which has no primers."""
    opening = {"task": plan.task, "task_type": TASK_TYPE, "thesis": plan.theses[0]}
    chain = {"chain_id": call("prime_antithesis", opening)["chain_id"]}
    for index, thesis in enumerate(plan.theses):
        doubt = {"text": plan.doubts[index], "probability": 0.05, "impact": 0.5}
        rated = chain | {"prior": plan.priors[index], "antitheses": [doubt]}
        if index == 0:
            call("quant_synthesis", rated)
        move = {"thesis": thesis, "step_type": _STEP_TYPES[index], "synthesis": "So far it holds."}
        ahead = {"next_thesis": plan.theses[index + 1]} if index + 1 < STEPS else {}
        step = call("log_step", rated | move | ahead)
    verdict = {"answer": "no" if plan.failure else "yes", "ground_truth": "yes"}
    call("log_outcome", chain | verdict | (plan.failure or {}))
    call("cot_health", {})
    return step


def fill(root: Path, plans: Plans, count: int) -> int:
    """Store closed chains by the product's own rules, many a transaction. Gives the lessons."""
    # In a repository, so that the cost of the automatic copy is measured too.
    subprocess.run(["git", "init", "-q", root], check=True)
    with Workspace(find_project(root)) as workspace:
        for done in range(0, count, _BATCH):
            with workspace.store.write() as db:
                for plan in islice(plans, min(_BATCH, count - done)):
                    chain_storage.add(db, _chain(workspace, plan))
        with workspace.store.read() as db:
            return sum(1 for _ in lesson_storage.listing(db))


def _chain(workspace: Workspace, plan: Plan) -> Chain:
    chain = Chain(records.new_id("chain"), plan.task, TASK_TYPE, AGENT, now())
    for index, thesis in enumerate(plan.theses):
        chain = chain.then(Priming(now(), thesis))
        doubt = Antithesis(plan.doubts[index], 0.05, 0.5)
        move = chain_rules.StepMove(thesis, plan.priors[index], (doubt,), _STEP_TYPES[index])
        step = chain_rules.judge_step(
            chain,
            move,
            at=now(),
            gate=Gate.of(workspace.settings),
            calibrate=lambda raw, checked: raw,
            shown=(),
        )
        chain = chain.then(step)
    closing = chain_rules.OutcomeMove("ground_truth", not plan.failure, **(plan.failure or {}))
    outcome = chain_rules.judge_outcome(chain, closing, at=now())
    assert outcome
    return chain.then(outcome)
