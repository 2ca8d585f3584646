"""The demo's agent. Its words are fixed; every score, primer and verdict comes from the server."""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio
from mcp import Client, StdioServerParameters
from mcp.types import Implementation

from ldd_mcp import __version__
from ldd_mcp.demo import shop
from ldd_mcp.errors import LddError
from ldd_mcp.text import Json

#: Shows a line, given who speaks and what they say.
Narrate = Callable[[str, str], None]


@dataclass(frozen=True)
class _Agent:
    client: Client
    root: Path
    narrate: Narrate

    async def call(self, tool: str, **arguments: Any) -> Json:
        result = await self.client.call_tool(tool, arguments)
        _expect(not result.is_error, f"{tool} was refused: {result.content}")
        content: Json = result.structured_content or {}
        return content

    async def prime(self, task: str, thesis: str, file: str) -> tuple[str, list[Json]]:
        self.narrate("task", task)
        self.narrate("agent", f"Thesis: {thesis}")
        result = await self.call(
            "prime_antithesis", task=task, task_type="code", thesis=thesis, files=[file]
        )
        lessons = [primer for primer in result["primers"] if primer["kind"] == "lesson"]
        for lesson in lessons:
            self.narrate("ldd", f"prime_antithesis: {lesson['text']}")
        if not lessons:
            self.narrate("ldd", "prime_antithesis: no past failure resembles this.")
        return result["chain_id"], lessons

    async def step(self, chain_id: str, thesis: str, prior: float, **more: Any) -> str:
        first = more["antitheses"][0]
        status = first.get("status", "unchecked")
        self.narrate("agent", f"I am {prior:.0%} sure. Antithesis ({status}): {first['text']}")
        step = await self.call(
            "log_step", chain_id=chain_id, thesis=thesis, prior=prior, step_type="fix", **more
        )
        self.narrate("ldd", f"log_step: {step['decision']}, predicted {step['predicted']:.2f}.")
        return str(step["decision"])

    async def evaluate(self, expression: str, *, setup: str = "") -> str:
        """Run an expression in the project, and give the evidence."""
        program = f"{setup}\nprint({expression})"
        ran = await anyio.run_process([sys.executable, "-B", "-c", program], cwd=self.root)
        evidence = f"{expression} gives {ran.stdout.decode().strip()}; 0.13 is due."
        self.narrate("agent", f"Checks: {evidence}")
        return evidence

    def edit(self, file: str, source: str) -> None:
        (self.root / file).write_text(source, encoding="utf-8")
        self.narrate("agent", f"Edits {file}: {source.splitlines()[-1].strip()}")

    async def verify(self, chain_id: str) -> bool:
        outcome = await self.call("log_outcome", chain_id=chain_id, check="tests")
        errors = [line for line in outcome["detail"].splitlines() if "Error:" in line]
        seen = "they pass." if outcome["correct"] else f"they FAIL. {' '.join(errors)}"
        self.narrate("ldd", f"log_outcome ran the tests: {seen}")
        return bool(outcome["correct"])


async def run(root: Path, narrate: Narrate) -> str:
    """Play both tasks in the empty folder `root`, and give the health summary."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    # -B: an edit within the same second must not be hidden by stale bytecode.
    tests = join([sys.executable, "-B", "-m", "unittest", "-q"])
    server = StdioServerParameters(
        command=sys.executable,
        args=["-m", "ldd_mcp", "serve", "--project", str(root), "--check", f"tests={tests}"],
        cwd=Path(__file__).parents[2],
    )
    name = Implementation(name="scripted-agent", version=__version__)
    try:
        async with Client(server, client_info=name) as client:
            agent = _Agent(client, root, narrate)
            await _make_the_mistake(agent)
            await _avoid_it(agent)
            return str((await agent.call("cot_health"))["summary"])
    except* LddError as group:
        error: BaseException = group
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        raise error from None


async def _make_the_mistake(agent: _Agent) -> None:
    shop.add_invoice_test(agent.root)
    thesis = "round(price * quantity, 2) gives the right cents."
    chain_id, _ = await agent.prime("Invoice totals must be whole cents.", thesis, "invoice.py")
    doubt = {"text": "A quantity could be negative.", "probability": 0.1, "impact": 0.3}
    await agent.step(chain_id, thesis, 0.95, antitheses=[doubt])
    agent.edit("invoice.py", shop.TOTAL_BY_ROUND)
    _expect(not await agent.verify(chain_id), "the wrong fix passed its tests")
    lesson = "round() on a float sends half a cent down. Use Decimal with ROUND_HALF_UP for prices."
    agent.narrate("agent", f"Logs the lesson: {lesson}")
    await agent.call(
        "log_outcome",
        chain_id=chain_id,
        failed_step=1,
        failure_mode="float_rounding",
        lesson=lesson,
    )
    agent.edit("invoice.py", shop.TOTAL_BY_DECIMAL)


async def _avoid_it(agent: _Agent) -> None:
    shop.add_tax_test(agent.root)
    thesis = "Sales tax in cents is round(price * rate, 2)."
    chain_id, lessons = await agent.prime("Add sales tax, in a new chain.", thesis, "tax.py")
    _expect(bool(lessons), "the lesson was not recalled")
    recalled = {
        "text": "That lesson applies here.",
        "primer_id": lessons[0]["id"],
        "probability": 0.8,
        "impact": 1,
        "status": "confirmed",
        "evidence": await agent.evaluate("round(2.50 * 0.05, 2)"),
    }
    doubt = {"text": "The rate may be given in percent.", "probability": 0.1, "impact": 0.8}
    better = "Multiply as Decimal, then quantize half up."
    decision = await agent.step(
        chain_id, thesis, 0.9, antitheses=[recalled, doubt], next_thesis=better
    )
    _expect(decision == "reject", "a confirmed, fatal objection was let through")

    agent.narrate("agent", f"Thesis: {better}")
    agent.edit("tax.py", shop.TAX_BY_DECIMAL)
    settled = {
        "text": "The tie may still go to the even digit.",
        "probability": 0.3,
        "impact": 1,
        "status": "refuted",
        "evidence": await agent.evaluate("sales_tax('2.50', '0.05')", setup="from tax import *"),
    }
    decision = await agent.step(chain_id, better, 0.9, antitheses=[settled])
    _expect(decision == "commit", "a checked step did not pass the gate")
    _expect(await agent.verify(chain_id), "the right fix failed its tests")


def _expect(holds: bool, otherwise: str) -> None:
    if not holds:
        raise LddError(f"The demo went off its script: {otherwise}. Run `ldd-mcp doctor`.")
