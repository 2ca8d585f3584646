"""What `cot run` shows: progress on standard error, and its result on standard output."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import partial

import anyio
from rich import progress
from rich.console import Console

from ldd_mcp.chain import storage as chain_storage
from ldd_mcp.chain.auto.attempts import Attempt, Method, Setup, run_chain, run_greedy
from ldd_mcp.chain.auto.batch import Batch, Job, Prices, summarize
from ldd_mcp.chain.auto.tasks import Task
from ldd_mcp.chain.report import outline
from ldd_mcp.cli.options import say, say_json
from ldd_mcp.errors import LddError
from ldd_mcp.text import Json, one_line, pluralize, printable
from ldd_mcp.workspace import Workspace

_RESUME = "Run the same command again to go on."


@dataclass(frozen=True)
class TaskRunner:
    workspace: Workspace
    setup: Setup
    compare_greedy: bool
    prices: Prices | None
    as_json: bool

    def one(self, task: Task) -> None:
        console = Console(stderr=True)
        with console.status("Reasoning"):
            attempt = anyio.run(
                run_chain, self.workspace, self.setup, task, partial(_tell, console)
            )
        result = self._fields(attempt) | self._stored(attempt)
        attempts: dict[Method, list[Attempt]] = {"dialectical": [attempt]}
        lines = _chain_lines(result) if attempt.chain_id else []
        last = attempt
        if self.compare_greedy and attempt.is_final:
            with console.status("Solving it the plain way"):
                last = anyio.run(run_greedy, self.workspace, self.setup, task)
            result["greedy"] = self._fields(last)
            lines += ["", f"Greedy: {_verdict(last)}. {last.answer or last.note or ''}".strip()]
            if last.is_final:
                result["summary"] = summarize(attempts | {"greedy": [last]}, self.prices)
                lines += ["", *_summary_lines(result["summary"])]
        self._print(result, lines)
        if attempt.ended_in_error or not last.is_final:
            raise LddError(attempt.note if attempt.ended_in_error else last.note)

    def many(self, tasks: Mapping[int, Task], *, afresh: bool) -> None:
        methods: list[Method] = ["dialectical"]
        if self.compare_greedy:
            methods.append("greedy")
        batch = Batch(self.workspace, self.setup, tasks, methods, afresh=afresh)
        fault = None
        try:
            _run_with_bar(batch)
        except KeyboardInterrupt:
            fault = "Interrupted."
        summary = summarize(batch.attempts(), self.prices)
        results = [
            {"line": job.line, "method": job.method, "resumed": job.resumed}
            | self._fields(job.attempt)
            for job in batch.jobs
            if job.attempt
        ]
        left = len(tasks) - summary["dialectical"]["n"]
        result = {"tasks": len(tasks), "unfinished": left, "summary": summary, "results": results}
        self._print(result, _summary_lines(summary) if left < len(tasks) else [])
        if left:
            resume = "Run it again without --afresh to go on." if afresh else _RESUME
            notes = [job.attempt.note for job in batch.jobs if job.attempt and not job.finished]
            raise LddError(f"{fault or notes[-1]} {pluralize(left, 'task')} unfinished. {resume}")

    def _fields(self, attempt: Attempt) -> Json:
        cost = round(self.prices.of(attempt), 9) if self.prices else None
        return asdict(attempt) | {"tokens": attempt.tokens, "cost": cost}

    def _stored(self, attempt: Attempt) -> Json:
        if attempt.chain_id is None:
            return {}
        with self.workspace.store.read() as db:
            chain = chain_storage.load(db, attempt.chain_id)
        shown = outline(chain, self.workspace.settings.max_backtracks)
        names = ("verified_by", "predicted", "failed_step", "failure_mode", "lesson")
        return {
            "state": chain.state,
            **{name: shown["outcome"].get(name) for name in names},
            "backtracks": chain.backtracks,
            "steps": shown["steps"],
        }

    def _print(self, result: Json, lines: list[str]) -> None:
        if self.as_json:
            say_json(result)
        elif lines:
            say("\n".join(lines))


def _tell(console: Console, line: str) -> None:
    """A line above the spinner or the bar, with nothing in it read as markup."""
    console.out(printable(line), highlight=False)


def _run_with_bar(batch: Batch) -> None:
    resumed = sum(job.resumed for job in batch.jobs)
    console = Console(stderr=True)
    if resumed:
        attempts = pluralize(len(batch.jobs), "attempt")
        _tell(console, f"{resumed:,} of {attempts} finished earlier. --afresh runs them again.")
    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
    with progress.Progress(*columns, console=console, redirect_stdout=False) as bar:
        row = bar.add_task("", total=len(batch.jobs), completed=resumed)

        def done(job: Job, attempt: Attempt) -> None:
            chain = f", {attempt.chain_id}" if attempt.chain_id else ""
            line = f"Line {job.line}, {job.method}: {_verdict(attempt)}{chain}"
            why = f". {attempt.note}" if attempt.note else ""
            _tell(console, line + why)
            bar.advance(row, job.finished)

        anyio.run(batch.run, done)


def _verdict(attempt: Attempt) -> str:
    if attempt.correct is None:
        return f"no verdict ({attempt.ended})"
    return "right" if attempt.correct else "wrong"


def _chain_lines(result: Json) -> list[str]:
    about = "about " if result["tokens_estimated"] else ""
    cost = "" if result["cost"] is None else f", costing {result['cost']:.4g}"
    verdict = {True: "right", False: "wrong", None: f"none ({result['ended']})"}[result["correct"]]
    rows = {
        "Answer": result["answer"],
        "Verdict": verdict,
        "Predicted": None if result["correct"] is None else f"{result['predicted']:.2f}",
        "Failed step": result["failed_step"],
        "Failure mode": result["failure_mode"],
        "Lesson": result["lesson"],
        "Note": result["note"],
        "Tokens": f"{about}{result['tokens']:,} in {pluralize(result['calls'], 'call')}{cost}",
        "Chain": f"{result['state']}; see `ldd-mcp show {result['chain_id']}`",
    }
    return [f"{name + ':':<14}{one_line(str(value))}" for name, value in rows.items() if value]


def _summary_lines(summary: Json) -> list[str]:
    methods = {name: summary[name] for name in ("dialectical", "greedy") if name in summary}
    rows = {
        "Tasks (n)": ("n", ","),
        "Right": ("correct", ","),
        "No verdict": ("no_verdict", ","),
        "Accuracy": ("accuracy", ".0%"),
        "Tokens": ("tokens", ","),
        "Tokens per success": ("tokens_per_success", ",.0f"),
    }
    if summary["dialectical"]["cost"] is not None:
        rows |= {"Cost": ("cost", ".4g"), "Cost per success": ("cost_per_success", ".4g")}
    lines = [" " * 20 + "".join(f"{name:>14}" for name in methods)]
    for title, (name, style) in rows.items():
        cells = ("-" if m[name] is None else format(m[name], style) for m in methods.values())
        lines.append(f"{title:<20}" + "".join(f"{cell:>14}" for cell in cells))
    if any(totals["tokens_estimated"] for totals in methods.values()):
        lines.append("The endpoint did not report every token count, so some are estimates.")
    if difference := summary.get("difference"):
        p_value = difference["p_value"]
        reading = "is unlikely to be chance" if p_value < 0.05 else "could be chance"
        lines += [
            "",
            f"Right by one method alone: dialectical {difference['only_dialectical']}, "
            f"greedy {difference['only_greedy']}. That {reading} (p = {p_value:g}).",
        ]
    return lines
