"""A model works through the candidates, as an agent does with the skill."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import anyio
from pydantic import Field

from ldd_mcp import guides
from ldd_mcp.arguments import Arguments, Id, Note, Text, Verbatim
from ldd_mcp.config import Endpoint
from ldd_mcp.errors import RuleViolation
from ldd_mcp.learn import dismissals
from ldd_mcp.learn.candidate import Candidate, key_of
from ldd_mcp.lessons.field_checks import author
from ldd_mcp.lessons.lesson import BY_MODEL, STANDING, Lesson
from ldd_mcp.lessons.recording import Draft, record
from ldd_mcp.model.chat import Model
from ldd_mcp.model.failures import BadReply, ContextOverflow
from ldd_mcp.model.play import JUDGING, play
from ldd_mcp.model.tokens import Message
from ldd_mcp.text import compact_json, one_line
from ldd_mcp.workspace import Workspace

_BATCH = 8
_INSTANCES = 8


class LearnedLesson(Arguments):
    candidate: Id
    lesson: Text = Field(description="The rule and its reason")
    topics: tuple[Note, ...] = ()
    when: Verbatim = ""
    unless: Verbatim = ""
    paths: tuple[Note, ...] = ()
    on: Literal["edit", "command"] = "edit"
    bad: Verbatim = ""
    good: Verbatim = ""
    reads: Literal["", "code", "text"] = ""
    must_pass: Verbatim = ""
    also_change: tuple[Note, ...] = ()
    before: Literal["commit", "push", "stop"] = "commit"


class Decisions(Arguments):
    lessons: tuple[LearnedLesson, ...] = ()
    dismiss: tuple[Id, ...] = Field((), description="Ids of the candidates that are no rule")


@dataclass
class Learned:
    lessons: dict[str, Lesson] = field(default_factory=dict)
    dismissed: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    """Candidates on which the model made no valid decision. They are offered again."""


async def learn(
    workspace: Workspace,
    endpoint: Endpoint,
    candidates: Sequence[Candidate],
    learned: Learned,
    report: Callable[[str], None],
) -> None:
    """Each decision is saved and put in `learned` as it comes, so an error loses none."""
    async with Model.bounded_by(workspace.settings, endpoint) as model:
        for start in range(0, len(candidates), _BATCH):
            batch = candidates[start : start + _BATCH]
            await _Batch(workspace, model, batch, learned, report).decide()


def _shortened(candidate: Candidate) -> Candidate:
    return replace(candidate, instances=candidate.instances[:_INSTANCES])


class _Batch:
    def __init__(
        self,
        workspace: Workspace,
        model: Model,
        candidates: Sequence[Candidate],
        learned: Learned,
        report: Callable[[str], None],
    ) -> None:
        self._workspace, self._model = workspace, model
        self._outcome, self._report = learned, report
        self._candidates = {key_of(each.id): each for each in candidates}
        self._undecided = dict(self._candidates)

    async def decide(self) -> None:
        try:
            await play(self._model, self._prompt(), Decisions, self._apply, temperature=JUDGING)
        except BadReply as error:
            self._outcome.left += [each.id for each in self._undecided.values()]
            self._report(str(error))
        except ContextOverflow:
            if len(self._candidates) == 1:
                raise
            for each in self._undecided.values():
                single = _Batch(self._workspace, self._model, [each], self._outcome, self._report)
                await single.decide()

    def _prompt(self) -> list[Message]:
        parts = (
            guides.sections("learning-lessons/references/roles.md")["Learner"],
            guides.sections("learning-lessons/SKILL.md")["Deciding"],
            # The forms of a lesson, less the part on a tool's result.
            guides.read("recording-lessons/SKILL.md").partition("\n## Reading")[0],
        )
        lines = (compact_json(_shortened(each).as_json()) for each in self._candidates.values())
        return [
            {"role": "system", "content": "\n\n".join(parts)},
            {"role": "user", "content": "Candidates:\n" + "\n".join(lines)},
        ]

    async def _apply(self, decisions: Decisions) -> None:
        faults = await anyio.to_thread.run_sync(self._save, decisions)
        if self._undecided:
            listed = "\n".join(
                f"- {each.id}: {faults.get(key, 'It is in neither list.')}"
                for key, each in self._undecided.items()
            )
            raise RuleViolation(
                "lessons", f"these candidates are not settled:\n{listed}\n", "Send only these again"
            )

    def _save(self, decisions: Decisions) -> dict[str, str]:
        """Save what is valid, and give the fault of each candidate whose lesson was refused."""
        faults, settled = {}, set()
        for lesson in decisions.lessons:
            # A repair often sends accepted lessons again, reworded. They would be stored twice.
            if candidate := self._undecided.get(key := key_of(lesson.candidate)):
                try:
                    self._record(candidate, lesson)
                    settled.add(key)
                except RuleViolation as violation:
                    sent = compact_json(lesson.model_dump(exclude_defaults=True))
                    faults[key] = f"{violation} You sent {sent}"
        no_rule = set(map(key_of, decisions.dismiss)) - settled - faults.keys()
        dismissed = [each.id for key, each in self._undecided.items() if key in no_rule]
        dismissals.add(self._workspace.store, dismissed)
        self._outcome.dismissed += dismissed
        for key in (settled - faults.keys()) | no_rule:
            self._undecided.pop(key, None)
        return faults

    def _record(self, candidate: Candidate, given: LearnedLesson) -> None:
        is_required = bool(given.must_pass or given.also_change)
        if not (given.topics or given.when or given.paths or is_required):
            raise RuleViolation("topics", "is empty, and there is no trigger", "Give some topics")
        fields = dict(given) | {"text": given.lesson, "origin": candidate.id}
        if (is_required or (given.when and given.on == "edit")) and not given.paths:
            fields["paths"] = candidate.paths
        if candidate.kind == "conversation":
            fields["said"] = candidate.text
        draft = Draft(
            STANDING, fields, author(BY_MODEL, self._model.name), scope=candidate.scope or "project"
        )
        timeout = self._workspace.settings.trigger_timeout
        lesson = record(self._workspace.store, draft, timeout=timeout).lesson
        if lesson.id not in self._outcome.lessons:
            self._report(f"{lesson.id} {one_line(lesson.text, 100)}")
        self._outcome.lessons[lesson.id] = lesson
