"""The configured model as interlocutor: extract, compare, summarise, compress, ask.

The model module retries with backoff. A stage that still fails leaves a note and the turn goes on.
Only the question's failure reaches the caller, and by then the message is long stored.
"""

import math
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial

import anyio

from ldd_mcp.config import Endpoint
from ldd_mcp.dialogue import service
from ldd_mcp.dialogue.auto import requests
from ldd_mcp.dialogue.auto.requests import ContextWindow, StageRequest
from ldd_mcp.dialogue.moves import Comparison, Extraction
from ldd_mcp.dialogue.prompts import stage
from ldd_mcp.dialogue.rules import judge_stages, label_new_positions, summary_due
from ldd_mcp.dialogue.state import (
    Dialogue,
    DialogueEvent,
    Exchange,
    HistoryCompressed,
    NoteAdded,
    QuestionAsked,
    SummaryWritten,
)
from ldd_mcp.dialogue.text_checks import question_within, unquoted, why_not_a_question
from ldd_mcp.errors import RuleViolation
from ldd_mcp.masking.mask import mask
from ldd_mcp.model.chat import Model
from ldd_mcp.model.failures import BadReply, ModelError, ModelTimeout
from ldd_mcp.model.play import TRIES, A, T, as_given, play, sent_back, shrinking
from ldd_mcp.model.tokens import Message
from ldd_mcp.text import MAX_TEXT, clip, printable
from ldd_mcp.workspace import Workspace, writing

EXTRACT_TEMPERATURE, SUMMARY_TEMPERATURE, QUESTION_TEMPERATURE = 0.0, 0.3, 0.8
#: The share of the remaining time that an optional stage may take. The rest is for the question.
_STAGE_SHARE = 1 / 3
#: Characters of a refused question that go back with the reason.
_ECHO = 400


class Interlocutor:
    """Reuse one for a whole terminal session: it learns the endpoint's real context window."""

    def __init__(
        self,
        workspace: Workspace,
        endpoint: Endpoint,
        *,
        on_stage: Callable[[str], Awaitable[None]],
        context_window: int | None = None,
    ) -> None:
        self._workspace, self._endpoint, self._on_stage = workspace, endpoint, on_stage
        self._window = ContextWindow(context_window or workspace.settings.context_window)

    async def respond(self, dialogue: Dialogue, *, deadline: float = math.inf) -> Dialogue:
        """Run whichever stages the last turn still lacks. Raises `ModelError` with no question."""
        async with self._work_on(dialogue, deadline) as work:
            if not dialogue.turns[-1].extracted:
                await work.read()
            summarised = any(summary.turn == dialogue.turn for summary in dialogue.summaries)
            every = self._workspace.settings.summary_every
            if summary_due(dialogue.turn, every) and not summarised:
                await work.optional("No summary this turn", work.summarise)
            await work.ask()
            return work.dialogue

    async def summarise(self, dialogue: Dialogue) -> Dialogue:
        async with self._work_on(dialogue, math.inf) as work:
            await work.summarise()
            return work.dialogue

    @asynccontextmanager
    async def _work_on(self, dialogue: Dialogue, deadline: float) -> AsyncIterator["_TurnStages"]:
        async with Model.bounded_by(self._workspace.settings, self._endpoint) as model:
            yield _TurnStages(
                self._workspace, model, self._window, self._on_stage, dialogue, deadline
            )


