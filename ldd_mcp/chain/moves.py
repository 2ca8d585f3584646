"""The arguments of the chain's moves. Keep descriptions short: every agent loads them."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from ldd_mcp.arguments import Arguments, Count, Id, Label, Note, Number, Probability, Text, Verbatim
from ldd_mcp.chain.score import MAX_ANTITHESES, Antithesis
from ldd_mcp.text import MAX_LABEL, clean

MAX_FILES = 100
MAX_REPORT_TEXT = 2_000_000

Files = Annotated[tuple[Text, ...], Field(max_length=MAX_FILES)]


class AntithesisArguments(Arguments):
    text: Note
    probability: Probability = Field(description="0 to 1")
    impact: Number = Field(ge=-1, le=1, description="Share of correctness lost, 0 to 1")
    primer_id: Id | None = None
    status: Literal["open", "confirmed", "refuted"] = Field(
        "open", description="Unless open, give run or evidence"
    )
    evidence: Text | None = None
    run: Id | None = None
    failure_mode: Label | None = None

    @classmethod
    def implied(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Evidence has fixed these numbers, so the agent need not make them up."""
        if given.get("status") == "refuted":
            return {"probability": 0, "impact": 0}
        if given.get("run") and "status" not in given:
            return {"probability": 1, "impact": 1}
        return {"probability": 1} if given.get("status") == "confirmed" else {}

    @model_validator(mode="after")
    def _settled_by_evidence(self) -> Self:
        if self.status != "open" and self.evidence is None and self.run is None:
            raise ValueError(
                f"a {self.status} status needs `evidence` or `run`"
                "|Say what you ran or read and what it showed, or leave it open"
            )
        return self

    def as_antithesis(self) -> Antithesis:
        """Without its run, which `evidence.antitheses` looks up."""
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
    thesis: Text = Field(description="The claim you are about to act on")
    chain_id: Id | None = None
    task: Text | None = None
    task_type: Label | None = Field(None, description="code (all software work), math, logic")
    agent: Text | None = Field(None, max_length=MAX_LABEL, description="Your model's name")
    step_type: Label | None = Field(None, description="e.g. debugging")
    files: Files = ()
    attack: bool = Field(False, description="Ask the configured model too")


class SynthesisArguments(Arguments):
    prior: Probability = Field(description="0 to 1")
    antitheses: Antitheses
    chain_id: Id | None = None
    task_type: Label | None = None
    agent: Text | None = Field(None, max_length=MAX_LABEL)


class StepArguments(Arguments):
    chain_id: Id | None = Field(None, description="Or task_type, to open one")
    task: Text | None = None
    task_type: Label | None = None
    agent: Text | None = Field(None, max_length=MAX_LABEL)
    thesis: Text = Field("", description="Default: the one just primed")
    prior: Probability = Field(description="Your confidence, 0 to 1")
    antitheses: Antitheses = Field(
        description="1 to 20 ways it could be wrong, at least one your own"
    )
    step_type: Label | None = None
    files: Files = ()
    synthesis: Text | None = Field(None, description="A narrower claim, used on revise")
    backtrack_to: Count | None = Field(None, description="First keep only steps 1 to this")
    next_thesis: Text | None = Field(None, description="Returns its primers")


class OutcomeArguments(Arguments):
    chain_id: Id
    run: Id | None = Field(None, description='"last", or a run id')
    answer: Verbatim | None = None
    ground_truth: Verbatim | None = None
    junit_report: Id | None = Field(None, description="Path")
    junit_xml: Annotated[str, Field(max_length=MAX_REPORT_TEXT), AfterValidator(clean)] | None = (
        Field(None, description="Or its text")
    )
    check: Id | None = Field(None, description="One the user named")
    correct: bool | None = None
    evidence: Text | None = None
    failed_step: Count | None = Field(None, description="From 1")
    failure_mode: Label | None = Field(None, description="e.g. off_by_one")
    lesson: Text | None = Field(None, description="The cause, and what to check next time")
    amend: bool = Field(False, description="Replace a mistaken verdict; needs evidence")
    close_bug: Count | None = Field(None, description="Only close this open bug")

    @field_validator("failed_step", "close_bug")
    @classmethod
    def _zero_is_unset(cls, number: int | None, info: ValidationInfo) -> int | None:
        """Both count from 1. Only an agent that reports a failure may mean the first step by 0."""
        may_be_meant = info.field_name == "failed_step" and info.data.get("correct") is False
        return number if number or may_be_meant else None

    @classmethod
    def keeps_zero(cls, name: str, given: dict[str, Any]) -> bool:
        """`correct: false` is a verdict only with evidence, and with no other source."""
        others = {"ground_truth", "junit_report", "junit_xml", "check", "run"}
        alone = given.keys().isdisjoint(others) and not given.get("close_bug")
        return name == "correct" and "evidence" in given and alone

    @classmethod
    def _without_fillers(cls, data: dict[str, Any]) -> dict[str, Any]:
        """One blank field is no sign of a proxy, so it cannot make a verdict pass for a filler."""
        given = super()._without_fillers(data)
        by_proxy = len(data) == len(cls.model_fields) if "evidence" in given else "amend" in data
        is_meant = data.get("correct") is False and not by_proxy
        return given | {"correct": False} if is_meant else given


class HealthArguments(Arguments):
    task_type: Label | None = None
    chain_id: Id | None = None
