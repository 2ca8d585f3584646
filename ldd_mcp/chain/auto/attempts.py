"""One attempt at a task, by the protocol or by plain chain-of-thought, through to its verdict."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from typing import Literal

import anyio

from ldd_mcp.chain.auto import roles
from ldd_mcp.chain.auto.player import Player
from ldd_mcp.chain.auto.tasks import Task
from ldd_mcp.config import Endpoint
from ldd_mcp.errors import RuleViolation
from ldd_mcp.masking.mask import mask
from ldd_mcp.model.chat import Model
from ldd_mcp.model.failures import BadReply, BudgetSpent, ContextOverflow, ModelError, ModelTimeout
from ldd_mcp.model.play import JUDGING, play
from ldd_mcp.verify import answers
from ldd_mcp.workspace import Workspace

Method = Literal["dialectical", "greedy"]

_ENDINGS = {
    BadReply: "bad_reply",
    BudgetSpent: "budget_spent",
    ContextOverflow: "context_overflow",
    ModelTimeout: "timeout",
}
_NO_ANSWER = {
    "max_steps": "The steps ran out before an answer. Raise --max-steps.",
    "max_backtracks": "The backtracks ran out before an answer.",
}


@dataclass(frozen=True)
class Setup:
    endpoint: Endpoint
    adversary_model: str | None
    max_steps: int


@dataclass(frozen=True)
class Attempt:
    ended: str
    correct: bool | None = None
    """None where there was no answer to check."""
    chain_id: str | None = None
    answer: str | None = None
    note: str | None = None
    prompt_tokens: int = 0
    completion_tokens: int = 0
    calls: int = 0
    tokens_estimated: bool = False

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    @property
    def is_final(self) -> bool:
        """False if the endpoint failed, which says nothing about the model and is tried again."""
        return self.ended not in ("timeout", "endpoint_error")

    @property
    def ended_in_error(self) -> bool:
        return self.ended in (*_ENDINGS.values(), "endpoint_error")


async def run_chain(
    workspace: Workspace, setup: Setup, task: Task, tell: Callable[[str], None]
) -> Attempt:
    """However it ends, a chain that was opened is closed, with the reason as its evidence."""
    async with AsyncExitStack() as stack:
        names = dict.fromkeys(filter(None, (setup.endpoint.model, setup.adversary_model)))
        url, key = setup.endpoint.base_url, setup.endpoint.api_key
        models = [
            await stack.enter_async_context(
                Model.bounded_by(workspace.settings, Endpoint(name, url, key))
            )
            for name in names
        ]
        player = Player(
            workspace, models[0], models[-1], task=task.task, task_type=task.task_type, tell=tell
        )
        try:
            attempt = await _reason_and_verify(player, task, setup.max_steps)
        except anyio.get_cancelled_exc_class():
            if player.chain_id and player.answer is None:
                with anyio.CancelScope(shield=True):
                    await player.log_outcome(evidence="The run was interrupted.")
            raise
    if attempt.correct is None and (player.chain_id or attempt.is_final):
        if not player.chain_id:
            # The model never gave a thesis to open the chain with.
            await player.prime(task.task)
        await player.log_outcome(answer=player.answer, evidence=attempt.note)
    return _with_usage(replace(attempt, chain_id=player.chain_id), player.answer, *models)


async def _reason_and_verify(player: Player, task: Task, max_steps: int) -> Attempt:
    try:
        ended = await player.reason(max_steps)
    except ModelError as error:
        return _failed_attempt(error)
    if ended != "answered":
        return Attempt(ended, note=_NO_ANSWER[ended])
    try:
        outcome = await player.log_outcome(answer=player.answer, ground_truth=task.ground_truth)
    except RuleViolation as violation:
        # Not fed back to the model, since the verifier's reason tells of the ground truth.
        return Attempt("not_comparable", note=str(violation))
    if not outcome["correct"]:
        try:
            await player.draw_lesson()
        except ModelError as error:
            return Attempt(ended, False, note=f"No lesson was drawn. {error}")
    return Attempt(ended, outcome["correct"])


async def run_greedy(workspace: Workspace, setup: Setup, task: Task) -> Attempt:
    """Plain chain-of-thought. It predicts nothing, so it is neither stored nor calibrated."""

    async def answer_of(solution: roles.Solution) -> str:
        if not solution.answer.strip():
            raise RuleViolation("answer", "is blank", "Write it out")
        return solution.answer

    answer = None
    async with Model.bounded_by(workspace.settings, setup.endpoint) as model:
        try:
            answer = await play(
                model,
                roles.greedy_prompt(task.task),
                roles.Solution,
                answer_of,
                temperature=JUDGING,
                # One reply holds every step.
                max_tokens=2 * roles.reply_limit(workspace.settings),
            )
            attempt = Attempt("answered", answers.compare(answer, task.ground_truth).correct)
        except ModelError as error:
            attempt = _failed_attempt(error)
        except RuleViolation as violation:
            attempt = Attempt("not_comparable", note=str(violation))
    return _with_usage(attempt, answer, model)


def _failed_attempt(error: ModelError) -> Attempt:
    return Attempt(_ENDINGS.get(type(error), "endpoint_error"), note=str(error))


def _with_usage(attempt: Attempt, answer: str | None, *models: Model) -> Attempt:
    usages = [model.usage for model in models]
    return replace(
        attempt,
        answer=answer and mask(answer),
        prompt_tokens=sum(usage.prompt_tokens for usage in usages),
        completion_tokens=sum(usage.completion_tokens for usage in usages),
        calls=sum(usage.calls for usage in usages),
        tokens_estimated=any(usage.estimated for usage in usages),
    )