@dataclass
class _TurnStages:
    """The stages of one turn."""

    workspace: Workspace
    model: Model
    window: ContextWindow
    on_stage: Callable[[str], Awaitable[None]]
    dialogue: Dialogue
    deadline: float
    notes: list[str] = field(default_factory=list)

    async def read(self) -> None:
        extraction = await self.optional("No positions were noted this turn", self._extract)
        if extraction is None:
            return
        turn, comparison = self.dialogue.turn, None
        # Nothing of this turn is in the state yet, so it is compared with earlier turns alone.
        if extraction.positions and self.dialogue.positions_before(turn):
            compare = partial(self._compare, extraction)
            comparison = await self.optional(
                "This turn was not checked for contradictions", compare
            )
        try:
            await self._amend(lambda now: [judge_stages(now, turn, extraction, comparison)])
        except RuleViolation as violation:
            self.notes.append(f"No positions were noted this turn: {violation}")

    async def summarise(self) -> None:
        await self.on_stage("Summing up")
        build = partial(
            requests.summarise, self.window, every=self.workspace.settings.summary_every
        )
        text = await self._send_within_window(build, self._text)
        await self._amend(lambda _: [SummaryWritten(self.dialogue.turn, text)])

    async def ask(self) -> None:
        build = partial(requests.ask, self.window)
        question = await self._before(
            self.deadline,
            lambda: self._send_within_window(build, self._question, prepare=self._make_room),
        )
        # Notes are stored only with the question, since a retry may make them untrue.
        turn = self.dialogue.turn
        notes = [NoteAdded(turn, note) for note in dict.fromkeys(self.notes)]
        asked = QuestionAsked(turn, question)
        await self._amend(lambda now: [] if now.turns[turn - 1].question else [*notes, asked])

    async def optional(self, without: str, run: Callable[[], Awaitable[T]]) -> T | None:
        """Run a stage that the turn can do without."""
        now = anyio.current_time()
        try:
            return await self._before(now + (self.deadline - now) * _STAGE_SHARE, run)
        except ModelError as error:
            self.notes.append(f"{without}: {error}")
            return None

    async def _extract(self) -> Extraction:
        await self.on_stage("Noting your positions")
        build = partial(requests.extract, self.window)
        return await self._send_within_window(build, partial(self._move, Extraction, as_given))

    async def _compare(self, extraction: Extraction) -> Comparison:
        async def check(comparison: Comparison) -> Comparison:
            judge_stages(self.dialogue, self.dialogue.turn, extraction, comparison)
            return comparison

        await self.on_stage("Comparing them with earlier ones")
        build = partial(requests.compare, self.window, new=label_new_positions(extraction))
        return await self._send_within_window(build, partial(self._move, Comparison, check))

    async def _move(
        self, shape: type[A], check: Callable[[A], Awaitable[A]], messages: list[Message]
    ) -> A:
        return await play(
            self.model,
            messages,
            shape,
            check,
            temperature=EXTRACT_TEMPERATURE,
            max_tokens=self.window.reply,
        )

    async def _make_room(self) -> None:
        if turns := requests.to_compress(self.window, self.dialogue):
            compress = partial(self._compress, turns)
            await self.optional("Older turns were set aside without a summary", compress)
        await self.on_stage("Finding a question")

    async def _compress(self, turns: Sequence[Exchange]) -> None:
        await self.on_stage("Condensing older turns")
        build = partial(requests.compress, self.window, turns=turns)
        text = await self._send_within_window(build, self._text)
        await self._amend(lambda _: [HistoryCompressed(turns[-1].number, text)])

    async def _text(self, messages: list[Message], temperature: float = SUMMARY_TEMPERATURE) -> str:
        reply = await self.model.text(
            messages, temperature=temperature, max_tokens=self.window.reply
        )
        if text := clip(mask(printable(reply)).strip(), MAX_TEXT):
            return text
        raise BadReply(f"{self.model.name} sent nothing that can be shown. Try again.")

    async def _question(self, messages: list[Message]) -> str:
        """Unlike other replies, a refused one may hold a question that can be used."""
        correction: list[Message] = []
        embedded_question = None
        for _ in range(TRIES):
            try:
                reply = await self._text([*messages, *correction], QUESTION_TEMPERATURE)
            except BadReply as error:
                reply, fault, failure = error.reply, "it was empty or cut off", error
            else:
                if not (fault := why_not_a_question(reply) or ""):
                    return unquoted(reply)
                embedded_question = question_within(reply) or embedded_question
                failure = BadReply(f"{self.model.name} kept answering instead of asking ({fault}).")
            correction = sent_back(clip(reply, _ECHO), stage("ask again", fault=fault))
        if embedded_question is None:
            raise failure
        self.notes.append("The model kept answering, so only its question is shown.")
        return embedded_question

    async def _send_within_window(
        self,
        build: Callable[[Dialogue], StageRequest],
        send: Callable[[list[Message]], Awaitable[T]],
        prepare: Callable[[], Awaitable[None]] | None = None,
    ) -> T:
        """Send a request, and a smaller one for as long as the endpoint finds it too long."""
        request = StageRequest([])

        async def attempt() -> T:
            nonlocal request
            if prepare:
                await prepare()
            request, calls = build(self.dialogue), self.model.usage.calls
            reply = await send(request.messages)
            # After a correction, the reported count is for a longer request than this one.
            if self.model.usage.calls == calls + 1:
                self.window.observe(request.messages, self.model.usage.last_prompt_tokens)
            self.notes += request.notes
            return reply

        return await shrinking(attempt, lambda: self.window.narrow(request.messages))

    async def _before(self, deadline: float, run: Callable[[], Awaitable[T]]) -> T:
        with anyio.CancelScope(deadline=deadline):
            return await run()
        raise ModelTimeout(
            f"{self.model.name} is too slow for one tool call. `ldd-mcp socratic --resume "
            f"{self.dialogue.id}` waits longer."
        )

    async def _amend(self, judge: Callable[[Dialogue], list[DialogueEvent]]) -> None:
        dialogue = await writing(service.amend, self.workspace, self.dialogue.id, judge)
        # Another process may have added a turn meanwhile, and will answer that turn itself.
        self.dialogue = replace(dialogue, turns=dialogue.turns[: self.dialogue.turn])
