"""The configured model as interlocutor: extract, compare, summarise, compress, ask.

The model module retries with backoff. A stage that still fails leaves a note and the turn goes on.
Only the question's failure reaches the caller, and by then the message is long stored.
"""

import math
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

import anyio

from ldd_mcp.config import Endpoint
from ldd_mcp.dialogue import service as dialogues
from ldd_mcp.dialogue.auto import requests
from ldd_mcp.dialogue.auto.requests import Request, Window
from ldd_mcp.dialogue.moves import Comparison, Extraction
from ldd_mcp.dialogue.prompts import stage
from ldd_mcp.dialogue.rules import judge_stages, labelled, summary_due
from ldd_mcp.dialogue.state import Asked, Compressed, Dialogue, Fact, Noted, Summarised, Turn
from ldd_mcp.dialogue.text_checks import how_it_answers, question_within, unquoted
from ldd_mcp.errors import RuleViolation
from ldd_mcp.masking import mask
from ldd_mcp.model import BadReply, ContextOverflow, Message, Model, ModelError, ModelTimeout
from ldd_mcp.model.play import TRIES, A, T, as_given, play, sent_back
from ldd_mcp.store.threads import writing
from ldd_mcp.text import MAX_TEXT, clip, printable
from ldd_mcp.workspace import Workspace

READING, SUMMING, ASKING = 0.0, 0.3, 0.8
#: Of the time left before a deadline, so that the question always has its turn.
_STAGE_SHARE = 1 / 3
_ECHO = 400


class Interlocutor:
    """Keep one for a sitting: it learns how much the endpoint's window really holds."""

    def __init__(
        self,
        workspace: Workspace,
        endpoint: Endpoint,
        *,
        on_stage: Callable[[str], Awaitable[None]],
        context_window: int | None = None,
    ) -> None:
        self._workspace, self._endpoint, self._on_stage = workspace, endpoint, on_stage
        self._window = Window(context_window or workspace.settings.context_window)

    async def respond(self, dialogue: Dialogue, *, deadline: float = math.inf) -> Dialogue:
        """Run whichever stages the last turn still lacks. Raises `ModelError` with no question."""
        async with self._work_on(dialogue, deadline) as work:
            if not dialogue.turns[-1].extracted:
                await work.read()
            summarised = any(summary.turn == dialogue.turn for summary in dialogue.summaries)
            if summary_due(dialogue.turn, work.every) and not summarised:
                await work.optional("No summary this turn", work.summarise)
            await work.ask()
            return work.dialogue

    async def summarise(self, dialogue: Dialogue) -> Dialogue:
        async with self._work_on(dialogue, math.inf) as work:
            await work.summarise()
            return work.dialogue

    @asynccontextmanager
    async def _work_on(self, dialogue: Dialogue, deadline: float) -> AsyncIterator["_Work"]:
        async with Model.bounded_by(self._workspace.settings, self._endpoint) as model:
            yield _Work(self._workspace, model, self._window, self._on_stage, dialogue, deadline)


