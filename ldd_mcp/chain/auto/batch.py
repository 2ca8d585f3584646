"""Running a file of tasks from wherever an earlier run stopped, and comparing the methods."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from math import comb

from ldd_mcp.chain.auto import batch_attempts
from ldd_mcp.chain.auto.attempts import Attempt, Method, Setup, run_chain, run_greedy
from ldd_mcp.chain.auto.tasks import Task
from ldd_mcp.store import records
from ldd_mcp.text import Json
from ldd_mcp.workspace import Workspace, writing

# One failure may be caused by its task. This many in a row mean that the endpoint is down.
_FAULTS_IN_A_ROW = 3


@dataclass
class Job:
    line: int
    task: Task
    method: Method
    key: str
    attempt: Attempt | None = None
    resumed: bool = False

    @property
    def finished(self) -> bool:
        return self.attempt is not None and self.attempt.is_final


class Batch:
    def __init__(
        self,
        workspace: Workspace,
        setup: Setup,
        tasks: Mapping[int, Task],
        methods: Sequence[Method],
        *,
        afresh: bool = False,
    ) -> None:
        self._workspace, self._setup = workspace, setup
        self.jobs: list[Job] = []
        repeats: Counter[Task] = Counter()
        for line, task in tasks.items():
            repeats[task] += 1
            self.jobs += [
                Job(line, task, method, _key(setup, task, repeats[task], method))
                for method in methods
            ]
        if afresh:
            with workspace.store.write() as db:
                batch_attempts.discard(db, (job.key for job in self.jobs))
        with workspace.store.read() as db:
            finished = batch_attempts.load(db)
            for job in self.jobs:
                earlier = finished.get(job.key)
                # A chain that has since been forgotten is no longer a finished task.
                if earlier and (not earlier.chain_id or records.find(db, earlier.chain_id)):
                    job.attempt, job.resumed = Attempt(**earlier.model_dump(exclude={"key"})), True

    async def run(self, done: Callable[[Job, Attempt], None]) -> None:
        faults = 0
        for job in [job for job in self.jobs if not job.resumed]:
            if job.method == "greedy":
                job.attempt = await run_greedy(self._workspace, self._setup, job.task)
            else:
                job.attempt = await run_chain(self._workspace, self._setup, job.task, _quiet)
            if job.finished:
                await writing(self._save, job.key, job.attempt)
            done(job, job.attempt)
            faults = 0 if job.finished else faults + 1
            if faults == _FAULTS_IN_A_ROW:
                return

    def _save(self, key: str, attempt: Attempt) -> None:
        with self._workspace.store.write() as db:
            batch_attempts.save(db, batch_attempts.FinishedAttempt(key=key, **asdict(attempt)))

    def attempts(self) -> dict[Method, list[Attempt]]:
        """Only of the tasks that every method has finished, so that the totals can be compared."""
        unfinished = {job.line for job in self.jobs if not job.finished}
        found: dict[Method, list[Attempt]] = {job.method: [] for job in self.jobs}
        for job in self.jobs:
            if job.attempt and job.line not in unfinished:
                found[job.method].append(job.attempt)
        return found


def _key(setup: Setup, task: Task, repeat: int, method: Method) -> str:
    """Made from the task's content, so that the file may be moved or edited between runs."""
    facts = {**task.model_dump(), "repeat": repeat, "model": setup.endpoint.model}
    if method == "dialectical":
        facts |= {"adversary": setup.adversary_model, "max_steps": setup.max_steps}
    return records.fingerprint(method, facts)


def _quiet(_: str) -> None:
    """A batch reports each task, not each step."""


@dataclass(frozen=True)
class Prices:
    """For a million tokens, in any currency."""

    prompt: float
    completion: float

    def of(self, attempt: Attempt) -> float:
        return (
            self.prompt * attempt.prompt_tokens + self.completion * attempt.completion_tokens
        ) / 1e6


def summarize(attempts: Mapping[Method, Sequence[Attempt]], prices: Prices | None) -> Json:
    """`attempts` holds the same tasks, in the same order, for each method."""
    summary: Json = {method: _totals(each, prices) for method, each in attempts.items()}
    if "greedy" in attempts:
        summary["difference"] = _difference(attempts["dialectical"], attempts["greedy"])
    return summary


def _totals(attempts: Sequence[Attempt], prices: Prices | None) -> Json:
    # An attempt that gave no answer was still paid for, so it counts against its method.
    n, right = len(attempts), sum(bool(attempt.correct) for attempt in attempts)
    tokens = sum(attempt.tokens for attempt in attempts)
    cost = sum(map(prices.of, attempts)) if prices else None
    return {
        "n": n,
        "correct": right,
        "no_verdict": sum(attempt.correct is None for attempt in attempts),
        "accuracy": round(right / n, 4) if n else None,
        "tokens": tokens,
        "tokens_estimated": any(attempt.tokens_estimated for attempt in attempts),
        # Mean cost over success rate, in which n cancels.
        "tokens_per_success": round(tokens / right, 1) if right else None,
        "cost": None if cost is None else round(cost, 9),
        "cost_per_success": round(cost / right, 9) if right and cost is not None else None,
    }


def _difference(dialectical: Sequence[Attempt], greedy: Sequence[Attempt]) -> Json:
    """McNemar's exact test: only the tasks on which the methods differ are evidence."""
    pairs = [(bool(a.correct), bool(b.correct)) for a, b in zip(dialectical, greedy, strict=True)]
    wins, losses = pairs.count((True, False)), pairs.count((False, True))
    tail = sum(comb(wins + losses, k) for k in range(min(wins, losses) + 1))
    p_value = min(1.0, 2 * tail / 2 ** (wins + losses))
    return {"only_dialectical": wins, "only_greedy": losses, "p_value": float(f"{p_value:.3g}")}
