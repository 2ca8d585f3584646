"""A model makes one move of a debate: it researches, then submits what any player would."""

from functools import lru_cache
from typing import Annotated, Any

from pydantic import ConfigDict, Field, create_model

from ldd_mcp.arguments import Arguments, Id, Note, Text
from ldd_mcp.debate import service
from ldd_mcp.debate.moves import MAX_CLAIMS, Answer, Claim, Ruling, RulingOutcome, Turn
from ldd_mcp.debate.prompts import prompt, reply_text, role_text
from ldd_mcp.debate.rules import open_outcomes
from ldd_mcp.debate.state import Debate
from ldd_mcp.errors import RuleViolation
from ldd_mcp.model.chat import Model
from ldd_mcp.model.failures import BadReply
from ldd_mcp.model.play import EXPLORING, JUDGING, play, shrinking
from ldd_mcp.model.reply import read_shape
from ldd_mcp.model.tokens import Message, estimate_tokens
from ldd_mcp.text import clip, first_that_fits, one_line, pluralize, quoted
from ldd_mcp.verify.cited_files import Sources, Unreadable
from ldd_mcp.workspace import Workspace, reading, writing

ROUNDS = 3
LOOKUPS = 3

_ASKED_CLAIMS = 5
_LONGEST_REPLY = 4000
_SMALLEST_WINDOW = 4000
_LISTING = 1500


class Research(Arguments):
    search: Annotated[tuple[Note, ...], Field(json_schema_extra={"maxItems": LOOKUPS})] = ()
    read: Annotated[tuple[Note, ...], Field(json_schema_extra={"maxItems": LOOKUPS})] = ()


async def make_move(workspace: Workspace, model: Model, debate: Debate) -> Debate:
    """Play the speaker's part, and return the debate with that move stored."""
    player = _Player(workspace, model, debate)
    return await shrinking(player.move, player.halve_window)


class _Player:
    def __init__(self, workspace: Workspace, model: Model, debate: Debate) -> None:
        self._window = workspace.settings.context_window
        self._workspace, self._model, self._debate = workspace, model, debate
        self._sources = Sources(workspace.project.root)
        self._notes: dict[str, str] = {}

    def halve_window(self) -> bool:
        """For a model that takes less than the setting says. False if it is already too small."""
        self._window //= 2
        return self._window >= _SMALLEST_WINDOW

    async def move(self) -> Debate:
        debate = self._debate
        shape: type[Turn | Ruling]
        if debate.speaker == "referee":
            shape, temperature = _ruling_shape(tuple(open_outcomes(debate))), JUDGING
        else:
            shape, temperature = (
                _turn_shape(debate.points, debate.refuted) if debate.turns else Opening,
                EXPLORING,
            )
            if moved := await self._research():
                return moved
        return await play(
            self._model,
            await reading(self._messages, reply_text(debate)),
            shape,
            self._submit,
            temperature=temperature,
            max_tokens=min(self._window // 4, _LONGEST_REPLY),
        )

    async def _submit(self, move: Turn | Ruling) -> Debate:
        debate = self._debate
        return await writing(service.submit, self._workspace, debate.id, move, debate)

    async def _research(self) -> Debate | None:
        """Fill the notes. A model that sends a valid turn instead has made its move."""
        names = await reading(lambda: self._sources.names)
        if not names:
            return None
        listing = clip(", ".join(one_line(name) for name in names[:_LISTING]), _LISTING)
        self._notes[f"The project has {pluralize(len(names), 'file')}:"] = listing
        for left in range(ROUNDS, 0, -1):
            ask = role_text("research", rounds=pluralize(left, "round"), lookups=LOOKUPS)
            messages = await reading(self._messages, ask)
            try:
                wanted = await self._model.structured(
                    messages, Research, temperature=JUDGING, max_tokens=self._window // 16
                )
            except BadReply as error:
                try:
                    return await self._submit(read_shape(error.reply, Turn))
                except (BadReply, RuleViolation):
                    return None
            if not await reading(self._look_up, wanted):
                break
        return None

    def _look_up(self, wanted: Research) -> bool:
        """Whether anything was asked that had not been asked before."""
        known = len(self._notes)
        for query in filter(str.strip, wanted.search[:LOOKUPS]):
            if (title := f"Search for {quoted(query, 100)}:") not in self._notes:
                self._notes[title] = "\n".join(self._sources.search(query)) or "Nothing found."
        for source in filter(str.strip, wanted.read[:LOOKUPS]):
            if (title := f"Read {quoted(source, 200)}:") not in self._notes:
                try:
                    self._notes[title] = self._sources.read(source)
                except Unreadable as error:
                    self._notes[title] = f"Not read: {error}."
        return len(self._notes) > known

    def _messages(self, reply: str) -> list[Message]:
        # The rest of the window is for the reply, and for a refused reply sent back.
        room = self._window * 2 // 3
        if self._notes:
            reply = f"{role_text('findings', notes=self._findings(room // 2))}\n\n{reply}"
        written = prompt(
            self._debate,
            lambda written: estimate_tokens(written.text) <= room,
            reply,
            has_tools=False,
        )
        return [{"role": "user", "content": written.text}]

    def _findings(self, tokens: int) -> str:
        notes = self._notes.items()
        longest = max(map(len, self._notes.values()))
        versions = (
            "\n".join(f"{title}\n{clip(note, longest * tenths // 10)}" for title, note in notes)
            for tenths in range(10, -1, -1)
        )
        return first_that_fits(versions, lambda text: estimate_tokens(text) <= tokens)


# These shapes only steer an endpoint that follows a schema. The rules still judge each move.


def _claims_alone(schema: dict[str, Any]) -> None:
    claims = schema["properties"]["claims"] | {"minItems": 1, "maxItems": _ASKED_CLAIMS}
    schema.update(properties={"claims": claims}, required=["claims"])


class Opening(Turn):
    model_config = ConfigDict(json_schema_extra=_claims_alone)


@lru_cache(maxsize=64)
def _turn_shape(points: tuple[str, ...], refuted: tuple[str, ...]) -> type[Turn]:
    hints: dict[str, Any] = {"maxItems": _ASKED_CLAIMS}
    claims = Field((), max_length=MAX_CLAIMS, json_schema_extra=hints)
    fields: dict[str, Any] = {"steelman": (Text, ...), "claims": (tuple[Claim, ...], claims)}
    if points or refuted:
        point = (Id, Field(json_schema_extra={"enum": [*points, *refuted]}))
        answer: Any = create_model("Answer", __base__=Answer, point=point)
        hints = {"minItems": len(points), "maxItems": len(points) + len(refuted)}
        answers = Field(max_length=2 * MAX_CLAIMS, json_schema_extra=hints)
        fields["answers"] = (tuple[answer, ...], answers)
    return create_model("Turn", __base__=Turn, **fields)


@lru_cache
def _ruling_shape(outcomes: tuple[str, ...]) -> type[Ruling]:
    outcome: Any = (RulingOutcome, Field(json_schema_extra={"enum": list(outcomes)}))
    return create_model("Ruling", __base__=Ruling, outcome=outcome)