class _Work:
    """The stages of one turn."""

    def __init__(
        self,
        workspace: Workspace,
        model: Model,
        window: Window,
        on_stage: Callable[[str], Awaitable[None]],
        dialogue: Dialogue,
        deadline: float,
    ) -> None:
        self.dialogue, self.every = dialogue, workspace.settings.summary_every
        self._workspace, self._model, self._window = workspace, model, window
        self._on_stage, self._deadline, self._turn = on_stage, deadline, dialogue.turn
        self._notes: list[str] = []

    async def read(self) -> None:
        extraction = await self.optional("No positions were noted this turn", self._extract)
        if extraction is None:
            return
        comparison = None
        # Nothing of this turn is in the state yet, so it is compared with earlier turns alone.
        if extraction.positions and self.dialogue.snapshot(self._turn):
            compare = partial(self._compare, extraction)
            comparison = await self.optional(
                "This turn was not checked for contradictions", compare
            )
        try:
            await self._amend(lambda now: [judge_stages(now, self._turn, extraction, comparison)])
        except RuleViolation as violation:
            self._notes.append(f"No positions were noted this turn: {violation}")

    async def summarise(self) -> None:
        await self._on_stage("Summing up")
        build = partial(requests.summarise, self._window, every=self.every)
        await self._store(Summarised(self._turn, await self._fitting(build, self._sum_up)))

    async def ask(self) -> None:
        build = partial(requests.ask, self._window)
        question = await self._before(
            self._deadline, lambda: self._fitting(build, self._question, prepare=self._make_room)
        )
        # Notes wait for the question, since a retry of the turn may mend what they report.
        notes = [Noted(self._turn, note) for note in dict.fromkeys(self._notes)]
        await self._amend(
            lambda now: (
                [] if now.turns[self._turn - 1].question else [*notes, Asked(self._turn, question)]
            )
        )

    async def optional(self, without: str, run: Callable[[], Awaitable[T]]) -> T | None:
        """Run a stage that the turn can do without."""
        now = anyio.current_time()
        try:
            return await self._before(now + (self._deadline - now) * _STAGE_SHARE, run)
        except ModelError as error:
            self._notes.append(f"{without}: {error}")
            return None

    async def _extract(self) -> Extraction:
        await self._on_stage("Noting your positions")
        build = partial(requests.extract, self._window)
        return await self._fitting(build, partial(self._move, Extraction, as_given))

    async def _compare(self, extraction: Extraction) -> Comparison:
        async def check(comparison: Comparison) -> Comparison:
            judge_stages(self.dialogue, self._turn, extraction, comparison)
            return comparison

        await self._on_stage("Comparing them with earlier ones")
        build = partial(requests.compare, self._window, new=labelled(extraction))
        return await self._fitting(build, partial(self._move, Comparison, check))

    async def _move(
        self, shape: type[A], check: Callable[[A], Awaitable[A]], messages: list[Message]
    ) -> A:
        return await play(
            self._model, messages, shape, check, temperature=READING, max_tokens=self._window.reply
        )

    async def _make_room(self) -> None:
        if turns := requests.to_compress(self._window, self.dialogue):
            compress = partial(self._compress, turns)
            await self.optional("Older turns were set aside without a summary", compress)
        await self._on_stage("Finding a question")

    async def _compress(self, turns: Sequence[Turn]) -> None:
        await self._on_stage("Condensing older turns")
        build = partial(requests.compress, self._window, turns=turns)
        await self._store(Compressed(turns[-1].number, await self._fitting(build, self._sum_up)))

    async def _sum_up(self, messages: list[Message]) -> str:
        if text := await self._text(messages, SUMMING):
            return text
        raise BadReply(f"{self._model.name} sent nothing that can be shown. Try again.")

    async def _question(self, messages: list[Message]) -> str:
        correction: list[Message] = []
        buried = None
        for _ in range(TRIES):
            try:
                reply = await self._text([*messages, *correction], ASKING)
            except BadReply as error:
                reply, fault, failure = error.reply, "it was empty or cut off", str(error)
            else:
                if (answers := how_it_answers(reply)) is None:
                    return unquoted(reply)
                fault = answers
                failure = f"{self._model.name} kept answering instead of asking ({fault})."
                buried = question_within(reply) or buried
            correction = sent_back(reply, stage("ask again", fault=fault), _ECHO)
        if buried is None:
            raise BadReply(failure)
        self._notes.append("The model kept answering, so only its question is shown.")
        return buried

    async def _text(self, messages: list[Message], temperature: float) -> str:
        reply = await self._model.text(
            messages, temperature=temperature, max_tokens=self._window.reply
        )
        return clip(mask(printable(reply)).strip(), MAX_TEXT)

    async def _fitting(
        self,
        build: Callable[[Dialogue], Request],
        send: Callable[[list[Message]], Awaitable[T]],
        prepare: Callable[[], Awaitable[None]] | None = None,
    ) -> T:
        """Send a request, and a smaller one for as long as the endpoint finds it too long."""
        while True:
            if prepare:
                await prepare()
            request, calls = build(self.dialogue), self._model.usage.calls
            try:
                reply = await send(request.messages)
            except ContextOverflow:
                if not self._window.narrow(request.messages):
                    raise
                continue
            # After a correction, the count is that of a longer request than this one.
            if self._model.usage.calls == calls + 1:
                self._window.observe(request.messages, self._model.usage.last_prompt_tokens)
            self._notes += request.notes
            return reply

    async def _before(self, deadline: float, run: Callable[[], Awaitable[T]]) -> T:
        with anyio.CancelScope(deadline=deadline):
            return await run()
        raise ModelTimeout(
            f"{self._model.name} is too slow for one tool call. `ldd-mcp socratic --resume "
            f"{self.dialogue.id}` waits longer."
        )

    async def _store(self, fact: Fact) -> None:
        await self._amend(lambda _: [fact])

    async def _amend(self, judge: Callable[[Dialogue], list[Fact]]) -> None:
        dialogue = await writing(dialogues.amend, self._workspace, self.dialogue.id, judge)
        # Another process may have added a turn meanwhile, and that one is its to answer.
        self.dialogue = replace(dialogue, turns=dialogue.turns[: self._turn])
