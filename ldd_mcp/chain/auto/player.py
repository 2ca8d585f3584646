"""A model plays a chain's steps, through the same engine as an agent's tool calls.

Nothing here is given the ground truth, so no prompt can hold it.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Literal

from ldd_mcp.chain import outcomes
from ldd_mcp.chain import service as chain_service
from ldd_mcp.chain.auto import roles
from ldd_mcp.chain.moves import OutcomeArguments, PrimeArguments, StepArguments
from ldd_mcp.chain.rules import MAX_STEPS
from ldd_mcp.errors import LddError, RuleViolation
from ldd_mcp.model.chat import Model
from ldd_mcp.model.play import EXPLORING, JUDGING, A, T, as_given, play
from ldd_mcp.text import Json, compact_json, one_line
from ldd_mcp.workspace import Workspace, writing


class Player:
    """One chain in play. `adversary` makes the attacks, and may be `model` itself."""

    def __init__(
        self,
        workspace: Workspace,
        model: Model,
        adversary: Model,
        *,
        task: str,
        task_type: str,
        tell: Callable[[str], None],
    ) -> None:
        self.chain_id: str | None = None
        self.answer: str | None = None
        self._workspace, self._model, self._adversary = workspace, model, adversary
        self._task, self._task_type, self._tell = task, task_type, tell
        self._steps: list[str] = []
        self._rejected: list[tuple[str, list[str]]] = []
        self._backtrack_to: int | None = None
        self._logged = 0

    async def reason(self, max_steps: int) -> Literal["answered", "max_steps", "max_backtracks"]:
        # A revised step is logged twice, and both count towards the engine's limit.
        while len(self._steps) < max_steps and self._logged + 2 <= MAX_STEPS:
            proposal = await self._propose(max_steps)
            primers = await self.prime(proposal.thesis, proposal.step_type)
            step, result = await self._challenge(proposal, primers)
            self._tell(
                f"Step {result['step']}: {result['decision']} at {result['predicted']:.2f}. "
                + one_line(step.thesis, 200)
            )
            if result["state"] == "partial":
                return "max_backtracks"
            if result["decision"] == "reject":
                await self._backtrack(step)
                continue
            if result["decision"] == "revise":
                claim, self.answer = await self._revise(step, proposal.answer)
            else:
                claim, self.answer = step.thesis, proposal.answer
            self._steps.append(claim)
            if self.answer is not None:
                return "answered"
        return "max_steps"

    async def prime(self, thesis: str, step_type: str | None = None) -> list[Json]:
        """The primers for `thesis`. The first call opens the chain."""
        chain = {"chain_id": self.chain_id, "task": self._task, "task_type": self._task_type}
        arguments = PrimeArguments.parse({**chain, "thesis": thesis, "step_type": step_type})
        result = await writing(chain_service.prime, self._workspace, arguments, self._model.name)
        self.chain_id = result["chain_id"]
        primers: list[Json] = result["primers"]
        return primers

    async def log_outcome(self, **given: Any) -> Json:
        arguments = OutcomeArguments.parse({"chain_id": self.chain_id, **given})
        return await outcomes.log_outcome(self._workspace, arguments)

    async def draw_lesson(self) -> None:
        """After a wrong answer. The model is told that it was wrong, and nothing more."""

        async def store(review: roles.Review) -> None:
            if review.failed_step is not None:
                self._require_step("failed_step", review.failed_step, lowest=1)
            await self.log_outcome(**review.model_dump(exclude={"diagnosis"}))

        await self._ask("reviewer", roles.Review, store, answer=compact_json(self.answer))

    async def _propose(self, max_steps: int) -> roles.Proposal:
        return await self._ask(
            "proposer",
            roles.Proposal,
            as_given,
            rejected=roles.rejections(self._rejected),
            number=len(self._steps) + 1,
            max_steps=max_steps,
        )

    async def _challenge(
        self, proposal: roles.Proposal, primers: Sequence[Json]
    ) -> tuple[StepArguments, Json]:
        """Attack the thesis, rate its primers, and have the engine judge it."""
        rated: list[Json] = []

        async def submit(attack: roles.Attack) -> tuple[StepArguments, Json]:
            if primers and not rated:
                rated.extend(await self._rate(proposal.thesis, primers))
            step = StepArguments.parse(
                proposal.model_dump(exclude={"answer"})
                | {
                    "chain_id": self.chain_id,
                    "antitheses": [*(item.model_dump() for item in attack.antitheses), *rated],
                    "backtrack_to": self._backtrack_to,
                }
            )
            try:
                return step, await self._log(step)
            except RuleViolation as violation:
                if violation.field != "antitheses":
                    raise LddError(str(violation)) from violation
                # The refusal names the primer, which the attacker must not see.
                raise RuleViolation(
                    "antitheses", "none of them is new", "Find another way for this step to fail"
                ) from violation

        thesis = compact_json(proposal.thesis)
        return await self._ask("attacker", roles.Attack, submit, thesis=thesis)

    async def _rate(self, thesis: str, primers: Sequence[Json]) -> list[Json]:
        ratings = await self._ask(
            "rater",
            roles.ratings_shape(len(primers)),
            as_given,
            thesis=compact_json(thesis),
            primers=roles.listed([primer["text"] for primer in primers], "warning_"),
        )
        pairs = zip(primers, ratings.model_dump().values(), strict=True)
        return [rating | {"primer_id": primer["id"]} for primer, rating in pairs]

    async def _revise(self, step: StepArguments, answer: str | None) -> tuple[str, str | None]:
        """The claim that joins the chain, and the answer that goes with it."""
        revision = await self._ask("reviser", roles.Revision, as_given, **_under_attack(step))
        revised = step.model_copy(update={"synthesis": revision.synthesis, "backtrack_to": None})
        if (await self._log(revised))["decision"] == "commit":
            # Another process has moved the calibration since, so the thesis itself joined.
            return step.thesis, answer
        self._tell(f"  Revised: {one_line(revision.synthesis, 200)}")
        return revision.synthesis, revision.answer

    async def _backtrack(self, step: StepArguments) -> None:
        self._rejected.append((step.thesis, _objections(step)))
        count = len(self._steps)
        if not count:
            return

        async def retreat(point: roles.BranchPoint) -> None:
            self._require_step("keep", point.keep, lowest=0)
            if point.keep < count:
                self._rejected.append((self._steps[point.keep], [point.reason]))
                del self._steps[point.keep :]
                self._backtrack_to = point.keep
                self._tell(f"  Back to before step {point.keep + 1}: {one_line(point.reason, 200)}")

        await self._ask("navigator", roles.BranchPoint, retreat, count=count, **_under_attack(step))

    def _require_step(self, field: str, number: int, *, lowest: int) -> None:
        if not lowest <= number <= len(self._steps):
            raise RuleViolation(
                field, f"there is no step {number}", f"Give {lowest} to {len(self._steps)}"
            )

    async def _log(self, step: StepArguments) -> Json:
        result = await writing(chain_service.log_step, self._workspace, step)
        self._logged += 1
        self._backtrack_to = None
        return result

    async def _ask(
        self, role: str, shape: type[A], apply: Callable[[A], Awaitable[T]], **values: object
    ) -> T:
        if self._adversary is not self._model:
            # The proposer and the adversary share one token budget.
            self._model.spent = self._adversary.usage.total
            self._adversary.spent = self._model.usage.total
        settings = self._workspace.settings
        return await play(
            self._adversary if role == "attacker" else self._model,
            roles.prompt(role, settings, self._task, self._steps, **values),
            shape,
            apply,
            temperature=EXPLORING if role in ("proposer", "attacker") else JUDGING,
            max_tokens=roles.reply_limit(settings),
        )


def _objections(step: StepArguments) -> list[str]:
    """The step's antitheses, the one that lowers its score most first."""
    ranked = sorted(step.antitheses, key=lambda item: -item.as_antithesis().loss)
    return [item.text for item in ranked]


def _under_attack(step: StepArguments) -> dict[str, str]:
    return {"thesis": compact_json(step.thesis), "antitheses": roles.listed(_objections(step))}
