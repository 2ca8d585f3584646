"""Measures `predicted` and `verdict` through the engine, beside three baselines.

    python -m benchmarks.calibration --data DIR

DIR holds confidence_qa.jsonl (from NoamMichael/Comparing-Confidence-in-LLMs, MIT),
confidence_code.jsonl (terryyz/ice-score, MIT) and agent_ratings.jsonl (model-labelled ratings of
solutions from dvlab-research/Mr-Ben, MIT). docs/calibration.md gives their fields.
"""

import argparse
import asyncio
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from math import comb, exp, log, prod
from pathlib import Path
from random import Random
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any

from ldd_mcp.calibration.binomial_test import judge
from ldd_mcp.chain import outcomes
from ldd_mcp.chain import service as chain_service
from ldd_mcp.chain.moves import OutcomeArguments, PrimeArguments, StepArguments
from ldd_mcp.errors import LddError
from ldd_mcp.files import read_text
from ldd_mcp.project import find_project
from ldd_mcp.workspace import Workspace

Json = dict[str, Any]
METHODS = ("raw", "base rate", "Platt", "ldd-mcp")
#: For each method, a prediction and what happened, for each chain of one stream.
Run = dict[str, list[tuple[float, bool]]]

#: The constants were chosen on these, and on agent_ratings. Other streams are held out.
CHOSEN_ON = ("Meta-Llama-3.1-70B-Instruct", "claude-sonnet-4-20250514", "o3-2025-04-16")
CHOSEN_ON_CODE = "humaneval_python"
DOUBT = {"text": "The question may be misread.", "probability": 0, "impact": 1}
SETTLED = {**DOUBT, "status": "refuted", "evidence": "Ran the test, which passed."}


@dataclass(frozen=True)
class Row:
    prior: float
    correct: bool
    question: str = ""
    agent: str = "model"
    antitheses: Sequence[Json] = (DOUBT,)

    @property
    def raw(self) -> float:
        risk: float = sum(item["probability"] * abs(item["impact"]) for item in self.antitheses)
        return min(self.prior, max(0.0, 1 - risk))


class Baselines:
    """The running base rate, and Platt scaling refitted with a unit prior at the identity."""

    def __init__(self) -> None:
        self.seen = self.right = 0
        self.counts: dict[float, list[int]] = defaultdict(lambda: [0, 0])
        self.a, self.b = 0.0, 1.0

    def predict(self, raw: float) -> tuple[float, float, float]:
        return raw, (self.right + 1) / (self.seen + 2), self._curve(self._log_odds(raw))

    def learn(self, raw: float, correct: bool) -> None:
        self.seen, self.right = self.seen + 1, self.right + correct
        self.counts[self._log_odds(raw)][correct] += 1
        for _ in range(50):
            ga, gb, haa, hab, hbb = -self.a, 1 - self.b, 1.0, 0.0, 1.0
            for x, (wrong, right) in self.counts.items():
                p = self._curve(x)
                error, weight = right - (wrong + right) * p, (wrong + right) * p * (1 - p)
                ga, gb = ga + error, gb + error * x
                haa, hab, hbb = haa + weight, hab + weight * x, hbb + weight * x * x
            det = haa * hbb - hab * hab
            da, db = (hbb * ga - hab * gb) / det, (haa * gb - hab * ga) / det
            # Newton's full step overshoots where the curve is flat.
            size = abs(da) + 5 * abs(db)
            self.a, self.b = self.a + da / max(1, size), self.b + db / max(1, size)
            if size < 1e-4:
                return

    def _curve(self, x: float) -> float:
        return 1 / (1 + exp(-self.a - self.b * x))

    @staticmethod
    def _log_odds(raw: float) -> float:
        clipped = min(max(round(raw, 6), 0.01), 0.99)
        return log(clipped / (1 - clipped))


