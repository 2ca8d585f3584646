"""The arguments of the chain's moves. Each description is paid for in every agent's context."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from ldd_mcp.arguments import Arguments, Count, Id, Label, Note, Number, Probability, Text, Verbatim
from ldd_mcp.chain.score import Antithesis
from ldd_mcp.text import clean

MAX_ANTITHESES = 20
MAX_FILES = 100
MAX_REPORT_TEXT = 2_000_000

Files = Annotated[tuple[Text, ...], Field(max_length=MAX_FILES)]


class AntithesisArguments(Arguments):
    text: Note
    probability: Probability = Field(description="0 to 1")
    impact: Number = Field(ge=-1, le=1, description="Share of correctness lost if so, 0 to 1")
    primer_id: Id | None = None
    status: Literal["open", "confirmed", "refuted"] = Field(
        "open", description="confirmed counts as 1 and is kept as a lesson; refuted as 0"
    )
    evidence: Text | None = Field(
        None, description="Needed unless open: what you ran or read, and saw"
    )
    failure_mode: Label | None = None

    @classmethod
    def implied(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Evidence has fixed these numbers, so the agent need not make them up."""
        if given.get("status") == "refuted":
            return {"probability": 0, "impact": 0}
        return {"probability": 1} if given.get("status") == "confirmed" else {}

    @model_validator(mode="after")
    def _settled_by_evidence(self) -> Self:
        if self.status != "open" and self.evidence is None:
            raise ValueError(
                f"a {self.status} status needs `evidence`"
                "|Say what you ran or read and what it showed, or leave it open"
            )
        return self

    def as_antithesis(self) -> Antithesis:
        return Antithesis(
            self.text,
            self.probability,
            self.impact,
            self.primer_id,
            self.status,
            self.evidence,
            self.failure_mode,
        )


Antitheses = Annotated[tuple[AntithesisArguments, ...], Field(max_length=MAX_ANTITHESES)]


class PrimeArguments(Arguments):
    thesis: Text = Field(description="The claim or fix you are about to act on")
    chain_id: Id | None = None
    task: Text | None = None
    task_type: Label | None = Field(
        None, description="code, debugging, math, logic or your own. Memory never crosses types"
    )
    agent: Text | None = Field(None, max_length=200, description="Your model's name")
    step_type: Label | None = Field(None, description="e.g. diagnosis, fix")
    files: Files = ()
    attack: bool = Field(False, description="Also ask the configured model for antitheses")


class SynthesisArguments(Arguments):
    prior: Probability = Field(description="0 to 1")
    antitheses: Antitheses
    chain_id: Id | None = None
    task_type: Label | None = None
    agent: Text | None = Field(None, max_length=200)


class StepArguments(Arguments):
    chain_id: Id
    thesis: Text
    prior: Probability = Field(description="Your confidence in the thesis, 0 to 1")
    antitheses: Antitheses = Field(
        description="1 to 20 ways it could be wrong. At least one your own, not from a primer"
    )
    step_type: Label | None = None
    files: Files = ()
    synthesis: Text | None = Field(None, description="A narrower claim, used on revise")
    backtrack_to: Count | None = Field(None, description="First keep only steps 1 to this")
    next_thesis: Text | None = Field(None, description="Returns its primers, saving a call")


class OutcomeArguments(Arguments):
    chain_id: Id
    answer: Verbatim | None = None
    ground_truth: Verbatim | None = None
    junit_report: Id | None = Field(None, description="Path of a fresh JUnit XML report")
    junit_xml: Annotated[str, Field(max_length=MAX_REPORT_TEXT), AfterValidator(clean)] | None = (
        Field(None, description="Its text, if the server is remote")
    )
    check: Id | None = Field(None, description="Name of a check the user set up")
    correct: bool | None = None
    evidence: Text | None = None
    failed_step: Count | None = Field(None, description="From 1")
    failure_mode: Label | None = Field(None, description="e.g. off_by_one")
    lesson: Text | None = Field(None, description="What was wrong, and what to check next time")
    amend: bool = Field(False, description="Replace a mistaken verdict; needs evidence")


class HealthArguments(Arguments):
    task_type: Label | None = None
    chain_id: Id | None = None
