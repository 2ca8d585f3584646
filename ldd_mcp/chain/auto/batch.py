"""Running a file of tasks, and going on from wherever an earlier run stopped."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass

from ldd_mcp.chain.auto import batch_attempts
from ldd_mcp.chain.auto.attempts import Attempt, Method, Setup, run_chain, run_greedy
from ldd_mcp.chain.auto.tasks import Task
from ldd_mcp.store import records, retries
from ldd_mcp.store.threads import writing
from ldd_mcp.workspace import Workspace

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
    return retries.fingerprint(method, facts)


def _quiet(_: str) -> None:
    """A batch reports each task, not each step."""