class Bench:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.task_types = (f"stream_{number}" for number in count())

    def log(self, task_type: str, steps: Sequence[Row]) -> tuple[str, Json]:
        """A new chain's id and its last step's result."""
        opening = PrimeArguments.model_validate(
            {"thesis": "It holds.", "task": "Answer it.", "task_type": task_type}
        )
        chain_id = chain_service.prime(self.workspace, opening, steps[0].agent)["chain_id"]
        for number, row in enumerate(steps):
            step = {"thesis": f"Part {number} holds.", "synthesis": f"Part {number} mostly holds."}
            fields = {"chain_id": chain_id, "prior": row.prior, "antitheses": row.antitheses}
            result = chain_service.log_step(
                self.workspace, StepArguments.model_validate(step | fields)
            )
        return chain_id, result

    async def close(self, chain_id: str, correct: bool) -> None:
        outcome = {"chain_id": chain_id, "answer": str(int(correct)), "ground_truth": "1"}
        await outcomes.log_outcome(self.workspace, OutcomeArguments.model_validate(outcome))

    async def run(self, batches: Iterable[Sequence[Sequence[Row]]]) -> Run:
        """One task type. Every chain of a batch is predicted before any of them is learned."""
        task_type = next(self.task_types)
        baselines: dict[str, Baselines] = defaultdict(Baselines)
        run: Run = {method: [] for method in METHODS}
        for batch in batches:
            pending = []
            for steps in batch:
                chain_id, result = self.log(task_type, steps)
                raw, correct = prod(row.raw for row in steps), all(row.correct for row in steps)
                baseline = baselines[steps[0].agent]
                predictions = (*baseline.predict(raw), result["chain_predicted"])
                for method, prediction in zip(METHODS, predictions, strict=True):
                    run[method].append((prediction, correct))
                pending.append((chain_id, baseline, raw, correct))
            for chain_id, baseline, raw, correct in pending:
                await self.close(chain_id, correct)
                baseline.learn(raw, correct)
        return run

    async def chains_until_commit(self, seed: int) -> tuple[int, bool]:
        """After 100 chains half right: the wait at 95% right, and whether a check passed."""
        random, task_type = Random(seed), next(self.task_types)
        for _ in range(100):
            await self.close(self.log(task_type, [Row(0.9, True)])[0], random.random() < 0.5)
        decisions = [
            self.log(task_type, [Row(0.9, True, antitheses=[antithesis])])[1]["decision"]
            for antithesis in (DOUBT, SETTLED)
        ]
        waited = 0
        while waited < 500:
            chain_id, result = self.log(task_type, [Row(0.9, True)])
            if result["decision"] == "commit":
                break
            await self.close(chain_id, random.random() < 0.95)
            waited += 1
        return waited, decisions == ["revise", "commit"]


def read(path: Path) -> list[Json]:
    return [json.loads(line) for line in read_text(path).split("\n") if line]


def streams(path: Path) -> dict[tuple[str, str], list[Row]]:
    found = defaultdict(list)
    for item in read(path):
        if item["conf"] >= 0.4:
            row = Row(item["conf"], bool(item["correct"]), item["q"], item["model"])
            found[item["model"], item["task"]].append(row)
    return found


def shuffled(rows: Iterable[Row], seed: int) -> list[Row]:
    copy = list(rows)
    Random(seed).shuffle(copy)
    return copy


def by_question(rows: Iterable[Row], seed: int = 0) -> list[list[list[Row]]]:
    batches = defaultdict(list)
    for row in rows:
        batches[row.question].append([row])
    found = list(batches.values())
    Random(seed).shuffle(found)
    return found


def in_threes(rows: Iterable[Row], seed: int = 0) -> list[list[list[Row]]]:
    mixed = shuffled(rows, seed)
    return [[mixed[start : start + 3]] for start in range(0, len(mixed) - 2, 3)]


def brier(pairs: Sequence[tuple[float, bool]]) -> float:
    return fmean((p - correct) ** 2 for p, correct in pairs)


def ece(pairs: Sequence[tuple[float, bool]]) -> float:
    bins = [0.0] * 10
    for p, correct in pairs:
        bins[min(9, int(p * 10))] += p - correct
    return sum(map(abs, bins)) / len(pairs)


def gap(pairs: Sequence[tuple[float, bool]]) -> float:
    return abs(fmean(p - correct for p, correct in pairs))


def line(name: str, figures: Sequence[str], target: str = "", met: bool = False) -> None:
    cells = "".join(f"{figure:>11}" for figure in [""] * (4 - len(figures)) + list(figures))
    print(f"{name:<44}{cells}" + (f"  {'pass' if met else 'FAIL'}: {target}" if target else ""))


def compare(name: str, runs: Sequence[Run], goal: str, first: int | None = None) -> None:
    measure = {"ece": ece, "gap": gap}.get(goal, brier)
    figures = [fmean(measure(run[method][:first]) for run in runs) for method in METHODS]
    raw, base, _, ours = figures
    target, met = {
        "qa": ("25% below raw, and below the base rate", ours <= 0.75 * raw and ours < base),
        "base": ("below the base rate", ours < base),
        "keep": ("at most 0.01 above raw", ours <= raw + 0.01),
        "ece": ("at most 0.035", ours <= 0.035),
        "gap": ("at most 0.05", ours <= 0.05),
    }[goal]
    line(name, [f"{figure:.4f}" for figure in figures], target, met)


async def measure_answers(bench: Bench, qa: dict[tuple[str, str], list[Row]]) -> None:
    runs = {key: await bench.run(by_question(rows)) for key, rows in qa.items()}
    held_out = [run for (model, _), run in runs.items() if model not in CHOSEN_ON]
    for name, group in (("QA", list(runs.values())), ("  held out", held_out)):
        if group:
            compare(f"{name}, Brier, first 200", group, "qa", 200)
            compare(f"{name}, Brier, whole streams", group, "qa")
            compare(f"{name}, ECE, whole streams", group, "ece")
    tasks: dict[str, list[list[list[Row]]]] = defaultdict(list)
    for (_, task), rows in qa.items():
        tasks[task] += by_question(rows)[:200]
    shared = [await bench.run(batches) for batches in tasks.values()]
    compare("QA, Brier, models in turn in one task type", shared, "qa")


async def measure_data(bench: Bench, data: Path) -> None:
    qa, code = streams(data / "confidence_qa.jsonl"), streams(data / "confidence_code.jsonl")
    rated = (
        Row(item["prior"], item["correct"], item["id"], antitheses=item["antitheses"])
        for item in read(data / "agent_ratings.jsonl")
    )
    ratings = [row for row in rated if row.raw >= 0.4]
    line("Mean over streams", METHODS)
    await measure_answers(bench, qa)
    runs = {task: await bench.run(by_question(rows)) for (_, task), rows in code.items()}
    compare("Code, Brier", list(runs.values()), "base")
    if held_out := [run for task, run in runs.items() if task != CHOSEN_ON_CODE]:
        compare("  held out", held_out, "base")
    orders = [await bench.run(by_question(ratings, seed)) for seed in range(10)]
    compare("Agent ratings, Brier, 10 orders", orders, "keep")

    triples = [await bench.run(in_threes(rows)) for rows in qa.values()]
    compare("Three steps of QA, |predicted - true|", triples, "gap")
    for name, group in (
        ("  worst stream", triples),
        ("  worst stream of 300 chains or more", [r for r in triples if len(r["raw"]) >= 300]),
    ):
        if group:
            line(name, [f"{max(gap(run[method]) for run in group):.4f}" for method in METHODS])
    triples = [await bench.run(in_threes(rows)) for rows in code.values()]
    compare("Three steps of code, likewise", triples, "gap")
    orders = [await bench.run(in_threes(ratings, seed)) for seed in range(10)]
    compare("Three steps of agent ratings, likewise", orders, "gap")


async def measure_change(bench: Bench) -> None:
    agents = [await bench.chains_until_commit(seed) for seed in range(20)]
    waits, passed = [wait for wait, _ in agents], sum(through for _, through in agents)
    print(f"\n{len(agents)} simulated agents say 0.9, and are half right for 100 chains")
    line("Held unchecked, let through with a check", [str(passed)], "all", passed == len(agents))
    line("Chains at 95% until a commit, median", [f"{median(waits):g}"])
    line("  worst", [str(max(waits))], "at most 50", max(waits) <= 50)


def chance_of(verdicts: Sequence[str], n: int, said: float, true: float) -> float:
    return sum(
        comb(n, right) * true**right * (1 - true) ** (n - right)
        for right in range(n + 1)
        if judge(n, n * said, right) in verdicts
    )


def measure_verdict() -> None:
    alarm = max(
        chance_of(("overconfident", "underconfident"), n, p, p)
        for n in range(5, 501)
        for p in (0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
    )
    caught = chance_of(("overconfident",), 30, 0.9, 0.6)
    print("\nVerdict, exact chances")
    line("False alarm, worst n from 5 to 500", [f"{alarm:.4f}"], "at most 0.05", alarm <= 0.05)
    line("Catches 0.9 said, 0.6 right, n = 30", [f"{caught:.4f}"], "at least 0.9", caught >= 0.9)


def main(data: Path) -> None:
    in_memory = Path("/dev/shm")
    with (
        TemporaryDirectory(dir=in_memory if in_memory.is_dir() else None) as folder,
        Workspace(find_project(folder)) as workspace,
    ):
        bench = Bench(workspace)
        asyncio.run(measure_data(bench, data))
        asyncio.run(measure_change(bench))
    measure_verdict()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", required=True, type=Path, metavar="DIR")
    try:
        main(parser.parse_args().data)
    except LddError as error:
        raise SystemExit(str(error)) from None
